import jax
import jax.numpy as jnp
import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.core.wavelet_transform import adaptive_level
from tests import numpy_wfs, synthetic
from tests.synthetic import chosen


def test_every_recorded_case_of_the_authors_code():
    for number, (case, wfs, timeline) in enumerate(synthetic.recorded_cases()):
        # Two shapes, and wavelets as arrays, keep this to a few compilations.
        size, width = (512 if timeline.size <= 512 else 4096), 32
        wfs, spare = wfs.replace(wavelet=fs.Wavelet.from_name(wfs.wavelet)), size - timeline.size
        features = timeline.features
        if features is not None:
            features = np.pad(
                features.astype(np.float32), ((0, spare), (0, width - features.shape[1]))
            )
        padded = fs.Timeline(np.pad(timeline.scores, (0, spare)), features, length=timeline.size)
        level, boundaries, ranks = _stages(wfs, padded, min(case["budget"], timeline.size))
        assert level == case["level"], number
        assert np.flatnonzero(boundaries).tolist() == case["boundaries"], number
        assert np.flatnonzero(np.asarray(ranks) >= 0).tolist() == case["selected"], number
    assert number == 307


@jax.jit
def _stages(wfs, timeline, count):
    level = adaptive_level(timeline.length, wfs.wavelet, wfs.drift)
    return level, wfs.boundaries(timeline), wfs.ranks(timeline, count)


def segment_of_each_frame(wfs, timeline):
    return wfs.steps().budget(timeline, wfs.boundaries(timeline), 8).segment


@pytest.mark.filterwarnings("ignore:Level value")
def test_agrees_with_numpy_on_random_videos():
    random = np.random.default_rng(0)
    for _ in range(150):
        timeline, budget = (
            synthetic.timeline(random, random.integers(8, 257)),
            random.integers(1, 70),
        )
        assert chosen(fs.WFS()(timeline, budget)) == numpy_wfs.select(
            timeline.scores, timeline.features, budget
        )


@pytest.mark.parametrize("value", [0.0, 0.3, 1e4])
def test_constant_scores_have_no_boundary_and_give_even_frames(value):
    timeline = fs.Timeline(np.full(500, value))
    assert not fs.WFS().boundaries(timeline).any()
    assert chosen(fs.WFS()(timeline, 8)) == np.linspace(0, 499, 8).astype(int).tolist()


def test_ablations_do_what_their_names_say():
    timeline = synthetic.timeline(np.random.default_rng(3), 120)
    scores, base = timeline.scores, fs.WFS(filtering=False)
    starts, _, quotas = zip(*base.explain(timeline, 16).segments, strict=True)
    parts = np.split(np.arange(120), starts[1:])
    pairs = list(zip(parts, quotas, strict=True))
    assert len(parts) > 3 and all(quota <= len(part) for part, quota in pairs)
    best = [i for part, quota in pairs for i in part[np.argsort(-scores[part])[:quota]]]
    assert chosen(base.replace(picker="topk")(timeline, 16)) == sorted(best)
    even = [i for part, quota in pairs for i in np.linspace(part[0], part[-1], quota).astype(int)]
    assert chosen(base.replace(picker="uniform")(timeline, 16)) == even

    def budgets(wfs, budget):
        return [segment.budget for segment in wfs.explain(timeline, budget).segments]

    assert np.ptp(budgets(base.replace(allocation="equal"), 16)) <= 1
    assert min(budgets(fs.WFS(strictness=0), 60)) == 0 < min(budgets(base, 60))
    np.testing.assert_allclose(
        fs.WFS(signal="gradient").change(timeline), abs(np.gradient(scores)), atol=1e-6
    )
    for valley in np.flatnonzero(fs.WFS(signal="minima").boundaries(timeline)):
        assert scores[valley - 1] > scores[valley] < scores[valley + 1]


def test_in_the_papers_text_a_boundary_ends_its_segment():
    timeline, wfs = synthetic.timeline(np.random.default_rng(3), 120), fs.WFS(variant="paper")
    ends = np.flatnonzero(np.diff(segment_of_each_frame(wfs, timeline)))
    assert ends.tolist() == np.flatnonzero(wfs.boundaries(timeline)).tolist() != []


def test_closer_boundaries_never_overflow_the_segments():
    wfs = fs.WFS(signal="minima", min_distance=1, height_factor=-9, prominence_factor=0)
    for length in (60, 124, 128):
        timeline = fs.Timeline(np.arange(length) % 2)
        last_segment = segment_of_each_frame(wfs, timeline).max()
        assert length // 5 < wfs.boundaries(timeline).sum() == last_segment < 64


def test_a_stage_can_be_a_users_function():
    wfs = fs.WFS(signal=lambda scores, length: jnp.zeros_like(scores).at[17].set(1))
    assert np.flatnonzero(wfs.boundaries(fs.Timeline(np.linspace(0, 1, 40)))).tolist() == [17]


def test_the_program_has_exact_strided_convolutions_and_no_callback():
    timeline = synthetic.timeline(np.random.default_rng(0), 100)
    program = jax.jit(lambda t: fs.WFS()(t, 8)).lower(timeline).as_text()
    products = [
        line for line in program.splitlines() if "convolution(" in line or "dot_general" in line
    ]
    assert any("stride = [2]" in line for line in products)
    assert all("HIGHEST" in line for line in products)
    assert "callback" not in program


def test_a_detector_in_numpy_works_on_a_stack():
    def jumps(timeline, change):
        return np.abs(np.diff(np.asarray(timeline.scores), prepend=0)) > 0.1

    timelines = [synthetic.timeline(np.random.default_rng(n), 90 + n) for n in range(3)]
    wfs = fs.WFS(detector=jumps)
    expected = [wfs(timeline, 8).indices.tolist() for timeline in timelines]
    for batch in (timelines, fs.stack(timelines)):
        assert fs.select_batch(wfs, batch, 8).indices.tolist() == expected
