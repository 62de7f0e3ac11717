"""Makes a score store from scores that were computed elsewhere."""

import collections
import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.ablation import records, store
from framesel_jax.ablation.datasets.curves import Imported, parse_curves, read_curves
from framesel_jax.ablation.datasets.manifest import read_manifest
from framesel_jax.ablation.datasets.question import VideoFolder
from framesel_jax.ablation.datasets.score_files import read_scores
from framesel_jax.ablation.extract import claim_store
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.video.readers import open_video


def write_store(
    folder: files.PathLike,
    rows: Iterable[Mapping[str, Any]],
    *,
    scale: bool = True,
    video_dir: files.PathLike | None = None,
) -> store.Store:
    """Makes a store of your own scores, for `sweep` and `learn`.

    Args:
      folder: where to write the store. One that this function wrote there before is replaced.
      rows: a mapping for each question, with `scores` [N], and either `times` [N] in seconds or
        their rate `fps`. Optional fields are `features` [N, D], `frames` [N], `channels` by name,
        `video`, `duration`, `evidence`, `task` and `split`. Other fields are copied into the
        keyframe files.
      scale: whether to min-max scale each curve.
      video_dir: the folder of the rows' videos, to look up frame numbers or times that a row lacks.
    """
    numbered = ((f"row {number}", row) for number, row in enumerate(rows, 1))
    out = Path(folder).expanduser()
    videos = Path(video_dir).expanduser() if video_dir else None
    import_curves(parse_curves(numbered, Path(), scale), out, "Python", None, videos)
    return store.Store(out)


def import_scores(
    source: files.PathLike,
    out: Path,
    video_dir: files.PathLike | None = None,
    scores: files.PathLike | None = None,
    scores_model: str = "blip2",
    fps: float = Sampling.fps,
) -> list[store.Location]:
    """Makes a store in `out` from scores that were computed elsewhere and saved in files.

    By default `source` is a file with one relevance curve in each row. If `scores` is given, it is
    a folder of score files that the WFS-SB or AKS code wrote, and `source` is the manifest of their
    questions. Then `scores_model` names the scorer whose scores are read, and `fps` is the number
    of scores per second. `video_dir` is the folder of videos, from which exact frame times are
    read.

    It returns, for each question, the file and row of the store that hold its curve.
    """
    given: dict[str, Any] = {"source": source, "out": out, "video_dir": video_dir}
    source = Path(source).expanduser()
    videos = Path(video_dir).expanduser() if video_dir else None
    files.protect_inputs([out / store.INDEX], [source])
    if scores is None:
        locations = import_curves(read_curves(source), out, source.name, None, videos)
    else:
        given |= {"scores": scores, "scores_model": scores_model, "fps": fps}
        curves = read_scores(Path(scores).expanduser(), read_manifest(source), scores_model)
        locations = import_curves(curves, out, source.name, Sampling(fps=fps).fps, videos)
    record = records.describe("extract", given, video_dir=str(videos or source.parent))
    records.write(out, [record])
    return locations


def import_curves(
    curves: Iterable[Imported], out: Path, source: str, fps: float | None, video_dir: Path | None
) -> list[store.Location]:
    """Writes a store of `curves` into `out`, and returns each curve's location in it.

    Curves of one video with the same frames and features share one file. Times come from the videos
    if `video_dir` is given, or else from the curve, or else from `fps`. `source` is recorded as the
    origin of the scores.
    """
    videos = VideoFolder(video_dir) if video_dir else None
    curves = [_with_timing(curve, number, fps, videos) for number, curve in enumerate(curves, 1)]
    if not curves:
        raise InputError("there are no curves to store")
    made = {"imported": source, "times": "videos" if videos else "rate", "fps": fps or 1.0}
    claim_store(out, made)
    groups = collections.defaultdict(list)
    locations: dict[int, store.Location] = {}
    for position, curve in enumerate(curves):
        # Curves that name no video are taken to be of different videos.
        video = curve.question.video or position
        groups[video, _digest(_part(curve, {}).encode())].append(position)
    for members in groups.values():
        scores = np.stack([curves[position].scores for position in members])
        data = _part(curves[members[0]], {"scores": scores}).encode()
        name = f"{_digest(data)}.safetensors"
        files.write_bytes(out / store.VIDEOS / name, data)
        locations |= {position: store.Location(name, row) for row, position in enumerate(members)}
    ordered = [locations[position] for position in range(len(curves))]
    store.write_index(out, made, [curve.question for curve in curves], ordered)
    return ordered


def _with_timing(
    curve: Imported, number: int, fps: float | None, videos: VideoFolder | None
) -> Imported:
    """Returns `curve` with its frame numbers, times and duration all filled in.

    They come from the video if it is named and the folder `videos` is given, or else from the
    curve's own times, or else from `fps`, the number of scores per second. `number` is the curve's
    position in its source, for error messages.
    """
    frames, times, count = curve.frames, curve.times, len(curve.scores)
    if videos and curve.question.video:
        video = open_video(videos.find(curve.question.video), fps=fps or 1.0)
        if frames is None:
            assert times is not None
            frames = video.on_screen(times)
        if not 0 <= frames[0] <= frames[-1] < len(video):
            raise InputError(
                f"curve {number} names frame {frames[-1]} of {video.path}, which has {len(video)}"
            )
        return curve._replace(frames=frames, times=video.times[frames], duration=video.duration)
    if times is not None:
        return curve._replace(frames=np.arange(count) if frames is None else frames)
    if fps is None:
        raise InputError(
            f"the times of curve {number} are unknown; give `times`, or `video` and the folder"
        )
    return curve._replace(times=np.arange(count) / fps, duration=count / fps)


def _part(curve: Imported, asked: Mapping[str, np.ndarray]) -> store.Part:
    assert curve.frames is not None and curve.times is not None and curve.duration is not None
    return store.Part(curve.frames, curve.times, curve.duration, curve.arrays, asked)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
