"""WFS-SB in plain NumPy, PyWavelets and SciPy: the benchmarks' peer and the tests' oracle."""

import numpy as np
import pywt
from scipy.signal import find_peaks
from scipy.special import softmax


def change_signal(scores: np.ndarray, wavelet: str = "db4") -> np.ndarray:
    n = len(scores)
    level = max(1, min(int(np.log2(n)) - 3, pywt.dwt_max_level(n, wavelet)))
    bands = pywt.wavedec(scores, wavelet, "symmetric", level)
    kept = [band if place == 1 else 0 * band for place, band in enumerate(bands)]
    return np.abs(pywt.waverec(kept, wavelet, "symmetric")[:n])


def boundaries(scores: np.ndarray) -> np.ndarray:
    c = change_signal(scores)
    rule = {"height": c.mean() + 0.5 * c.std(), "prominence": 0.05 * np.ptp(c)}
    return find_peaks(c, distance=max(5, len(c) // 50), **rule)[0]


def mmr(relevance: np.ndarray, unit: np.ndarray, count: int, picks: list[int]) -> list[int]:
    """Continues `picks` to `count`."""
    picks = picks or [int(relevance.argmax())]
    redundancy = (unit @ unit[picks].T).max(axis=1)
    while len(picks) < min(count, len(relevance)):
        gain = relevance - redundancy
        gain[picks] = -np.inf
        picks.append(int(gain.argmax()))
        redundancy = np.maximum(redundancy, unit @ unit[picks[-1]])
    return picks


def select(scores: np.ndarray, features: np.ndarray, budget: int) -> list[int]:
    """The chosen positions in ascending order, with the paper's settings."""
    scores, n = scores.astype(np.float64), len(scores)
    if n <= budget:
        return list(range(n))
    cuts = boundaries(scores)
    if not len(cuts):
        even = np.linspace(0, n - 1, budget // 2).astype(int).tolist()
        others = [i for i in np.argsort(-scores, kind="stable").tolist() if i not in even]
        return sorted((even + others)[:budget])
    parts = np.split(np.arange(n), cuts)
    terms = [
        (len(s) / n, s.mean(), s.max(), s.var() / (scores.var() + 1e-8))
        for s in np.split(scores, cuts)
    ]
    importance = np.array(terms) @ [0.4, 0.2, 0.3, 0.1]
    kept = importance >= max(0.05, importance.mean() - 1.2 * importance.std())
    if len(parts) > 3 and kept.any():
        importance[~kept] = -np.inf
    share = budget * softmax(importance)
    quota = share.astype(int)
    quota[np.argsort(quota - share, kind="stable")[: budget - quota.sum()]] += 1
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    picks: list[int] = []
    for part, count in zip(parts, quota, strict=True):
        if count:
            span = slice(part[0], part[-1] + 1)
            picks += part[mmr(2 * scores[span] - 1, unit[span], count, [])].tolist()
    return sorted(picks if len(picks) == budget else mmr(2 * scores - 1, unit, budget, picks))
