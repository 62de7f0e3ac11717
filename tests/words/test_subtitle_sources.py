"""Which subtitles a video gets."""

import os
import shutil
import types
from pathlib import Path

import pytest

import framesel_jax as fs
from framesel_jax.words.sources import SubtitleFile, files_for, transcripts
from tests.helpers import GALLERY, call, read_jsonl, write_jsonl
from tests.make_clips import ffmpeg

SRT = "1\n00:01:01,000 --> 00:01:03,000\nThe zebras cross\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "videos").mkdir()
    monkeypatch.chdir(tmp_path / "videos")


def make(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(SRT)


def heard(name="v.mp4", named=None, root=None, tracks=(), duration=99):
    video = types.SimpleNamespace(
        path=Path(name), fps=25.0, duration=duration, text_tracks=lambda: tracks
    )
    return transcripts(video, named and SubtitleFile(Path(named)), root)


def sources(*args, **options):
    return [Path(each.source).as_posix() for each in heard(*args, **options)]


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("v.srt", ""),
        ("V.SRT", ""),
        ("v.English.srt", "en"),
        ("v.en.hi.srt", "en"),
        ("v.hi.srt", "hi"),
        ("v.forced.ger.ass", "de"),
        ("v.pt-BR.sdh.vtt", "pt"),
        ("v.Français (SDH).srt", "fr"),
        ("v.transcript.vtt", ""),
        ("v.whisper-large.srt", ""),
        ("v.mp4.srt", ""),
        ("v.de.srt.txt", "de"),
        ("v_es.srt", "es"),
        ("v - Russian [forced].srt", "ru"),
        ("Subs/v.srt", ""),
        ("SUBTITLES/v.zh-Hans.json", "zh"),
        ("Subs/v/2_English.srt", "en"),
        ("Subs/Dutch.srt", "nl"),
        ("../subtitle/v.srt", ""),
    ],
)
def test_a_file_is_found_with_its_language(caplog, name, language):
    make("v.mp4", name)
    (found,) = heard()
    assert (Path(found.source), found.language) == (Path(name), language)
    assert files_for(Path("v.mp4")) == [Path(name)] and not caplog.messages


@pytest.mark.parametrize(
    ("video", "other", "file"),
    [
        ("v.mp4", "v.part2.mp4", "v.part2.srt"),
        ("v.mp4", "v.extended.mkv", "Subs/v.extended.en.srt"),
        ("v.mp4", "v.de.mp4", "v.de.srt"),
        ("v.mp4", "v_de.mp4", "v_de.srt"),
        ("v.mp4", "v.mkv", "v.mkv.srt"),
        ("v.mp4", "w.mp4", "Subs/English.srt"),
        ("v.mp4", "../v.mp4", "../subtitles/v.srt"),
        ("ep1.mp4", "ep10.mp4", "ep10.srt"),
        ("ep1.mp4", "ep1.5.mp4", "ep1.5.srt"),
        ("talk.mp4", "talk final.mp4", "talk final.srt"),
    ],
)
def test_another_videos_file_is_left_to_it(caplog, video, other, file):
    make(video, other, file)
    assert sources(video) == [] and not caplog.messages
    assert sources(other) or file == "Subs/English.srt"


def test_files_that_are_not_its_speech_are_left(caplog):
    make("v.json", "v.txt", "v2.srt", "v.thumbnails.vtt", "subs/v.info.json", "v.part2.srt")
    assert sources() == files_for(Path("v.mp4")) == []
    (message,) = caplog.messages
    assert "passed over v.part2.srt" in message


def test_a_title_is_not_a_language_or_a_pattern():
    make("Dr.No.srt", "a [1].srt", "cafe\u0301.srt", "It.is.late.srt", "other.de.forced.srt")
    for video in ("Dr.No.mp4", "a [1].mp4", "caf\xe9.mp4"):
        assert [each.language for each in heard(video)] == [""]
    assert heard("Dr.No.mp4", named="Dr.No.srt")[0].language == ""
    assert heard(named="It.is.late.srt")[0].language == ""
    assert heard(named="other.de.forced.srt")[0].language == "de"


