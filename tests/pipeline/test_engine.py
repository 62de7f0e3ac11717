import dataclasses
import os
import pickle
import threading

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.pipeline.engine import scheduler
from framesel_jax.pipeline.models import NEUTRAL, Models
from framesel_jax.support import hardware, threads
from tests.helpers import GALLERY, finish, start


class Grey(fs.VideoSource):
    """Frame `peak` is the brightest."""

    def __init__(self, count, peak=0):
        self.times, self.width, self.height, self.peak = np.arange(float(count)), 4, 4, peak

    def decode(self, indices):
        for index in indices:
            yield np.full((4, 4, 3), 250 if index == self.peak else index % 100, np.uint8)


class Brightness:
    batch_size = 32

    def __init__(self):
        self.batches = []

    def score(self, images, queries):
        if "poison" in queries:
            raise RuntimeError("bad query")
        self.batches.append(len(images))
        return np.tile(images[:, 0, 0, 0], (len(queries), 1))


def test_batches_are_filled_across_videos(monkeypatch):
    monkeypatch.setattr(scheduler, "PATIENCE_SECONDS", 60)
    scorer, jobs = Brightness(), [fs.Job(Grey(10, n % 10), "q") for n in range(16)]
    results = list(fs.select_jobs(jobs, fs.Recipe(1, "topk", scorer, sampling="dense")))
    assert sorted(scorer.batches) == [32] * 5
    assert all(found[0].indices.tolist() == [job.video.peak] for job, found, _ in results)


def test_a_failure_stops_no_other_job():
    jobs = [fs.Job(Grey(5, 2), "poison" if n == 3 else "q") for n in range(8)]
    jobs[5] = fs.Job("absent.mp4", "q")
    results = {job: rest for job, *rest in fs.select_jobs(jobs, fs.Recipe(1, "topk", Brightness()))}
    errors = {jobs.index(job): str(error) for job, (_, error) in results.items() if error}
    assert errors == {3: "bad query", 5: "the video absent.mp4 does not exist"}
    assert [found[0].indices[0] for found, _ in results.values() if found] == [2] * 6


def test_jobs_are_read_lazily_and_leaving_early_stops_the_threads():
    read, before = [], set(threading.enumerate())

    def endless():
        while True:
            read.append(1)
            yield fs.Job(Grey(3), "q")

    run = fs.select_jobs(endless(), fs.Recipe(1, "topk", Brightness()))
    next(run)
    run.close()
    assert len(read) <= scheduler.MAX_OPEN_JOBS
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive() or thread.daemon


def test_questions_share_one_copy_of_the_features(tiny):
    first, second = fs.select_frames(GALLERY, ["a", "b"], scorer=tiny, sampling="dense")
    assert first.timeline.features is second.timeline.features


def test_no_setting_is_left_out_of_the_description(tiny):
    base = fs.Recipe(scorer=tiny, rerank=Brightness(), dtype="float32")
    changes = {
        "budget": 3,
        "method": "mec",
        "scorer": Brightness(),
        "parameters": {"drift": 4},
        "sampling": fs.Sampling(fps=2),
        "joint": True,
        "rerank": tiny,
        "shortlist": 9,
        "evidence": [type("Own", (fs.Evidence,), {})()],
        "dtype": "bfloat16",
        "truncate": True,
        "calibration": "paper",
        "decoder": Grey,
        "source_fps": 3,
        "total_pixels": 999,
        "total_tokens": 999,
        "subtitles": "none",
        "ocr": True,
        "speech": False,
        "whisper": tiny,
        "planner": "none",
        "sentences": "none",
    }
    pytest.importorskip("rapidocr")
    base = dataclasses.replace(base, method="wfs", speech=True)
    assert {*changes, *NEUTRAL} == {field.name for field in dataclasses.fields(base)}
    for name, value in changes.items():
        # WFS-SB reads no facets, so its planner matters only to a store.
        changed, selection = dataclasses.replace(base, **{name: value}), name != "planner"
        assert Models(changed).describe(selection) != Models(base).describe(selection), name


def test_a_scorer_and_a_result_can_be_pickled(tiny):
    scorer = fs.load_scorer(tiny)
    found = fs.select_frames(GALLERY, "a cat", scorer=scorer, cache=False)
    scorer, copy = pickle.loads(pickle.dumps((scorer, found)))
    assert fs.select_frames(GALLERY, "a cat", scorer=scorer).to_dict() == copy.to_dict()
    np.testing.assert_array_equal(copy.timeline.features, found.timeline.features)


@pytest.mark.parametrize("family", ["siglip", "blip2"])
def test_the_accelerators_branches_pick_the_same_frames(checkpoint, family):
    def select():
        options = {"scorer": checkpoint(family), "dtype": "float32", "cache": False}
        return fs.select_frames(GALLERY, "a cat", **options).indices.tolist()

    with hardware.assume(hardware.Hardware("gpu")):
        assert fs.load_scorer(checkpoint(family)).batch_size > 16
        assumed = select()
    assert assumed == select()


def test_progress_reaches_a_callback():
    seen = []
    options = {"sampling": "dense", "progress": lambda *event: seen.append(event)}
    fs.select_frames(Grey(40), "q", scorer=Brightness(), **options)
    assert seen == [("Encoding", 0, 40), ("Encoding", 32, 40), ("Encoding", 40, 40)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_is_told_what_to_do():
    script = """
import os, sys, framesel_jax as fs
fs.select_frames(sys.argv[1])
if not os.fork():
    try:
        fs.select_frames(sys.argv[1])
    except fs.FrameselError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    assert 'multiprocessing_context="spawn"' in finish(start(GALLERY, program=("-c", script)))[0]


def test_thread_counts_follow_the_affinity(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0, 5, 9}, raising=False)
    assert threads.cores() == 3


def test_a_recipe_cannot_change():
    parameters, evidence = {"mmr_lambda": 0.3}, []
    recipe = fs.Recipe(method="wfs", parameters=parameters, evidence=evidence, cache=False)
    parameters["mmr_lambda"], evidence[:] = 1, ["mine.py:Own"]
    assert (recipe.parameters, recipe.evidence) == ({"mmr_lambda": 0.3}, ())
    with pytest.raises(TypeError):
        recipe.parameters["drift"] = 2
    assert hash(pickle.loads(pickle.dumps(recipe))) == hash(recipe)
    assert vars(recipe).keys() == {field.name for field in dataclasses.fields(recipe)}
