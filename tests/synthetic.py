"""Seeded synthetic inputs, and the recorded WFS-SB cases."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import framesel_jax as fs

CASES = Path(__file__).parents[1] / "tests" / "data" / "wfs_cases"


def curve(random: np.random.Generator, length: int) -> np.ndarray:
    """Scenes of random length and relevance, with noise, in [0, 1]."""
    cuts = np.sort(random.integers(0, length, 1 + min(length // 12, 30)))
    scores = random.random(len(cuts) + 1)[np.searchsorted(cuts, np.arange(length))]
    scores += random.normal(0, 0.08, length)
    return ((scores - scores.min()) / (np.ptp(scores) or 1)).astype(np.float32)


def timeline(random: np.random.Generator, length: int, width: int = 8) -> fs.Timeline:
    """A curve with Gaussian features."""
    return fs.Timeline(curve(random, length), random.standard_normal((length, width), np.float32))


def recorded_cases() -> Iterator[tuple[dict, fs.WFS, fs.Timeline]]:
    """Each answer of the authors' code, with the selector and the input that should give it."""
    arrays = np.load(CASES.with_suffix(".npz"))
    for line in CASES.with_suffix(".jsonl").read_text().splitlines():
        case = json.loads(line)
        features = case["features"] and arrays[case["features"]]
        yield case, fs.WFS(**case["params"]), fs.Timeline(arrays[case["scores"]], features)


def chosen(selection: fs.Selection) -> list[int]:
    """The picks in ascending order."""
    return sorted(index for index in np.asarray(selection.indices).tolist() if index >= 0)
