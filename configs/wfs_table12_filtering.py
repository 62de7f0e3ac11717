"""WFS-SB Table 12: how strictly unimportant segments are dropped.

Accuracy reported with Qwen2.5-VL-7B at K=16 (Video-MME / MLVU), not reproduced here:
61.9 / 67.9 in full, 61.5 / 67.2 without filtering.
"""

from ml_collections import ConfigDict

from framesel_jax import WFS, experiment


def get_config() -> ConfigDict:
    return experiment(
        {
            "full": WFS(),
            "no_filtering": WFS(filtering=False),
            "strictness_1_0": WFS(strictness=1.0),
            "strictness_1_5": WFS(strictness=1.5),
        }
    )
