"""The core checks its shapes, gives one result with and without `jit`, and traces rarely."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.core import greedy, segments
from framesel_jax.core.fusion import Fusion
from framesel_jax.core.padding import pad


class Variants(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_fusion_adds_the_channels_and_ignores_padding(self):
        channels = {"pictures": [0, 1, 0.5, np.nan], "speech": [1, 0, 0, np.nan]}
        timeline = fs.Timeline(np.zeros(4), length=3, channels=channels)
        scores = self.variant(Fusion.weigh)(Fusion(), timeline).scores
        chex.assert_trees_all_close(scores, np.float32([1, 1 / 3, 0, 0]))

    @chex.variants(with_jit=True, without_jit=True)
    def test_the_budget_is_split_by_largest_remainder(self):
        importance = jnp.log(jnp.array([0.55, 0.3, 0.15]))
        quota = self.variant(segments.allocate)(importance, jnp.ones(3, bool), 5)
        assert quota.tolist() == [3, 1, 1]


def test_arrays_that_would_broadcast_are_refused():
    with pytest.raises(AssertionError, match="assert_equal_shape"):
        greedy.append(greedy.no_picks(4), jnp.ones(1, bool))


def test_new_numbers_and_lengths_trace_nothing():
    chex.clear_trace_counter()

    @jax.jit
    @chex.assert_max_traces(n=1)
    def select(selector, timeline):
        return selector(timeline, 4).indices

    for length in (20, 70, 128):
        scores = np.random.default_rng(length).random(length)
        timeline = pad(fs.Timeline(scores, channels={"pictures": scores, "speech": scores[::-1]}))
        selector = fs.Weighted(fs.WFS(mmr_lambda=length / 200), speech_weight=length / 10)
        assert select(selector, timeline).tolist() == selector(timeline, 4).indices.tolist()
