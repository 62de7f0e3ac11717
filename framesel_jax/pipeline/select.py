"""`select_frames`: a video and a question in, keyframes out."""

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from framesel_jax.core.timeline import Timeline
from framesel_jax.errors import InputError, check_budget, check_query
from framesel_jax.io.cache import Cache
from framesel_jax.io.files import PathLike
from framesel_jax.io.frames import VideoSource
from framesel_jax.io.readers import open_video
from framesel_jax.pipeline import strategies
from framesel_jax.pipeline.bank import FrameBank
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.pipeline.sampling import Sampling
from framesel_jax.selectors.base import Method, check_choice
from framesel_jax.selectors.baselines import Uniform
from framesel_jax.selectors.registry import make_selector, method_name

if TYPE_CHECKING:
    from framesel_jax.encoders.scorer import Scorer

CALIBRATIONS = ("minmax", "paper")


class NamedScorer(NamedTuple):
    """`load_scorer`'s arguments, for a model that is loaded only if it turns out to be needed."""

    name: str
    dtype: str | None = None
    batch_size: int | None = None
    truncate: bool = False


def select_frames(
    video: Any,
    query: str | Sequence[str] | None = None,
    budget: int = 8,
    method: PathLike | Method = "wfs",
    scorer: "PathLike | Scorer" = "siglip2",
    *,
    fps: float = 1.0,
    sampling: str | Sampling = "auto",
    joint: bool = False,
    rerank: "PathLike | Scorer | None" = None,
    shortlist: int = 64,
    dtype: str | None = None,
    calibration: str = "minmax",
    decoder: str = "pyav",
    cache: bool | Cache = True,
    cache_dir: PathLike | None = None,
    progress: bool = True,
) -> Any:
    """Picks the frames of `video` that a model needs to answer `query`.

    Args:
      video: a path, a `Video`, or an open `decord.VideoReader`.
      query: one question; a list, which shares one pass over the frames; or None to select by
        visual change alone, with no model.
      budget: how many frames. A shorter video gives all of its own.
      method: a name, a folder from `framesel learn`, or any selector.
      scorer: a short name, a hub id, a folder, or the result of `load_scorer`.
      fps: candidate frames a second.
      sampling: "auto", "dense", "adaptive", "sparse", or a `Sampling` (which has its own fps).
      joint: give one frame set for all the queries.
      rerank: a second scorer, which chooses among the first one's `shortlist` picks.
      shortlist: how many frames `rerank` scores; never fewer than twice the budget.
      dtype: "bfloat16" or "float32" for a scorer given by name.
      calibration: "minmax", or "paper" for the WFS-SB authors' scaling of cosines.
      decoder: "pyav" or "decord", for a video given by path.
      cache: whether to keep and reuse embeddings, or a `Cache`.
      cache_dir: where, if not in the user's cache folder.
      progress: report progress on stderr.

    Returns:
      `Keyframes`, or for a list of queries without `joint`, a list of them.
    """
    single = query is None or isinstance(query, str)
    queries = [] if query is None else [query] if isinstance(query, str) else list(query)
    if not (single or queries):
        raise InputError("the list of queries is empty")
    for text in queries:
        check_query(text)
    budget, shortlist = check_budget(budget), check_budget(shortlist)
    selector, name = make_selector(method), method_name(method)
    sampling = sampling if isinstance(sampling, Sampling) else Sampling(sampling, fps)
    check_choice("calibration", calibration, CALIBRATIONS)
    if not isinstance(cache, bool | Cache):
        raise InputError(f"cache must be True, False or a Cache, got {cache!r}; see cache_dir")
    store = cache if isinstance(cache, Cache) else Cache(cache_dir) if cache else None
    source = open_video(video, decoder)
    groups = [queries] if single or joint else [[text] for text in queries]

    if isinstance(selector, Uniform):
        outcome = _uniform(source, selector, sampling, budget)
        blank = np.full(len(outcome.picked), np.nan, np.float32)
        results = [Keyframes.of(source, g, name, None, selector, outcome, blank, 0) for g in groups]
        return results[0] if single or joint else results

    stages = [scorer] if rerank is None else [scorer, rerank]
    models: Sequence[Scorer | None] = (
        [as_scorer(model, dtype) for model in stages] if queries else [None]
    )
    for loaded in filter(None, models):
        loaded.check(queries)
    outcomes: list[strategies.Outcome] = []
    encoded = 0
    for stage, model in enumerate(models, 1):
        wanted = budget if stage == len(models) else max(shortlist, 2 * budget)
        with FrameBank(source, model, queries, store, calibration, progress) as bank:
            tasks = [strategies.Task(bank, group, selector, wanted) for group in groups]
            shortlists = [np.sort(outcome.picked) for outcome in outcomes]
            plans = [*map(strategies.encode_all, tasks, shortlists)]
            outcomes = strategies.run(bank, plans or strategies.choose(tasks, sampling))
        encoded += bank.frames_encoded
    label = "+".join(model.name for model in models if model) or None
    results = [
        Keyframes.of(source, group, name, label, selector, out, _scores(bank, group, out), encoded)
        for group, out in zip(groups, outcomes, strict=True)
    ]
    return results[0] if single or joint else results


def as_scorer(scorer: "PathLike | NamedScorer | Scorer", dtype: str | None = None) -> "Scorer":
    """`scorer` itself, or the named one. The last two stay loaded for further questions."""
    named = (
        NamedScorer(os.fspath(scorer), dtype) if isinstance(scorer, str | os.PathLike) else scorer
    )
    if not isinstance(named, NamedScorer):
        return named
    from framesel_jax.encoders.hub import Repository

    return _load_scorer(named, Repository(named.name).revision())


@functools.lru_cache(maxsize=2)
def _load_scorer(named: NamedScorer, revision: str) -> "Scorer":
    from framesel_jax.encoders.scorer import load_scorer  # Late: some methods need no Flax.

    return load_scorer(**named._asdict())


def _uniform(
    video: VideoSource, method: Uniform, sampling: Sampling, budget: int
) -> strategies.Outcome:
    candidates = sampling.candidates(video, budget)
    timeline = Timeline(np.zeros(len(candidates)), times=video.times[candidates])
    picks = np.asarray(method(timeline, budget).indices)
    return strategies.Outcome(candidates[picks[picks >= 0]], candidates, timeline)


def _scores(bank: FrameBank, queries: Sequence[str], outcome: strategies.Outcome) -> np.ndarray:
    """The picks' raw scores: the best over joint queries, or without a query, visual change."""
    if bank.scorer is None:
        frames = np.union1d(outcome.candidates, outcome.picked)
        return bank.relevance(frames, queries)[0, np.searchsorted(frames, outcome.picked)]
    return np.asarray(bank.scores(outcome.picked, queries).max(axis=0))
