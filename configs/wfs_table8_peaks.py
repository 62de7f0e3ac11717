"""WFS-SB Table 8: the height and prominence that a boundary needs."""

from ml_collections import ConfigDict

from framesel_jax import WFS, experiment

# The accuracies that the paper reports, in per cent, by answering model and budget.
PAPER = {
    ("Qwen2.5-VL-7B", 16): {
        "full": {"Video-MME": 61.9, "MLVU": 67.9},
        "height_0": {"Video-MME": 62.6, "MLVU": 67.2},
        "height_1": {"Video-MME": 61.5, "MLVU": 68.4},
        "prominence_0": {"Video-MME": 61.8, "MLVU": 67.6},
        "prominence_0_1": {"Video-MME": 62.0, "MLVU": 67.9},
    },
}


def get_config() -> ConfigDict:
    settings = {
        "full": WFS(),
        "height_0": WFS(height_factor=0.0),
        "height_1": WFS(height_factor=1.0),
        "prominence_0": WFS(prominence_factor=0.0),
        "prominence_0_1": WFS(prominence_factor=0.1),
    }
    return experiment(settings, paper=PAPER)
