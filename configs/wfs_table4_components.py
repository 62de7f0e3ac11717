"""WFS-SB Table 4: each stage swapped for a simpler one.

Accuracy reported with Qwen2.5-VL-7B at K=16 (Video-MME / MLVU), not reproduced here:
61.9 / 67.9 in full, down to 59.2 / 62.7 with uniform picks inside segments.
"""

from ml_collections import ConfigDict

from framesel_jax import WFS, Uniform, experiment


def get_config() -> ConfigDict:
    return experiment(
        {
            "uniform": Uniform(),
            "full": WFS(),
            "raw_minima": WFS(signal="minima"),
            "raw_gradient": WFS(signal="gradient"),
            "equal_budgets": WFS(allocation="equal"),
            "topk_in_segment": WFS(picker="topk"),
            "uniform_in_segment": WFS(picker="uniform"),
        }
    )
