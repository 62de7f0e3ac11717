"""WFS-SB Table 5: the wavelet family and the depth.

Accuracy reported with Qwen2.5-VL-7B at K=16 (Video-MME / MLVU), not reproduced here:
60.4 to 61.9 / 66.4 to 68.3.
"""

from ml_collections import ConfigDict

from framesel_jax import WFS, experiment


def get_config() -> ConfigDict:
    families = {name.replace(".", "_"): WFS(name) for name in ("db8", "haar", "sym4", "bior3.3")}
    return experiment({"db4": WFS(), "db4_drift4": WFS(drift=4), **families})
