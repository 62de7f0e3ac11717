"""Jobs, each a video with its questions: how one is opened and how its keyframes are picked."""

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
from framesel_jax.support.errors import DamagedFrame, InputError
from framesel_jax.support.files import PathLike
from framesel_jax.video.readers import Source, open_video
from framesel_jax.video.source import VideoSource
from framesel_jax.words.sources import SubtitleFile, Transcript, transcripts

Value = TypeVar("Value")
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    """One video and the queries to pick frames for. `select_jobs` takes many of these at once.

    Attributes:
      video: the video, such as a path, bytes, uint8 frames [N, H, W, 3] or an open `VideoSource`.
      queries: the questions or images. With none, frames are picked by visual change.
      subtitles: the subtitles to use in place of those that the recipe names or would search for.
      root: if given, the search for subtitle files is confined to this folder.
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
        """The job's queries, validated and converted to `Query` objects."""
        return [as_query(query) for query in self.queries]


def select_jobs(
    jobs: Iterable[Job], recipe: Recipe | None = None, progress: bool | Callback = False
) -> Iterator[Finished[Job, list[Keyframes]]]:
    """Picks frames for many videos at once, keeping the decoder and the device busy together.

    Yields (job, result, error) as each job ends, so the order may differ from that of `jobs`. The
    result is a list with one `Keyframes` for each query, or a single one for a joint selection. A
    job that fails does not stop the others.
    """
    engine = Engine(progress)
    return engine.run(jobs, functools.partial(select_job, engine, Models(recipe or Recipe())))


def open_for(job: Job, models: Models) -> VideoSource:
    """Opens the video of `job` for decoding, with the settings in `models.recipe`.

    Those say which decoder is used, what frame rate an array or a folder of images has, and whether
    what is left of a damaged video is used.
    """
    recipe = models.recipe
    fps = recipe.sampling.fps if recipe.source_fps is None else recipe.source_fps
    return open_video(
        job.video, recipe.decoder, fps=fps, salvage=recipe.salvage, startup=models.startup
    )


@contextlib.contextmanager
def opened(
    engine: Engine, models: Models, job: Job, everything: bool = False, words: bool = False
) -> Iterator[tuple[list[Query], list[TimelineBuilder]]]:
    """Opens a job's video and evidence, and saves what was measured when the context ends.

    By default, only the evidence and the facets that the method reads are prepared.

    Args:
      everything: whether to prepare all the evidence and facets that a store holds.
      words: whether to prepare the subtitles and screen text even if the method reads no frames.

    Yields:
      The job's queries with their facets, and one `TimelineBuilder` for each scorer: the main one
        and then any reranker. Without a scorer, there is a single builder.
    """
    video = open_for(job, models)
    # This comes first so that a time range past the video's end is refused before a model loads.
    window = Window(video, models.recipe.sampling)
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
        # MEC's cues cost little if they use the same resized frames as the scorer. Caching them
        # saves decoding the video again when a later run uses a method that reads them.
        cues_are_cheap = models.cache and all(scorer.resize == CUES.resize for scorer in scorers)
        cues_are_needed = not scorers or reads(models.selector, "appearance", "observability")
        others = [CUES] if cues_are_cheap or cues_are_needed or everything else []
        others += models.further_evidence
        if (spoken := _transcripts(engine, models, job, window, everything)) is not None:
            others.append(Subtitles(spoken, models.reader))
    with contextlib.closing(VideoState(engine, video, prompts, models.cache)) as state:
        scoring = models.recipe.calibration, models.fusion
        builders = [TimelineBuilder(state, scorer, others, *scoring) for scorer in scorers]
        yield queries, builders or [TimelineBuilder(state, None, others, *scoring)]
    if lost := video.lost:
        _log.warning("%s is damaged; passed over %s", video.path or "the video", spans_text(lost))


