import math

import numpy as np
import pytest

import framesel_jax as fs
from tests import synthetic


def with_cues(random, length):
    times = np.cumsum(random.uniform(0.5, 1.5, length))
    cues = {
        "appearance": random.random((length, 16), np.float32),
        "observability": random.random(length),
    }
    return fs.Timeline(synthetic.curve(random, length), times=times, **cues)


def numpy_mec(timeline, budget, probes=None):
    n, times = timeline.size, timeline.times
    looks = timeline.appearance / np.linalg.norm(timeline.appearance, axis=1, keepdims=True)
    apart = np.linalg.norm(looks[:, None] - looks, axis=2) / 2
    pool = set(probes := probes or list(range(n)))
    around = [
        [p for p in probes if p < i][-1:] + [p for p in probes if p > i][:1] for i in range(n)
    ]
    change = np.array([apart[i, around[i]].max(initial=0) for i in range(n)])
    evidence = 0.7 * timeline.scores + 0.2 * change + 0.1 * timeline.observability
    segments = sorted(
        (probes[i : i + 4] for i in range(0, len(probes), 4)), key=lambda s: -evidence[s].mean()
    )
    for segment in segments[: math.ceil(len(segments) / 4)]:
        anchor = segment[evidence[segment].argmax()]
        for other in around[anchor]:
            pool |= {round(x) for x in np.linspace(anchor, other, 4)}
    pool = sorted(pool)
    ranking = [pool[evidence[pool].argmax()]]
    while len(ranking) < min(budget, n):
        gap = np.abs(times[:, None] - times[ranking]).min(axis=1)
        weight = 0.2 + 0.6 * (1 + math.cos(math.pi * min(len(ranking) / 63, 1))) / 2
        value, rest = gap, [i for i in range(n) if i not in ranking]
        if len(ranking) < len(pool):
            value = (
                weight * evidence
                + (0.9 - weight) * gap / gap[pool].max()
                + 0.1 * apart[:, ranking].min(axis=1)
            )
            rest = [i for i in pool if i not in ranking]
        ranking.append(rest[value[rest].argmax()])
    return ranking


@pytest.mark.parametrize("replay", [False, True])
def test_matches_a_numpy_statement_of_the_method(replay):
    random, mec = np.random.default_rng(0), fs.MEC(replay=replay, min_probes=1, max_probes=17)
    for length in random.integers(90, 128, 12):
        timeline = with_cues(random, length)
        probes = [point * (length - 1) // 16 for point in range(17)] if replay else None
        assert mec(timeline, 80).indices.tolist() == numpy_mec(timeline, 80, probes)


@pytest.mark.parametrize("mec", [fs.MEC(), fs.MEC(replay=True, min_probes=8)])
def test_each_ranking_is_a_prefix_of_every_longer_one(mec):
    random = np.random.default_rng(1)
    for length in (7, 90):
        timeline = with_cues(random, length)
        whole = mec(timeline, length + 5).indices.tolist()
        for budget in range(1, length + 5):
            assert mec(timeline, budget).indices.tolist() == whole[:budget]


def test_without_cues_the_first_frame_is_the_most_relevant():
    timeline = synthetic.timeline(np.random.default_rng(2), 100)
    assert fs.MEC()(timeline, 1).indices[0] == timeline.scores.argmax()


def test_probe_count_follows_the_duration():
    assert [int(fs.MEC().probe_count(seconds)) for seconds in (10, 1001, 1e5)] == [64, 251, 1024]
