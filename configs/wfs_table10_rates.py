"""WFS-SB Table 10: the sampling rate by duration. Extraction makes one store for each.

Accuracy reported with Qwen2.5-VL-7B on Video-MME at K=16, not reproduced here: 61.9 at 1 fps,
62.0 at 1-0.75-0.5 and 61.9 at 1-0.5-0.25.
"""

from ml_collections import ConfigDict

from framesel_jax import WFS, experiment


def get_config() -> ConfigDict:
    stores = {
        "one_fps": {},
        "mild": {"sampling": "adaptive", "rates": (1.0, 0.75, 0.5)},
        "steep": {"sampling": "adaptive", "rates": (1.0, 0.5, 0.25)},
    }
    return experiment({"wfs": WFS()}, budgets=(8, 16, 32), stores=stores)
