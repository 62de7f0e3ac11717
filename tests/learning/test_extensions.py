import json
import pickle
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy

import framesel_jax as fs
from framesel_jax.selectors.names import METHODS
from framesel_jax.support import hardware
from tests import synthetic
from tests.helpers import GALLERY, MANIFEST, call, finish, read_jsonl, start

TIMELINE = synthetic.timeline(np.random.default_rng(0), 200)


class Scaled(fs.Stage):
    gain: float

    def __call__(self, importance):
        return self.gain * importance


class EveryOther(fs.WFS):
    def boundaries(self, timeline):
        return np.arange(len(np.asarray(timeline.scores))) % 2 == 0


def test_every_stage_can_be_replaced():
    wfs = fs.WFS(
        detector=lambda timeline, change: jnp.arange(timeline.size) % 50 == 0,
        importance=lambda timeline, stats: jnp.arange(len(stats.mean)) == 2,
        allocation=Scaled(np.log(3)),
        picker=lambda timeline, segment: jnp.arange(timeline.size),
        filtering=False,
    )
    assert sorted(wfs(TIMELINE, 6).indices.tolist()) == [49, 99, 147, 148, 149, 199]
    assert (
        fs.select_batch(wfs, [TIMELINE], 6).indices[0].tolist() == wfs(TIMELINE, 6).indices.tolist()
    )


def test_overridden_boundaries_are_used_even_in_numpy_and_past_64_segments():
    wfs = EveryOther(filtering=False, allocation="equal", picker="topk")
    best = 2 * np.arange(100) + TIMELINE.scores.reshape(100, 2).argmax(axis=1)
    assert sorted(wfs(TIMELINE, 100).indices.tolist()) == best.tolist()


def test_any_values_of_the_trained_fields_are_valid_and_whatever_saves_loads(tmp_path):
    params, build = fs.trainable(fs.WFS(), "mmr_lambda", "weights", "wavelet")
    assert build(params).mmr_lambda == 0.5
    for step in (2.2, -3.1):
        fs.save_selector(build(jax.tree.map(lambda leaf: leaf + step, params)), tmp_path)  # noqa: B023
        loaded = fs.load_selector(tmp_path)
        assert 0 < loaded.mmr_lambda < 1 and min(loaded.weights) > 0
    for selector in (fs.WFS(), fs.WFS(allocation=Scaled(1.0))):
        with pytest.raises(fs.FrameselError, match="cannot save this selector: mmr_lambda"):
            fs.save_selector(jax.tree.map(lambda leaf: jnp.float32(leaf + 2), selector), tmp_path)


def test_a_selector_with_an_own_stage_needs_its_code_to_load(tmp_path):
    fs.save_selector(fs.WFS(mmr_lambda=0.75, allocation=Scaled(jnp.float32(9))), tmp_path)
    loaded = fs.load_selector(tmp_path, like=fs.WFS(allocation=Scaled(1.0)))
    assert (loaded.mmr_lambda, loaded.allocation.gain) == (0.75, 9)
    for like in (None, fs.WFS(allocation=Scaled(1.0), picker="topk")):
        with pytest.raises(fs.FrameselError, match="with your own code"):
            fs.load_selector(tmp_path, like)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_trained_weights_and_a_head_deploy(tiny, tmp_path, dtype):
    base, images = fs.load_scorer(tiny, dtype), fs.Video(GALLERY).read([0, 500])
    network = jax.tree.map(lambda leaf: leaf * 1.25, base.network())
    head = fs.Head(np.random.default_rng(0).normal(size=(40, 40)).astype(np.float32))
    fs.TrainedScorer(base, network, head).save(tmp_path / "mine")
    loaded, tokens = (
        pickle.loads(pickle.dumps(fs.load_scorer(tmp_path / "mine"))),
        base.tokenize("a cat"),
    )
    features = network.encode_images(np.stack([*map(base.resize, images)]))[0]
    np.testing.assert_allclose(
        loaded.score(images, "a cat"), head(features, network.encode_text(tokens)), atol=5e-3
    )
    query = read_jsonl(MANIFEST)[0]["question"]
    assert fs.select_frames(GALLERY, query, scorer=base).frames_encoded
    assert not fs.select_frames(
        GALLERY, query, scorer=fs.TrainedScorer(base, head=head)
    ).frames_encoded
    assert (found := fs.select_frames(GALLERY, query, scorer=loaded)).frames_encoded
    call("batch", MANIFEST, f"--scorer={tmp_path}/mine", f"--out={tmp_path}/b.jsonl")
    assert read_jsonl(tmp_path / "b.jsonl")[0]["keyframe_indices"] == found.indices.tolist()


