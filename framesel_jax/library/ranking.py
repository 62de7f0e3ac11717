"""Ranks the moments of many videos for one query.

All scores are on one scale: the cosine between the query and the frames, plus a bonus for speech or
screen text that matches the query.
"""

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

# The bonus for a passage that has all the query's terms, and for one whose sentence embedding is
# clearly related to the query's. A still closer embedding gets more.
WORDS_GAIN, MEANING_GAIN = 0.3, 0.1
# A passage with a smaller bonus than this is not a hit.
MIN_WORDS_BONUS = 0.02
# For each video and language, this many more passages are kept than hits are asked for.
KEPT_PASSAGES = 64
# Two hits in one video that are closer than this count as the same moment.
APART_SECONDS = 12


class Moment(NamedTuple):
    """A scene or a passage of one video, scored against a query as a possible search result.

    Attributes:
      score: the cosine between the query and the scene, less a penalty for scenes that match
        almost any text, plus `added`.
      video: the video's position in the list of searched videos.
      start: the second at which it begins.
      end: the second at which it ends.
      time: the second to look at.
      added: the bonus for matching words.
      passage: None for a scene. For a passage, whether it is screen text, and the position of its
        language in the index's list.
    """

    score: float
    video: int
    start: float
    end: float
    time: float
    added: float = 0.0
    passage: tuple[bool, int] | None = None


class _Passages(NamedTuple):
    """The P passages of one video, in one language, that best match a search query.

    They are kept until all videos have been seen and their final scores can be computed. The query
    has T terms, which are word stems and short runs of them.

    Attributes:
      video: the number of the video.
      rows: [P, 4] each passage's start, end, 1 if it is screen text, and its language's number.
      scene_cosines: [P] the query's cosine to the scene at the middle of each passage.
      text_cosines: [P] the cosine between the sentence embeddings of the query and each passage.
      holds: [P, T] whether each passage contains each term.
      terms: the hashes of the query's terms.
    """

    video: int
    rows: np.ndarray
    scene_cosines: np.ndarray
    text_cosines: np.ndarray
    holds: np.ndarray
    terms: list[int]


