"""Different spellings of one thing match, and what matched is never cut away."""

import random
import subprocess
import sys

import numpy as np
import pytest

from framesel_jax.pipeline.evidence.subtitles import Said
from framesel_jax.pipeline.meaning import Reader
from framesel_jax.words.excerpts import excerpt
from framesel_jax.words.matching import Spoken, Written
from framesel_jax.words.sources import Transcript
from framesel_jax.words.subtitles import Line
from framesel_jax.words.terms import words

CROWD = [f"row{n} holds another unrelated entry of the table" for n in range(80)]


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("Forty thousand; $40,000.00; 40.000; 40 000; 40k; 40 thousand", "", "40000 " * 6),
        ("2.5 million; two point five million; two and a half million", "", "2500000 " * 3),
        ("one thousand, two hundred and thirty-four; half a million", "", "1234 500000"),
        ("nineteen eighty-four; nineteen oh five; twenty twenty", "", "1984 1905 2020"),
        ("twenty-first; 21st; 3,5; four seven one one", "", "21st 21st 3.5 4711"),
        ("second; two; a thirty second ad; first hundred", "", "2nd 2 a 30 2nd ad 1st 100"),
        ("first second third; twelfth; nineteen eighties", "", "1st 2nd 3rd 12th 1980s"),
        ("dvacet", "ces", "20"),
        ("двадцять; двадесет", "bul", "двадцять 20"),
        ("two hundred and three hundred; twenty. One; 100 200", "", "200 and 300 20 1 100 200"),
        ("fifty cents once; version 1.2.3; 0.125", "", "50 cents once version 1 2 3 0.125"),
        ("vierzigtausend; zwei Millionen dreihunderttausend", "", "40000 2300000"),
        ("quatre-vingt-dix-sept; soixante et onze; deux cents", "fre", "97 71 200"),
        ("cuarenta y dos mil", "es-MX", "42000"),
        ("сорока тысяч; ٤٠٠٠٠; चालीस हज़ार; 4만", "", "40000 " * 4),
        ("czterdzieści tysięcy", "pol", "40000"),
        ("四萬; 4万; 一百零五; 二十三; 1万2千; 三点五亿", "", "40000 40000 105 23 12000 350000000"),
    ],
)
def test_a_number_has_one_spelling(text, language, expected):
    assert words(text, language) == expected.split()


def test_any_run_of_number_words_can_be_read():
    text = "one twenty hundred million and a half point oh , . 0 1.5 40,000 k 十 万 零 点 ² ٤ $"
    pool = text.split()
    generator = random.Random(0)
    for _ in range(2000):
        assert all(words(" ".join(generator.choices(pool, k=generator.randint(1, 8)))))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("forty thousand dollars", "$40,000"),
        ("twenty-five percent", "25%"),
        ("长城的历史", "長城的歷史"),
        ("看着里面", "看著裡面"),
    ],
)
def test_either_spelling_finds_the_other(one, other):
    decoys = ["forty people", "a thousand dollars", "five percent", "40 or 25,000", "城市的面"] * 4
    for asked, present in ((one, other), (other, one)):
        texts = [*decoys[:7], f"it was {present} then", *decoys[7:]]
        lines = [Line(60 * n, 60 * n + 4, text) for n, text in enumerate(texts)]
        heard = Spoken(lines, "").match(asked, 60 * np.arange(len(texts)) + 2.0)
        for curve in (heard, Written(texts).match(asked)):
            assert curve.argmax() == 7 and curve.max() > 0.5


def test_a_number_is_found_across_cues():
    lines = [Line(n, n + 1, word) for n, word in enumerate(["it", "cost", "forty", "thousand"])]
    assert Spoken(lines, "").match("40,000", np.arange(60.0)).argmax() == 2


