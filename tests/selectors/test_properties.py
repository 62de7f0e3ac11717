import jax
import numpy as np
import pytest

import framesel_jax as fs
from tests import synthetic
from tests.helpers import METHODS
from tests.synthetic import chosen

SELECTORS = {name: make() for name, make in METHODS.items()} | {
    "mec-replay": fs.MEC(replay=True, min_probes=8),
    "wfs-uniform": fs.WFS(picker="uniform", signal="undecimated"),
}


@pytest.mark.parametrize("name", SELECTORS)
def test_distinct_valid_frames_whatever_the_input_and_its_padding(name):
    selector, random = SELECTORS[name], np.random.default_rng(0)
    in_place = jax.jit(lambda timeline: selector(timeline, 12))
    for length in [1, 2, 3, 5, 11, 12, 13, 30, 77, 128]:
        features = random.standard_normal((length, 8), np.float32)
        spike = np.arange(length) == length // 2
        for scores in (synthetic.curve(random, length), np.full(length, 0.4), spike, -5.0 - spike):
            for looks in (features, 0 * features):
                timeline = fs.Timeline(scores, looks)
                for budget in (1, 2, 200, 12):
                    indices = np.asarray(selector(timeline, budget).indices)
                    picked, rest = np.split(indices, [min(budget, length)])
                    assert (
                        len(set(picked)) == len(picked)
                        and 0 <= picked.min() <= picked.max() < length
                    )
                    assert (rest == -1).all() and len(indices) == budget
            timeline, spare = fs.Timeline(scores, features), 150 - length
            noisy = fs.Timeline(
                np.pad(timeline.scores, (0, spare), constant_values=np.nan),
                np.pad(features, ((0, spare), (0, 0)), constant_values=np.nan),
                length=length,
            )
            np.testing.assert_array_equal(in_place(noisy).indices, selector(timeline, 12).indices)


def test_new_values_lengths_and_budgets_compile_nothing(compilations):
    random = np.random.default_rng(0)
    for selector in (fs.WFS(), fs.MEC()):
        selector(synthetic.timeline(random, 100, width=3), 8)
    assert compilations
    compilations.clear()
    for length in range(20, 128, 9):
        timeline = synthetic.timeline(random, length, width=3)
        fs.WFS(drift=length % 4, mmr_lambda=1, weights=[1, 0, 0.5, 0])(timeline, length // 2)
        fs.MEC(horizon=length)(timeline, length // 3)
    assert not compilations


def test_hyperparameters_map_with_vmap():
    timeline, values = synthetic.timeline(np.random.default_rng(1), 100), np.float32([0, 0.5, 1])
    mapped = jax.vmap(lambda value: fs.WFS(mmr_lambda=value)(timeline, 16).indices)(values)
    for row, value in zip(mapped, values, strict=True):
        np.testing.assert_array_equal(row, fs.WFS(mmr_lambda=value)(timeline, 16).indices)
    assert len({tuple(row.tolist()) for row in mapped}) > 1


def test_baselines():
    timeline = fs.Timeline([0.1, 0.9, 0.3, 0.9, 0.5, 0.0, 0.2])
    assert fs.TopK()(timeline, 3).indices.tolist() == [1, 3, 4]
    assert fs.TopK()(timeline, 3).top(2).indices.tolist() == [1, 3]
    assert fs.Uniform()(timeline, 3).indices.tolist() == [0, 3, 6]
    twins = fs.Timeline([1.0, 0.9, 0.7], [[1, 0], [1, 0], [0, 1]])
    assert fs.MMR()(twins, 2).indices.tolist() == [0, 2]


@pytest.mark.parametrize("name", ["wfs", "mec", "topk"])
def test_a_joint_selection_holds_each_querys_best_frame(name):
    random = np.random.default_rng(0)
    for _ in range(20):
        timeline = synthetic.timeline(random, 100)
        scores = np.stack([synthetic.curve(random, 100) * scale for scale in (1, 1, 0.3)])
        picks = chosen(fs.select_joint(SELECTORS[name], timeline, scores, 5))
        assert len(set(picks)) == 5 and set(scores.argmax(axis=1)) <= set(picks)
