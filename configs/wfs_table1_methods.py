"""WFS-SB Table 1: other methods, with four answering models.

These are the rows whose methods this package has. The paper ran AKS and WFS-SB itself, and took
the figures of BOLT and MDP3 from other papers, which had baselines of their own.
"""

from ml_collections import ConfigDict

from framesel_jax import AKS, BOLT, MDP3, WFS, Uniform, experiment

# The accuracies that the paper reports, in per cent, by answering model and budget.
PAPER = {
    ("LLaVA-OneVision-7B", 8): {
        "uniform": {"Video-MME": 54.1, "MLVU": 58.6, "LongVideoBench": 54.2},
        "bolt": {"Video-MME": 56.1, "MLVU": 63.4, "LongVideoBench": 55.6},
        "aks": {"Video-MME": 58.2, "MLVU": 62.9, "LongVideoBench": 58.4},
        "wfs": {"Video-MME": 59.3, "MLVU": 67.2, "LongVideoBench": 59.8},
    },
    ("LLaVA-Video-7B", 8): {
        "uniform": {"Video-MME": 56.2, "MLVU": 57.4, "LongVideoBench": 54.9},
        "bolt": {"Video-MME": 58.6},
        "aks": {"Video-MME": 60.1, "MLVU": 64.2, "LongVideoBench": 59.6},
        "wfs": {"Video-MME": 61.7, "MLVU": 66.9, "LongVideoBench": 61.1},
    },
    ("Qwen2.5-VL-7B", 32): {
        "uniform": {"Video-MME": 61.2, "MLVU": 59.7, "LongVideoBench": 58.9},
        "aks": {"Video-MME": 64.0, "MLVU": 67.2, "LongVideoBench": 63.2},
        "mdp3": {"Video-MME": 63.8, "MLVU": 66.2, "LongVideoBench": 60.0},
        "wfs": {"Video-MME": 64.4, "MLVU": 70.4, "LongVideoBench": 64.4},
    },
    ("InternVL3-8B", 32): {
        "uniform": {"Video-MME": 65.6, "MLVU": 68.4, "LongVideoBench": 58.5},
        "aks": {"Video-MME": 66.3, "MLVU": 74.2, "LongVideoBench": 61.5},
        "mdp3": {"Video-MME": 66.8, "MLVU": 74.0, "LongVideoBench": 60.9},
        "wfs": {"Video-MME": 67.4, "MLVU": 74.8, "LongVideoBench": 62.9},
    },
}


def get_config() -> ConfigDict:
    settings = {
        "uniform": Uniform(),
        "bolt": BOLT(),
        "aks": AKS(),
        "mdp3": MDP3(),
        "wfs": WFS(),
    }
    return experiment(settings, budgets=(8, 32), paper=PAPER)
