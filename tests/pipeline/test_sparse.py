import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.pipeline.engine import scheduler
from framesel_jax.pipeline.sampling import runs, sparse
from tests.helpers import GALLERY


def greedy_merge(thumbnails, count):
    runs = [[index] for index in range(len(thumbnails))]
    while len(runs) > count:
        costs = [
            np.linalg.norm(thumbnails[a].mean(0) - thumbnails[b].mean(0))
            * len(a)
            * len(b)
            / len(a + b)
            for a, b in zip(runs, runs[1:], strict=False)  # noqa: RUF007
        ]
        best = int(np.argmin(costs))
        runs[best : best + 2] = [runs[best] + runs[best + 1]]
    return [run[0] for run in runs]


def test_runs_match_a_plain_greedy_merge():
    random = np.random.default_rng(0)
    for count in (1, 7, 25, 60):
        thumbnails = random.normal(size=(60, 5)).cumsum(axis=0)
        assert runs.run_starts(thumbnails, count).tolist() == greedy_merge(thumbnails, count)


def test_a_brief_event_gets_a_frame_and_a_still_video_gets_even_ones():
    random = np.random.default_rng(0)
    for start in random.integers(0, 998, 10):
        thumbnails = 100 + random.normal(size=(1000, 12)).cumsum(axis=0)
        thumbnails[start : start + 2] += 60
        assert {start, start + 1} & set(
            runs.representatives(thumbnails, runs.run_starts(thumbnails, 100))
        )
    still = np.zeros((1000, 12))
    assert np.diff(runs.representatives(still, runs.run_starts(still, 100))).max() <= 16


def test_refinement_goes_beside_relevant_frames():
    thumbnails = np.random.default_rng(0).random((101, 4))
    scored = np.arange(0, 101, 10)
    more = sparse.refine(thumbnails, scored, (scored == 50) * 1.0, 2)
    assert len(more) == 2 and all(40 < index < 60 and index != 50 for index in more)


@pytest.mark.parametrize("method", ["wfs", "topk", "bolt"])
def test_sparse_sampling_encodes_a_quarter_and_returns_only_scored_frames(
    tiny, method, monkeypatch
):
    options = {"method": method, "scorer": tiny, "fps": 2, "sampling": "sparse"}
    cold = fs.select_frames(GALLERY, "a cat", **options)
    assert cold.frames_encoded <= 240 / 4 and len(set(cold.indices)) == 8
    np.testing.assert_allclose(
        cold.scores, fs.load_scorer(tiny).score(cold.images(), "a cat")[0], atol=1e-6
    )
    fs.select_frames(GALLERY, "a cat", scorer=tiny, fps=2)
    assert (
        fs.select_frames(GALLERY, "a cat", **options).to_dict()["frames"]
        == cold.to_dict()["frames"]
    )
    monkeypatch.setattr(scheduler, "HELD_BYTES", 100_000)
    assert fs.select_frames(GALLERY, "a cat", cache=False, **options).to_dict() == cold.to_dict()
