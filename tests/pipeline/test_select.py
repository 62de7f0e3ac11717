import gc
import os
import threading

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.pipeline.sampling.window import Window
from tests.helpers import BASELINES, GALLERY, MANIFEST, METHODS, read_jsonl, scenes, write_video


def test_keyframes_hold_the_scorers_scores_and_the_videos_frames(tiny):
    first, second = fs.select_frames(GALLERY, ["a cat", "a dog"], scorer=tiny, sampling="dense")
    assert first.frames_encoded == second.frames_encoded == 120
    assert (np.diff(first.indices) > 0).all() and sorted(first.ranks) == list(range(1, 9))
    np.testing.assert_allclose(first.times, first.indices / 10)
    np.testing.assert_array_equal(first.images(), fs.Video(GALLERY).read(first.indices))
    np.testing.assert_allclose(
        first.scores, fs.load_scorer(tiny).score(first.images(), "a cat")[0], atol=1e-6
    )
    alone = fs.select_frames(GALLERY, "a dog", scorer=tiny, sampling="dense", cache=False)
    assert alone.to_dict() == second.to_dict()


@pytest.mark.parametrize("family", ["siglip", "clip", "blip", "blip2"])
def test_every_scorer_works_with_every_method_and_sampling(checkpoint, family):
    for method in METHODS:
        if method in ("omp", "mdp3") and family.startswith("blip"):
            with pytest.raises(fs.FrameselError, match="needs a dual encoder"):
                fs.select_frames(GALLERY, "a cat", 6, method, checkpoint(family))
            continue
        for mode in ("auto", "sparse"):
            found = fs.select_frames(GALLERY, "a cat", 6, method, checkpoint(family), sampling=mode)
            assert len(set(found.indices)) == 6
            assert np.isfinite(found.scores).all() == (method not in BASELINES)


@pytest.mark.parametrize("method", ["wfs", "mec", "uniform"])
def test_a_short_video_is_sampled_denser_up_to_every_frame(tiny, tmp_path, method):
    for frames, budget in ((1, 8), (6, 8), (20, 9)):
        path = write_video(tmp_path / f"{frames}.mp4", scenes(0, frames))
        for mode in ("auto", "dense", "sparse"):
            found = fs.select_frames(path, "a cat", budget, method, tiny, sampling=mode)
            assert len(set(found.indices)) == min(frames, budget)


def test_candidates_are_the_frames_on_screen(tmp_path):
    times = [0, 0.4, 0.9, 1.1, 3.5, 4.0, 4.2]
    video = fs.Video(write_video(tmp_path / "uneven.mp4", scenes(0, 7), times=times))
    assert Window(video, fs.Sampling()).candidates().tolist() == [0, 2, 3, 5]
    gallery = fs.Video(GALLERY)
    assert Window(gallery, fs.Sampling(fps=3, stride=True)).candidates().tolist() == list(
        range(0, 1200, 3)
    )
    assert len(Window(gallery, fs.Sampling(fps=1e12)).candidates()) == 1200


def test_the_adaptive_rate_falls_with_duration(tmp_path):
    for seconds, expected in ((179, 179), (180, 90), (1200, 300)):
        video = fs.Video(write_video(tmp_path / f"{seconds}.mp4", scenes(0, seconds), fps=1))
        assert len(Window(video, fs.Sampling("adaptive")).candidates()) == expected


def test_mec_rankings_nest_end_to_end_with_a_cold_or_warm_cache(tiny, tmp_path):
    path, mec = write_video(tmp_path / "clip.mp4", scenes(1, 150, 12)), fs.MEC(min_probes=16)
    whole = fs.select_frames(path, "a cat", 150, mec, tiny)
    pool = len(whole.candidates)
    assert 16 < pool <= 20 and len(whole) == 150
    for budget in range(1, pool + 6):
        cold = fs.select_frames(path, "a cat", budget, mec, tiny, cache=False)
        warm = fs.select_frames(path, "a cat", budget, mec, tiny)
        assert (cold.frames_encoded, warm.frames_encoded) == (max(pool, budget), 0)
        assert (
            cold.to_dict()["frames"]
            == warm.to_dict()["frames"]
            == whole.top(budget).to_dict()["frames"]
        )


