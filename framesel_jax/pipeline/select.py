"""`select_frames`: a video and a question in, keyframes out."""

import dataclasses
from collections.abc import Sequence
from typing import Any, overload

from framesel_jax.errors import InputError
from framesel_jax.evidence.own import Scorer
from framesel_jax.pipeline.jobs import Job, select_jobs
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.pipeline.progress import Callback
from framesel_jax.pipeline.recipe import Recipe
from framesel_jax.pipeline.sampling import Sampling
from framesel_jax.selectors.base import Method
from framesel_jax.storage.cache import Cache
from framesel_jax.storage.files import PathLike
from framesel_jax.video.queries import Query, is_several
from framesel_jax.video.readers import Source


@overload
def select_frames(
    video: Source, query: Query | None = None, *arguments: Any, **settings: Any
) -> Keyframes: ...
@overload
def select_frames(
    video: Source, query: list[Any] | tuple[Query, ...], *arguments: Any, **settings: Any
) -> list[Keyframes] | Keyframes: ...
def select_frames(
    video: Source,
    query: Query | Sequence[Query] | None = None,
    budget: int | None = None,
    method: PathLike | Method = Recipe.method,
    scorer: PathLike | Scorer = Recipe.scorer,
    *,
    fps: float = Sampling.fps,
    sampling: str | Sampling = Sampling.mode,
    start: float | str | None = None,
    end: float | str | None = None,
    cache: bool | Cache = True,
    cache_dir: PathLike | None = None,
    progress: bool | Callback = True,
    **settings: Any,
) -> Keyframes | list[Keyframes]:
    """Picks the frames of `video` that a model needs to answer `query`.

    Args:
      video: anything that `open_video` takes, such as a path, bytes or uint8 [N, H, W, 3].
      query: one question or image; a list, which shares one pass over the frames; or None to
        select by visual change alone, with no model.
      budget: how many frames: by default 8, or as many as suit `total_tokens`.
      method: a name, a folder from `framesel learn`, a `Selector` or a function.
      scorer: a short name, a hub id, a folder, or any object with `score`.
      fps: candidate frames a second.
      sampling: "auto", "dense", "adaptive", "sparse", or a `Sampling` (which has its own fps).
      start: pick only from here on, in seconds or as "1:30". Numbers and times stay the video's.
      end: pick only before this.
      cache: whether to keep and reuse embeddings, or a `Cache`.
      cache_dir: where, if not in the user's cache folder.
      progress: whether to report it on stderr, or a function of (stage, done, total).
      settings: any other field of `Recipe`, such as `joint`, `rerank`, `dtype` or `evidence`.

    Returns:
      `Keyframes`, or for a list of queries without `joint`, a list of them.
    """
    queries: Any = () if query is None else query
    job, several = Job(video, queries), is_several(query)
    if several and not job.queries:
        raise InputError("the list of queries is empty")
    sampling = sampling if isinstance(sampling, Sampling) else Sampling(sampling, fps)
    bounds: Any = {name: t for name, t in (("start", start), ("end", end)) if t is not None}
    settings["sampling"] = dataclasses.replace(sampling, **bounds)
    settings["cache"] = Cache(cache_dir) if cache is True else cache
    recipe = Recipe(budget, method, scorer, **settings)
    results = select_one(job, recipe, progress)
    return results if several and not recipe.joint else results[0]


def select_one(job: Job, recipe: Recipe, progress: bool | Callback) -> list[Keyframes]:
    """One job's result. Its error is raised."""
    ((_, results, error),) = select_jobs([job], recipe, progress)
    if error:
        raise error
    assert results is not None
    return results
