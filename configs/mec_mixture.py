"""MEC's evidence mixture: relevance, visual change and observability.

The first is the paper's; the others are this project's.
"""

from ml_collections import ConfigDict

from framesel_jax import MEC, experiment


def get_config() -> ConfigDict:
    mixtures = {
        "full": (0.7, 0.2, 0.1),
        "relevance_only": (1.0, 0.0, 0.0),
        "no_change": (0.9, 0.0, 0.1),
        "no_observability": (0.8, 0.2, 0.0),
        "equal": (1 / 3, 1 / 3, 1 / 3),
    }
    settings = {name: MEC(mixture, replay=True) for name, mixture in mixtures.items()}
    return experiment(settings, budgets=(8, 16, 32, 64))
