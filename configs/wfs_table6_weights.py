"""WFS-SB Table 6: the importance weights and MMR's lambda."""

from ml_collections import ConfigDict

from framesel_jax import WFS, experiment

# The accuracies that the paper reports, in per cent, by answering model and budget.
PAPER = {
    ("Qwen2.5-VL-7B", 16): {
        "full": {"Video-MME": 61.9, "MLVU": 67.9},
        "no_duration": {"Video-MME": 61.6, "MLVU": 64.8},
        "no_mean": {"Video-MME": 61.8, "MLVU": 66.8},
        "no_max": {"Video-MME": 62.0, "MLVU": 66.8},
        "no_variance": {"Video-MME": 62.1, "MLVU": 67.4},
        "lambda_0_3": {"Video-MME": 61.2, "MLVU": 67.5},
        "lambda_0_7": {"Video-MME": 61.6, "MLVU": 66.5},
    },
}


def get_config() -> ConfigDict:
    settings = {
        "full": WFS(),
        "no_duration": WFS(weights=(0.0, 0.3, 0.3, 0.2)),
        "no_mean": WFS(weights=(0.5, 0.0, 0.3, 0.2)),
        "no_max": WFS(weights=(0.5, 0.3, 0.0, 0.2)),
        "no_variance": WFS(weights=(0.5, 0.2, 0.3, 0.0)),
        "lambda_0_3": WFS(mmr_lambda=0.3),
        "lambda_0_7": WFS(mmr_lambda=0.7),
    }
    return experiment(settings, paper=PAPER)
