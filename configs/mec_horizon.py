"""MEC's horizon: the rank at which the evidence weight stops falling.

All of these values are this project's.
"""

from ml_collections import ConfigDict

from framesel_jax import MEC, experiment


def get_config() -> ConfigDict:
    settings = {f"horizon_{m}": MEC(horizon=m, replay=True) for m in (16, 32, 64, 128)}
    return experiment(settings, budgets=(8, 16, 32, 64))
