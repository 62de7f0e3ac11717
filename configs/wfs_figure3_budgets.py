"""WFS-SB Figure 3: the budget, beside uniform sampling.

The paper reports the largest gains at the smallest budgets.
"""

from ml_collections import ConfigDict

from framesel_jax import WFS, Uniform, experiment


def get_config() -> ConfigDict:
    return experiment({"wfs": WFS(), "uniform": Uniform()}, budgets=(8, 16, 32, 64))
