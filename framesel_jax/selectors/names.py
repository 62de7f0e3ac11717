"""The built-in selectors, by the names that `--method` takes."""

import functools
from collections.abc import Callable

from framesel_jax.selectors.aks import AKS
from framesel_jax.selectors.auto import Auto
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.bolt import BOLT
from framesel_jax.selectors.centred import Centred
from framesel_jax.selectors.focus import FOCUS
from framesel_jax.selectors.lddr import LDDR
from framesel_jax.selectors.mdp3 import MDP3
from framesel_jax.selectors.mec import MEC
from framesel_jax.selectors.mmr import MMR
from framesel_jax.selectors.omp import OMP
from framesel_jax.selectors.oracle import Oracle
from framesel_jax.selectors.qframe import QFrame
from framesel_jax.selectors.random import Random
from framesel_jax.selectors.topk import TopK
from framesel_jax.selectors.uniform import Uniform
from framesel_jax.selectors.wfs import WFS

METHODS: dict[str, Callable[[], Selector]] = {
    "auto": Auto,
    "wfs": WFS,
    "wfs-paper": functools.partial(WFS, variant="paper"),
    "mec": MEC,
    "uniform": Uniform,
    "centred": Centred,
    "random": Random,
    "oracle": Oracle,
    "topk": TopK,
    "mmr": MMR,
    "aks": AKS,
    "bolt": BOLT,
    "omp": OMP,
    "lddr": LDDR,
    "mdp3": MDP3,
    "focus": FOCUS,
    "qframe": QFrame,
}
