"""Looks up the values of number words in many languages, through text2num and unicode-rbnf."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Collection

# text2num parses these languages, with their compounds and ordinals. For any other, the words come
# from the rules for spelling numbers in Unicode's CLDR.
PARSED = ("en", "fr", "es", "de", "pt", "it", "nl", "da")
# Where a text's language is not known, its script suggests one.
_SCRIPTS = {"ru": "[\u0400-\u04ff]", "ar": "[\u0620-\u064a]", "hi": "[\u0900-\u097f]"}
# A number word is a clue to a text's language only if it has this many letters or is listed here.
# A shorter one, such as "once", "cents" or "seize", may be an ordinary English word.
_CLUE_LETTERS, _SHORT_CLUES = 6, ("mille", "vingt")
HAN = {numeral: int(unicodedata.numeric(numeral)) for numeral in "〇零一二三四五六七八九十百千万亿"}
HAN["两"] = 2
_SPELLED = (*range(100), *range(100, 1000, 100))
_SCALES = (100, 1000, 10**5, 10**6, 10**7, 10**9)
_DECADES = "twenties thirties forties fifties sixties seventies eighties nineties"
DECADES = dict(zip(_DECADES.split(), range(20, 100, 10), strict=True))


class Ordinal(int):
    """An integer that was read from an ordinal word, such as 3 from "third".

    The number parser checks for this type to tell "third" from "three", and so writes 3rd.
    """


def values(words: Collection[str], language: str) -> dict[str, int]:
    """Returns a table that gives the value of each of the lower-case `words` that is a number word.

    For example, it maps "forty" to 40. The table may hold other number words too. English and
    Chinese numerals are always recognised, and so are those of `language`, a two-letter code. If
    that is "", the language is guessed from the words.
    """
    spaced = [word for word in words if len(word) > 1 and not re.search(r"[\d\s]", word)]
    found = {word: HAN[word] for word in words if word in HAN} | DECADES
    for code in ("en", *([language] if language else _likely_languages(spaced))):
        found |= _text2num_values(spaced, code) if code in PARSED else _cldr_values(code)
    return found


def _likely_languages(words: list[str]) -> list[str]:
    """Guesses which languages besides English the number words among `words` are in.

    Returns their two-letter codes. The clues are long number words and the script of the letters.
    """
    english = _text2num_values(words, "en")
    long = [word for word in words if len(word) >= _CLUE_LETTERS or word in _SHORT_CLUES]
    clues = [word for word in long if word not in english]
    counts = {
        code: sum(n > 12 for n in _text2num_values(clues, code).values()) for code in PARSED[1:]
    }
    found = [max(counts, key=counts.__getitem__)] if any(counts.values()) else []
    text = "".join(words)
    return found + [code for code, letters in _SCRIPTS.items() if re.search(letters, text)]


def _text2num_values(words: list[str], language: str) -> dict[str, int]:
    """Returns the value of each of `words` that text2num reads as a number in `language`."""
    if not words:
        return {}
    from text_to_num import alpha2digit

    converted = alpha2digit(" ; ".join(words), language, 0).split(" ; ")
    pairs = zip(words, converted, strict=True)
    # text2num writes an ordinal with a suffix, as in "3rd". A fraction does not match this pattern.
    numbers = {word: re.fullmatch(r"(\d+)(\D*)", each) for word, each in pairs if each != word}
    return {word: (Ordinal if n[2] else int)(n[1]) for word, n in numbers.items() if n}


@functools.cache
def _cldr_values(language: str) -> dict[str, int]:
    """Returns a table from number word to value for `language`, from Unicode's CLDR spelling rules.

    It covers every one-word form of each number below 100, and of each multiple of 100 below 1000.
    It also covers the words that multiply, such as "thousand". It is empty for an unknown language.
    """
    from unicode_rbnf import RbnfEngine
    from unicode_rbnf.engine import RbnfError

    if language not in RbnfEngine.get_supported_languages():
        return {}
    engine = RbnfEngine.for_language(language)

    def forms(number: int) -> list[list[str]]:
        with contextlib.suppress(RbnfError):
            texts = engine.format_number(number).text_by_ruleset.values()
            return [unicodedata.normalize("NFKC", text.casefold()).split() for text in texts]
        return []

    found = {form[0]: number for number in _SPELLED for form in forms(number) if len(form) == 1}
    for scale in _SCALES:
        for times in (1, 2, 5):
            for *before, last in forms(times * scale):
                if not before:
                    found.setdefault(last, times * scale)
                elif len(before) == 1 and found.get(before[0]) == times:
                    found.setdefault(last, scale)
    # A single character is a syllable of many other words.
    return {word: number for word, number in found.items() if len(word) > 1}
