"""WFS-SB Table 2: the size of the answering model.

One sweep serves all four. Run `answer` with each model into the same folder.
"""

from ml_collections import ConfigDict

from framesel_jax import WFS, Uniform, experiment

# The accuracies that the paper reports, in per cent, by answering model and budget.
PAPER = {
    ("Qwen2.5-VL-7B", 16): {
        "uniform": {"Video-MME": 57.7},
        "wfs": {"Video-MME": 61.9},
    },
    ("Qwen2.5-VL-7B", 32): {
        "uniform": {"Video-MME": 61.2},
        "wfs": {"Video-MME": 64.4},
    },
    ("Qwen2.5-VL-3B", 16): {
        "uniform": {"Video-MME": 54.1},
        "wfs": {"Video-MME": 58.4},
    },
    ("Qwen2.5-VL-3B", 32): {
        "uniform": {"Video-MME": 57.8},
        "wfs": {"Video-MME": 60.0},
    },
    ("Qwen2.5-VL-32B", 16): {
        "uniform": {"Video-MME": 60.2},
        "wfs": {"Video-MME": 63.0},
    },
    ("Qwen2.5-VL-32B", 32): {
        "uniform": {"Video-MME": 62.9},
        "wfs": {"Video-MME": 66.1},
    },
    ("Qwen2.5-VL-72B", 16): {
        "uniform": {"Video-MME": 63.3},
        "wfs": {"Video-MME": 66.1},
    },
    ("Qwen2.5-VL-72B", 32): {
        "uniform": {"Video-MME": 66.2},
        "wfs": {"Video-MME": 68.9},
    },
}


def get_config() -> ConfigDict:
    settings = {"wfs": WFS(), "uniform": Uniform()}
    return experiment(settings, budgets=(16, 32), paper=PAPER)
