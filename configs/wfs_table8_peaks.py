"""WFS-SB Table 8: the height and prominence that a boundary needs.

Accuracy reported with Qwen2.5-VL-7B at K=16 (Video-MME / MLVU), not reproduced here:
61.5 to 62.6 / 67.2 to 68.4.
"""

from ml_collections import ConfigDict

from framesel_jax import WFS, experiment


def get_config() -> ConfigDict:
    return experiment(
        {
            "full": WFS(),
            "height_0": WFS(height_factor=0.0),
            "height_1": WFS(height_factor=1.0),
            "prominence_0": WFS(prominence_factor=0.0),
            "prominence_0_1": WFS(prominence_factor=0.1),
        }
    )
