"""Where cues begin and end, and which of their characters are said."""

import numpy as np
import pytest

from framesel_jax.words.matching import Spoken
from framesel_jax.words.subtitles import Line

ONE, TWO, THREE = (f"00:00:0{n}.000 --> 00:00:0{n + 1}.000" for n in (1, 3, 5))


def vtt(*texts, seconds=1):
    """Cues with no pause between them."""
    stamps = [f"{n * seconds // 60:02}:{n * seconds % 60:02}.000" for n in range(len(texts) + 1)]
    cues = [f"{stamps[n]} --> {stamps[n + 1]}\n{text}\n" for n, text in enumerate(texts)]
    return "\n".join(["WEBVTT\n", *cues])


def ass(text, name="", start="0:00:01.00", end="0:00:02.00"):
    return f"Dialogue: 0,{start},{end},Default,{name},0,0,0,,{text}\n"


def texts(lines):
    return [line.text for line in lines]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        *[
            (text, text)
            for text in [
                "a<b and c>d",
                "x<v and y>z",
                "if a < b > c",
                "i<n.length && j>0",
                "List<String>, Vec<U> and Map<K, List<V>>",
                "#include <stdio.h>",
                "write to <me@example.org> <3",
                "<inaudible> 1 <2> 3",
                "the set {a, b} and {x: 1}",
                "AT&T &notes ?a=1&copy=2",
                r"C:\New\h",
                "input --> output",
                "1 --> 2",
                "[0 -> 10] is the range",
                "10:30 --> 11:00",
                "we moved it 10:30 --> 11:00",
                "00:00:07,000 --> 00:00:08,000 is how times look",
                "[Events]",
                "Dialogue: a play",
                "NOTE this",
                "1984",
            ]
        ],
        ('<I>a</I> <font face="A B" color=#fff>b</font> < u>c< / u > <b>d', "a b c d"),
        ("<c.red.big>a</c><00:00:01.500><c> b</c> <lang en-GB>c</lang>", "a b c"),
        ("<em>un</em>known <x y=1>tags</z><br/>too", "unknown tags too"),
        (r"{\an8}a\Nb\hC{y:i}", "a b C"),
        ("&lt;i&gt; &amp;amp; &#233;&nbsp;&lrm;x", "<i> &amp; é x"),
        ("<ruby>東<rt>とう</rt>京<rp>(</rp><rt>きょう</rt><rp>)</rp></ruby>へ", "東京へ"),
        ("<ruby>WWW<rt>World Wide Web</ruby> pages", "WWW pages"),
    ],
)
@pytest.mark.parametrize("header", ["1", "WEBVTT\n"])
def test_markup_goes_and_speech_stays(read, caplog, header, written, said):
    lines = read(f"{header}\n{ONE}\n{written}\n\n2\n{TWO}\nand\n{written}\n")
    assert texts(lines) == [said, f"and {said}"]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (f"WEBVTT\n\n{ONE}\n\nNOTE a\nb\n\n{TWO}\nc", ["c"]),
        (f"WEBVTT\n\n{ONE}\n\nname\n{TWO}\nc", ["c"]),
        (f"WEBVTT\n\n{ONE}\n\nSTYLE\n::cue {{}}\n\nNOTE {THREE}\n\n{TWO}\nc", ["c"]),
        (f"WEBVTT\n\n{ONE}\na\n \nNOTE b\n \nname\n{TWO}\nc", ["a", "c"]),
        (f"WEBVTT\n\n{ONE}\na\n \nb\n\nstray\n\n{TWO}\nc", ["a b", "c"]),
        (f"WEBVTT\n{ONE}\n \na\n{TWO}\n7\n{THREE}\nc", ["a", "7", "c"]),
        (f"1\n{ONE}\n\n2\n{TWO}\nc", ["c"]),
        (f"1\n{ONE}\n2\n{TWO}\nc\n\n3", ["c"]),
        (f"1\n{ONE}\na\n\nb\n\n2\n{TWO}\nc", ["a b", "c"]),
        (f"1\n{ONE}\n3\n2\n1\n\n2\n{TWO}\nin\n2015", ["3 2 1", "in 2015"]),
        (f"1\n{ONE}\na\n\n2\nno times\n\n3\n{TWO}\nc", ["a", "c"]),
        ("WEBVTT\nKind: captions\n\nNOTE nothing", []),
        ("[Script Info]\nTitle: nothing", []),
        (" \n", []),
        ("[]", []),
    ],
)
def test_what_lies_between_cues_is_not_said(read, content, said):
    assert texts(read(content)) == said


BAD_TIMES = ["00:00:0x,000 --> 00:00:04,000", "00:00:03,000 -->", "--> 00:00:04,000"]
BAD_TIMES += ["00:00:03,000 00:00:04,000", "00:00:03,000 - 00:00:04,000", "00:00:03,000", "soon"]
BAD_TIMES += ["00:00:-3,-500 --> 00:00:04,000", "9999:00:00,000 --> 9999:00:01,000"]


