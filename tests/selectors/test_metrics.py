import jax
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from framesel_jax.selectors import metrics

NAN = np.nan


def test_hand_worked_values_with_padding():
    indices = np.array([[0, 3, 4, -1], [1, -1, -1, -1]])
    seconds = metrics.picked_times(indices, np.array([0.0, 10, 20, 30, 31]))
    spans = np.array([[[29, 35], [5, 6]], [[NAN, NAN], [NAN, NAN]]])
    np.testing.assert_allclose(jax.jit(metrics.evidence_recall)(seconds, spans), [1 / 2, NAN])
    np.testing.assert_allclose(metrics.precision(seconds, spans), [2 / 3, NAN])
    np.testing.assert_allclose(metrics.coverage(seconds, np.array([160, 160])), [2 / 3, 1])
    features = np.array([[2.0, 0], [9, 9], [9, 9], [0, 1], [3, 4]])
    np.testing.assert_allclose(
        metrics.redundancy(indices, features), [(0.6 + 0.8 + 0.8) / 3, NAN], rtol=1e-6
    )


def test_edges_lie_strictly_inside_and_count_once():
    edges = metrics.span_edges(np.array([[0, 10], [10, 20], [140, 150.0]]), 0.5, 75)
    np.testing.assert_array_equal(edges, [5, 10, 70, NAN, NAN, NAN])


def test_boundary_f1_is_a_maximum_matching_pooled_over_curves():
    random = np.random.default_rng(0)
    boundaries = random.random((200, 30)) < 0.2
    edges = np.where(random.random((200, 6)) < 0.7, random.uniform(0, 30, (200, 6)), NAN)
    matched = 0
    for mask, row in zip(boundaries, edges, strict=True):
        near = np.abs(np.flatnonzero(mask)[:, None] - row) <= 2
        matched += near[linear_sum_assignment(near, maximize=True)].sum()
    expected = 2 * matched / (boundaries.sum() + np.isfinite(edges).sum())
    assert metrics.boundary_f1(boundaries, edges) == pytest.approx(expected)


def test_ukss_and_scene_recall_against_their_definitions():
    random = np.random.default_rng(0)
    for _ in range(50):
        spans, scenes = np.sort(random.uniform(0, 100, 8)).reshape(4, 2), random.integers(0, 3, 4)
        seconds = random.uniform(0, 100, 12)
        inside = (seconds >= spans[:, :1]) & (seconds <= spans[:, 1:])
        n = np.array([inside[scenes == scene].sum() for scene in np.unique(scenes)])
        lengths = np.array([np.diff(spans[scenes == scene]).sum() for scene in np.unique(scenes)])
        due = np.maximum(1, np.floor(n.sum() * np.minimum(lengths / lengths.sum(), 1 / len(n))))
        ideals = [lengths**power for power in np.linspace(0, 1, 11)]
        spread = max(n @ each / np.linalg.norm(each) for each in ideals) / (np.linalg.norm(n) or 1)
        expected = max(0.01, np.cbrt(n.sum() / 12 * np.mean(n >= due) * spread))
        np.testing.assert_allclose(metrics.ukss(seconds, spans, scenes), expected, rtol=1e-5)
        np.testing.assert_allclose(metrics.evidence_recall(seconds, spans, scenes), np.mean(n > 0))
    assert np.isnan(metrics.ukss(seconds, np.full((2, 2), np.nan)))