class Ranking:
    """Collects the moments that best match one search query, over many videos.

    Call `add` with each video's search index, and then `best` for the results.

    It keeps only the scenes and passages that may end up among the `top` moments.

    Args:
      words: the query's text, or "" for an image.
      picture: [D] the query's embedding in the space of the frames' embeddings.
      reader: the sentence encoder, which embeds the query in the space of the passages.
    """

    def __init__(self, words: str, picture: np.ndarray, reader: meaning.Reader, top: int) -> None:
        self._words, self._picture, self._reader, self._top = words, picture, reader, top
        self._terms = functools.cache(functools.partial(index.hashed_terms, words))
        self._scenes: list[Moment] = []
        self._passages: list[_Passages] = []
        # The number of words in each term, by its hash.
        self._term_lengths: dict[int, int] = {}
        # The number of passages so far that contain each term, and of all passages so far.
        self._holding = collections.Counter[int]()
        self._total = 0

    def add(self, video: int, arrays: Arrays) -> None:
        """Scores one video's scenes and passages against the query, and keeps the best of them.

        `arrays` is the video's search index, and `video` the number that identifies it in results.
        """
        scenes = arrays["scenes"]
        cosines = index.cosines(arrays, "scenes", self._picture)
        cosines = cosines - arrays["handicaps"] if self._words else cosines
        best = np.argsort(-cosines)[: 4 * self._top]
        self._scenes += [Moment(cosines[n].item(), video, *scenes[n].tolist()) for n in best]
        if self._words and "passages" in arrays:
            rows = arrays["passages"]
            scene_of = np.searchsorted(scenes[:, 0], rows[:, :2].mean(axis=1), "right") - 1
            text_cosines = np.zeros(len(rows), np.float32)
            if "passages.rows" in arrays and (encoder := self._reader.encoder):
                text_cosines = index.cosines(arrays, "passages", encoder.question(self._words))
            for place, language in enumerate(json.loads(arrays["languages"].tobytes())):
                in_language = rows[:, 3] == place
                self._add_passages(
                    video,
                    arrays,
                    cosines[scene_of.clip(0)],
                    in_language * text_cosines,
                    language,
                    in_language,
                )
            self._total += len(rows)

    def _add_passages(
        self,
        video: int,
        arrays: Arrays,
        scene_cosines: np.ndarray,
        text_cosines: np.ndarray,
        language: str,
        in_language: np.ndarray,
    ) -> None:
        """Matches the query's words to a video's passages in one `language`, and keeps the best.

        `video` is the video's number, and `arrays` its search index. The other arrays have a value
        for each passage: `scene_cosines` is how well the picture there matches the query,
        `text_cosines` how close the passage is to the query in meaning, and `in_language` whether
        it is in `language`.
        """
        terms = self._terms(language)
        rows = arrays["passages"]
        hashes = np.array(list(terms), np.uint32)
        holds = np.zeros((len(rows), len(terms)), bool)
        firsts, lasts = (np.searchsorted(arrays["terms"], hashes, s) for s in ("left", "right"))
        for column in np.flatnonzero(lasts > firsts):
            holds[arrays["holds"][firsts[column] : lasts[column]], column] = True
        holds &= in_language[:, None]
        self._term_lengths |= terms
        self._holding.update(dict(zip(terms, holds.sum(axis=0).tolist(), strict=True)))
        # The terms' rarity among all videos is not known yet, so their rarity in this one is used.
        guess = self._bonus(holds, text_cosines, list(terms), holds.sum(axis=0), len(rows))
        kept = np.argsort(-guess)[: min(KEPT_PASSAGES + self._top, np.count_nonzero(guess))]
        found = (rows[kept], scene_cosines[kept], text_cosines[kept], holds[kept])
        self._passages.append(_Passages(video, *found, list(terms)))

    def _bonus(
        self,
        holds: np.ndarray,
        text_cosines: np.ndarray,
        terms: list[int],
        holding: np.ndarray,
        total: int,
    ) -> np.ndarray:
        """Returns the bonus to the score of each of P passages for how its text matches the query.

        `terms` are the hashes of the query's T word stems and phrases, and `holds` [P, T] says
        which passage contains which. Rare terms weigh more: `holding` [T] counts how many of
        `total` passages contain each. `text_cosines` [P], the cosines between the sentence
        embeddings of the query and the passages, add a bonus for similar meaning.
        """
        length_weights = (
            np.take(RUN_WEIGHTS, [self._term_lengths[term] - 1 for term in terms]) if terms else 0
        )
        weights = length_weights * rarity(np.maximum(holding, 1), total)
        share = holds @ weights / (weights.sum() or 1)
        relatedness = np.maximum(text_cosines - meaning.UNRELATED, 0) / (
            meaning.RELATED - meaning.UNRELATED
        )
        return np.asarray(WORDS_GAIN * share**2 + MEANING_GAIN * relatedness * (1 - share**2))

    def best(self) -> list[Moment]:
        """Returns the moments that best match the query, best first, up to the number asked for.

        A moment is left out if it overlaps a better one in the same video, or lies within
        `APART_SECONDS` of it.
        """
        found: list[Moment] = []
        moments = [*self._scenes, *self._passage_moments()]
        for new in sorted(moments, key=lambda each: (-each.score, each.video)):
            if not any(_overlap(new, other) for other in found):
                found.append(new)
            if len(found) == self._top:
                break
        return found

    def _passage_moments(self) -> Iterator[Moment]:
        for video, rows, scene_cosines, text_cosines, holds, terms in self._passages:
            holding = np.array([self._holding[term] for term in terms])
            added = self._bonus(holds, text_cosines, terms, holding, self._total)
            for n in np.argsort(-(scene_cosines + added))[: 3 * self._top]:
                start, end, written, language = rows[n].tolist()
                # Otherwise its scene is the hit, at the scene's time.
                if added[n] >= MIN_WORDS_BONUS:
                    score = float(scene_cosines[n] + added[n])
                    passage = (bool(written), int(language))
                    yield Moment(score, video, start, end, start, float(added[n]), passage)


def _overlap(a: Moment, b: Moment) -> bool:
    is_near = abs(a.time - b.time) < APART_SECONDS
    return a.video == b.video and (is_near or (a.start < b.end and b.start < a.end))
