"""The public core refuses arguments that would give a wrong result, and its functions compose."""

import dataclasses

import jax
import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax import core

SCORES = np.float32([0.1, 0.9, 0.2, 0.8, 0.3, 0.7])


@pytest.mark.parametrize("ranking", [core.mmr_ranking, core.matryoshka_ranking])
def test_a_ranking_names_what_is_wrong(ranking):
    for arguments, keywords, message in [
        ((SCORES[:, None], None, 3), {}, "vmap"),
        ((np.where(np.arange(6) == 2, np.nan, SCORES), None, 3), {}, "NaN"),
        ((SCORES, None, 3), {"length": SCORES > 0}, "number of real frames"),
        ((SCORES, None, 3), {"length": 7}, "from 0 to 6"),
        ((SCORES, np.ones((4, 6)), 3), {}, r"\[6, D\]"),
        ((SCORES, None, 3.0), {}, "whole number"),
    ]:
        with pytest.raises(fs.FrameselError, match=message):
            ranking(*arguments, **keywords)


def test_indices_are_no_mask_of_boundaries():
    with pytest.raises(fs.FrameselError, match="not indices"):
        core.segment_labels(np.array([10, 30, 45]))


def test_only_differences_of_times_matter():
    evidence = np.random.default_rng(0).random(100)
    plain, unix = (
        core.matryoshka_ranking(evidence, None, 8, times=start + np.arange(100.0))
        for start in (0, 1.7e9)
    )
    assert plain.tolist() == unix.tolist()


def test_a_level_beyond_the_deepest_does_not_depend_on_the_padding():
    signal = np.random.default_rng(0).random(60, np.float32)
    padded = core.detail_signal(np.pad(signal, (0, 68)), "db4", 4, length=60)[:60]
    np.testing.assert_allclose(padded, core.detail_signal(signal, "db4", 4), atol=1e-6)
    assert len(core.wavedec(signal, "db4", core.adaptive_level(60, "db4"))) == 3
    assert np.abs(core.detail_signal(signal, "db4", 1.7)).max() > 0


class Whole(fs.TopK):
    pair: tuple[float, ...] = (1, 2)
    optional: float | None = 1
    like_array: jax.typing.ArrayLike = 1
    count: int = 4


def test_whole_numbers_are_leaves_where_floats_are_declared():
    assert jax.tree.leaves(Whole()) == [1.0, 2.0, 1.0, 1.0]
    assert all(isinstance(leaf, float) for leaf in jax.tree.leaves(Whole()))


def test_a_name_from_a_numpy_array_is_static():
    timeline = fs.Timeline(np.random.default_rng(0).random(60))
    named = fs.WFS(np.array(["haar"])[0])
    assert named(timeline, 4).indices.tolist() == fs.WFS("haar")(timeline, 4).indices.tolist()


def test_weights_do_not_run_a_users_post_init_again():
    class Doubling(fs.TopK):
        at: int = 1

        def __post_init__(self):
            object.__setattr__(self, "at", 2 * self.at)

    assert fs.Weighted(Doubling(), speech_weight=0.5).at == 2


def test_a_recipe_is_immutable_throughout():
    weights = [0.4, 0.2, 0.3, 0.1]
    recipe = fs.Recipe(method="wfs", parameters={"weights": weights})
    weights[0] = 99
    assert recipe.parameters["weights"] == (0.4, 0.2, 0.3, 0.1)
    assert recipe == dataclasses.replace(recipe, cache=True) and hash(recipe)