def test_x64_changes_no_pick(tiny):
    script = """
import sys, jax, numpy as np, framesel_jax as fs
from tests import synthetic
from tests.helpers import METHODS
timeline = synthetic.timeline(np.random.default_rng(0), 60).replace(times=np.arange(60))
for make in [*METHODS.values(), lambda: fs.WFS(signal="undecimated")]:
    pick = jax.jit(lambda s, t: make()(t.replace(scores=s), 5))
    print(pick(np.float64(timeline.scores), timeline).indices)
for selector in (fs.WFS(), fs.MEC(), fs.LDDR()):
    print(fs.soft_select(selector, timeline, 5).argmax())
print(fs.select_batch(fs.MMR(), fs.stack([timeline]), 3).indices)
print(fs.select_frames(sys.argv[1], "a", scorer=sys.argv[2], cache=False))
swept = fs.sweep(sys.argv[3], ["wfs", "auto"], 4)
print(swept.frames("wfs", 4), swept.frames("auto", 4))
"""
    store = Path(__file__).parents[1] / "data/release_2/store"
    arguments = GALLERY, tiny, store
    runs = [start(*arguments, program=("-c", script), JAX_ENABLE_X64=flag) for flag in "01"]
    assert finish(runs[0])[0] == finish(runs[1])[0]


@pytest.mark.parametrize("name", ["wfs", "mec", "bolt", "auto"])
def test_logits_unix_times_and_nan(name):
    selector, timeline = METHODS[name](), TIMELINE.replace(times=np.arange(200))
    expected = selector(timeline, 8).indices.tolist()
    assert (
        selector(timeline.replace(scores=32 * timeline.scores - 16), 8).indices.tolist() == expected
    )
    assert selector(timeline.replace(times=1.7e9 + np.arange(200)), 8).indices.tolist() == expected
    with pytest.raises(fs.FrameselError, match="float32 cannot tell"):
        timeline.replace(times=jnp.float32(1.7e9 + np.arange(200)))
    traced = jax.jit(lambda scores, times: selector(fs.Timeline(scores, times=times), 8).indices)
    assert (
        traced(np.where(np.arange(200) == 7, np.nan, timeline.scores), timeline.times) == -1
    ).all()
    assert (traced(timeline.scores, 1.7e9 + timeline.times) == -1).all()


def test_a_head_on_a_tuned_scorer_keeps_its_weights(tiny, tmp_path):
    base, images = fs.load_scorer(tiny, "float32"), fs.Video(GALLERY).read([0, 600])
    network = base.network()
    tuned = fs.TrainedScorer(base, network.replace(params=jax.tree.map(jnp.tanh, network.params)))
    headed = fs.TrainedScorer(tuned, head=fs.Head(jnp.eye(base.architecture.feature_width)))
    headed.save(tmp_path / "scorer")
    expected = tuned.score(images, "a cat")
    assert np.abs(expected - base.score(images, "a cat")).max() > 1e-3
    for scorer in (headed, fs.load_scorer(tmp_path / "scorer")):
        np.testing.assert_allclose(scorer.score(images, "a cat"), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["int8", "float8"])
def test_quantised_scorers_of_version_1_open(checkpoint, tmp_path, dtype):
    """That version quantised every block, the Q-Former's too, with a step for each row."""
    images, largest = fs.Video(GALLERY).read([0, 500]), {"int8": 127, "float8": 448}[dtype]
    exact, saved = fs.load_scorer(checkpoint("blip2"), "float32"), {}
    for key, leaf in jax.tree.leaves_with_path(jax.device_get(exact.network().params)):
        saved[name := jax.tree_util.keystr(key)] = leaf
        if "'layer" in name and name.endswith("['weight']"):
            steps = saved[name.replace("weight", "steps")] = np.abs(leaf).max(axis=1) / largest
            rows = np.round(leaf / steps[:, None])
            saved[name] = rows.astype(np.int8) if dtype == "int8" else rows
    safetensors.numpy.save_file(saved, tmp_path / "trained.safetensors")
    config = {"format": "framesel-scorer", "version": 1, "base": checkpoint("blip2")}
    config |= {"dtype": dtype, "head": None, "parts": ["memory", "text", "vision"]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with hardware.assume(hardware.Hardware("cpu", float8=True)):
        found = fs.load_scorer(tmp_path).score(images, "a cat")
    np.testing.assert_allclose(found, exact.score(images, "a cat"), atol=0.05)
