"""Every selector at K=8, with this project's default scoring rather than the papers'."""

from ml_collections import ConfigDict

from framesel_jax import MEC, experiment
from framesel_jax.selectors.names import METHODS


def get_config() -> ConfigDict:
    settings = {name: make() for name, make in METHODS.items()} | {"mec-replay": MEC(replay=True)}
    defaults = {"scorer": "siglip2", "stride": False, "truncate": False, "calibration": "minmax"}
    defaults |= {"planner": "rules", "sampling": "auto", "dtype": "auto"}
    return experiment(settings, budgets=(8,), stores={"main": defaults})
