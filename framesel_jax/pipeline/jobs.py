"""What the engine does with one job: pick its keyframes, or score all of its candidates."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from framesel_jax.chat.content import WORDS_WITH_A_FRAME
from framesel_jax.errors import SpoiltFrame
from framesel_jax.evidence.base import Evidence
from framesel_jax.evidence.cues import CUES
from framesel_jax.evidence.subtitles import Subtitles
from framesel_jax.pipeline import strategies
from framesel_jax.pipeline.engine import Engine, Finished
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.pipeline.progress import Callback
from framesel_jax.pipeline.recipe import Recipe
from framesel_jax.pipeline.study import Study
from framesel_jax.pipeline.survey import Survey
from framesel_jax.pipeline.witnesses import Witnesses
from framesel_jax.selectors.registry import method_name
from framesel_jax.storage.cache import Arrays
from framesel_jax.storage.files import PathLike
from framesel_jax.storage.store import Part
from framesel_jax.video.images import spans_text
from framesel_jax.video.queries import as_query, is_several
from framesel_jax.video.readers import Source, open_video
from framesel_jax.video.source import VideoSource
from framesel_jax.words.sources import SubtitleFile, Transcript, transcripts

# With fewer candidates than this, a sweep's budget may exceed them.
SHORT_VIDEO = 512
Value = TypeVar("Value")
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    """A `video` and the `queries` on it. With none, frames are picked by visual change.

    Its own `subtitles` take the place of those that the recipe would look for, which it does only
    below the `root`, if there is one.
    """

    video: Source
    queries: Sequence[str] = ()
    subtitles: PathLike | SubtitleFile | None = None
    root: Path | None = None

    def __post_init__(self) -> None:
        queries: Any = self.queries if is_several(self.queries) else [self.queries]
        vars(self)["queries"] = [as_query(query) for query in queries]


def select_jobs(
    jobs: Iterable[Job], recipe: Recipe | None = None, progress: bool | Callback = False
) -> Iterator[Finished[Job, list[Keyframes]]]:
    """Picks frames for many videos at once, keeping the decoder and the device busy together.

    Yields (job, result, error) as each job ends, which is not in order. The result has `Keyframes`
    for each query, or one for a joint selection. A job that fails stops no other.
    """
    engine = Engine(progress)
    return engine.run(jobs, functools.partial(_select, engine, recipe or Recipe()))


def score_jobs(
    jobs: Iterable[Job], recipe: Recipe, progress: bool | Callback = False
) -> Iterator[Finished[Job, Part]]:
    """As `select_jobs`, but gives every candidate's evidence, as a store holds it."""
    engine = Engine(progress)
    return engine.run(jobs, functools.partial(_score, engine, recipe))


@contextlib.contextmanager
def _opened(
    engine: Engine, recipe: Recipe, job: Job, everything: bool = False
) -> Iterator[tuple[Study, list[Witnesses]]]:
    """The job's video, with the evidence for each of the recipe's scorers in turn."""
    fps = recipe.sampling.fps if recipe.source_fps is None else recipe.source_fps
    video = open_video(job.video, recipe.decoder, fps=fps, salvage=recipe.salvage)
    recipe.sampling.window(video)  # A range past the end is refused before a model loads.
    with engine.turn:
        scorers = recipe.scorers if job.queries else []
        for scorer in scorers:
            scorer.check(job.queries)
    # Cues that share the scorer's resizing cost little, and spare a later method a second decode.
    free = recipe.cache and all(scorer.resize == CUES.resize for scorer in scorers)
    wanted = everything or not scorers or recipe.selector.reads("appearance", "observability")
    others: list[Evidence] = []
    if recipe.selector.reads_frames:
        others = [*[CUES] * bool(free or wanted), *recipe.further_evidence]
    if (
        recipe.selector.reads_frames
        and (heard := _transcripts(engine, recipe, job, video, everything)) is not None
    ):
        others.append(Subtitles(heard))
    with contextlib.closing(Study(engine, video, job.queries, recipe.cache)) as study:
        stages = [Witnesses(study, scorer, others, recipe.calibration) for scorer in scorers]
        yield study, stages or [Witnesses(study, None, others, recipe.calibration)]
    if lost := video.lost:
        _log.warning("%s is damaged; passed over %s", video.path or "the video", spans_text(lost))


