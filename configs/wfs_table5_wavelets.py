"""WFS-SB Table 5: the wavelet family and the depth."""

from ml_collections import ConfigDict

from framesel_jax import WFS, experiment

# The accuracies that the paper reports, in per cent, by answering model and budget.
PAPER = {
    ("Qwen2.5-VL-7B", 16): {
        "db4": {"Video-MME": 61.9, "MLVU": 67.9},
        "db4_drift4": {"Video-MME": 60.4, "MLVU": 68.3},
        "db8": {"Video-MME": 61.9, "MLVU": 66.4},
        "haar": {"Video-MME": 61.3, "MLVU": 68.1},
        "sym4": {"Video-MME": 61.9, "MLVU": 67.6},
        "bior3_3": {"Video-MME": 61.9, "MLVU": 68.2},
    },
}


def get_config() -> ConfigDict:
    settings = {
        "db4": WFS(),
        "db4_drift4": WFS(drift=4),
        "db8": WFS("db8"),
        "haar": WFS("haar"),
        "sym4": WFS("sym4"),
        "bior3_3": WFS("bior3.3"),
    }
    return experiment(settings, paper=PAPER)
