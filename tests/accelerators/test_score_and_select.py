import json

import jax
import numpy as np
import pytest

import framesel_jax as fs
from tests.helpers import GALLERY, finish, start

QUERIES = ["a cat", "a much longer query about a rocket"]


@pytest.mark.parametrize(("family", "selector"), [("blip2", fs.WFS()), ("siglip", fs.MEC())])
def test_one_jitted_call_equals_the_pipeline(checkpoint, family, selector):
    scorer, video = fs.load_scorer(checkpoint(family), "float32"), fs.Video(GALLERY)
    expected = fs.select_frames(video, QUERIES, 5, selector, scorer, fps=0.25, sampling="dense")
    frames = np.stack(
        [scorer.preprocess.resize(image) for image in video.read(expected[0].candidates)]
    )
    padded = np.pad(frames, ((0, 3), (0, 0), (0, 0), (0, 0)))
    inputs = jax.device_put((scorer.network(), padded, scorer.tokenize(QUERIES), selector))
    length, times = jax.device_put((len(frames), 4.0 * np.arange(len(padded))))
    fused = jax.jit(fs.score_and_select, static_argnames=("budget", "chunk"))
    with jax.transfer_guard("disallow"):
        result = fused(*inputs, budget=5, length=length, times=times, chunk=7)
    for indices, keyframes in zip(np.asarray(result.indices), expected, strict=True):
        assert keyframes.candidates[np.sort(indices)].tolist() == keyframes.indices.tolist()


def test_scores_are_differentiable_and_frames_are_resized_on_the_device(checkpoint):
    scorer, frames = (
        fs.load_scorer(checkpoint("blip2"), "float32"),
        fs.Video(GALLERY).read([170, 400, 730]),
    )

    def scores(network):
        found = fs.score_and_select(network, frames, scorer.tokenize("a cat"), fs.TopK(), 2).scores
        return found.sum(), found

    gradient, found = jax.jit(jax.grad(scores, has_aux=True))(scorer.network())
    np.testing.assert_allclose(found, scorer.score(frames, "a cat"), atol=5e-3)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))
    assert np.any(gradient.params["vision"]["patches"]["weight"])


def test_several_devices_give_the_same_selections_as_one(checkpoint):
    script = """
import json, sys, jax, numpy as np, framesel_jax as fs
from tests import synthetic
scorer, video = fs.load_scorer(sys.argv[1], "float32"), fs.Video(sys.argv[2])
found = fs.select_frames(video, "a cat", 5, "topk", scorer, fps=0.3, cache=False)
frames = np.stack([scorer.preprocess.resize(image) for image in video.read(found.candidates[:-1])])
fused = jax.jit(fs.score_and_select, static_argnums=4)(
    scorer.network(), frames, scorer.tokenize("a cat"), fs.TopK(), 5)
random = np.random.default_rng(0)
batch = fs.select_batch(fs.WFS(), [synthetic.timeline(random, n) for n in range(20, 120)], 5)
print(json.dumps([jax.device_count(), *(x.indices.tolist() for x in (found, fused, batch))]))
"""
    runs = [
        start(checkpoint("blip2"), GALLERY, program=("-c", script), JAX_NUM_CPU_DEVICES=n)
        for n in "13"
    ]
    one, three = (json.loads(finish(run)[0]) for run in runs)
    assert (one[0], three[0]) == (1, 3)
    assert one[1:] == three[1:]
