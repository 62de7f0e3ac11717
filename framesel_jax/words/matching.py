"""Matches a query by BM25 against the moments of a transcript, or against separate texts.

A term is a word's stem, or a run of two or three stems.
"""

import collections
import itertools
import re
from collections.abc import Callable, Sequence

import numpy as np

from framesel_jax.words.identifiers import identifiers
from framesel_jax.words.stop_words import STOP_WORDS
from framesel_jax.words.subtitles import Line
from framesel_jax.words.terms import (
    NOT_WORDS,
    SIGNS,
    number_parts,
    placed_words,
    stop_word_names,
    terms,
    tokens,
    words,
)

# A spoken word counts at nearby seconds, with a weight that falls linearly to 0 at this distance.
# The wide window finds the passage, and the narrow one the moment in it.
REACH_SECONDS, MOMENT_SECONDS = 20.0, 4.0
# BM25's k1 and b.
SATURATION, LENGTH_WEIGHT = 1.2, 0.5
# BM25 assumes at least this many documents, since among fewer no term would seem rare.
FEWEST_DOCUMENTS = 8
# The weights of a term of one, two and three words.
RUN_WEIGHTS = (1.0, 0.4, 0.25)
# The weight of a part of a number, such as the "twenty" in "twenty five", if "twenty" also occurs
# by itself somewhere.
PART_WEIGHT = 0.5
# A match of this many words of the highest rarity scores 1, whatever else the question holds.
SURE_WORDS = 3.0
# A term that occurs in only one text identifies it, so BM25's length normalisation divides that
# term's count by no more than this.
SOLE_DAMPING = 1.5
# An identifier is one term, which weighs a little more than a word in a short text. Up to
# LABEL_WORDS words before it in the query may only say what it is, as in "error code 4471", and
# each adds 1 to its weight.
IDENTIFIER_WEIGHT, LABEL_WORDS = 1.5, 2
# Capitals that look alike in the two scripts. OCR confidently reads a Russian word that has only
# these, such as PECTOPAH, as Latin.
_LATIN, _CYRILLIC = (
    "ABEKMHOPCTYX",
    "\u0410\u0412\u0415\u041a\u041c\u041d\u041e\u0420\u0421\u0422\u0423\u0425",
)


def rarity(holding: int | np.ndarray, documents: float) -> np.ndarray:
    """Returns BM25's inverse document frequency, a weight that is higher for rarer search terms.

    `holding` is the number of documents that contain the term, or an array of such numbers.
    `documents` is the number of all documents, which is taken to be at least `FEWEST_DOCUMENTS`.
    """
    lacking = np.maximum(max(documents, FEWEST_DOCUMENTS) - holding, 0)
    return np.asarray(np.log1p((lacking + 0.5) / (holding + 0.5)))