def test_the_sparse_pipeline_equals_its_replay_on_every_frame(tiny, tmp_path):
    path = write_video(tmp_path / "clip.mp4", scenes(2, 121, 9))
    mec = fs.MEC(min_probes=21, replay=False)
    sparse = fs.select_frames(path, "a cat", 30, mec, tiny, calibration="paper")
    dense = fs.select_frames(
        path,
        "a cat",
        30,
        mec.replace(replay=True),
        tiny,
        calibration="paper",
        sampling="dense",
        fps=5,
    )
    assert (sparse.frames_encoded, len(dense.candidates)) == (30, 121)
    pool = len(sparse.candidates)
    assert sparse.top(pool).to_dict()["frames"] == dense.top(pool).to_dict()["frames"]


def test_extending_by_time_never_repeats_a_frame():
    video = fs.VideoSource()
    video.times = np.array([0, 1, 1, 1, 5, 9.0])
    order = Window(video, fs.Sampling()).extend_farthest(np.array([1]), 6)
    assert order.tolist() == [1, 5, 4, 0, 2, 3]


def test_a_cascade_scores_only_the_shortlist(tiny, checkpoint):
    shortlist = fs.select_frames(GALLERY, "a cat", 12, "topk", tiny)
    found = fs.select_frames(
        GALLERY, "a cat", 3, "topk", tiny, rerank=checkpoint("blip2"), shortlist=12
    )
    scores = fs.load_scorer(checkpoint("blip2")).score(shortlist.images(), "a cat")[0]
    assert found.frames_encoded == 12
    assert found.indices.tolist() == sorted(shortlist.indices[np.argsort(-scores)[:3]])


def test_without_a_query_no_model_runs_and_the_picks_span_the_scenes():
    found = fs.select_frames(GALLERY, budget=11, scorer="never/loaded")
    cuts = [14, 21, 38, 44, 59, 71, 76, 92, 98, 110]
    assert (found.frames_encoded, found.scorer, found.query) == (0, None, None)
    assert len(set(np.searchsorted(cuts, found.times, "right"))) >= 8
    assert all(row["evidence"][0][0] in cuts for row in read_jsonl(MANIFEST))


def test_a_users_own_method(tiny):
    def least(timeline, budget):
        return fs.Selection(np.argsort(timeline.scores)[:budget])

    found = fs.select_frames(GALLERY, "a cat", 1, least, tiny, sampling="dense")
    assert (found.method, found.indices[0]) == (
        "least",
        found.candidates[found.timeline.scores.argmin()],
    )
    with pytest.raises(fs.FrameselError, match="distinct positions"):
        fs.select_frames(GALLERY, "a cat", 2, lambda timeline, budget: fs.Selection([1, 1]), tiny)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"query": " \n"}, "query is empty"),
        ({"query": []}, "list of queries is empty"),
        ({"query": "x" * 10_001}, "the limit is 10000"),
        ({"query": "caf\udce9"}, "not valid Unicode"),
        ({"budget": 0}, "budget"),
        ({"method": "best"}, "unknown method"),
        ({"fps": 0}, "fps"),
        ({"sampling": "some"}, "unknown sampling"),
        ({"decoder": "vlc"}, "unknown decoder"),
        ({"video": "absent.mp4"}, "does not exist"),
        ({}, "unknown scorer"),
    ],
)
def test_bad_input_is_refused_before_the_model_is_loaded(options, cause):
    with pytest.raises(fs.FrameselError, match=cause):
        fs.select_frames(**{"video": GALLERY, "query": "a cat", "scorer": "absent"} | options)


@pytest.mark.skipif(not os.access("/proc/self/fd", os.R_OK), reason="needs /proc")
def test_many_lengths_leak_no_file_thread_or_compilation(tiny, tmp_path, compilations):
    def resources():
        gc.collect()
        return len(os.listdir("/proc/self/fd")), len(compilations)  # noqa: PTH208

    for length in range(20, 60):
        path = write_video(tmp_path / f"{length}.mp4", scenes(length, length), fps=1)
        fs.select_frames(path, f"query {length}", length // 4, scorer=tiny)
        fs.select_frames(path, ["a", "b"], scorer=tiny, joint=True)
        if length == 20:
            before, threads = resources(), threading.active_count()
    assert resources() == before
    assert threading.active_count() <= threads + 2  # The last pool may still be winding down.
