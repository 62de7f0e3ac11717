"""Making a score store by scoring a manifest's videos."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from framesel_jax import files
from framesel_jax.ablation import resumable
from framesel_jax.ablation.estimate import Estimate
from framesel_jax.api.jobs import Job, score_job
from framesel_jax.api.recipe import Recipe
from framesel_jax.datasets.manifest import Subset
from framesel_jax.datasets.question import VideoFolder
from framesel_jax.errors import InputError
from framesel_jax.sampling.modes import MODES
from framesel_jax.storage import migrate, store


class Extraction:
    """Scores every candidate of a manifest's videos into the store `out`, resumably."""

    def __init__(
        self, manifest: Path, video_dir: Path, out: Path, recipe: Recipe, subset: Subset
    ) -> None:
        if MODES[recipe.sampling.mode].PER_QUESTION:
            raise InputError(
                "a store serves every question; use --sampling=auto, dense or adaptive"
            )
        self._out, self._questions = out, subset.read(manifest)
        files.protect_inputs([out / store.INDEX], [manifest])
        videos = VideoFolder(video_dir)
        self._ledger = resumable.Ledger(
            out / store.VIDEOS, ".safetensors", self._questions, videos, recipe
        )
        self._settings = recipe.describe(selection=False)
        self._made = {
            "scorer": recipe.scorers[0].name,
            **self._settings,
            "weights": recipe.fusion.weights,
        }

    def estimate(self) -> Estimate:
        """Says what `run` would take, and writes nothing."""
        _check_is_a_store(self._out)
        resumable.check_settings(self._out / store.VIDEOS, self._settings)
        return self._ledger.estimate(score_job, _encode, picks=False)

    def run(self) -> None:
        """Scores this process's share of the videos that are not done yet."""
        claim_store(self._out, self._settings)
        self._ledger.run(score_job, _encode)

    def finish(self) -> list[store.Location]:
        """Completes the store, once every process has scored its share."""
        locations = self._ledger.locations()
        earlier = migrate.finished_curves(self._out) if self._ledger.unfound else {}
        for position in self._ledger.unfound:
            question = self._questions[position]
            locations[position] = earlier.get((question.video, question.query), locations[position])
        store.write_index(self._out, self._made, self._questions, locations)
        return locations


def claim_store(out: Path, settings: Mapping[str, Any]) -> None:
    """Refuses a folder that holds something else, or a store made with other `settings`."""
    _check_is_a_store(out)
    resumable.claim(out / store.VIDEOS, settings)


def _check_is_a_store(out: Path) -> None:
    if (out / store.INDEX).exists() and not (out / store.VIDEOS / resumable.SETTINGS).exists():
        raise InputError(f"{out / store.INDEX} exists and is not from an earlier extraction")


def _encode(job: Job, part: store.Part) -> bytes:
    return part.encode()
