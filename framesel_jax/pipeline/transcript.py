"""The transcript of a video: its speech and its screen text, as timed lines."""

import functools
from typing import NamedTuple, cast

import numpy as np

from framesel_jax.pipeline import jobs
from framesel_jax.pipeline.engine.progress import Callback
from framesel_jax.pipeline.engine.scheduler import Engine, only_result
from framesel_jax.pipeline.engine.timeline_builder import TimelineBuilder
from framesel_jax.pipeline.engine.video_state import Need
from framesel_jax.pipeline.evidence.screen_text import LABEL, Screens, ScreenText
from framesel_jax.pipeline.jobs import Job
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.sampling.window import Window
from framesel_jax.words.lines import Line
from framesel_jax.words.passages import main_lines
from framesel_jax.words.sources import Transcript


class Words(NamedTuple):
    """The text found in a video.

    Attributes:
      transcripts: what is said, from subtitles or from Whisper.
      screens: the text on each distinct screen, with the seconds for which it is shown.
    """

    transcripts: list[Transcript]
    screens: list[Line]

    def lines(self, start: float, end: float) -> list[Line]:
        """Returns the speech and screen text from `start` to `end` seconds, in time order."""
        screens = [line._replace(text=LABEL + line.text) for line in self.screens]
        every = sorted([*main_lines(self.transcripts), *screens])
        return [line for line in every if line.end > start and line.start < end]


def read_lines(job: Job, models: Models, progress: bool | Callback) -> list[Line]:
    """Returns what is said and written on the screen in the job's video, as timed lines.

    Only the time range in `models.recipe` is covered, and screen text only if it turns OCR on. No
    scorer is loaded for a job without queries. `progress` is whether to show bars on stderr, or a
    function to call with (stage, done, total).
    """
    engine = Engine(progress)

    def read(job: Job) -> list[Line]:
        with jobs.opened(engine, models, job, words=True) as (_, (builder, *_)):
            found = jobs.retry_on_damage(
                builder.video, functools.partial(words_of, builder, models)
            )
        window = Window(builder.video, models.recipe.sampling)
        return found.lines(window.start, window.end)

    return only_result(engine.run([job], read))


def words_of(builder: TimelineBuilder, models: Models) -> Words:
    """Returns the video's transcripts and, if the recipe asks for OCR, the text on its screens."""
    jobs.assign_representatives(builder, models)
    screens = []
    for evidence in builder.evidence:
        if isinstance(evidence, ScreenText):
            # No frames are named, because the OCR record chooses which ones it reads.
            builder.state.ensure([Need(np.zeros(0, int), [evidence])])
            screens = cast(Screens, builder.state.record(evidence)).lines()
    return Words(builder.transcripts, screens)
