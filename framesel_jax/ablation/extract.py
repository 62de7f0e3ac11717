"""Making a score store by scoring a manifest's videos."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from framesel_jax.ablation import resumable
from framesel_jax.benchmarks.manifest import Subset, read_manifest
from framesel_jax.errors import InputError
from framesel_jax.pipeline.jobs import score_jobs
from framesel_jax.pipeline.recipe import Recipe
from framesel_jax.storage import files, store
from framesel_jax.storage.manifest import VideoFolder


class Extraction:
    """Scores every candidate of a manifest's videos into the store `out`, resumably."""

    def __init__(
        self, manifest: Path, video_dir: Path, out: Path, recipe: Recipe, subset: Subset
    ) -> None:
        if recipe.sampling.mode == "sparse":
            raise InputError("a store holds every candidate; use --sampling=dense or adaptive")
        self._out, self._questions = out, subset.of(read_manifest(manifest))
        files.protect_inputs([out / store.INDEX], [manifest])
        videos = VideoFolder(video_dir)
        self._ledger = resumable.Ledger(
            out / store.VIDEOS, ".safetensors", self._questions, videos, recipe.subtitles
        )
        settings = recipe.describe(selection=False)
        claim_store(out, settings)
        self._made = {"scorer": recipe.scorers[0].name, **settings}
        engine = functools.partial(score_jobs, recipe=recipe, progress=True)
        self._ledger.run(engine, lambda job, part: part.encode())

    def finish(self) -> list[store.Location]:
        """Completes the store, once every process has scored its share."""
        locations = self._ledger.locations()
        if self._ledger.unfound and (self._out / store.INDEX).exists():
            # For a video that is gone, only the index can name a part that version 1 wrote.
            old = store.Store(self._out)
            kept = {
                (q.video, q.query): at
                for q, at in zip(old.questions, old.locations, strict=True)
                if at.part
            }
            for position, question in enumerate(self._questions):
                if question.video in self._ledger.unfound:
                    locations[position] = kept.get(
                        (question.video, question.query), locations[position]
                    )
        store.write_index(self._out, self._made, self._questions, locations)
        return locations


def claim_store(out: Path, settings: Mapping[str, Any]) -> None:
    """Refuses a folder that holds something else, or a store made with other `settings`."""
    if (out / store.INDEX).exists() and not (out / store.VIDEOS / resumable.SETTINGS).exists():
        raise InputError(f"{out / store.INDEX} exists and is not from an earlier extraction")
    resumable.claim(out / store.VIDEOS, settings)
