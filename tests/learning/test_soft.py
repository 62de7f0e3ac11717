import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import framesel_jax as fs
from tests import synthetic
from tests.synthetic import chosen

LIMITS = {
    "wfs": (fs.WFS(), True),
    "wfs without features": (fs.WFS(), False),
    "wfs without boundaries": (fs.WFS(height_factor=9), True),
    "wfs-paper": (fs.WFS(variant="paper"), True),
    "wfs with own stages": (
        fs.WFS(detector=lambda t, change: change / 0.3, picker=lambda t, segment: -t.scores),
        True,
    ),
    "topk": (fs.TopK(), False),
    "mmr": (fs.MMR(), True),
    "lddr": (fs.LDDR(), True),
    "mec": (fs.MEC(), True),
    "mec past its pool": (fs.MEC(replay=True, min_probes=3, max_probes=3), True),
}


@pytest.mark.parametrize("name", LIMITS)
def test_soft_weights_tend_to_the_hard_selection(name):
    (selector, with_features), random = LIMITS[name], np.random.default_rng(0)
    errors = []
    for length in [6, 16, 18, *random.integers(20, 128, 25)]:
        timeline = synthetic.timeline(random, length, 16).replace(
            times=np.cumsum(random.uniform(1, 2, length))
        )
        timeline = timeline if with_features else timeline.replace(features=None)
        hard = np.isin(np.arange(length), chosen(selector(timeline, 14)))
        weights = [fs.soft_select(selector, timeline, 14, t) for t in (0.1, 0.01, 1e-8)]
        assert all(w.min() >= -1e-5 and w.max() <= 1 + 1e-5 for w in weights)
        np.testing.assert_allclose([w.sum() for w in weights], hard.sum(), rtol=0.02)
        errors.append([np.abs(w - hard).sum() for w in weights])
    warm, cool, cold = np.transpose(errors)
    assert warm.mean() > cool.mean() > cold.mean()
    assert cold.max() < 0.01


@pytest.mark.parametrize("selector", [fs.WFS(fs.LatticeWavelet.from_name("db2")), fs.MEC()])
def test_gradients_reach_scores_features_and_hyperparameters(selector):
    random = np.random.default_rng(4)
    timeline, target = synthetic.timeline(random, 60, width=4), random.normal(size=64)
    fields = (
        "wavelet",
        "height_factor",
        "prominence_factor",
        "weights",
        "strictness",
        "mmr_lambda",
    )
    if isinstance(selector, fs.MEC):
        fields = ("first_weight", "last_weight", "horizon", "diversity_weight")

    @jax.jit
    def objective(scores, features, values):
        weights = fs.soft_select(
            selector.replace(**values), fs.Timeline(scores, features, length=60), 5, 0.3
        )
        return (weights * target).sum()

    values = jax.tree.map(jnp.float32, {name: getattr(selector, name) for name in fields})
    scores, features = (
        jnp.pad(timeline.scores, (0, 4)),
        jnp.pad(timeline.features, ((0, 4), (0, 0))),
    )
    check_grads(objective, (scores, features, values), 1, ["rev"], eps=3e-4, atol=2e-2, rtol=2e-2)
    gradient = jax.jit(jax.grad(objective, (0, 1, 2)))
    padded = gradient(scores.at[60:].set(jnp.nan), features.at[60:].set(jnp.nan), values)
    assert all(np.isfinite(leaf).all() and np.any(leaf) for leaf in jax.tree.leaves(padded))
    flat = gradient(0 * scores, 0 * features, values)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(flat))


@pytest.mark.parametrize(
    "selector", [fs.TopK(), fs.MMR(), fs.LDDR(), fs.WFS("db2", variant="paper")]
)
def test_further_soft_forms_have_right_gradients_and_a_straight_through_form(selector):
    random = np.random.default_rng(4)
    timeline, target = synthetic.timeline(random, 40, width=8), random.normal(size=40)

    @functools.partial(jax.jit, static_argnums=2)
    def objective(scores, features, hard=False):
        return (
            fs.soft_select(selector, fs.Timeline(scores, features), 4, 0.3, straight_through=hard)
            @ target
        )

    given = (jnp.array(timeline.scores), jnp.array(timeline.features))
    check_grads(objective, given, 1, ["rev"], eps=3e-4, atol=2e-2, rtol=2e-2)
    value, gradient = jax.value_and_grad(objective)(*given, True)
    np.testing.assert_allclose(value, target[chosen(selector(timeline, 4))].sum(), atol=1e-5)
    np.testing.assert_allclose(gradient, jax.grad(objective)(*given), atol=1e-4)


def test_nan_in_the_padding_of_mecs_thumbnails_leaves_their_gradient_finite():
    random = np.random.default_rng(0)
    scores, thumbnails = random.random(16), random.random((16, 8), np.float32)
    thumbnails[10:] = np.nan

    def first_weight(thumbnails):
        timeline = fs.Timeline(scores, length=10, appearance=thumbnails)
        return fs.soft_select(fs.MEC(), timeline, 4)[0]

    assert np.isfinite(jax.grad(first_weight)(thumbnails)).all()
