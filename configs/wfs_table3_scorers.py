"""WFS-SB Tables 3 and 11: the model that scores frames. Extraction makes one store for each."""

from ml_collections import ConfigDict

from framesel_jax import WFS, Uniform, experiment

# The accuracies that the paper reports, in per cent, by answering model and budget.
PAPER = {
    ("Qwen2.5-VL-7B", 16): {
        "uniform": {"Video-MME": 57.7, "MLVU": 56.2, "LongVideoBench": 57.0},
        "blip": {"Video-MME": 62.8, "MLVU": 67.7, "LongVideoBench": 63.2},
        "clip": {"Video-MME": 61.7, "MLVU": 66.5, "LongVideoBench": 60.6},
        "siglip": {"Video-MME": 61.9, "MLVU": 66.4, "LongVideoBench": 61.9},
        "blip2": {"Video-MME": 61.9, "MLVU": 67.9, "LongVideoBench": 62.5},
    },
    ("LLaVA-Video-7B", 16): {
        "uniform": {"Video-MME": 60.6, "MLVU": 60.9, "LongVideoBench": 57.2},
        "blip": {"Video-MME": 63.2, "MLVU": 69.5, "LongVideoBench": 61.8},
        "clip": {"Video-MME": 63.6, "MLVU": 67.3, "LongVideoBench": 62.2},
        "siglip": {"Video-MME": 62.4, "MLVU": 68.9, "LongVideoBench": 61.5},
        "blip2": {"Video-MME": 64.3, "MLVU": 71.0, "LongVideoBench": 62.4},
    },
}


def get_config() -> ConfigDict:
    settings = {"wfs": WFS(), "uniform": Uniform()}
    stores = {name: {"scorer": name} for name in ("blip", "clip", "siglip", "blip2")}
    return experiment(settings, stores=stores, paper=PAPER)
