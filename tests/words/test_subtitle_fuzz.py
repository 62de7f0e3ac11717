"""No content crashes the reader, spoils a neighbouring cue, or takes more than linear time."""

import _thread
import contextlib
import functools
import random
import re
import signal

import pytest

from framesel_jax.support.errors import InputError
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


def steps_of(function):
    """Counts how often Python looks for signals while `function` runs.

    It does so at every call and every turn of a loop, and once in 4,096 steps of a regular
    expression. So the count measures work, and is the same on a fast machine and a slow one.
    """
    count = 0

    class SignalsAgain:
        # Python drops this after the handler has returned, so the handler does not count itself.
        __del__ = staticmethod(functools.partial(_thread.interrupt_main, signal.SIGUSR1))

    def handler(*_):
        nonlocal count
        count += 1
        return SignalsAgain()

    signal.signal(signal.SIGUSR1, handler)
    try:
        _thread.interrupt_main(signal.SIGUSR1)
        function()
    finally:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    return count


def grows_linearly(function):
    """Four times the size takes four times the work if it is linear, and sixteen if quadratic."""
    function(100)  # Whatever is imported or compiled on first use is not counted.
    return steps_of(lambda: function(40_000)) < 6 * steps_of(lambda: function(10_000))


def test_the_count_of_work_notices_quadratic_time():
    assert grows_linearly(lambda size: [0 for _ in range(size)])
    assert not grows_linearly(lambda size: re.search(r"\d+[xy]", "1" * (size // 8)))
    assert not grows_linearly(lambda size: [0 for n in range(size // 100) for _ in range(n)])


@pytest.mark.parametrize("case", REPEATS, ids=lambda case: repr(case[0][-9:] + case[1][:9]))
def test_a_long_repeat_is_read_in_linear_time(read, case):
    before, piece, after = case

    def read_repeat(size):
        with contextlib.suppress(InputError):
            read(before + piece * (size // len(piece)) + after, fps=25)

    assert grows_linearly(read_repeat)
