"""No content crashes the reader, spoils a neighbouring cue, or takes more than linear time."""

import contextlib
import random

import pytest

from framesel_jax.errors import InputError
from framesel_jax.words.subtitles import MAX_SECONDS, Line, as_srt
from tests.words.test_subtitles import FILES

PIECES = [
    *"\n\r\t\0 <>{}[]:,.-&;\\\"'|09é♪\u2028\ufeff",
    *["\n\n", "-->", "00:00:01,000", "9" * 30, "1e999", "nan", "null", "\\ud800", "&#xD800;"],
    *["<v A>", "<rt>", "</", "{\\p1}", "NOTE ", "WEBVTT", "Dialogue:", "Format: Text,", "<sync "],
]


def mutated(data, rng):
    for _ in range(rng.randint(1, 6)):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 0, 1, 3, 30])
        copied = data[rng.randrange(len(data) + 1) :][:40]
        new = rng.choice([rng.choice(PIECES).encode(), copied, b""])
        data = data[:start] + new + data[end:]
    return data


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_gives_sound_lines_or_a_refusal(read, name):
    rng = random.Random(name)
    for _ in range(150):
        try:
            lines = read(mutated(FILES[name].encode(), rng), fps=25)
        except InputError as error:
            assert "a.srt" in str(error) and "\n" not in str(error)
            continue
        assert lines == sorted(lines, key=lambda line: line.start)
        for start, end, text in lines:
            assert 0 <= start <= end <= MAX_SECONDS + 3
            assert text and text == " ".join(text.split()) and "\0" not in text
            text.encode()


@pytest.mark.parametrize("header", ["", "WEBVTT\n\n"])
def test_damage_inside_one_cue_leaves_the_others(read, header):
    rng = random.Random(0)
    first, last = Line(1, 2, "The first"), Line(5000, 5001, "The last")
    before, middle, after, _ = as_srt([first, Line(60, 61, "In between"), last]).split("\n\n")
    number, rest = middle.split("\n", 1)
    for _ in range(500):
        damaged = mutated(rest.encode(), rng).decode(errors="ignore")
        lines = read(f"{header}{before}\n\n{number}\n{damaged}\n\n{after}")
        assert first in lines and last in lines, damaged


CUE = "1\n00:00:01,000 --> 00:00:02,000\n"
EVENT = "Dialogue: 0,0:00:01.00,0:00:02.00,,,0,0,0,,"
# What a file begins with, what it then repeats, and how it ends.
REPEATS = [
    *[(CUE, piece, "x") for piece in ["1", "1:", " ", "\n", "\r", "\n1", "-", "-->", "1:1 "]],
    *[(CUE, piece, "x") for piece in ["<", "<a ", "<b>a", "<v a>a", "{\\", "&", "&#1", "\x1b[1"]],
    *[(CUE + "<a", piece, ">") for piece in ["a", ".a", " ", " a"]],
    *[(CUE, piece, "") for piece in ["a\n", ".", "!", "\n\n" + CUE + "a b"]],
    *[("", piece, "x") for piece in ["1", " ", "\n", "[", "{", "\n ", "<sync ", "<a"]],
    *[(EVENT, piece, "x") for piece in [",", "{", "{\\i1}a", "\n" + EVENT]],
    ("Format: Start, End, Text" + ", A" * 50_000, "\nDialogue: 1", ""),
    ("00:00:01,000 --> 00:00:02,000", " a", ""),
    ("<SAMI><SYNC Start=1>", "<!--<p ", ""),
    ('<tt><p begin="1s">', "a<br/>", "</p></tt>"),
    ("<tt>", "<div>", ""),
    ('{"start": "', "1", 'x", "text": "a"}'),
    ("", '{"a\n', ""),
    ("", '{"a":', ""),
    ("00:00:01:", "<a", ""),
    ("{1}{2}", "{y:", ""),
]


@pytest.mark.parametrize("case", REPEATS, ids=lambda case: repr(case[0][-9:] + case[1][:9]))
def test_a_long_repeat_is_read_in_linear_time(read, case):
    """A reader that took quadratic time would need from minutes to days."""
    before, piece, after = case
    with contextlib.suppress(InputError):
        read(before + piece * (400_000 // len(piece)) + after, fps=25)
