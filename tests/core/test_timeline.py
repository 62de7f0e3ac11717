import numpy as np
import pytest

import framesel_jax as fs
from tests.helpers import finish, start

ONES = np.ones(5)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: fs.Timeline([0.1, np.nan]), "NaN.*frame 1"),
        (lambda: fs.Timeline(ONES, np.full((5, 2), np.inf)), "features hold NaN or infinity"),
        (lambda: fs.Timeline(ONES, np.ones((4, 2))), r"\[4, 2\] beside 5 scores"),
        (lambda: fs.Timeline(np.ones((2, 5))), "shape"),
        (lambda: fs.Timeline([]), "1 to 1000000 frames"),
        (lambda: fs.Timeline(np.zeros(1_000_001)), "1 to 1000000 frames"),
        (lambda: fs.Timeline(["high"]), "numbers"),
        (lambda: fs.Timeline(ONES, length=6), "length"),
        (lambda: fs.Timeline(ONES, times=[0, 2, 1, 3, 4]), "ascending"),
        (lambda: fs.WFS()(fs.Timeline(ONES), 0), "budget"),
        (lambda: fs.WFS()(fs.Timeline(ONES), 10**6), "budget"),
        (lambda: fs.WFS()(fs.Timeline(ONES), 2.5), "whole number"),
        (lambda: fs.WFS()(ONES, 2), "takes a Timeline"),
        (lambda: fs.WFS()(fs.stack([fs.Timeline(ONES)]), 2), "select_batch"),
        (lambda: fs.WFS("db99"), "unknown wavelet"),
        (lambda: fs.WFS([[1, 1], [1, -1], [1, 1], [1]]), "even length"),
        (lambda: fs.WFS(mmr_lambda=2), "between 0 and 1"),
        (lambda: fs.WFS(weights=(1, 2)), "4 numbers"),
        (lambda: fs.WFS(picker="best"), "unknown picker"),
        (lambda: fs.MEC(zoom=1.5), "whole number"),
        (lambda: fs.LatticeWavelet.from_name("bior3.3"), "orthogonal"),
        (lambda: fs.stack([fs.Timeline(ONES), fs.Timeline(ONES, np.ones((5, 2)))]), "cannot stack"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(fs.FrameselError, match=cause):
        make()


def test_the_core_imports_no_model_or_video_library():
    script = """
import sys, framesel_jax as fs
fs.select_batch(fs.TopK(), [fs.Timeline([0, 1, 0.5])], 2), fs.WFS(), fs.MEC(), fs.soft_select
print({"flax", "transformers", "av", "decord", "torch", "matplotlib"} & set(sys.modules))
"""
    assert finish(start(program=("-c", script)))[0].strip() == "set()"
    assert all(getattr(fs, name) for name in fs.__all__)
