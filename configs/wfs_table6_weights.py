"""WFS-SB Table 6: the importance weights and MMR's lambda.

Accuracy reported with Qwen2.5-VL-7B at K=16 (Video-MME / MLVU), not reproduced here:
61.2 to 62.1 / 64.8 to 67.9.
"""

from ml_collections import ConfigDict

from framesel_jax import WFS, experiment


def get_config() -> ConfigDict:
    return experiment(
        {
            "full": WFS(),
            "no_duration": WFS(weights=(0.0, 0.3, 0.3, 0.2)),
            "no_mean": WFS(weights=(0.5, 0.0, 0.3, 0.2)),
            "no_max": WFS(weights=(0.5, 0.3, 0.0, 0.2)),
            "no_variance": WFS(weights=(0.5, 0.2, 0.3, 0.0)),
            "lambda_0_3": WFS(mmr_lambda=0.3),
            "lambda_0_7": WFS(mmr_lambda=0.7),
        }
    )