def test_the_language_in_a_name_picks_the_code_page():
    Path("v.Hungarian.srt").write_bytes(SRT.replace("cross", "idő").encode("cp1250"))
    assert heard()[0].lines[0].text == "The zebras idő"


def test_near_files_are_all_taken_and_hide_those_above():
    make("v.en.srt", "Subs/v.de.srt", "../subtitles/v.srt", "../other/v.fr.srt", "../other/v.mkv")
    assert sources() == ["v.en.srt", "Subs/v.de.srt"]
    assert sources(named="../other") == ["../other/v.fr.srt"]


def test_nothing_outside_the_root_is_read_or_mentioned(caplog):
    make("../subtitles/v.srt", "../subtitles/v.part2.srt", "../secret/v.srt")
    Path("v.srt").symlink_to("../secret/v.srt")
    Path("v.en.srt").symlink_to("../secret/absent.srt")
    Path("Subs").symlink_to("../secret")
    assert sources(root=Path.cwd()) == [] and not caplog.messages


UNREADABLE = {
    "prose": lambda path: path.write_text("hello"),
    "binary": lambda path: path.write_bytes(bytes(range(256))),
    "huge": lambda path: (path.touch(), os.truncate(path, 60_000_000)),
    "dangling": lambda path: path.symlink_to("absent"),
    "loop": lambda path: path.symlink_to(path.name),
    "folder": Path.mkdir,
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_file_is_passed_over_unless_it_is_named(caplog, kind):
    UNREADABLE[kind](Path("v.srt"))
    assert sources(tracks=[("en", [(1, 2, "", "Hello")])]) == ["the video's subtitle track 1"]
    (message,) = caplog.messages
    assert "v.srt" in message and message.endswith("passed over")
    make("Subs/v.srt")
    assert sources() == ["Subs/v.srt"]
    assert sources(named=".") == []
    if kind != "folder":
        with pytest.raises(fs.FrameselError, match=r"cannot read the subtitles v\.srt: \w"):
            heard(named="v.srt")


def test_unreadable_files_do_not_stop_a_batch(tiny):
    shutil.copy(GALLERY, "v.mp4")
    for kind, spoil in UNREADABLE.items():
        spoil(Path(f"v.{kind}.srt"))
    Path("v.English.srt").write_bytes(SRT.encode("utf-16"))
    manifest = write_jsonl(Path("q.jsonl"), [{"video": "v.mp4", "question": "zebras"}])
    flags = [f"--scorer={tiny}", "--budget=1", "--method=topk", "--subtitles=auto"]
    call("batch", manifest, *flags, "--out=out.jsonl")
    (row,) = read_jsonl(Path("out.jsonl"))
    assert row["keyframe_words"] == ["Said: The zebras cross"]


def test_zooms_transcript_is_used():
    make("X_Recording_1920x1080.mp4", "X_Recording.transcript.vtt")
    assert sources("X_Recording_1920x1080.mp4") == ["X_Recording.transcript.vtt"]


def test_subtitles_that_cannot_help_are_explained(caplog):
    make("v (1).srt", "late.srt", "../empty/w.srt")
    assert sources() == sources(named="../empty") == []
    heard("late.mp4", duration=60)
    copy, folder, late = caplog.messages
    assert "passed over v (1).srt" in copy and "found no subtitles for v.mp4" in folder
    assert "begin at 61 s, after the video's 60 s" in late


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
def test_a_track_keeps_its_speakers():
    rows = ["[Script Info]", "ScriptType: v4.00+", "[Events]"]
    rows += ["Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"]
    rows += ["Dialogue: 0,0:00:00.00,0:00:01.00,Default,Ada,0,0,0,,Hi, there\n"]
    Path("a.ass").write_text("\n".join(rows))
    ffmpeg("-f lavfi -i color=size=64x64:duration=1 -i a.ass -c:s copy", Path("v.mkv"))
    (found,) = transcripts(fs.Video("v.mkv"), None)
    assert found.lines[0].text == "Ada: Hi, there"
