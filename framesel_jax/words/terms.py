"""From text in any language to the terms that are matched."""

import functools
import itertools
import re
import unicodedata
from typing import Any

import Stemmer

from framesel_jax.words.languages import language_in
from framesel_jax.words.numbers import parts_of, with_digits
from framesel_jax.words.stop_words import STOP_WORDS

_HAN = "\u3007\u3400-\u9fff"
# Chinese, Japanese, Thai and their neighbours put no spaces between words.
_UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff{_HAN}\uac00-\ud7af"
# Accents and vowel points, which people often leave out.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u064b-\u0652"
_LETTER = rf"(?![{_UNSPACED}])[^\W_]|[\u0900-\u0963\u0966-\u0dff{_MARKS}]"
# Signs that are spoken as words.
SIGNS = {"$": "dollar", "\u20ac": "euro", "\u00a3": "pound", "%": "percent"}
# Punctuation is kept at first, since it parts one number from the next.
_STOPS = ".,;:!?\u3001\u3002"
NOT_WORDS = frozenset([*SIGNS, *_STOPS])
_TOKEN = re.compile(rf"\d+(?:[.,'\u2019]\d+)+|[{_UNSPACED}{_STOPS}{''.join(SIGNS)}]|(?:{_LETTER})+")
# As in 40 000, but not in 100 200 300. The groups stay marked, since they may be two numbers.
_THOUSANDS = re.compile(r"(?<![\w.,])(?:\d{1,2}|\d{3}(?=(?: \d{3})? 0))(?: \d{3}){1,4}(?!\d)")


def tokens(text: str) -> list[str]:
    """Lower-case words, signs and stops. In a script without spaces, each character is one."""
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    plain = _THOUSANDS.sub(lambda number: number[0].replace(" ", "'"), plain)
    return _TOKEN.findall(re.sub(f"[{_HAN}]", lambda han: _simplified(han[0]), plain))


def placed_words(written: list[str], language: str) -> list[tuple[int, str]]:
    """The words of the tokens, each after its position: numbers as digits, and no accents."""
    found = with_digits(written, _code(language))
    bare = ((place, word if word.isascii() else _unaccented(word)) for place, word in found)
    return [(place, word) for place, word in bare if word and word not in NOT_WORDS]


def number_parts(written: list[str], language: str) -> list[tuple[int, str]]:
    """What numbers are written with, each after its position: 5 and million, or 3 and 12."""
    return [(place, _unaccented(part)) for place, part in parts_of(written, _code(language))]


def words(text: str, language: str = "") -> list[str]:
    """The words of `text`, as `placed_words` spells them."""
    return [word for _, word in placed_words(tokens(text), language)]


def telling(text: str, language: str = "") -> set[str]:
    """The stems of the words that are no fillers."""
    said = [word for word in words(text, language) if word not in STOP_WORDS]
    return set(_stemmer(language).stemWords(said))


def terms(said: list[str], language: str) -> list[tuple[int, str]]:
    """Each stem, and each run of two or three, after the position of its middle word.

    Runs of three include the fillers, so that a quotation of common words is found.
    """
    stems = _stemmer(language).stemWords(said)
    telling = [(place, stem) for place, stem in enumerate(stems) if said[place] not in STOP_WORDS]
    pairs = [(place, f"{a} {b}") for (place, a), (_, b) in itertools.pairwise(telling)]
    triples = [(place + 1, " ".join(stems[place : place + 3])) for place in range(len(stems) - 2)]
    return telling + pairs + triples


def filler_names(query: str) -> list[str]:
    """The fillers that `query` writes as names, such as Will."""
    names = re.findall(r"(?<=[\w,] )[A-Z][a-z]+\b|^\w+(?=:|\W*$)", query)
    return [name for name in map(str.lower, names) if name in STOP_WORDS]


def _stemmer(language: str) -> Stemmer.Stemmer:
    """A new one each time, since threads cannot share one."""
    return Stemmer.Stemmer(_algorithm(language))


@functools.cache
def _algorithm(language: str) -> str:
    try:
        Stemmer.Stemmer(code := _code(language) or language.lower())
    except KeyError:
        return "english"
    return code


def _code(language: str) -> str:
    """Two letters, or "" if the `language` is not known."""
    code = re.split("[-_]", language.lower())[0]
    return language_in([code]) or (code if len(code) == 2 else "")


def _unaccented(word: str) -> str:
    parts = unicodedata.normalize("NFD", word)
    return unicodedata.normalize("NFC", re.sub(f"[{_MARKS}]", "", parts))


@functools.cache
def _simplified(character: str) -> str:
    """One at a time, so that a quotation is spelled alike whatever stands around it."""
    for converter in _converters():
        character = converter.convert(character)
    return character


@functools.cache
def _converters() -> list[Any]:
    import opencc

    return [opencc.OpenCC(variants) for variants in ("tw2s", "hk2s")]
