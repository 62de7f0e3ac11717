"""What the engine does with one job: pick its keyframes, or score all of its candidates."""

import contextlib
import dataclasses
import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from framesel_jax.pipeline.engine.progress import Callback
from framesel_jax.pipeline.engine.scheduler import Engine, Finished
from framesel_jax.pipeline.engine.timeline_builder import TimelineBuilder
from framesel_jax.pipeline.engine.video_state import VideoState
from framesel_jax.pipeline.evidence.base import Evidence
from framesel_jax.pipeline.evidence.cues import CUES
from framesel_jax.pipeline.evidence.scorer import ScorerEvidence
from framesel_jax.pipeline.evidence.subtitles import Subtitles
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.picking import Outcome, pick
from framesel_jax.pipeline.recipe import Recipe
from framesel_jax.pipeline.sampling.distinct import Distinct
from framesel_jax.pipeline.sampling.modes import MODES
from framesel_jax.pipeline.sampling.window import Window
from framesel_jax.questions.facet import Facet
from framesel_jax.questions.query import Query, QueryLike, as_query
from framesel_jax.selectors.needs import reads, reads_facets, reads_frames
from framesel_jax.selectors.registry import method_name
from framesel_jax.support.arrays import as_list
from framesel_jax.support.clock import spans_text
from framesel_jax.support.errors import InputError, SpoiltFrame
from framesel_jax.support.files import PathLike
from framesel_jax.video.readers import Source, open_video
from framesel_jax.video.source import VideoSource
from framesel_jax.words.sources import SubtitleFile, Transcript, transcripts

Value = TypeVar("Value")
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    """A `video` and the `queries` on it. With none, frames are picked by visual change.

    Its own `subtitles` take the place of those that the recipe would look for, which it does only
    below the `root`, if there is one.
    """

    video: Source
    queries: Sequence[QueryLike] = ()
    subtitles: PathLike | SubtitleFile | None = None
    root: Path | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "queries", as_list(self.queries))
        _ = self.asked

    @functools.cached_property
    def asked(self) -> list[Query]:
        """The queries, checked."""
        return [as_query(query) for query in self.queries]


def select_jobs(
    jobs: Iterable[Job], recipe: Recipe | None = None, progress: bool | Callback = False
) -> Iterator[Finished[Job, list[Keyframes]]]:
    """Picks frames for many videos at once, keeping the decoder and the device busy together.

    Yields (job, result, error) as each job ends, which is not in order. The result has `Keyframes`
    for each query, or one for a joint selection. A job that fails stops no other.
    """
    engine = Engine(progress)
    return engine.run(jobs, functools.partial(select_job, engine, Models(recipe or Recipe())))


def open_for(job: Job, models: Models) -> VideoSource:
    """Opens the job's video as the recipe says."""
    fps = (
        models.recipe.sampling.fps if models.recipe.source_fps is None else models.recipe.source_fps
    )
    return open_video(
        job.video,
        models.recipe.decoder,
        fps=fps,
        salvage=models.recipe.salvage,
        startup=models.startup,
    )


@contextlib.contextmanager
def opened(
    engine: Engine, models: Models, job: Job, everything: bool = False, words: bool = False
) -> Iterator[tuple[list[Query], list[TimelineBuilder]]]:
    """The job's queries with their facets, and a builder for each of the scorers in turn.

    Whatever the method reads, the builders have `everything` that a store holds, or the `words`.
    """
    video = open_for(job, models)
    window = Window(
        video, models.recipe.sampling
    )  # A range past the end is refused before a model loads.
    with engine.turn:
        scorers = models.scorers if job.queries else []
        for scorer, query in itertools.product(scorers, job.asked):
            scorer.check(query.bare)
    queries = [dataclasses.replace(query.bare, labels=query.labels) for query in job.asked]
    if scorers and (everything or reads_facets(models.selector)):
        queries = [_readable(models.plan(query), scorers) for query in job.asked]
    prompts = [prompt for query in queries for prompt in query.prompts]
    others: list[Evidence] = []
    if words or reads_frames(models.selector):
        # Cues that share the scorer's resizing cost little, and spare a later method a decode.
        free = models.cache and all(scorer.resize == CUES.resize for scorer in scorers)
        read = not scorers or reads(models.selector, "appearance", "observability")
        others = [CUES] if free or read or everything else []
        others += models.further_evidence
        if (heard := _transcripts(engine, models, job, window, everything)) is not None:
            others.append(Subtitles(heard, models.reader))
    with contextlib.closing(VideoState(engine, video, prompts, models.cache)) as state:
        rules = models.recipe.calibration, models.fusion
        builders = [TimelineBuilder(state, scorer, others, *rules) for scorer in scorers]
        yield queries, builders or [TimelineBuilder(state, None, others, *rules)]
    if lost := video.lost:
        _log.warning("%s is damaged; passed over %s", video.path or "the video", spans_text(lost))


