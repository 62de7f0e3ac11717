"""`select_frames`: the main entry point, which picks a video's keyframes for a question."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, overload

from framesel_jax.pipeline.cache import Cache
from framesel_jax.pipeline.engine.progress import Callback
from framesel_jax.pipeline.engine.scheduler import Engine, only_result
from framesel_jax.pipeline.evidence.custom_scorer import Scorer
from framesel_jax.pipeline.jobs import Job, select_job
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.recipe import Recipe
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.questions.query import QueryLike
from framesel_jax.selectors.base import Method
from framesel_jax.support.arrays import is_several
from framesel_jax.support.errors import InputError, check_keywords
from framesel_jax.support.files import PathLike
from framesel_jax.video.readers import Source


@overload
def select_frames(
    video: Source, query: QueryLike | None = None, *arguments: Any, **settings: Any
) -> Keyframes: ...
@overload
def select_frames(
    video: Source, query: list[Any] | tuple[QueryLike, ...], *arguments: Any, **settings: Any
) -> list[Keyframes] | Keyframes: ...
def select_frames(
    video: Source,
    query: QueryLike | Sequence[QueryLike] | None = None,
    budget: int | None = None,
    method: PathLike | Method = Recipe.method,
    scorer: PathLike | Scorer = Recipe.scorer,
    *,
    cache_dir: PathLike | None = None,
    progress: bool | Callback = True,
    **settings: Any,
) -> Keyframes | list[Keyframes]:
    """Picks the frames of `video` that a model needs to answer `query`.

    Args:
      video: anything that `open_video` takes, such as a path, bytes or uint8 [N, H, W, 3].
      query: one question or image; a list, which shares one pass over the frames; or None to
        select by visual change alone, with no model.
      cache_dir: the folder of the cache. By default it is in the user's cache folder.
      progress: whether to show progress on stderr, or a function to call with (stage, done, total).
      settings: any other field of `Recipe` or of `Sampling`. `Recipe` also describes `budget`,
        `method` and `scorer`.

    Returns:
      `Keyframes`, or for a list of queries without `joint`, a list of them.
    """
    queries: Any = () if query is None else query
    job = Job(video, queries)
    several = is_several(query)
    if several and not job.queries:
        raise InputError("the list of queries is empty")
    recipe = recipe_from(cache_dir, budget=budget, method=method, scorer=scorer, **settings)
    results = select_one(job, Models(recipe), progress)
    return results if several and not recipe.joint else results[0]


def recipe_from(cache_dir: PathLike | None = None, **settings: Any) -> Recipe:
    """Returns a `Recipe` from `settings` that mix the fields of `Recipe` and of `Sampling`."""
    sampling = settings.get("sampling", Sampling.mode)
    sampling = sampling if isinstance(sampling, Sampling) else Sampling(sampling)
    given = {name: settings.pop(name) for name in vars(sampling) if name in settings}
    given = {name: value for name, value in given.items() if value is not None}
    settings["sampling"] = dataclasses.replace(sampling, **given)
    if settings.get("cache", True) is True:
        settings["cache"] = Cache(cache_dir)
    check_keywords(settings, Recipe, Sampling)
    return Recipe(**settings)


def select_one(job: Job, models: Models, progress: bool | Callback) -> list[Keyframes]:
    """Picks the keyframes of `job`, one video with its queries, using the settings in `models`.

    It returns one `Keyframes` for each query, or a single one if the queries share a set of frames
    or there is none. Any error is raised. `progress` is whether to show bars on stderr, or a
    function to call with (stage, done, total).
    """
    engine = Engine(progress)
    return only_result(engine.run([job], functools.partial(select_job, engine, models)))
