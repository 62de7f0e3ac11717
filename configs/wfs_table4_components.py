"""WFS-SB Table 4: each stage swapped for a simpler one."""

from ml_collections import ConfigDict

from framesel_jax import WFS, Uniform, experiment

# The accuracies that the paper reports, in per cent, by answering model and budget.
PAPER = {
    ("Qwen2.5-VL-7B", 16): {
        "uniform": {"Video-MME": 57.7, "MLVU": 56.2},
        "full": {"Video-MME": 61.9, "MLVU": 67.9},
        "raw_minima": {"Video-MME": 60.8, "MLVU": 64.6},
        "raw_gradient": {"Video-MME": 61.2, "MLVU": 66.8},
        "equal_budgets": {"Video-MME": 61.6, "MLVU": 67.4},
        "topk_in_segment": {"Video-MME": 60.9, "MLVU": 66.7},
        "uniform_in_segment": {"Video-MME": 59.2, "MLVU": 62.7},
    },
}


def get_config() -> ConfigDict:
    settings = {
        "uniform": Uniform(),
        "full": WFS(),
        "raw_minima": WFS(signal="minima"),
        "raw_gradient": WFS(signal="gradient"),
        "equal_budgets": WFS(allocation="equal"),
        "topk_in_segment": WFS(picker="topk"),
        "uniform_in_segment": WFS(picker="uniform"),
    }
    return experiment(settings, paper=PAPER)