def test_english_loads_no_library_for_other_languages():
    code = "from framesel_jax.words.terms import words; import sys; words('Forty, 40');"
    code += "assert not {'opencc', 'unicode_rbnf'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("asked", "shown"),
    [
        ("ZX-4471", "ZX- 4471"),
        ("get_user_id", "x = get_user_id(7)"),
        ("parseConfig", "parseConfig"),
        ("ENOENT", "ENOENT"),
        ("4471", "#4471"),
        ("3f9a2c", "3f9a2c"),
    ],
)
def test_an_identifier_on_one_full_screen_wins(asked, shown):
    others = ["Error code", "Each user can get an error code", "ZX-44710", *["Agenda"] * 9]
    crowded = "\n".join([*CROWD, shown])
    curve = Written([*others, crowded]).match(f"Where is the error code {asked} shown?")
    assert curve.argmax() == len(others) and curve[-1] > 0.9


def test_a_name_on_one_full_screen_beats_a_common_word():
    texts = [*["The office"] * 4, *["Agenda"] * 8, "\n".join([*CROWD, "Zanzibar"])]
    assert Written(texts).match("the Zanzibar office").argmax() == 12


def test_russian_capitals_that_were_read_as_latin_are_found():
    assert Written(["Agenda", "PECTOPAH MOCKBA"]).match("ресторан").argmax() == 1


@pytest.mark.parametrize("separator", ["\n", " "])
@pytest.mark.parametrize("limit", [100, 600])
def test_an_excerpt_keeps_what_matches(separator, limit):
    text = separator.join([*CROWD[:50], "zebras cost $40,000", *CROWD[50:]])
    kept = excerpt(text.split("\n"), "Which entry is a zebra?", limit)
    assert "zebras" in kept and limit / 2 < len(kept) <= limit


def said(transcripts, query, limit=600):
    found = [Transcript(lines, language, "") for language, lines in transcripts.items()]
    return Said(np.array([2.0, 32.0]), found, Reader("none", None, False)).words(
        np.arange(2), [query], limit
    )


def test_a_long_cue_keeps_what_matches():
    text, _ = said({"": [Line(0, 4, " ".join([*CROWD, "a zebra"]))]}, "zebras")
    assert text.endswith("a zebra") and len(text) <= 600


def test_a_frame_gets_every_language_spoken_there_but_no_translation():
    english = [Line(0, 2, "A dog."), Line(30, 33, "The end.")]
    spanish = [Line(2, 4, "Un gato.")]
    assert said({"en": english, "es": spanish}, "gato") == [
        "Said: A dog. Un gato.",
        "Said: The end.",
    ]
    german = [Line(0, 2, "Ein Hund."), Line(30, 33, "Das Ende.")]
    assert said({"en": english, "de": german}, "Hunde") == ["Said: Ein Hund.", "Said: Das Ende."]


@pytest.mark.parametrize(
    ("asked", "right", "wrong"),
    [
        (
            "the slide comparing JavaScript closures and scope chains",
            "Closures and scope chains compared",
            "Intro to JavaScript",
        ),
        ("COVID-19 vaccine side effects", "Vaccine side effects: fever", "COVID-19: a history"),
        ("the battery life of the iPhone15", "Battery life: 20 hours", "iPhone15 launch"),
        ("the French Revolution of 1789", "The French Revolution", "1776 1789 1815"),
        ("million", "it cost 5 million", "it cost 5"),
        ("billions", "three billion users", "three users"),
        ("twenty", "twenty five", "five"),
        ("thirty", "a thirty second ad", "an ad"),
        ("Python 3", "we use Python 3.12", "Python"),
        ("250", "Qty 12 250 units", "Qty 12"),
        ("the second law", "the second law", "the two laws"),
        ("1980s", "the nineteen eighties", "nineteen eighty"),
        ("What does Will say?", "Will: Good morning.", "Ada: I will go."),
    ],
)
def test_the_right_text_wins(asked, right, wrong):
    texts = [wrong, right, *["Agenda and welcome"] * 8]
    lines = [Line(60 * n, 60 * n + 4, text) for n, text in enumerate(texts)]
    heard = Spoken(lines, "").match(asked, 60 * np.arange(len(texts)) + 2.0)
    assert heard.argmax() == Written(texts).match(asked).argmax() == 1


@pytest.mark.parametrize(
    ("asked", "line"),
    [("ZX-4471", "error ZX4471"), ('"to be or not to be"', "to be or not to be"), ("3", "v 3.12")],
)
def test_an_excerpt_keeps_other_spellings_and_quotations(asked, line):
    assert line in excerpt([*CROWD, line], asked, 200)
