"""The built-in selectors, by the names that `--method` takes."""

import functools
from collections.abc import Callable

from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.baselines import MMR, TopK, Uniform
from framesel_jax.selectors.mec import MEC
from framesel_jax.selectors.peers import AKS, BOLT
from framesel_jax.selectors.wfs import WFS

METHODS: dict[str, Callable[[], Selector]] = {
    "wfs": WFS,
    "wfs-paper": functools.partial(WFS, variant="paper"),
    "mec": MEC,
    "uniform": Uniform,
    "topk": TopK,
    "mmr": MMR,
    "aks": AKS,
    "bolt": BOLT,
}
