"""What sparse sampling and MEC's probing lose against encoding every candidate."""

from pathlib import Path

import numpy as np
from absl import app, flags
from PIL import Image

import framesel_jax as fs
from framesel_jax.benchmarks.manifest import read_manifest
from framesel_jax.pipeline import sparse
from framesel_jax.video.resize import Resize

MANIFEST = flags.DEFINE_string(
    "manifest", None, "Questions with evidence on one video beside it.", required=True
)
WAYS = {
    "WFS-SB, dense": {},
    "WFS-SB, sparse": {"sampling": "sparse"},
    "WFS-SB, every 4th candidate": {"fps": 0.25},
    "MEC, even probes": {"method": "mec"},
    "MEC, sparse probes": {"method": "mec", "sampling": "sparse"},
}
GALLERY = Path(__file__).parents[1] / "examples" / "gallery.mp4"
TRIALS = 200


def evidence(video: fs.Video, questions: list) -> None:
    for name, options in WAYS.items():
        found = fs.select_frames(video, [question.query for question in questions], **options)
        recall = np.mean(
            [
                fs.metrics.evidence_recall(k.times, np.array(q.evidence))
                for k, q in zip(found, questions, strict=True)
            ]
        )
        coverage = np.mean([fs.metrics.coverage(k.times, video.duration) for k in found])
        print(f"{name:28} recall {recall:.3f}  coverage {coverage:.3f}", flush=True)


def brief_events(video: fs.Video) -> None:
    """Cuts two seconds of a photograph into the candidates, and asks whether either is encoded."""
    random, gallery = np.random.default_rng(0), fs.Video(GALLERY)

    def shrunk(source: fs.Video, frames: np.ndarray) -> np.ndarray:
        small = source.stream(frames, Resize(8, Image.Resampling.BOX))
        return np.stack([image.ravel() for _, image in small])

    thumbnails = shrunk(video, fs.Sampling().candidates(video))
    photos = shrunk(gallery, np.arange(0, len(gallery), 20))
    count, hits = int(sparse.FIRST_PASS * len(thumbnails) / 4), []
    for start in random.integers(0, len(thumbnails) - 1, TRIALS):
        edited = thumbnails.copy()
        edited[start : start + 2] = photos[random.integers(len(photos))]
        ways = (sparse.representatives(edited, count), range(0, len(edited), 4))
        hits.append([start in encoded or start + 1 in encoded for encoded in ways])
    print(
        "a two-second event is encoded in {:.1%} of trials; with a fixed stride, {:.1%}".format(
            *np.mean(hits, axis=0)
        )
    )


def main(_: list[str]) -> None:
    questions = read_manifest(Path(MANIFEST.value))
    video = fs.Video(Path(MANIFEST.value).parent / questions[0].video)
    evidence(video, questions)
    brief_events(video)


if __name__ == "__main__":
    app.run(main)
