"""`fs.core`, called as its page shows."""

import re

import jax
import numpy as np
import pytest
import pywt
import scipy.signal

import framesel_jax as fs
from tests import synthetic
from tests.helpers import ROOT


def test_transforms_take_plain_arguments():
    signal = np.random.default_rng(0).integers(0, 9, 51).tolist()
    bands = fs.core.wavedec(signal, "sym4", 2)
    for ours, theirs in zip(bands, pywt.wavedec(signal, "sym4", level=2), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    np.testing.assert_allclose(fs.core.waverec(bands, "sym4")[:51], signal, atol=1e-5)
    np.testing.assert_allclose(fs.core.dwt(signal, "db2"), pywt.dwt(signal, "db2"), atol=1e-5)


@pytest.mark.parametrize(
    "limits", [{}, {"height": 0.6}, {"prominence": 0.4}, {"distance": 4.5}, {"height": 0}]
)
def test_each_limit_of_a_peak_is_optional(limits):
    signal = np.random.default_rng(0).random(200, np.float32)
    expected = scipy.signal.find_peaks(signal, **limits)[0]
    assert np.flatnonzero(fs.core.peak_mask(signal, **limits)).tolist() == expected.tolist()


def test_mmr_by_hand():
    # Frame 1 repeats frame 0, so the less relevant frame 2 comes before it.
    picks = fs.core.mmr_ranking([0.9, 0.8, 0.5], [[1, 0], [2, 0], [0, 1]], 4)
    assert picks.tolist() == [0, 2, 1, -1]


def test_the_matryoshka_ranking_by_hand():
    # At rank 2, frame 1 is worth about 0.8 x 0.9 + 0.1 x 1/4 and frame 4 is worth 0.8 x 0.85 + 0.1.
    assert fs.core.matryoshka_ranking([1, 0.9, 0, 0, 0.85], None, 3).tolist() == [0, 4, 1]


@pytest.mark.parametrize(
    ("ranking", "selector", "as_relevance"),
    [
        (fs.core.mmr_ranking, fs.MMR(), lambda scores: 2 * scores - 1),
        (fs.core.matryoshka_ranking, fs.MEC(), lambda scores: scores),
    ],
)
def test_rankings_ignore_padding_under_vmap(ranking, selector, as_relevance):
    random = np.random.default_rng(0)
    timelines = [synthetic.timeline(random, length) for length in (3, 50, 128)]
    batch = fs.stack(timelines)
    real = np.arange(128) < batch.length[:, None]
    scores = np.where(real, as_relevance(batch.scores), np.nan)
    features = np.where(real[..., None], batch.features, np.nan)
    found = jax.vmap(lambda s, f, n: ranking(s, f, 8, length=n))(scores, features, batch.length)
    np.testing.assert_array_equal(found, fs.select_batch(selector, timelines, 8).indices)


def test_the_pages_wfs_gives_the_authors_frames():
    page, names = (ROOT / "docs" / "core.md").read_text(), {"fs": fs, "jax": jax}
    exec(re.search(r"```python\n([^`]*def wfs_sb.*?)\n\n\n\w+ =", page, re.DOTALL)[1], names)
    wfs_sb, compared = jax.jit(names["wfs_sb"], static_argnums=2), 0
    for case, _, timeline in synthetic.recorded_cases():
        is_plain = not case["params"] and case["boundaries"] and timeline.features is not None
        if is_plain and compared < 6:
            picks = wfs_sb(timeline.scores, timeline.features, case["budget"])
            assert sorted(pick for pick in picks.tolist() if pick >= 0) == case["selected"]
            compared += 1
    assert compared == 6
