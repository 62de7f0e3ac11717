"""Every kind of evidence counts by its weight, in every command."""

import numpy as np
import pytest

import framesel_jax as fs
from tests.helpers import call, scenes, write_jsonl, write_video

FRAMES = np.stack(list(scenes(0, 120)))
SRT = "1\n00:01:07,000 --> 00:01:08,000\nThree zebras cross the river.\n"


class Bright:
    def score(self, images, queries):
        return np.tile(images.mean(axis=(1, 2, 3)), (len(queries), 1))


class Bookmarks(fs.Evidence):
    """A question that is a number points to that frame."""

    NEEDS_PICTURES = False
    WEIGHT = 3.0

    def open(self, video, queries, cache):
        return Marked()


class Marked(fs.Record):
    def missing(self, frames):
        return frames[:0]

    def channels(self, frames):
        return {}

    def relevance(self, frames, query):
        return {"bookmarks": np.float32(frames == int(query))} if query.isdigit() else {}


def test_a_users_evidence_counts_in_the_scores():
    def best(**parameters):
        settings = {"evidence": [Bookmarks()], "parameters": parameters}
        return fs.select_frames(FRAMES, "33", 1, "topk", Bright(), **settings).indices.item()

    assert best() == 33
    both = fs.select_frames(
        FRAMES, ["33", "x"], 2, "topk", Bright(), evidence=Bookmarks, joint=True
    )
    assert 33 in both.indices
    assert best(bookmarks_weight=0) == fs.select_frames(FRAMES, "33", 1, "topk", Bright()).indices
    with pytest.raises(fs.FrameselError, match="no parameter 'bookmark_weight'"):
        best(bookmark_weight=0)


def test_a_sweep_knows_the_weight_that_was_declared(tmp_path):
    np.save(tmp_path / "v.npy", FRAMES)
    manifest = write_jsonl(tmp_path / "q.jsonl", [{"video": "v.npy", "question": "33"}])
    plugins = [f"--scorer={__file__}:Bright", f"--evidence={__file__}:Bookmarks"]
    call("extract", manifest, *plugins, f"--out={tmp_path}/store")
    settings = {
        "plain": "topk",
        "reweighed": fs.Weighted(fs.TopK(), pictures_weight=2),
        "off": fs.Weighted(fs.TopK(), bookmarks_weight=0),
    }
    result = fs.sweep(tmp_path / "store", settings, 1)
    assert [result.frames(name, 1).item() == 33 for name in settings] == [True, True, False]


@pytest.fixture
def talk(tmp_path):
    (tmp_path / "talk.srt").write_text(SRT)
    return write_video(tmp_path / "talk.mp4", FRAMES, fps=1)


def test_a_joint_selection_heeds_the_weights(talk):
    def times(**settings):
        queries = ["zebras cross the river", "a boat"]
        return fs.select_frames(talk, queries, 2, "topk", Bright(), joint=True, **settings).times

    assert np.abs(times() - 67.5).min() < 1
    assert times(parameters={"speech_weight": 0}).tolist() == times(subtitles="none").tolist()


@pytest.mark.parametrize("sampling", ["auto", "sparse", "dense"])
def test_a_pick_stays_on_the_spoken_moment(talk, sampling):
    found = fs.select_frames(talk, "zebras cross the river", 1, "topk", Bright(), sampling=sampling)
    assert 67 <= found.times.item() <= 68


def test_images_of_one_name_are_different_queries():
    class Nearest:
        def score(self, images, queries):
            return [-np.abs(images - np.float32(query)).mean(axis=(1, 2, 3)) for query in queries]

    queries = [fs.Query("this", image=FRAMES[n]) for n in (0, 100)]
    found = fs.select_frames(FRAMES, queries, 1, "topk", Nearest(), sampling="dense")
    assert [each.indices.item() for each in found] == [0, 100]


def test_one_methods_weight_is_no_channel_for_the_others(tmp_path):
    store = fs.write_store(tmp_path, [{"scores": np.arange(9), "fps": 1}])
    result = fs.sweep(store, ["auto", "topk"], 2, {"coverage_weight": [0.0]})
    assert list(result.settings) == ["auto,coverage_weight=0.0", "topk"]


def test_weighted_keeps_the_weights_that_it_is_not_given():
    weights = fs.Weighted(fs.Weighted(fs.TopK(), speech_weight=0.25), text_weight=3).fusion.weights
    assert (weights["speech"], weights["text"]) == (0.25, 3)
