"""Searches all the videos in a folder for the moments that best match a text or an image."""

import dataclasses
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from framesel_jax.chat.content import CHARACTERS_WITH_A_FRAME, shortened
from framesel_jax.library import index, walk
from framesel_jax.library.ranking import Moment, Ranking
from framesel_jax.library.saved_indexes import SavedIndexes
from framesel_jax.pipeline.engine.progress import Callback
from framesel_jax.pipeline.evidence.dual import Dual
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.sampling.modes import MODES
from framesel_jax.pipeline.select import recipe_from
from framesel_jax.questions.query import Query, QueryLike, as_query
from framesel_jax.support.arrays import Arrays, as_list, is_several
from framesel_jax.support.errors import InputError, VideoError
from framesel_jax.support.files import PathLike
from framesel_jax.words.lines import Line

MAX_HITS = 1000
# A hit is not weak if matching words add at least this much to its score.
WEAK_BELOW_WORDS = 0.07
# The cosine below which a match to an image query is weak. Cosines between two images are far
# higher than between a text and an image.
FAIR_IMAGE_COSINE = 0.7
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Hit:
    """A moment in a video that matches a search query.

    Attributes:
      video: the path of the video.
      time: the second to look at, within the span from `start` to `end`.
      score: the cosine between the query and the frames, corrected for frames that match any text,
        plus a bonus for matching speech or screen text. Scores can be compared across videos.
      reason: what matched, which is "picture", "speech" or "screen text".
      weak: whether the match is poor, so that what was asked for may be in no video at all.
      words: what is said or written there, if that is what matched.
    """

    video: Path
    time: float
    start: float
    end: float
    score: float
    reason: str
    weak: bool
    words: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Returns the hit as the dictionary that `framesel search --json` prints."""
        return dataclasses.asdict(self) | {"video": str(self.video)}


class Results(NamedTuple):
    """The outcome of a search for several queries.

    Attributes:
      hits: the hits of each query, best first.
      failed: the error message for each video that was skipped because it cannot be read.
    """

    hits: list[list[Hit]]
    failed: dict[Path, str]


@overload
def search(folder: PathLike, query: QueryLike, top: int = 5, **settings: Any) -> list[Hit]: ...
@overload
def search(
    folder: PathLike, query: list[Any] | tuple[QueryLike, ...], top: int = 5, **settings: Any
) -> list[list[Hit]]: ...
def search(
    folder: PathLike, query: QueryLike | Sequence[QueryLike], top: int = 5, **settings: Any
) -> list[Hit] | list[list[Hit]]:
    """Returns the `top` moments for a text or an image in the videos below `folder`, best first.

    New and changed videos are indexed first. A video that cannot be read is skipped with a warning.

    Args:
      query: a text or an image. For a list of them, the result has a list of hits for each.
      settings: keyword options that say how videos are read and scored, such as `scorer`,
        `speech`, `ocr` and `cache_dir`. They have the names that `select_frames` takes.
    """
    queries = [as_query(each) for each in as_list(query)]
    progress = settings.pop("progress", True)
    found = search_with(
        Models(recipe_from(**settings)), Path(folder).expanduser(), queries, top, progress
    )
    for cause in found.failed.values():
        _log.warning("passed over: %s", cause)
    return found.hits if is_several(query) else found.hits[0]


def search_with(
    models: Models,
    folder: Path,
    queries: Sequence[Query],
    top: int,
    progress: bool | Callback,
    root: Path | None = None,
) -> Results:
    """Finds the `top` best moments for each of `queries` in the videos below `folder`.

    `models` holds the scorer and the settings. New and changed videos are indexed first; `progress`
    says whether to show the progress of that, or is a callback that receives it. If a `root` is
    given, no file outside that folder is read.

    Returns each query's hits, best first, and the error of each video that cannot be read.
    """
    if not isinstance(top, int | np.integer) or not 1 <= top <= MAX_HITS:
        raise InputError(f"top must be from 1 to {MAX_HITS}, got {top!r}")
    if not queries:
        raise InputError("a search needs a text or an image to look for")
    subtitles = models.recipe.subtitles_path
    if subtitles and not subtitles.is_dir():
        raise InputError("for a search, the subtitles must be auto, none or a folder")
    if not (videos := walk.videos(folder, root, subtitles)):
        raise InputError(f"there is no video below {folder}")
    scorer = _scorer(models)
    embeddings = scorer.model.encode_queries([query.bare for query in queries])
    rankings = [
        Ranking(query.words, embedding[0], models.reader, top)
        for query, embedding in zip(queries, embeddings, strict=True)
    ]
    saved = SavedIndexes(models, root, progress)
    numbers = {video: number for number, video in enumerate(videos)}
    for video, arrays in saved.indexes(videos):
        for ranking in rankings:
            ranking.add(numbers[video], arrays)
    if len(saved.failed) == len(videos):
        raise VideoError(f"no video below {folder} can be read: {saved.failed[videos[0].path]}")

    def hit(query: Query, moment: Moment) -> Hit:
        video = videos[moment.video]
        is_image = query.image is not None
        fair = FAIR_IMAGE_COSINE if is_image else scorer.model.architecture.family.WEAK_BELOW_COSINE
        weak = moment.score - moment.added < fair and moment.added < WEAK_BELOW_WORDS
        reason, line = "picture", Line(moment.time, moment.end, "")
        if moment.passage and (arrays := saved.read(video)):
            reason = "screen text" if moment.passage[0] else "speech"
            line = _best_line(arrays, moment, query, *moment.passage)
        time, start, end = (round(max(s, 0), 3) for s in (line.start, moment.start, moment.end))
        return Hit(video.path, time, start, end, round(moment.score, 6), reason, weak, line.text)

    pairs = zip(queries, rankings, strict=True)
    return Results([[hit(q, moment) for moment in r.best()] for q, r in pairs], saved.failed)


def _scorer(models: Models) -> Dual:
    """Returns the scorer in `models` with which a search embeds frames and queries.

    Raises `InputError` unless it is a dual encoder, such as SigLIP or CLIP, without a trained head.
    It also does so if the sampling depends on the question, or has a start or an end.
    """
    if MODES[models.recipe.sampling.mode].PER_QUESTION:
        raise InputError(f"a search cannot use {models.recipe.sampling.mode} sampling")
    if models.recipe.sampling.start or models.recipe.sampling.end:
        raise InputError("a search covers whole videos, and takes no start or end")
    scorer = next(iter(models.scorers), None)
    if not isinstance(scorer, Dual) or scorer.model.head_identity:
        raise InputError("a search needs a dual encoder, such as siglip2 or clip")
    return scorer


def _best_line(arrays: Arrays, moment: Moment, query: Query, written: bool, place: int) -> Line:
    """Returns the time and the text to show for a search hit that matched speech or screen text.

    `moment` is the passage that matched, and `arrays` its video's search index. The result has the
    times of the passage's line that shares the most words and phrases with `query`, and the text of
    the whole passage, shortened. `written` says whether the passage is screen text, and `place` is
    the position of its language in the index's list of languages.
    """
    said, screens = json.loads(arrays["lines"].tobytes())
    language = json.loads(arrays["languages"].tobytes())[place]
    spoken = (line for code, lines in said if code == language for line in lines)
    every = map(Line._make, screens if written else spoken)
    lines = [line for line in every if moment.start <= line.start and line.end <= moment.end]
    asked = index.hashed_terms(query.words, language).keys()
    shared = [len(asked & index.hashed_terms(line.text, language).keys()) for line in lines]
    text = shortened(
        " ".join(" ".join(line.text for line in lines).split()), CHARACTERS_WITH_A_FRAME
    )
    return lines[int(np.argmax(shared))]._replace(text=text)
