"""MEC (arXiv 2608.05707) on BLIP-2 ITM scores, replaying its probing and zooming.

Only the evidence mixture and the activation ratio are the paper's values. The summary of the paper
that this project follows gives no accuracy for any single row, so MEC's configs state none.
"""

from ml_collections import ConfigDict

from framesel_jax import MEC, Uniform, experiment


def get_config() -> ConfigDict:
    settings = {"mec": MEC(replay=True), "mec_dense": MEC(), "uniform": Uniform()}
    return experiment(settings, budgets=(8, 16, 32, 64))
