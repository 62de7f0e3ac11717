import numpy as np

import framesel_jax as fs
from tests import synthetic
from tests.synthetic import chosen


def numpy_aks(scores, budget):
    def best(part, count):
        return part[np.argsort(-scores[part], kind="stable")[:count]].tolist()

    def visit(part, depth):
        lift = scores[best(part, budget)].mean() - scores[part].mean()
        if lift > 0.8 or depth == min(5, int(np.log2(budget))):
            return best(part, budget // 2**depth)
        return [i for half in np.split(part, [len(part) // 2]) for i in visit(half, depth + 1)]

    everything = np.arange(len(scores))
    picks = visit(everything, 0)
    return sorted(picks + best(np.setdiff1d(everything, picks), budget - len(picks)))


def numpy_bolt(scores, budget):
    cumulative, picks = np.cumsum(scores**3 / np.sum(scores**3)), []
    for target in np.searchsorted(cumulative, np.linspace(1 / budget, 1 - 1 / budget, budget)):
        picks.append(min(set(range(len(scores))) - set(picks), key=lambda i: (abs(i - target), i)))
    return sorted(picks)


def test_aks_and_bolt_match_numpy_statements():
    random = np.random.default_rng(0)
    for trial in range(200):
        scores = synthetic.curve(random, random.integers(70, 129)).astype(np.float64)
        if trial % 2:  # A few tall peaks, so that some parts are leaves early.
            scores = np.where(random.random(len(scores)) < 0.08, 0.95, 0) + scores / 20
            scores = (scores - scores.min()) / np.ptp(scores)
        timeline, budget = fs.Timeline(3 * scores - 1), int(random.choice([2, 3, 4, 8, 13, 32, 64]))
        assert chosen(fs.AKS()(timeline, budget)) == numpy_aks(scores, budget)
        assert chosen(fs.BOLT()(timeline, budget)) == numpy_bolt(scores, budget)
