"""WFS-SB Table 3: the model that scores frames. Extraction makes one store for each.

Accuracy reported with Qwen2.5-VL-7B at K=16 (Video-MME / MLVU), not reproduced here:
BLIP 62.8 / 67.7, CLIP 61.7 / 66.5, BLIP-2 61.9 / 67.9.
"""

from ml_collections import ConfigDict

from framesel_jax import WFS, experiment


def get_config() -> ConfigDict:
    stores = {name: {"scorer": name} for name in ("blip", "clip", "siglip", "blip2")}
    return experiment({"wfs": WFS()}, stores=stores)
