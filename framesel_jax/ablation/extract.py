"""Making a score store: by scoring videos, or from scores that exist already."""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax import __version__
from framesel_jax.ablation import resumable
from framesel_jax.errors import InputError
from framesel_jax.io import files, store
from framesel_jax.io.importers import Imported
from framesel_jax.io.manifest import VideoFolder, read_manifest
from framesel_jax.io.readers import open_video
from framesel_jax.pipeline.bank import FrameBank
from framesel_jax.pipeline.select import as_scorer


class Extraction:
    """Scores every candidate of a manifest's videos into the store `out`, resumably.

    `options` are `select_frames`' scorer, sampling, budget, calibration, decoder and cache.
    """

    def __init__(
        self, manifest: Path, video_dir: Path, out: Path, options: Mapping[str, Any]
    ) -> None:
        if options["sampling"].mode == "sparse":
            raise InputError("a store holds every candidate; use --sampling=dense or adaptive")
        self._out, self._questions = out, read_manifest(manifest)
        files.protect_inputs([out / store.INDEX], [manifest])
        self._job = resumable.Job(
            out / store.VIDEOS, ".safetensors", self._questions, VideoFolder(video_dir)
        )
        scorer = as_scorer(options["scorer"])
        self._made = {
            "scorer": scorer.name,
            "model": scorer.identity,
            "truncate": scorer.truncate,
            **{name: options[name] for name in ("budget", "calibration", "decoder")},
            **vars(options["sampling"]),
        }
        _claim(out, self._made)
        self._job.run(functools.partial(_score_video, options))

    def finish(self) -> list[store.Location]:
        """Completes the store, once every process has scored its share."""
        locations = self._job.locations()
        store.write_index(
            self._out, {"release": __version__, **self._made}, self._questions, locations
        )
        return locations


def _claim(out: Path, made: Mapping[str, Any]) -> None:
    if (out / store.INDEX).exists() and not (out / store.VIDEOS / resumable.SETTINGS).exists():
        raise InputError(f"{out / store.INDEX} exists and is not from an earlier extraction")
    resumable.claim(out / store.VIDEOS, made)


def _score_video(options: Mapping[str, Any], path: Path, queries: list[str]) -> bytes:
    video, scorer = open_video(path, options["decoder"]), as_scorer(options["scorer"])
    scorer.check(queries)
    frames = options["sampling"].candidates(video, options["budget"])
    with FrameBank(
        video, scorer, queries, options["cache"] or None, options["calibration"], True
    ) as bank:
        bank.ensure(frames)
    scores = bank.relevance(frames, queries)
    seen = bank.timeline(frames, scores[0])
    arrays = {name: getattr(seen, name) for name in ("features", *store.CUES)}
    return store.encode_part(scores, frames, video.times[frames], video.duration, **arrays)


def import_curves(
    curves: Iterable[Imported], out: Path, source: Path, fps: float, video_dir: Path | None = None
) -> list[store.Location]:
    """Writes a store of imported `curves`.

    Times come from the videos if `video_dir` is given. Otherwise scores count as 1 / `fps` apart.
    """
    files.protect_inputs([out / store.INDEX], [source])
    curves, videos = list(curves), video_dir and VideoFolder(video_dir)
    made = {"imported": source.name, "times": "videos" if videos else "rate", "fps": fps}
    _claim(out, made)
    locations = []
    for question, scores, frames, rate in curves:
        times, duration = np.arange(len(scores)) / (rate or fps), len(scores) / (rate or fps)
        if videos and question.video:
            video = open_video(videos.find(question.video))
            if not 0 <= frames[0] <= frames[-1] < len(video):
                raise InputError(
                    f"{source} names frame {frames[-1]} of {video.path}, which has {len(video)}"
                )
            times, duration = video.times[frames], video.duration
        data = store.encode_part(scores[None], frames, times, duration)
        name = f"{files.fingerprint(data.hex())}.safetensors"
        files.write_bytes(out / store.VIDEOS / name, data)
        locations.append(store.Location(name))
    store.write_index(
        out, {"release": __version__, **made}, [c.question for c in curves], locations
    )
    return locations