class Index:
    """An inverted index with which a video's speech or screen text is searched for a query by BM25.

    It records the places at which each term (a word's stem, or a run of two or three stems) occurs.
    A place is a second of a transcript, or the number of a text. `language` is the code of the
    text's language, or "". `documents` is the number of documents for BM25's inverse document
    frequency.
    """

    def __init__(self, language: str, documents: float) -> None:
        self._language, self._documents = language, documents
        self._places: dict[str, list[float]] = collections.defaultdict(list)
        self._parts: dict[str, list[float]] = collections.defaultdict(list)

    def add(self, written: list[str], places: Sequence[float]) -> None:
        """Adds a text to the search index, given as its consecutive tokens `written`.

        A token is a word, a number or a punctuation mark. `places` says where each token occurs:
        the second at which it is said, or the number of the text that holds it.
        """
        said = placed_words(written, self._language)
        for position, term in terms([word for _, word in said], self._language):
            self._places[term].append(places[said[position][0]])
        signs = [(n, SIGNS[token]) for n, token in enumerate(written) if token in SIGNS]
        parts = number_parts(written, self._language)
        for table, found in ((self._places, signs), (self._parts, parts)):
            for position, word in found:
                for _, term in terms([word], self._language):
                    table[term].append(places[position])
        # A stop word may be a speaker's name, as in "Will Lee:".
        for position, token in enumerate(written):
            if token in STOP_WORDS and ":" in written[position + 1 : position + 3]:
                self._places[f"{token}:"].append(places[position])

    def match(
        self,
        query: str,
        width: float,
        counts: Callable[[np.ndarray], np.ndarray],
        size: int,
        further: Sequence[tuple[float, np.ndarray]] = (),
    ) -> np.ndarray:
        """Returns how well the indexed text matches `query` at each of `size` points, from 0 to 1.

        A point is a second of a transcript, or one of several separate texts. The peak is 1 if the
        query's words clearly match, and near 0 if only a stray word does.

        Args:
          query: the text to search for.
          width: how many seconds, or texts, count as one document when a search term's rarity is
            found.
          counts: a function that takes the seconds, or the numbers of the texts, at which a term
            occurs, and returns its frequency [size] at each point.
          size: the number of points.
          further: extra terms that the caller has already located, each as its weight and a mask
            [size] of the points at which it occurs.
        """
        asked = [term for _, term in terms(words(query, self._language), self._language)]
        asked += [f"{name}:" for name in stop_word_names(query) if f"{name}:" in self._places]
        by_run = np.zeros((len(RUN_WEIGHTS), size))  # The scores of terms of 1, 2 and 3 words.
        possible = 0.0  # The total weight of the query's single words and further terms.
        rarest = self._rarity(1)
        for term in dict.fromkeys(asked):
            whole = self._places.get(term, [])
            run = term.count(" ")
            places = np.array(whole + self._parts.get(term, []))
            weight = RUN_WEIGHTS[run] * self._rarity(max(1, len(np.unique(places // width))))
            possible += 0 if run else weight
            if len(places):
                found = counts(places)
                if 0 < len(whole) < len(places):
                    found = PART_WEIGHT * found + (1 - PART_WEIGHT) * counts(np.array(whole))
                by_run[run] += weight * found * (SATURATION + 1) / (found + SATURATION)
        for times, holding in further:
            weight = times * self._rarity(holding.sum())
            possible += weight
            by_run[0] += weight * holding
        total = by_run.sum(axis=0)
        if not (peak := total.max(initial=0)):
            return total.astype(np.float32)
        # Runs of words help to locate the peak, but a phrase such as "what does it look like" is
        # said anywhere. So single words set the peak's height, if any of them match.
        word_score = by_run[0].max() or peak
        share_matched = word_score / (possible or rarest / 2)
        rare_word_credit = (word_score / rarest - 1) / (SURE_WORDS - 1)
        return np.float32(total / peak * min(1, max(share_matched**2, rare_word_credit)))  # type: ignore[return-value]

    def _rarity(self, holding: int) -> float:
        return float(rarity(holding, self._documents))


class Spoken:
    """A transcript that is indexed for keyword search, to find the moments that match a question.

    The words of each of the `lines` are taken to be spread evenly over its duration. `language` is
    the code of their language, or "" if it is unknown.
    """

    def __init__(self, lines: Sequence[Line], language: str) -> None:
        said = [tokens(line.text) for line in lines]
        pairs = zip(lines, said, strict=True)
        seconds = [second for line, each in pairs for second in _token_seconds(line, each)]
        self._index = Index(language, len({second // REACH_SECONDS for second in seconds}))
        self._index.add([word for each in said for word in each], seconds)

    def match(self, query: str, times: np.ndarray) -> np.ndarray:
        """Returns the relevance [n] of the speech to `query` at the ascending `times` [n].

        Times are in seconds, and relevance is from 0 to 1.
        """
        # Every second is scored, so that the scale does not depend on which frames are asked about.
        seconds = np.arange(int(times[-1]) + 2 * REACH_SECONDS)

        def within(reach: float) -> np.ndarray:
            kernel = 1 - np.abs(np.arange(-reach, reach + 1)) / reach

            def counts(places: np.ndarray) -> np.ndarray:
                whole = np.maximum(places.round(), 0).astype(int)
                spoken = np.bincount(whole, minlength=len(seconds))
                return np.convolve(spoken[: len(seconds)], kernel)[int(reach) :][: len(seconds)]

            return self._index.match(query, REACH_SECONDS, counts, len(seconds))

        # The wide match finds the passage, and the narrow one the moment in it.
        wide, narrow = within(REACH_SECONDS), within(MOMENT_SECONDS)
        curve = wide * (1 + narrow / (narrow.max() or 1)) / 2
        return np.interp(times, seconds, curve).astype(np.float32)


class Written:
    """Separate `texts`, such as those of slides, indexed for keyword search by BM25.

    It is used to rate how well each of them matches a question.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        written = [tokens(text + _in_cyrillic(text)) for text in texts]
        lengths = np.array([sum(token not in NOT_WORDS for token in each) for each in written])
        self._index = Index("", sum(map(bool, written)))
        self._damping = 1 - LENGTH_WEIGHT + LENGTH_WEIGHT * lengths / max(1, lengths.mean())
        for number, each in enumerate(written):
            self._index.add(each, [number] * len(each))

    def match(self, query: str) -> np.ndarray:
        """Returns the relevance [n] of each of the n texts to `query`, from 0 to 1."""
        size = len(self._texts)

        def counts(places: np.ndarray) -> np.ndarray:
            found = np.bincount(places, minlength=size)
            return found / np.minimum(self._damping, np.inf if np.ptp(places) else SOLE_DAMPING)

        identifier_terms = []
        rest = query
        for pattern in identifiers(query):
            holding = np.array([bool(pattern.search(text)) for text in self._texts])
            if holding.any():
                before = tokens(pattern.split(query)[0])[::-1][:LABEL_WORDS]
                label = itertools.takewhile(lambda word: word not in STOP_WORDS | NOT_WORDS, before)
                identifier_terms.append((IDENTIFIER_WEIGHT + len(list(label)), holding))
                rest = pattern.sub(";", rest)
        return self._index.match(rest, 1, counts, size, identifier_terms)


def _token_seconds(line: Line, written: list[str]) -> list[float]:
    """Estimates the second at which each word of a transcript's `line` is said.

    `written` is the line's text, split into words and punctuation marks, and the result has an
    entry for each. The words are spread evenly over the line's duration, and punctuation takes no
    time.
    """
    counted = list(itertools.accumulate(token not in NOT_WORDS for token in written))
    step = (line.end - line.start) / max([1, *counted])
    return [line.start + step * max(count - 0.5, 0) for count in counted]


def _in_cyrillic(text: str) -> str:
    """Returns the Cyrillic spelling of each word in `text` that may be Russian misread by OCR.

    These are words made only of Latin capitals that look like Cyrillic ones, such as PECTOPAH. Each
    word comes after a space, so that the result can be appended to `text`.
    """
    alike = re.findall(rf"\b[{_LATIN}]{{3,}}\b", text)
    return "".join(f" {word}" for word in alike).translate(str.maketrans(_LATIN, _CYRILLIC))
