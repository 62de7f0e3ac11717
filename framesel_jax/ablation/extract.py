"""Makes a score store by scoring the videos of a manifest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.ablation import migrate, resumable, store
from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.datasets.question import VideoFolder
from framesel_jax.ablation.estimate import Estimate
from framesel_jax.chat.content import WORDS_WITH_A_FRAME
from framesel_jax.core.facets import padded_facets
from framesel_jax.pipeline.engine.plan import Plan
from framesel_jax.pipeline.engine.scheduler import Engine
from framesel_jax.pipeline.engine.timeline_builder import stacked
from framesel_jax.pipeline.jobs import Job, around_damage, opened, point_out_pictures
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.sampling.modes import MODES
from framesel_jax.pipeline.sampling.window import Window
from framesel_jax.support import files
from framesel_jax.support.errors import InputError

# A video with fewer candidates than this also stores the times of all its frames, since a sweep's
# budget may exceed its candidates.
SHORT_VIDEO = 512


class Extraction:
    """A resumable run that scores the candidate frames of a manifest's videos into a store.

    `out` is the store's folder. Every process calls `run`, and then one of them calls `finish`.
    """

    def __init__(
        self, manifest: Path, video_dir: Path, out: Path, models: Models, subset: Subset
    ) -> None:
        if MODES[models.recipe.sampling.mode].PER_QUESTION:
            raise InputError(
                "a store serves every question; use --sampling=auto, dense or adaptive"
            )
        self._out = out
        self._questions = subset.read(manifest)
        files.protect_inputs([out / store.INDEX], [manifest])
        videos = VideoFolder(video_dir)
        self._ledger = resumable.Ledger(
            out / store.VIDEOS, ".safetensors", self._questions, videos, models
        )
        self._settings = models.describe(selection=False)
        self._made = {
            "scorer": models.scorers[0].name,
            **self._settings,
            "weights": models.fusion.weights,
        }

    def estimate(self) -> Estimate:
        """Estimates the time and disk space that `run` would take, without writing to the store."""
        _check_is_a_store(self._out)
        resumable.check_settings(self._out / store.VIDEOS, self._settings)
        return self._ledger.estimate(score_job, _encode, picks=False)

    def run(self) -> None:
        """Scores this process's share of the videos that are not done yet."""
        claim_store(self._out, self._settings)
        self._ledger.run(score_job, _encode)

    def finish(self) -> list[store.Location]:
        """Writes the store's index, and returns where each question's curve is, or its error.

        Call it only after every process has scored its share. A question whose video is no longer
        found keeps the curve that an earlier run stored.
        """
        locations = self._ledger.locations()
        earlier = migrate.finished_curves(self._out) if self._ledger.unfound else {}
        for position in self._ledger.unfound:
            question = self._questions[position]
            locations[position] = earlier.get((question.video, question.query), locations[position])
        store.write_index(self._out, self._made, self._questions, locations)
        return locations


def claim_store(out: Path, settings: Mapping[str, Any]) -> None:
    """Records the `settings` of the store that is about to be written in `out`.

    It refuses a folder whose index is not from an extraction, or a store with other settings.
    """
    _check_is_a_store(out)
    resumable.claim(out / store.VIDEOS, settings)


def _check_is_a_store(out: Path) -> None:
    if (out / store.INDEX).exists() and not (out / store.VIDEOS / resumable.SETTINGS).exists():
        raise InputError(f"{out / store.INDEX} exists and is not from an earlier extraction")


def _encode(job: Job, part: store.Part) -> bytes:
    return part.encode()


def score_job(engine: Engine, models: Models, job: Job) -> store.Part:
    """Scores one video's candidates for all its questions, and returns the video's part of a store.

    It must be called inside a run of the `engine`.
    """

    def attempt() -> Plan:
        point_out_pictures(builder, models)
        sampler = MODES[models.recipe.sampling.mode](
            builder, models.recipe.sampling, models.count, models.count
        )
        (plan,) = builder.state.run([sampler.plan(queries)])
        builder.state.ensure([builder.need(plan.encoded)])
        return plan

    with opened(engine, models, job, everything=True) as (queries, (builder, *_)):
        video = builder.video
        plan = around_damage(video, attempt)
    most_facets = max(len(query.facets) for query in queries)
    asked = stacked([padded_facets(builder.asked(plan, query), most_facets) for query in queries])
    shared = builder.shared(plan)
    window = Window(video, models.recipe.sampling)
    if len(plan.frames) < SHORT_VIDEO:
        shared |= {"every.frame": window.frames.astype(np.int32), "every.time": window.times}
    encoded = len(np.unique(plan.representative))
    words = builder.words(plan.frames, queries, WORDS_WITH_A_FRAME)
    return store.Part(
        plan.frames, video.times[plan.frames], video.duration, shared, asked, words, encoded
    )
