"""WFS-SB as published (arXiv 2603.00512): BLIP-2 ITM at 1 fps, beside uniform sampling."""

from ml_collections import ConfigDict

from framesel_jax import WFS, Uniform, experiment

# The accuracies that the paper reports, in per cent, by answering model and budget.
PAPER = {
    ("Qwen2.5-VL-7B", 8): {
        "wfs": {"Video-MME": 59.3},
        "uniform": {"Video-MME": 53.2},
    },
    ("Qwen2.5-VL-7B", 16): {
        "wfs": {"Video-MME": 61.9},
        "uniform": {"Video-MME": 57.7},
    },
    ("Qwen2.5-VL-7B", 32): {
        "wfs": {"Video-MME": 64.4},
        "uniform": {"Video-MME": 61.2},
    },
}


def get_config() -> ConfigDict:
    settings = {"wfs": WFS(), "uniform": Uniform()}
    return experiment(settings, budgets=(8, 16, 32), paper=PAPER)