def _transcripts(
    engine: Engine, recipe: Recipe, job: Job, video: VideoSource, everything: bool
) -> list[Transcript] | None:
    """None if the job has no channel for speech. In a store, all videos have one or none has."""
    if recipe.listener:
        window = recipe.sampling.window(video)

        def report(done: int, expected: int) -> None:
            engine.check_running()
            engine.progress.update("Listening", done, expected, "seconds")

        with engine.listening:
            found = recipe.listener.transcripts(
                video, recipe.cache, (window.start, window.end), report
            )
        if found:
            return found
    if recipe.subtitles == "none":
        return [] if recipe.listener and everything else None
    named = job.subtitles or (None if recipe.subtitles == "auto" else recipe.subtitles)
    if not isinstance(named, SubtitleFile | None):
        named = SubtitleFile(Path(named).expanduser())
    found = transcripts(video, named, job.root)
    if found and not everything:
        engine.progress.say(
            f"Using the subtitles in {' and '.join(each.source for each in found)}."
        )
    return found or ([] if everything else None)


def _point_out_pictures(engine: Engine, recipe: Recipe, study: Study, witnesses: Witnesses) -> None:
    """Surveys the video for the evidence that looks at each distinct picture once."""
    if waiting := [each for each in witnesses.evidence if each.NEEDS_STAND_INS]:
        survey = Survey(study, recipe.sampling, 1, exact=recipe.sampling.mode != "auto")
        (plan,) = strategies.run(study, [survey.plan(witnesses.looking)], engine.turn)
        for each in waiting:
            study.record(each).use_stand_ins(survey.candidates, survey.candidates[plan.stand_in])


def _around_damage(video: VideoSource, attempt: Callable[[], Value]) -> Value:
    """Tries again whenever decoding finds a new lost span. What was measured is kept."""
    while True:
        known = video.lost
        try:
            return attempt()
        except SpoiltFrame:
            if video.lost == known:
                raise


def _select(engine: Engine, recipe: Recipe, job: Job) -> list[Keyframes]:
    together = recipe.joint or not job.queries
    groups = [job.queries] if together else [[query] for query in job.queries]

    def attempt() -> list[strategies.Outcome]:
        outcomes: list[strategies.Outcome] = []
        _point_out_pictures(engine, recipe, study, stages[0])
        for witnesses in stages:
            last = witnesses is stages[-1]
            budget = recipe.count if last else max(recipe.shortlist, 2 * recipe.count)
            search = strategies.Search(study, witnesses, recipe.selector, recipe.sampling, budget)
            shortlists = [np.sort(outcome.picked) for outcome in outcomes]
            plans = [*map(search.encode_all, groups, shortlists)] or [*map(search.find, groups)]
            outcomes = strategies.run(study, plans, engine.turn)
        if not stages[-1].evidence:  # No frame has been decoded yet.
            study.video.verify(np.concatenate([outcome.picked for outcome in outcomes]))
        return outcomes

    with _opened(engine, recipe, job) as (study, stages):
        outcomes = _around_damage(study.video, attempt)
    scorers = [stage.scorer for stage in stages if stage.scorer]
    window = recipe.sampling.window(study.video)
    origin = {
        "method": method_name(recipe.method, recipe.selector),
        "scorer": "+".join(scorer.name for scorer in scorers) or None,
        "frames_encoded": sum(study.measured[id(scorer)] for scorer in scorers),
        "selector": recipe.selector,
        "_shown": (window.start, window.end),
    }
    return [Keyframes.of(outcome, recipe.pixels, **origin) for outcome in outcomes]


def _score(engine: Engine, recipe: Recipe, job: Job) -> Part:
    def attempt() -> tuple[np.ndarray, np.ndarray | None, Arrays]:
        _point_out_pictures(engine, recipe, study, witnesses)
        frames, stand_ins, channels = (
            recipe.sampling.candidates(study.video, recipe.count),
            None,
            {},
        )
        if recipe.sampling.mode == "auto":  # Every candidate is scored, but no picture twice.
            survey = Survey(
                study, dataclasses.replace(recipe.sampling, share=1), recipe.count, exact=True
            )
            (plan,) = strategies.run(study, [survey.plan(witnesses.looking)], engine.turn)
            stand_ins, channels = frames[plan.stand_in], plan.channels()
        study.ensure([witnesses.need(frames if stand_ins is None else stand_ins)])
        return frames, stand_ins, channels

    with _opened(engine, recipe, job, everything=True) as (study, (witnesses, *_)):
        frames, stand_ins, shared = _around_damage(video := study.video, attempt)
    rows = [witnesses.asked(frames, query, stand_ins) for query in job.queries]
    asked = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    shared, window = shared | witnesses.shared(frames, stand_ins), recipe.sampling.window(video)
    if len(frames) < SHORT_VIDEO:
        shared |= {"every.frame": window.frames.astype(np.int32), "every.time": window.times}
    words = witnesses.words(frames, job.queries, WORDS_WITH_A_FRAME)
    return Part(frames, video.times[frames], video.duration, shared, asked, words)
