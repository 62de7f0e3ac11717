"""One query's best moments in many videos, on one scale: cosines, plus what words add."""

import collections
import functools
import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from framesel_jax.library import index
from framesel_jax.pipeline import meaning
from framesel_jax.support.arrays import Arrays
from framesel_jax.words.matching import RUN_WEIGHTS, rarity

# What a sure match of words adds to a cosine, and a related passage. A closer one adds more.
WORDS_GAIN, MEANING_GAIN = 0.3, 0.1
# Words that add less are no reason for a hit.
TELLING_WORDS = 0.02
# The passages of one video that are kept, beyond the number of hits.
KEPT_PASSAGES = 64
# Two hits closer than this are one moment.
APART_SECONDS = 12


class Moment(NamedTuple):
    """A scene, or a `passage` (is it written, and its language) whose words `added` so much."""

    score: float
    video: int
    start: float
    end: float
    time: float
    added: float = 0.0
    passage: tuple[bool, int] | None = None


class _Passages(NamedTuple):
    """Some of one video's: their `rows` [P, 4], `pictures` and `meant` [P], and `holds` [P, T]."""

    video: int
    rows: np.ndarray
    pictures: np.ndarray
    meant: np.ndarray
    holds: np.ndarray
    terms: list[int]


class Ranking:
    """Takes one video after another, and keeps only what may be among the `top`.

    Args:
      words: the query's, or "" for an image.
      picture: [D] its embedding beside the frames'.
      reader: what gives its embedding beside the passages'.
    """

    def __init__(self, words: str, picture: np.ndarray, reader: meaning.Reader, top: int) -> None:
        self._words, self._picture, self._reader, self._top = words, picture, reader, top
        self._terms = functools.cache(functools.partial(index.hashed_terms, words))
        self._scenes: list[Moment] = []
        self._passages: list[_Passages] = []
        # How many words each term has, how many passages hold it, and how many there are in all.
        self._runs: dict[int, int] = {}
        self._holding, self._total = collections.Counter[int](), 0

    def add(self, video: int, arrays: Arrays) -> None:
        """Scores the index of the video with this number."""
        cosines, scenes = index.cosines(arrays, "scenes", self._picture), arrays["scenes"]
        cosines = cosines - arrays["handicaps"] if self._words else cosines
        best = np.argsort(-cosines)[: 4 * self._top]
        self._scenes += [Moment(cosines[n].item(), video, *scenes[n].tolist()) for n in best]
        if self._words and "passages" in arrays:
            rows = arrays["passages"]
            under = np.searchsorted(scenes[:, 0], rows[:, :2].mean(axis=1), "right") - 1
            meant = np.zeros(len(rows), np.float32)
            if "passages.rows" in arrays and (encoder := self._reader.encoder):
                meant = index.cosines(arrays, "passages", encoder.question(self._words))
            for place, language in enumerate(json.loads(arrays["languages"].tobytes())):
                own = rows[:, 3] == place
                self._add_passages(
                    video, arrays, cosines[under.clip(0)], own * meant, language, own
                )
            self._total += len(rows)

    def _add_passages(
        self,
        video: int,
        arrays: Arrays,
        pictures: np.ndarray,
        meant: np.ndarray,
        language: str,
        own: np.ndarray,
    ) -> None:
        terms, rows = self._terms(language), arrays["passages"]
        hashes, holds = np.array(list(terms), np.uint32), np.zeros((len(rows), len(terms)), bool)
        firsts, lasts = (np.searchsorted(arrays["terms"], hashes, s) for s in ("left", "right"))
        for column in np.flatnonzero(lasts > firsts):
            holds[arrays["holds"][firsts[column] : lasts[column]], column] = True
        holds &= own[:, None]
        self._runs |= terms
        self._holding.update(dict(zip(terms, holds.sum(axis=0).tolist(), strict=True)))
        # The terms' rarity in the library is not known yet, so that in this video stands in.
        guess = self._added(holds, meant, list(terms), holds.sum(axis=0), len(rows))
        kept = np.argsort(-guess)[: min(KEPT_PASSAGES + self._top, np.count_nonzero(guess))]
        found = (rows[kept], pictures[kept], meant[kept], holds[kept])
        self._passages.append(_Passages(video, *found, list(terms)))

    def _added(
        self,
        holds: np.ndarray,
        meant: np.ndarray,
        terms: list[int],
        holding: np.ndarray,
        total: int,
    ) -> np.ndarray:
        """[P] for the share of the query's terms that each passage holds, and for its meaning."""
        runs = np.take(RUN_WEIGHTS, [self._runs[term] - 1 for term in terms]) if terms else 0
        weights = runs * rarity(np.maximum(holding, 1), total)
        share = holds @ weights / (weights.sum() or 1)
        alike = np.maximum(meant - meaning.UNRELATED, 0) / (meaning.RELATED - meaning.UNRELATED)
        return np.asarray(WORDS_GAIN * share**2 + MEANING_GAIN * alike * (1 - share**2))

    def best(self) -> list[Moment]:
        """The `top` moments, of which none overlaps a better one."""
        found: list[Moment] = []
        for new in sorted(
            [*self._scenes, *self._spoken()], key=lambda each: (-each.score, each.video)
        ):
            if not any(_overlap(new, other) for other in found):
                found.append(new)
            if len(found) == self._top:
                break
        return found

    def _spoken(self) -> Iterator[Moment]:
        for video, rows, pictures, meant, holds, terms in self._passages:
            holding = np.array([self._holding[term] for term in terms])
            added = self._added(holds, meant, terms, holding, self._total)
            for n in np.argsort(-(pictures + added))[: 3 * self._top]:
                start, end, written, language = rows[n].tolist()
                if added[n] >= TELLING_WORDS:  # Or else its scene is the hit, at its own time.
                    score, passage = float(pictures[n] + added[n]), (bool(written), int(language))
                    yield Moment(score, video, start, end, start, float(added[n]), passage)


def _overlap(a: Moment, b: Moment) -> bool:
    is_near = abs(a.time - b.time) < APART_SECONDS
    return a.video == b.video and (is_near or (a.start < b.end and b.start < a.end))
