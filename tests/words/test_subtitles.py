import json
import shutil

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.words.matching import Spoken
from framesel_jax.words.subtitles import Line, as_srt, read_subtitles
from tests.helpers import GALLERY, call, read_jsonl, write_jsonl
from tests.make_clips import ffmpeg

LINES = [Line(1, 3.5, "Tom & Jerry say 42"), Line(61, 63, "The zebras cross, où?")]
SRT = "1\n00:00:01,000 --> 00:00:03,500\nTom & Jerry\nsay 42\n\n"
SRT += "2\n00:01:01,000 --> 00:01:03,000\nThe zebras cross, où?\n"
FILES = {
    "twice_converted.srt": SRT.replace("\n", "\r\r\n"),
    "old_mac.srt": SRT.replace("\n", "\r"),
    "double_spaced.srt": SRT.replace("\n", "\n\n"),
    "joined.srt": SRT.replace("\n2\n", "\n\ufeff1\n"),
    "unnumbered.srt": SRT.removeprefix("1\n").replace("\n2\n", "\n"),
    "number_beside.srt": SRT.replace("1\n00:", "1 00:").replace("\n2\n", "\n2 "),
    "translated.srt": SRT.replace(":0", ": 0").replace("-->", "->"),
    "dashes.srt": SRT.replace(" --> ", "\u2014>"),
    "colons.srt": SRT.replace(",000", ":000").replace(",500", ":500"),
    "dots.srt": SRT.replace(":", "."),
    "placed.srt": SRT.replace(",500", ",500  X1:63 X2:223 Y1:43 Y2:58"),
    "srt_inside.ass": SRT,
    "whisper.txt": "Detected language: English\n[00:01.000 --> 00:03.500]  Tom & Jerry say 42\n"
    "[00:01:01.000 --> 00:01:03.000]   The zebras cross, où?\n\ntotal time = 9 ms",
    "faster_whisper.srt": "[1.00s -> 3.50s] Tom & Jerry say 42\n"
    "[61.00s -> 63.00s] The zebras cross, où?",
    "one_row.srt": "00:01.000 --> 00:03.500 Tom & Jerry say 42\n"
    "01:01.000 --> 01:03.000 The zebras cross, où?",
    "a.sbv": "0:00:01.000,0:00:03.500\nTom & Jerry[br]say 42\n\n"
    "0:01:01.000,0:01:03.000\nThe zebras cross, où?",
    "few_fields.ass": "[Events]\nFormat: Start, End, Text\n"
    "Dialogue: 0:00:01.00,0:00:03.50,Tom & Jerry say 42\n"
    "Dialogue: 0:01:01.00,0:01:03.00,The zebras cross, où?",
    "reordered.ssa": "[V4 Styles]\nFormat: Name, Fontname\nStyle: bad\n[events]\n"
    "format: End, Text, Marked, Start\n"
    "Dialogue: 0:01:03.00,The zebras cross, où?,Marked=0,0:01:01.00\n"
    "Dialogue: 0:00:03.50,{\\p1}m 0 0 l 9 9{\\p0}Tom & Jerry{sic}\\hsay 42,Marked=0,0:00:01.00",
    "a.sub": "{1}{1}10\n{10}{35}{y:i}Tom & Jerry|say 42\n{610}{630}The zebras cross, où?",
    "mpl2.txt": "[10][35]/Tom & Jerry|say 42\n[610][630]The zebras cross, où?",
    "a.smi": "<SAMI><BODY><SYNC Start=1000><P Class=EN>Tom &amp; Jerry<br>say 42<!-- no -->\n"
    '<SYNC Start=3500><P>&nbsp\n<sync start="61000"><p>The zebras cross, o&ugrave;?</p></sync>'
    "<SYNC Start=63000><P>&nbsp;</BODY></SAMI>",
    "a.ttml": '<?xml version="1.0" encoding="utf-16"?><tt xmlns="http://www.w3.org/ns/ttml" '
    'xmlns:p="p" p:tickRate="10" p:frameRate="24"><body><div>'
    '<p begin="10t" end="00:00:03:12">Tom &amp; Jerry<br/>say <span>42</span></p>'
    '<div begin="1m"><p begin="1s" dur="2000ms">The zebras\ncross, où?</p></div></div></body></tt>',
    "whisper.json": json.dumps({"text": "", "segments": [line._asdict() for line in LINES]}),
    "lengths.json": json.dumps([{"start": a, "duration": b - a, "text": t} for a, b, t in LINES]),
    "a.json3": json.dumps(
        {
            "wireMagic": "pb3",
            "events": [
                {"tStartMs": 1000 * a, "dDurationMs": 1000 * (b - a), "segs": [{"utf8": t}]}
                for a, b, t in LINES
            ],
        }
    ),
    "controls.srt": SRT.replace("zebras", "\x1b[32mzebras\x1b[0m\0"),
    "a.srt": SRT,
    "windows.SRT": "\ufeff"
    + SRT.replace("\n", "\r\n").replace("Tom", '<font color="white">Tom</font>'),
    "tight.srt": SRT.replace("\n\n", "\n").replace(",000", ".0"),
    "a.vtt": "WEBVTT\n\nNOTE by hand\n\nintro\n00:01.000 --> 00:03.500 align:start\n"
    "<v>Tom &amp; Jerry say 42\n\n"
    "NOTE later\n\nnext\n01:01.000 --> 01:03.000\nThe zebras cross, où?",
    "a.ass": "[Script Info]\n[V4+ Styles]\n[Events]\n"
    "Dialogue: 0,0:00:01.00,0:00:03.50,D,,0,0,0,,{\\i1}Tom & Jerry\\Nsay 42\n"
    "Comment: 0,0:00:09.00,0:00:10.00,D,,0,0,0,,no\n"
    "Dialogue: 0,0:01:01.00,0:01:03.00,D,,0,0,0,,The zebras cross, où?\n",
    "a.json": json.dumps(
        [
            {"start": "00:00:01.000", "end": "00:00:03.500", "line": LINES[0].text},
            {"timestamp": [61, 63], "text": LINES[1].text},
        ]
    ),
    "a.jsonl": "\n".join(
        json.dumps({"start_time": a, "end_time": b, "text": t}) for a, b, t in LINES
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_lines(name, tmp_path, caplog):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert read_subtitles(tmp_path / name) == LINES
    assert not caplog.messages


def test_srt_is_written_and_read_back(tmp_path):
    assert as_srt(LINES) == SRT.replace("Jerry\n", "Jerry ") + "\n"
    odd = [Line(-1, 59.9996, "a\n\nb"), Line(70, 71, " "), Line(36_000, 5, "7")]
    assert as_srt(odd) == (
        "1\n00:00:00,000 --> 00:01:00,000\na b\n\n2\n10:00:00,000 --> 10:00:00,000\n7\n\n"
    )
    (tmp_path / "a.srt").write_text(as_srt(odd))
    assert read_subtitles(tmp_path / "a.srt") == [Line(0, 60, "a b"), Line(36_000, 36_000, "7")]


def test_scrolling_captions_say_each_row_once(tmp_path):
    rows = [
        " \none<00:00:00.500><c> two</c>",
        "one two\n ",
        "one two\nthree",
        "three\n ",
        "three\nfour",
    ]
    cues = [f"00:0{n}.000 --> 00:0{n + 1}.000\n{row}\n" for n, row in enumerate(rows)]
    (tmp_path / "a.en.vtt").write_text("\n".join(["WEBVTT\n", *cues]))
    assert [line.text for line in read_subtitles(tmp_path / "a.en.vtt")] == [
        "one two",
        "three",
        "four",
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"hello", "not SRT"),
        (bytes(range(256)) * 9, "not SRT|not text"),
        (b"1\n00:00:01,000 --> soon\nHello", "no cue is whole: '00:00:01,000 --> soon'"),
        (b"[Events]\nDialogue: Hello", "no cue is whole: 'Dialogue: Hello'"),
        (b'[{"question": "Why?"}]', "no cue is whole"),
        (b'[{"start": 1', "not valid JSON"),
        (b"<tt><body>", "not valid TTML"),
        (b'<!DOCTYPE tt [<!ENTITY a "b">]><tt></tt>', "entities"),
        (b"{25}{50}Hello", "counts frames"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, data, cause):
    (tmp_path / "a.srt").write_bytes(data)
    with pytest.raises(fs.FrameselError, match=cause):
        read_subtitles(tmp_path / "a.srt")


@pytest.mark.parametrize(
    ("said", "query", "language"),
    [
        ("A zebra crossed", "When are zebras crossing?", ""),
        ("to be or not to be", 'What is shown at "to be or not to be"?', ""),
        ("今天我们讨论长城的历史", "什么时候提到长城", "zh"),
        ("die Häuser am Fluss", "Haus", "de"),
        ("यह किताब अच्छी है", "किताब", "hi"),
    ],
)
def test_a_question_finds_what_was_said(said, query, language):
    lines = [
        Line(5 * n, 5 * n + 4, said if n == 37 else f"so it is to be part {n} 我们")
        for n in range(100)
    ]
    curve = Spoken(lines, language).match(query, np.arange(500.0))
    assert 185 <= curve.argmax() <= 189 and curve.max() > 0.2


@pytest.mark.parametrize("method", ["auto", "wfs", "mec", "omp"])
def test_select_uses_subtitles_beside_the_video_and_says_so(tiny, tmp_path, capsys, method):
    video = shutil.copy(GALLERY, tmp_path)
    (tmp_path / "gallery.en.srt").write_text(SRT)
    found = fs.select_frames(video, "Where do zebras cross?", 4, method, tiny)
    assert "gallery.en.srt" in capsys.readouterr().err
    frame = min(found.to_dict()["frames"], key=lambda frame: abs(frame["time"] - 62))
    assert abs(frame["time"] - 62) < 6 and frame["words"] == "Said: The zebras cross, où?"
    assert {"type": "text", "text": frame["words"]} in found.chat_content()
    assert "zebras cross, où" in found._repr_html_()
    silent, without = (
        fs.select_frames(video, "a cat", 4, method, tiny, subtitles=s) for s in ("auto", "none")
    )
    np.testing.assert_array_equal(silent.timeline.scores, without.timeline.scores)


@pytest.mark.parametrize(("suffix", "codec"), [("mkv", "srt"), ("mkv", "ass"), ("mp4", "mov_text")])
def test_a_track_in_the_video(clips, tiny, tmp_path, suffix, codec):
    (text := tmp_path / "other.srt").write_text(SRT)
    ffmpeg(
        "-i",
        GALLERY,
        "-i",
        text,
        f"-c copy -c:s {codec} -output_ts_offset 100",
        path := tmp_path / f"a.{suffix}",
    )
    found = fs.select_frames(path, "zebras", 1, "topk", tiny)
    assert abs(found.times[0] - 62) < 6 and found.words[0].endswith("cross, où?")


def test_benchmarks_use_subtitles_only_when_told_and_sweeps_vary_their_weight(tiny, tmp_path):
    shutil.copy(GALLERY, tmp_path)
    (tmp_path / "subtitles").mkdir()
    (tmp_path / "subtitles/x.json").write_text(
        json.dumps([{"timestamp": [1061, None], "text": "zebras"}])
    )
    row = {
        "video": "gallery.mp4",
        "question": "zebras",
        "subtitle_path": "x.json",
        "starting_timestamp_for_subtitles": 1000,
    }
    common = [
        write_jsonl(tmp_path / "q.jsonl", [row]),
        f"--scorer={tiny}",
        "--budget=1",
        "--sampling=dense",
    ]
    call("batch", *common, "--method=topk", f"--out={tmp_path}/without.jsonl")
    call("batch", *common, "--method=topk", "--subtitles=auto", f"--out={tmp_path}/with.jsonl")
    (without,), (heard,) = (read_jsonl(tmp_path / f"{name}.jsonl") for name in ("without", "with"))
    assert "keyframe_words" not in without and heard["keyframe_words"] == ["Said: zebras"]
    call("extract", *common, "--subtitles=auto", f"--out={tmp_path}/store")
    call(
        "sweep",
        tmp_path / "store",
        "--method=topk",
        "--budget=1",
        "--grid=speech_weight=0,1",
        f"--out={tmp_path}",
    )
    swept = [json.loads(path.read_text())[0] for path in sorted(tmp_path.glob("keyframes/topk*"))]
    assert (swept[0]["keyframe_indices"], swept[1]) == (without["keyframe_indices"], heard)
