"""MEC's schedule: how weight moves from evidence to coverage down the ranking.

All of these values are this project's.
"""

from ml_collections import ConfigDict

from framesel_jax import MEC, experiment


def get_config() -> ConfigDict:
    base = MEC(replay=True)
    settings = {
        "cosine": base,
        "linear": base.replace(schedule="linear"),
        "evidence_throughout": base.replace(last_weight=0.8),
        "coverage_throughout": base.replace(first_weight=0.2),
        "no_diversity": base.replace(diversity_weight=0.0),
    }
    return experiment(settings, budgets=(8, 16, 32, 64))
