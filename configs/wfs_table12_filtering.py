"""WFS-SB Table 12: how strictly unimportant segments are dropped."""

from ml_collections import ConfigDict

from framesel_jax import WFS, experiment

# The accuracies that the paper reports, in per cent, by answering model and budget.
PAPER = {
    ("Qwen2.5-VL-7B", 16): {
        "full": {"Video-MME": 61.9, "MLVU": 67.9},
        "no_filtering": {"Video-MME": 61.5, "MLVU": 67.2},
        "strictness_1_0": {"Video-MME": 61.7, "MLVU": 67.5},
        "strictness_1_5": {"Video-MME": 61.9, "MLVU": 68.1},
    },
}


def get_config() -> ConfigDict:
    settings = {
        "full": WFS(),
        "no_filtering": WFS(filtering=False),
        "strictness_1_0": WFS(strictness=1.0),
        "strictness_1_5": WFS(strictness=1.5),
    }
    return experiment(settings, paper=PAPER)
