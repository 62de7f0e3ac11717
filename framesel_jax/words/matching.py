"""BM25, over the moments of a transcript or over separate texts."""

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
    filler_names,
    number_parts,
    placed_words,
    terms,
    tokens,
    words,
)

# A word counts at moments this near, the more the nearer.
REACH_SECONDS, MOMENT_SECONDS = 20.0, 4.0
SATURATION, LENGTH_WEIGHT = 1.2, 0.5
# Among fewer documents no term would seem rare, so there are taken to be this many.
FEWEST_DOCUMENTS = 8
# Beside a single word, for runs of two and of three.
RUN_WEIGHTS = (1.0, 0.4, 0.25)
# Where "twenty" is itself said, the one in "twenty five" counts this much.
PART_WEIGHT = 0.5
# So many of the rarest words together are a sure match, whatever else the question holds.
SURE_WORDS = 3.0
# A term that only one text holds points to it, so that text's length costs no more than this.
SOLE_DAMPING = 1.5
# An identifier is one term, worth a little more than a word on a short screen. So many words
# just before it may only say what it is, as in "error code 4471", and each counts for it too.
IDENTIFIER_WEIGHT, LABEL_WORDS = 1.5, 2
# Russian in capitals, such as PECTOPAH, is read as Latin without any doubt.
_LATIN, _CYRILLIC = (
    "ABEKMHOPCTYX",
    "\u0410\u0412\u0415\u041a\u041c\u041d\u041e\u0420\u0421\u0422\u0423\u0425",
)


def rarity(holding: int | np.ndarray, documents: float) -> np.ndarray:
    """Returns BM25's inverse document frequency of terms that so many documents are `holding`."""
    lacking = np.maximum(max(documents, FEWEST_DOCUMENTS) - holding, 0)
    return np.asarray(np.log1p((lacking + 0.5) / (holding + 0.5)))


class Index:
    """Where each term occurs. Places are seconds or the numbers of texts."""

    def __init__(self, language: str, documents: float) -> None:
        self._language, self._documents = language, documents
        self._places: dict[str, list[float]] = collections.defaultdict(list)
        self._parts: dict[str, list[float]] = collections.defaultdict(list)

    def add(self, written: list[str], places: Sequence[float]) -> None:
        """Notes consecutive tokens, each at its place."""
        said = placed_words(written, self._language)
        for position, term in terms([word for _, word in said], self._language):
            self._places[term].append(places[said[position][0]])
        signs = [(n, SIGNS[token]) for n, token in enumerate(written) if token in SIGNS]
        parts = number_parts(written, self._language)
        for table, found in ((self._places, signs), (self._parts, parts)):
            for position, word in found:
                for _, term in terms([word], self._language):
                    table[term].append(places[position])
        for position, token in enumerate(written):
            if token in STOP_WORDS and ":" in written[position + 1 : position + 3]:  # "Will Lee:"
                self._places[f"{token}:"].append(places[position])

    def match(
        self,
        query: str,
        width: float,
        counts: Callable[[np.ndarray], np.ndarray],
        size: int,
        further: Sequence[tuple[float, np.ndarray]] = (),
    ) -> np.ndarray:
        """[size] relevance, whose peak is 1 for a sure match and near 0 for a stray word.

        `counts` takes a term's places to how often it occurs at each of `size` points, and places
        within `width` are one document. Each `further` term is a weight, and which points hold it.
        """
        asked = [term for _, term in terms(words(query, self._language), self._language)]
        asked += [f"{name}:" for name in filler_names(query) if f"{name}:" in self._places]
        by_run, possible, rarest = np.zeros((len(RUN_WEIGHTS), size)), 0.0, self._rarity(1)
        for term in dict.fromkeys(asked):
            whole, run = self._places.get(term, []), term.count(" ")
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
        # Runs find the place, but "what does it look like" is said anywhere: words make it sure.
        sure = by_run[0].max() or peak
        covered, many = sure / (possible or rarest / 2), (sure / rarest - 1) / (SURE_WORDS - 1)
        return np.float32(total / peak * min(1, max(covered**2, many)))  # type: ignore[return-value]

    def _rarity(self, holding: int) -> float:
        return float(rarity(holding, self._documents))


class Spoken:
    """A transcript's words, spread evenly over each line's seconds."""

    def __init__(self, lines: Sequence[Line], language: str) -> None:
        said = [tokens(line.text) for line in lines]
        pairs = zip(lines, said, strict=True)
        seconds = [second for line, each in pairs for second in _spread(line, each)]
        self._index = Index(language, len({second // REACH_SECONDS for second in seconds}))
        self._index.add([word for each in said for word in each], seconds)

    def match(self, query: str, times: np.ndarray) -> np.ndarray:
        """[n] at the ascending `times`."""
        # Judged at every second, so that the scale does not depend on which frames are asked about.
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
    """Separate `texts`, such as those of slides."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        written = [tokens(text + _in_cyrillic(text)) for text in texts]
        lengths = np.array([sum(token not in NOT_WORDS for token in each) for each in written])
        self._index = Index("", sum(map(bool, written)))
        self._damping = 1 - LENGTH_WEIGHT + LENGTH_WEIGHT * lengths / max(1, lengths.mean())
        for number, each in enumerate(written):
            self._index.add(each, [number] * len(each))

    def match(self, query: str) -> np.ndarray:
        """[n] for each text."""
        size = len(self._texts)

        def counts(places: np.ndarray) -> np.ndarray:
            found = np.bincount(places, minlength=size)
            return found / np.minimum(self._damping, np.inf if np.ptp(places) else SOLE_DAMPING)

        named, rest = [], query
        for pattern in identifiers(query):
            holding = np.array([bool(pattern.search(text)) for text in self._texts])
            if holding.any():
                before = tokens(pattern.split(query)[0])[::-1][:LABEL_WORDS]
                label = itertools.takewhile(lambda word: word not in STOP_WORDS | NOT_WORDS, before)
                named.append((IDENTIFIER_WEIGHT + len(list(label)), holding))
                rest = pattern.sub(";", rest)
        return self._index.match(rest, 1, counts, size, named)


def _spread(line: Line, written: list[str]) -> list[float]:
    """The second of each of a line's tokens. Only words take time."""
    counted = list(itertools.accumulate(token not in NOT_WORDS for token in written))
    step = (line.end - line.start) / max([1, *counted])
    return [line.start + step * max(count - 0.5, 0) for count in counted]


def _in_cyrillic(text: str) -> str:
    """The words of `text` that may be Russian, spelled so."""
    alike = re.findall(rf"\b[{_LATIN}]{{3,}}\b", text)
    return "".join(f" {word}" for word in alike).translate(str.maketrans(_LATIN, _CYRILLIC))
