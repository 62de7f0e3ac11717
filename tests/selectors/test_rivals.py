"""Five further selectors, each against a plain NumPy statement of it; and our own."""

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.core.noise import gumbel
from tests.helpers import GALLERY


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def lddr(e, q, budget):
    vectors, picks = ((e @ q - min(e @ q)) / np.ptp(e @ q)).clip(1e-6)[:, None] * e, []
    for _ in range(budget):
        picks.append(np.linalg.norm(vectors, axis=1).argmax())
        vectors = vectors - np.outer(vectors @ unit(vectors[picks[-1]]), unit(vectors[picks[-1]]))
    return picks


def omp(e, q, budget):
    picks = []
    for _ in range(budget):
        rest = q - e[picks].T @ np.linalg.lstsq(e[picks].T, q)[0]
        picks.append(max(set(range(len(e))) - set(picks), key=lambda i: e[i] @ rest))
    return picks


def even(e):
    return np.linspace(0, len(e) - 1, min(128, len(e))).astype(int)


def mdp3(e, q, budget):
    def kernel(x, y):
        return sum(
            np.exp(-((x[:, None] - y) ** 2).sum(-1) / (2 * a)) for a in 2.0 ** np.arange(-3, 2)
        )

    r, k = kernel(e, q[None])[:, 0], kernel(e, e)

    def value(frames):
        return 10 * np.log(r[frames]).sum() + np.linalg.slogdet(k[np.ix_(frames, frames)])[1]

    states = {0: (0, [])}
    for segment in np.split(even(e), range(32, len(even(e)), 32)):
        for used, (total, picks) in list(states.items()):
            grown = []
            while used + len(grown) < budget and len(grown) < len(segment):
                grown.append(
                    max(
                        set(segment) - set(grown),
                        key=lambda i: value([*sorted(picks)[-1:], *grown, i]),
                    )
                )
                reached = total + value(sorted(picks)[-1:] + grown)
                if reached > states.get(used + len(grown), (-np.inf,))[0]:
                    states[used + len(grown)] = reached, picks + grown
    return sorted(states[budget][1])


def qframe(e, q, budget):
    drawn = 100 * (e @ q) / 0.8 + np.asarray(gumbel(0, fs.Timeline(e @ q)))
    return sorted(even(e), key=lambda i: -drawn[i])[:budget]


def focus(e, q, budget):
    s, span, noise = e @ q, len(e) - 1, np.asarray(gumbel(0, fs.Timeline(e @ q)))
    count = max(8, -(-span // 16))
    arms = [
        np.flatnonzero(np.minimum(np.arange(len(e)) * count // span, count - 1) == a)
        for a in range(count)
    ]
    pulls = [np.log(len(e)) / len(arm) for arm in arms]
    bounds = [
        s[a].mean() + np.sqrt(2 * p * s[a].var()) + 3 * p for a, p in zip(arms, pulls, strict=True)
    ]
    best = np.argsort(bounds)[::-1][: min(32, max(4, -(-count // 4)))]
    picks = list(np.argsort(-s)[: round(0.2 * budget)])
    for turn in range(budget - len(picks)):
        free = np.setdiff1d(arms[best[turn % len(best)]], picks)
        picks.append(
            free[((s[free] - s[free].min()) / np.ptp(s[free]) / 0.06 + noise[free]).argmax()]
        )
    return picks


@pytest.mark.parametrize(
    ("selector", "statement"),
    [
        (fs.LDDR(), lddr),
        (fs.OMP(), omp),
        (fs.MDP3(), mdp3),
        (fs.QFrame(), qframe),
        (fs.FOCUS(), focus),
    ],
)
def test_each_equals_its_statement(selector, statement):
    random = np.random.default_rng(0)
    for length, budget in ((70, 5), (128, 9), (200, 8), (256, 12)):
        e, q = unit(random.normal(size=(length, 24)) + 0.5), unit(random.normal(size=24))
        assert selector(fs.Timeline(e @ q, e), budget).indices.tolist() == statement(e, q, budget)


def test_focus_scores_only_its_probes_and_qframe_gives_each_frame_a_size(tiny):
    found = fs.select_frames(GALLERY, "a cat", 8, "focus", tiny)
    dense = np.bincount((found.timeline.times // 15).astype(int)) > 10
    assert found.frames_encoded == len(found.candidates) < 100 and dense.sum() == 4
    found = fs.select_frames(GALLERY, "a cat", 44, "qframe", tiny)
    widths = np.array([image.width for image in found.pil_images()])[np.argsort(found.ranks)]
    assert widths.tolist() == [480] * 4 + [240] * 8 + [120] * 32


def test_auto_repeats_no_picture_while_another_is_left_and_nests():
    random = np.random.default_rng(0)
    picture = np.sort(random.integers(0, 12, 100))
    scores, features = random.random(12)[picture], random.normal(size=(12, 16))[picture]
    for channels in ({}, {"picture": picture}):
        timeline = fs.Timeline(scores, features, channels=channels)
        ranking = np.asarray(fs.Auto()(timeline, 30).indices)
        assert (
            sorted(picture[ranking[:12]]) == list(range(12)) and scores[ranking[0]] == scores.max()
        )
        assert fs.Auto()(timeline, 5).indices.tolist() == ranking[:5].tolist()


def test_auto_takes_the_best_slides_even_if_they_follow_each_other():
    matches = np.array([1, 0.98, 0.96, 0.93, 0.2, 0.1, 0, 0.3, 0.92, 0.91])
    slide = np.arange(100) // 10
    channels = {"picture": slide, "held": np.ones(100)}
    timeline = fs.Timeline(matches[slide], np.eye(10)[slide], channels=channels)
    assert slide[fs.Auto()(timeline, 4).indices].tolist() == [0, 1, 2, 3]
    channels["held"] = slide > 0  # A slide also wins against moving footage that is hardly better.
    assert slide[fs.Auto()(timeline.replace(channels=channels), 1).indices].tolist() == [1]
