"""Saves each video's search index in the cache folder, and builds the ones that are missing.

The indexes are small, and do not count towards the cache's size limit.
"""

import contextlib
import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import safetensors.numpy
from safetensors import SafetensorError

from framesel_jax.library import index
from framesel_jax.library.walk import Found
from framesel_jax.pipeline.cache import LIBRARY_FOLDER
from framesel_jax.pipeline.engine.progress import Callback
from framesel_jax.pipeline.engine.scheduler import Engine
from framesel_jax.pipeline.jobs import Job
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.sampling.thresholds import THRESHOLDS
from framesel_jax.support import files
from framesel_jax.support.arrays import Arrays
from framesel_jax.support.errors import ModelError, VideoError, explain

# These settings say how frames are picked and shown, which an index does not depend on.
_IGNORED_SETTINGS = ("budget", "planner", "total_pixels", "total_tokens", "calibration")


class SavedIndexes:
    """Provides the search index of each video, from the cache or by building and saving it.

    An index is valid only for the `models` and settings that it was built with.

    If a `root` is given, no file outside that folder is read to build them.

    Attributes:
      failed: the error message for each video that `indexes` skipped because it cannot be read.
    """

    def __init__(self, models: Models, root: Path | None, progress: bool | Callback) -> None:
        self._models, self._root, self._progress = models, root, progress
        settings = {
            k: v for k, v in models.describe(selection=False).items() if k not in _IGNORED_SETTINGS
        }
        # Subtitles outside the root are not read, so an index depends on the root.
        self._key = files.fingerprint(
            index.VERSION, THRESHOLDS, settings, models.recipe.salvage, str(root)
        )
        self._unsaved: dict[Path, Arrays] = {}
        self.failed: dict[Path, str] = {}

    def indexes(self, videos: Sequence[Found]) -> Iterator[tuple[Found, Arrays]]:
        """Yields a (video, search index) pair for each of `videos` that can be read.

        Videos with an up-to-date saved index come first. The others are then indexed, and their
        indexes saved. Unreadable videos are recorded in `failed`.
        """
        new = {}
        for video in videos:
            if (kept := self.read(video)) is None:
                new[video.path] = video
            else:
                yield from self._usable(video, kept)
        if not new:
            return
        engine = Engine(self._progress)
        engine.progress.say(f"Indexing {len(new)} of the {len(videos)} videos.")
        engine.progress.update("Indexing", expected=len(new), unit="videos")
        jobs = (Job(path, "a video", root=self._root) for path in new)
        for job, made, error in engine.run(
            jobs, functools.partial(index.build, engine, self._models)
        ):
            video = new[Path(str(job.video))]
            engine.progress.update("Indexing", 1, unit="videos")
            if isinstance(error, ModelError):  # No other video would fare better.
                raise error
            if made is None:
                assert error
                cause = explain(error)
                named = cause if video.path.name in cause else f"{video.path}: {cause}"
                made = {"error": index.as_bytes(named)}
            # Other errors are not saved, because they may go away although the video has not
            # changed.
            if isinstance(error, VideoError | None):
                self._write(video, made)
            yield from self._usable(video, made)

    def read(self, video: Found) -> Arrays | None:
        """Returns the video's saved index, or None if there is none or it is out of date."""
        if video.path in self._unsaved or not self._models.cache:
            return self._unsaved.get(video.path)
        with contextlib.suppress(OSError, SafetensorError, KeyError, ValueError):
            kept = safetensors.numpy.load_file(self._path(video))
            reader = json.loads(kept["reader"].tobytes()) if "reader" in kept else None
            # An index that was built with a sentence encoder is also valid while none is available.
            encoder_matches = reader is None or self._models.reader.identity in (reader, "")
            if encoder_matches and json.loads(kept["state"].tobytes()) == video.state:
                return kept
        return None

    def _usable(self, video: Found, kept: Arrays) -> Iterator[tuple[Found, Arrays]]:
        """Yields the pair (`video`, `kept`) if `kept` is a real search index of the video.

        If `kept` holds only the error from a failed attempt to index it, this yields nothing and
        records the error in `failed`.
        """
        if "error" in kept:
            self.failed[video.path] = json.loads(kept["error"].tobytes())
        else:
            yield video, kept

    def _write(self, video: Found, made: Arrays) -> None:
        """Saves `made`, the search index of `video`, in the cache.

        If there is no writable cache, it is kept in memory instead.
        """
        self._unsaved[video.path] = made
        if cache := self._models.cache:
            try:
                self._path(video).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                data = safetensors.numpy.save(made | {"state": index.as_bytes(video.state)})
                files.write_bytes(self._path(video), data)
                del self._unsaved[video.path]
            except OSError as error:
                cache.warn_unwritable(error)

    def _path(self, video: Found) -> Path:
        assert self._models.cache
        name = files.fingerprint(str(video.path.absolute()), self._key)
        return self._models.cache.folder / LIBRARY_FOLDER / f"index.{name}.safetensors"
