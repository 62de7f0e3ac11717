"""WFS-SB as published (arXiv 2603.00512): BLIP-2 ITM at 1 fps, beside uniform sampling.

Accuracy reported with Qwen2.5-VL-7B on Video-MME, not reproduced here: 59.3, 61.9 and 64.4 at
K = 8, 16 and 32, against 53.2, 57.7 and 61.2 for uniform sampling.
"""

from ml_collections import ConfigDict

from framesel_jax import WFS, Uniform, experiment


def get_config() -> ConfigDict:
    return experiment({"wfs": WFS(), "uniform": Uniform()}, budgets=(8, 16, 32))
