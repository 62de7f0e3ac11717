"""The pure functions inside a caller's own `jit`, `vmap` and `shard_map`, on simulated devices."""

import sys

import jax
import numpy as np

import framesel_jax as fs
from tests import synthetic
from tests.helpers import METHODS, finish, start

SOFT = ("wfs", "mec", "auto", "mmr", "topk", "lddr")


def ways_to_map(function):
    """Yields forms of `function(shared, video)` over a batch, on a mesh of some of the devices."""
    many = jax.vmap(function, (None, 0))
    for kind in (jax.sharding.AxisType.Explicit, jax.sharding.AxisType.Auto):
        mesh = jax.make_mesh((2, 2), ("videos", "other"), (kind, kind), devices=jax.devices()[1:])
        specs = {"in_specs": (jax.P(), jax.P("videos")), "out_specs": jax.P("videos")}
        yield mesh, many
        yield mesh, jax.shard_map(many, mesh=mesh, **specs)


def on(mesh, batch):
    return jax.device_put(batch, jax.NamedSharding(mesh, jax.P("videos")))


def check_selectors():
    random = np.random.default_rng(0)
    batch = fs.stack([synthetic.timeline(random, length) for length in (3, 40, 50, 64)])
    batch = jax.device_get(batch)

    def pick(selector, timeline):
        return selector(timeline, 5).indices

    def gradient(selector, timeline):
        def loss(scores):
            return fs.soft_select(selector, timeline.replace(scores=scores), 5)[0]

        return jax.grad(loss)(timeline.scores)

    for name, make in METHODS.items():
        for function in [pick, gradient] if name in SOFT else [pick]:
            for mesh, mapped in ways_to_map(function):
                jax.eval_shape(mapped, make(), on(mesh, batch))


def check_score_and_select(folder):
    scorer, random = fs.load_scorer(folder, "float32"), np.random.default_rng(0)
    videos = random.integers(0, 256, (4, 12, 30, 30, 3), np.uint8), np.array([12, 3, 7, 9])
    shared = scorer.network(), scorer.tokenize(["a cat", "a dog"])

    def pick(shared, video):
        network, tokens = shared
        return fs.score_and_select(network, video[0], tokens, fs.WFS(), 4, video[1]).indices

    expected = [jax.jit(pick)(shared, video) for video in zip(*videos, strict=True)]
    for mesh, mapped in list(ways_to_map(pick))[:2]:
        np.testing.assert_array_equal(jax.jit(mapped)(shared, on(mesh, videos)), expected)

    unjitted = pick(shared, (on(mesh, videos[0][0]), videos[1][0]))
    np.testing.assert_array_equal(unjitted, expected[0])

    def loss(network, video):
        return fs.score_and_select(network, video[0], shared[1], fs.MEC(), 4).scores.sum()

    for mesh, mapped in ways_to_map(loss):
        gradient = jax.grad(lambda *given, mapped=mapped: mapped(*given).sum())
        with jax.set_mesh(mesh):
            jax.eval_shape(gradient, shared[0], on(mesh, videos))


def run_on_five_devices(*arguments):
    finish(
        start(
            *arguments,
            program=("-m", "tests.accelerators.test_meshes"),
            JAX_NUM_CPU_DEVICES="5",
            JAX_PLATFORMS="cpu",
        )
    )


def test_every_selector_and_soft_form_traces_on_any_mesh():
    run_on_five_devices()


def test_score_and_select_gives_the_same_frames_on_any_mesh(checkpoint):
    run_on_five_devices(checkpoint("blip2"))


if __name__ == "__main__":
    check_score_and_select(sys.argv[1]) if sys.argv[1:] else check_selectors()
