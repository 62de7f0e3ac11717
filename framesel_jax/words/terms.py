"""From text in any language to the terms that are matched."""

import functools
import itertools
import re
import unicodedata

import Stemmer

# Chinese, Japanese, Thai and their neighbours put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:(?![{_UNSPACED}])[^\W_]|[\u0900-\u0963\u0966-\u0dff])+")
# Accents and vowel points, which people often leave out.
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]")
# Words that say nothing of where an answer lies, though they may be rare in speech.
_FILLERS = """a about an and any are as at be been being but by can could did do does for from had
has have he her his how i if in into is it its me my not of on or our s say said says she shown so
t than that the their them then there these they this those to us video was we were what when where
which while who whom why will with would you your mention mentions mentioned speaker subtitle
subtitles appear appears"""
FILLERS = frozenset(_FILLERS.split())
# Matroska's older three-letter codes.
_LANGUAGES = {"ger": "de", "fre": "fr", "dut": "nl", "gre": "el", "rum": "ro"}


def words(text: str) -> list[str]:
    """Lower-case words without accents. In a script without spaces, each character is one."""
    plain = _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return _WORD.findall(unicodedata.normalize("NFC", plain))


def terms(said: list[str], language: str) -> list[tuple[int, str]]:
    """Each stem, and each run of two or three, after the position of its middle word.

    Runs of three include the fillers, so that a quotation of common words is found.
    """
    stems = _stemmer(language).stemWords(said)
    telling = [(place, stem) for place, stem in enumerate(stems) if said[place] not in FILLERS]
    pairs = [(place, f"{a} {b}") for (place, a), (_, b) in itertools.pairwise(telling)]
    triples = [(place + 1, " ".join(stems[place : place + 3])) for place in range(len(stems) - 2)]
    return telling + pairs + triples


def _stemmer(language: str) -> Stemmer.Stemmer:
    """A new one each time, since threads cannot share one."""
    return Stemmer.Stemmer(_algorithm(language))


@functools.cache
def _algorithm(language: str) -> str:
    code = re.split("[-_]", language.lower())[0]
    try:
        Stemmer.Stemmer(code := _LANGUAGES.get(code, code))
    except KeyError:
        return "english"
    return code