def _readable(query: Query, scorers: Sequence[ScorerEvidence]) -> Query:
    """`query`, without any facet in which a scorer finds nothing to read."""

    def is_readable(facet: Facet) -> bool:
        try:
            for scorer in () if facet.is_time else scorers:
                scorer.check(Query(facet.text))
        except InputError:
            return False
        return True

    return dataclasses.replace(query, facets=list(filter(is_readable, query.facets)))


def _transcripts(
    engine: Engine, models: Models, job: Job, window: Window, everything: bool
) -> list[Transcript] | None:
    """None if the job has no channel for speech. In a store, all videos have one or none has."""

    def report(done: int, expected: int) -> None:
        engine.check_running()
        engine.progress.update("Listening", done, expected, "seconds")

    named = job.subtitles or models.recipe.subtitles_path
    if models.listener and named and not everything:
        _log.warning("--speech takes the place of the subtitles that were named")
    if models.listener:
        span = window.start, window.end
        with engine.alone_with("Whisper"):  # It takes every core.
            if found := models.listener.transcripts(window.video, models.cache, span, report):
                return found
        _log.warning("no speech was heard in %s", window.video.path or "the video")
    if models.recipe.subtitles == "none":
        return [] if models.listener and everything else None
    if not isinstance(named, SubtitleFile | None):
        named = SubtitleFile(Path(named).expanduser())
    found = transcripts(window.video, named, job.root)
    if found and not everything:
        sources = " and ".join(each.source for each in found)
        engine.progress.say(f"Using the subtitles in {sources}.")
    if not (found or everything or models.listener) and job.queries and window.video.sound_tracks():
        engine.progress.say("This video has sound but no subtitles; --speech finds what is said.")
    return found or ([] if everything else None)


def point_out_pictures(builder: TimelineBuilder, models: Models) -> None:
    """Scans the video for the evidence that looks at each distinct picture once."""
    for each in builder.evidence:
        if each.NEEDS_REPRESENTATIVES:
            (plan,) = builder.state.run([Distinct(builder, models.recipe.sampling, 1, 1).plan(())])
            builder.state.record(each).use_representatives(plan.frames, plan.encoded)


def around_damage(video: VideoSource, attempt: Callable[[], Value]) -> Value:
    """Tries again whenever decoding finds a new lost span. What was measured is kept."""
    while True:
        known = video.lost
        try:
            return attempt()
        except SpoiltFrame:
            if video.lost == known:
                raise


def select_job(engine: Engine, models: Models, job: Job) -> list[Keyframes]:
    """Picks the frames for one job, inside a run of the `engine`."""
    selector = models.selector

    def attempt() -> list[Outcome]:
        groups = [queries] if models.recipe.joint or not queries else [[query] for query in queries]
        point_out_pictures(builders[0], models)
        shortlists: list[np.ndarray | None] = [None] * len(groups)
        for builder in builders:
            last = builder is builders[-1]
            budget = models.count if last else max(models.recipe.shortlist, 2 * models.count)
            # Candidates that depended on the budget would stop a ranking from nesting.
            at_least = 1 if selector.NESTED else budget
            sampler = MODES[models.recipe.sampling.mode](
                builder, models.recipe.sampling, budget, at_least
            )
            pairs = zip(groups, shortlists, strict=True)
            outcomes = state.run([pick(sampler, selector, *pair, models.startup) for pair in pairs])
            shortlists = [np.sort(outcome.picked) for outcome in outcomes]
        if not builders[-1].evidence:  # No frame has been decoded yet.
            state.video.verify(np.concatenate([outcome.picked for outcome in outcomes]))
        return outcomes

    with opened(engine, models, job) as (queries, builders):
        state = builders[0].state
        outcomes = around_damage(state.video, attempt)
    scorers = [builder.scorer for builder in builders if builder.scorer]
    window = Window(state.video, models.recipe.sampling)
    origin = {
        "method": method_name(models.recipe.method, selector),
        "scorer": "+".join(scorer.name for scorer in scorers) or None,
        "frames_encoded": sum(state.measured[id(scorer)] for scorer in scorers),
        "selector": selector,
        "fusion": models.fusion,
        "span": (window.start, window.end),
    }
    return [Keyframes.of(outcome, models.pixels, **origin) for outcome in outcomes]
