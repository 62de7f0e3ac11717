import jax
import jax.numpy as jnp
import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.selectors import batching
from framesel_jax.support import hardware
from tests import synthetic

RANDOM = np.random.default_rng(0)
TIMELINES = [synthetic.timeline(RANDOM, length) for length in [1, 5, *RANDOM.integers(6, 256, 90)]]


@pytest.mark.parametrize("selector", [fs.WFS(), fs.MEC()])
def test_a_batch_equals_each_video_alone_in_any_form_and_order(selector):
    alone = np.array([selector(timeline, 9).indices for timeline in TIMELINES])
    np.testing.assert_array_equal(fs.select_batch(selector, TIMELINES, 9).indices, alone)
    np.testing.assert_array_equal(
        fs.select_batch(selector, TIMELINES[::-1], 9).indices, alone[::-1]
    )
    batch = fs.stack(TIMELINES)
    np.testing.assert_array_equal(fs.select_batch(selector, batch, 9).indices, alone)
    np.testing.assert_array_equal(jax.jit(jax.vmap(lambda t: selector(t, 9)))(batch).indices, alone)


@pytest.mark.parametrize("selector", [fs.WFS(), fs.MEC()])
def test_the_accelerator_code_path_gives_the_same_frames(selector, monkeypatch):
    expected = fs.select_batch(selector, TIMELINES, 9).indices
    monkeypatch.setattr(batching, "ACCELERATOR_CHUNK", (40, 1 << 30))
    with hardware.assume(hardware.Hardware("tpu")):
        for form in (fs.stack(TIMELINES), TIMELINES):
            np.testing.assert_array_equal(fs.select_batch(selector, form, 9).indices, expected)


def test_a_users_own_function_also_under_jit():
    def last(timeline, budget):
        return fs.Selection(jnp.full(budget, timeline.length - 1))

    expected = [[timeline.size - 1] for timeline in TIMELINES]
    assert fs.select_batch(last, TIMELINES, 1).indices.tolist() == expected
    assert (
        jax.jit(lambda b: fs.select_batch(last, b, 1))(fs.stack(TIMELINES)).indices.tolist()
        == expected
    )
    assert fs.select_batch(last, [], 4).indices.shape == (0, 4)
