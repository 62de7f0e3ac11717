"""Turns text in any language into the terms that BM25 matches.

Text is split into tokens. Tokens become words, with numbers as digits and without accents. Words
become terms, which are stems and short runs of stems.
"""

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
# Punctuation is kept as tokens, since it separates one number from the next.
_PUNCTUATION = ".,;:!?\u3001\u3002"
NOT_WORDS = frozenset([*SIGNS, *_PUNCTUATION])
_TOKEN = re.compile(
    rf"\d+(?:[.,'\u2019]\d+)+|[{_UNSPACED}{_PUNCTUATION}{''.join(SIGNS)}]|(?:{_LETTER})+"
)
# A number with spaces between its thousands, such as 40 000, but not 100 200 300. `tokens` puts an
# apostrophe between the groups and does not merge them, since they may be two numbers after all.
_THOUSANDS = re.compile(r"(?<![\w.,])(?:\d{1,2}|\d{3}(?=(?: \d{3})? 0))(?: \d{3}){1,4}(?!\d)")


def tokens(text: str) -> list[str]:
    """Splits `text` into lower-case words, numbers, currency and percent signs, and punctuation.

    In a script without spaces, each character is a token. Chinese characters are simplified.
    """
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    plain = _THOUSANDS.sub(lambda number: number[0].replace(" ", "'"), plain)
    return _TOKEN.findall(re.sub(f"[{_HAN}]", lambda han: _simplified(han[0]), plain))


def placed_words(written: list[str], language: str) -> list[tuple[int, str]]:
    """Normalises a text's tokens for keyword search, and returns pairs of a token's index and word.

    `written` holds the tokens: lower-case words, numbers, signs and punctuation. Numbers become
    digits, accents are removed, and signs and punctuation are dropped. `language` is the code of
    the text's language, or "" if it is unknown.
    """
    found = with_digits(written, _language_code(language))
    bare = ((place, word if word.isascii() else _unaccented(word)) for place, word in found)
    return [(place, word) for place, word in bare if word and word not in NOT_WORDS]


def number_parts(written: list[str], language: str) -> list[tuple[int, str]]:
    """Returns the components of a text's compound numbers, so that a search can match each alone.

    For example, "5 million" includes 5 and million, and "3.12" has 3 and 12. `written` holds the
    text's tokens (words, numbers and punctuation), and each result is a pair of a token's index and
    a component. `language` is the code of the text's language, or "" if it is unknown.
    """
    return [
        (place, _unaccented(part)) for place, part in parts_of(written, _language_code(language))
    ]


def words(text: str, language: str = "") -> list[str]:
    """Returns the words of `text` in lower case, with numbers as digits and without accents."""
    return [word for _, word in placed_words(tokens(text), language)]


def telling(text: str, language: str = "") -> set[str]:
    """Returns the stems of the words of `text` that are not stop words."""
    said = [word for word in words(text, language) if word not in STOP_WORDS]
    return set(_stemmer(language).stemWords(said))


def terms(said: list[str], language: str) -> list[tuple[int, str]]:
    """Returns the search terms that BM25 matches for `said`, the consecutive words of a text.

    The terms are each word's stem in `language`, each run of two stems, and each run of three. Each
    comes in a pair, after the index of its word: the first of two, or the middle one of three. Only
    the runs of three include stop words, so that a quotation of common words is found.
    """
    stems = _stemmer(language).stemWords(said)
    content_stems = [
        (place, stem) for place, stem in enumerate(stems) if said[place] not in STOP_WORDS
    ]
    pairs = [(place, f"{a} {b}") for (place, a), (_, b) in itertools.pairwise(content_stems)]
    triples = [(place + 1, " ".join(stems[place : place + 3])) for place in range(len(stems) - 2)]
    return content_stems + pairs + triples


def stop_word_names(query: str) -> list[str]:
    """Returns, in lower case, the stop words that `query` writes as names, such as Will."""
    names = re.findall(r"(?<=[\w,] )[A-Z][a-z]+\b|^\w+(?=:|\W*$)", query)
    return [name for name in map(str.lower, names) if name in STOP_WORDS]


def _stemmer(language: str) -> Stemmer.Stemmer:
    """Returns a Snowball stemmer, which reduces words to their stems, for `language` or English.

    It is a new one each time, since threads cannot share one.
    """
    return Stemmer.Stemmer(_algorithm(language))


@functools.cache
def _algorithm(language: str) -> str:
    """Returns the name of the Snowball stemmer for `language`, or else of the English one."""
    try:
        Stemmer.Stemmer(code := _language_code(language) or language.lower())
    except KeyError:
        return "english"
    return code


def _language_code(language: str) -> str:
    """Returns the two-letter code of `language`, or "" if it is not known."""
    code = re.split("[-_]", language.lower())[0]
    return language_in([code]) or (code if len(code) == 2 else "")


def _unaccented(word: str) -> str:
    parts = unicodedata.normalize("NFD", word)
    return unicodedata.normalize("NFC", re.sub(f"[{_MARKS}]", "", parts))


@functools.cache
def _simplified(character: str) -> str:
    """Converts a traditional Chinese character to its simplified form.

    Characters are converted one at a time, so that a quotation is spelled alike in any context.
    """
    for converter in _converters():
        character = converter.convert(character)
    return character


@functools.cache
def _converters() -> list[Any]:
    import opencc

    return [opencc.OpenCC(variants) for variants in ("tw2s", "hk2s")]