@pytest.mark.parametrize(
    "content",
    [
        *[f"1\n{ONE}\na\n\n2\n{times}\nb\n\n3\n{THREE}\nc" for times in BAD_TIMES],
        f"1\n{ONE}\na\n2\n{BAD_TIMES[0]}\nb\n3\n{THREE}\nc",
        f"WEBVTT\n\n{ONE}\na\n{BAD_TIMES[1]}\nb\n{THREE}\nc",
        "[00:01.000 --> 00:02.000] a\n[00:03.000 --> ?] b\n[00:05.000 --> 00:06.000] c",
        ass("a") + ass("b", start="soon") + ass("c"),
        ass("a") + "Dialogue: 0,0:00:01.00\n" + ass("c"),
        '[{"start": 1, "text": "a"}, {"start": null, "text": "b"}, {"start": 5, "text": "c"}]',
        '{"start": 1, "text": "a"}\n{"start": \n{"start": 5, "text": "c"}',
        '<tt><p begin="1s">a</p><p begin="soon">b</p><p begin="5s">c</p></tt>',
        "<SAMI><SYNC Start=1000>a<SYNC Start=soon>b<SYNC Start=5000>c",
        "00:00:01:a\n00:00:0x:b\n00:00:05:c",
    ],
)
def test_one_broken_cue_is_skipped_with_one_warning(read, caplog, content):
    assert texts(read(content)) == ["a", "c"]
    (message,) = caplog.messages
    assert message.startswith("skipped 1 of the cues in ")


@pytest.mark.parametrize("times", BAD_TIMES)
def test_each_broken_cue_is_counted(read, caplog, times):
    assert texts(read(f"1\n{times}\na\n\n2\n{times}\nb\n\n3\n{THREE}\nc")) == ["c"]
    assert "skipped 2 of the cues" in caplog.text


def test_odd_times_are_mended(read):
    content = (
        "-00:00:05,000 --> -00:00:04,000\nbefore\n\n-00:00:01,500 --> 00:00:02,000\nacross\n\n"
        "00:00:09,000 --> 00:00:08,000\nbackwards\n\n0:0:5.5 --> 999:00:00,000\nendless\n"
    )
    assert read(content) == [
        Line(0, 2, "across"),
        Line(5.5, 8.5, "endless"),
        Line(9, 9, "backwards"),
    ]


def test_frames_are_counted_at_the_videos_rate_unless_the_file_has_its_own(read):
    assert read("{25}{50}a", fps=25) == read("{1}{1}50\n{50}{100}a", fps=25) == [Line(1, 2, "a")]


@pytest.mark.parametrize(
    "said",
    [
        ["it", "is", "very", "very", "very", "good"],
        ["no", "no"],
        ["Let it go", "Let it go"],
        ["a", "b", "c", "- Who?\n- Me.", "- Me.\n- You?", "d", "e"],
    ],
)
def test_what_is_said_twice_is_kept_twice(read, said):
    assert texts(read(vtt(*said))) == [text.replace("\n", " ") for text in said]


def test_what_is_only_shown_twice_is_kept_once(read):
    assert texts(read(vtt("a", "a\nb", "a\nb\nb", "b\nb\nc"))) == ["a", "b", "b", "c"]
    assert read(vtt("<u>so</u> it is", "so <u>it</u> is", "so it <u>is</u>")) == [
        Line(0, 3, "so it is")
    ]
    assert texts(read(ass(r"{\bord4}Exit") + ass("Hello") + ass("Exit"))) == ["Exit", "Hello"]
    moving = [ass("No entry", start=f"0:00:01.{n}", end=f"0:00:01.{n + 1}") for n in range(9)]
    assert read("".join(moving)) == [Line(1, 1.9, "No entry")]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (vtt("<v Ada Byron>Hello\nthere</v>"), ["Ada Byron: Hello there"]),
        (vtt("<v.loud R &amp; D>Hi</v> <v Bo>Ho"), ["R & D: Hi Bo: Ho"]),
        (vtt("<v Al>Yes", "<v Bo>Yes", "<v Al>No"), ["Al: Yes", "Bo: Yes", "Al: No"]),
        (
            vtt("<v Al>One.", "<v Al>Two.", "<v Al>Three.", seconds=6),
            ["Al: One.", "Two.", "Al: Three."],
        ),
        (vtt("<v Al>one", "<v Al>two", "<v Al>three", seconds=15), ["Al: one", "two", "Al: three"]),
        ('[{"start": 1, "text": "Hi", "speaker": "Al"}]', ["Al: Hi"]),
        *[(ass("Hi", name), [f"{name}: Hi"]) for name in ["Ed", "Signe", "Guard 2", "太郎"]],
        *[(ass("Hi", name), ["Hi"]) for name in ["NTP", "*Default", "0000", "Sign 2", "ED", "-"]],
    ],
)
def test_a_speaker_is_named(read, content, said):
    assert texts(read(content)) == said


def test_a_speaker_can_be_asked_for_and_splits_no_quotation(read):
    cues = [f"<v Al>This is part {n}." for n in range(100)]
    cues[20] = "<v Beatrice>This is part of it."
    cues[60:63] = ["<v Al>To be,", "<v Al>or not", "<v Al>to be."]
    seconds = np.arange(500.0)
    named = Spoken(read(vtt(*cues, seconds=5)), "")
    assert 100 <= named.match("When does Beatrice speak?", seconds).argmax() <= 105
    unnamed = Spoken(read(vtt(*[cue.partition(">")[2] for cue in cues], seconds=5)), "")
    with_names, without = (each.match("to be or not to be", seconds) for each in (named, unnamed))
    assert 300 <= with_names.argmax() <= 315
    assert with_names.max() == pytest.approx(without.max(), rel=0.02)
