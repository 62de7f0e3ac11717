"""WFS-SB Table 10: the sampling rate by duration. Extraction makes one store for each."""

from ml_collections import ConfigDict

from framesel_jax import WFS, Uniform, experiment

# The accuracies that the paper reports, in per cent, by answering model and budget.
PAPER = {
    ("Qwen2.5-VL-7B", 8): {
        "uniform": {"Video-MME": 53.2},
        "one_fps": {"Video-MME": 59.3},
        "mild": {"Video-MME": 58.9},
        "steep": {"Video-MME": 59.4},
    },
    ("Qwen2.5-VL-7B", 16): {
        "uniform": {"Video-MME": 57.7},
        "one_fps": {"Video-MME": 61.9},
        "mild": {"Video-MME": 62.0},
        "steep": {"Video-MME": 61.9},
    },
    ("Qwen2.5-VL-7B", 32): {
        "uniform": {"Video-MME": 61.2},
        "one_fps": {"Video-MME": 64.4},
        "mild": {"Video-MME": 64.5},
        "steep": {"Video-MME": 64.6},
    },
}


def get_config() -> ConfigDict:
    settings = {"wfs": WFS(), "uniform": Uniform()}
    stores = {
        "one_fps": {},
        "mild": {"sampling": "adaptive", "rates": (1.0, 0.75, 0.5)},
        "steep": {"sampling": "adaptive", "rates": (1.0, 0.5, 0.25)},
    }
    return experiment(settings, budgets=(8, 16, 32), stores=stores, paper=PAPER)