def _readable(query: Query, scorers: Sequence[ScorerEvidence]) -> Query:
    """Returns `query` without the facets whose text a scorer cannot take, such as too long a text.

    A facet is dropped if any of the `scorers` refuses it. A facet that names a time is always kept.
    """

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
    """Returns what is said in the job's video, from Whisper or subtitles, or None if nothing is.

    None means that the video gets no speech channel.

    Args:
      window: the open video, and the time range that frames are picked from.
      everything: whether a store is being built, in which all videos have a speech channel or none
        has. A video without transcripts then gets an empty list in place of None, unless both
        speech and subtitles are switched off.
    """

    def report(done: int, expected: int) -> None:
        engine.check_running()
        engine.progress.update("Listening", done, expected, "seconds")

    named = job.subtitles or models.recipe.subtitles_path
    if models.transcriber and named and not everything:
        _log.warning("--speech takes the place of the subtitles that were named")
    if models.transcriber:
        span = window.start, window.end
        with engine.alone_with("Whisper"):  # One Whisper run already uses every core.
            if found := models.transcriber.transcripts(window.video, models.cache, span, report):
                return found
        _log.warning("no speech was heard in %s", window.video.path or "the video")
    if models.recipe.subtitles == "none":
        return [] if models.transcriber and everything else None
    if not isinstance(named, SubtitleFile | None):
        named = SubtitleFile(Path(named).expanduser())
    found = transcripts(window.video, named, job.root)
    if found and not everything:
        sources = " and ".join(each.source for each in found)
        engine.progress.say(f"Using the subtitles in {sources}.")
    if (
        not (found or everything or models.transcriber)
        and job.queries
        and window.video.sound_tracks()
    ):
        engine.progress.say("This video has sound but no subtitles; --speech finds what is said.")
    return found or ([] if everything else None)


def assign_representatives(builder: TimelineBuilder, models: Models) -> None:
    """Scans a video for its distinct pictures, so that OCR reads each picture only once.

    `builder` holds the video and its kinds of evidence. Each kind that sets
    `NEEDS_REPRESENTATIVES`, as OCR does, is told which frame represents each candidate. If there is
    no such kind, the video is not scanned. The sampling settings come from `models.recipe`.
    """
    for each in builder.evidence:
        if each.NEEDS_REPRESENTATIVES:
            (plan,) = builder.state.run([Distinct(builder, models.recipe.sampling, 1, 1).plan(())])
            builder.state.record(each).use_representatives(plan.frames, plan.encoded)


def retry_on_damage(video: VideoSource, attempt: Callable[[], Value]) -> Value:
    """Returns the result of `attempt`, retrying whenever decoding finds a new damaged span.

    What an earlier attempt measured is kept, so it is not measured again.
    """
    while True:
        known = video.lost
        try:
            return attempt()
        except DamagedFrame:
            if video.lost == known:
                raise


def select_job(engine: Engine, models: Models, job: Job) -> list[Keyframes]:
    """Picks and returns the keyframes for `job`, which is one video with its queries.

    There is one `Keyframes` for each query, or a single one if the queries share one set of frames
    or there is no query. If the recipe of `models` names a second scorer to rerank with, the first
    scorer picks a shortlist and the second picks from that. This must be called from within
    `engine.run`, which batches the frames of all videos.
    """
    selector = models.selector

    def attempt() -> list[Outcome]:
        groups = [queries] if models.recipe.joint or not queries else [[query] for query in queries]
        assign_representatives(builders[0], models)
        shortlists: list[np.ndarray | None] = [None] * len(groups)
        for builder in builders:
            last = builder is builders[-1]
            budget = models.count if last else max(models.recipe.shortlist, 2 * models.count)
            # A nested selector's picks for a small budget are the first of its picks for a larger
            # one. That would not hold if the candidates depended on the budget.
            at_least = 1 if selector.NESTED else budget
            sampler = MODES[models.recipe.sampling.mode](
                builder, models.recipe.sampling, budget, at_least
            )
            pairs = zip(groups, shortlists, strict=True)
            outcomes = state.run([pick(sampler, selector, *pair, models.startup) for pair in pairs])
            shortlists = [np.sort(outcome.picked) for outcome in outcomes]
        if not builders[-1].evidence:  # No frame was decoded, so damage would go unnoticed.
            state.video.verify(np.concatenate([outcome.picked for outcome in outcomes]))
        return outcomes

    with opened(engine, models, job) as (queries, builders):
        state = builders[0].state
        outcomes = retry_on_damage(state.video, attempt)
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
