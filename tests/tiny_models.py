"""Tiny checkpoints with random weights, made without PyTorch."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from tests.byte_tokenizer import byte_tokenizer

LAYOUTS = Path(__file__).parent / "data" / "tiny_models.json"


def save(family, folder):
    layout, random = json.loads(LAYOUTS.read_text())[family], np.random.default_rng(0)
    weights = {}
    for name, shape in layout["shapes"].items():
        mean, deviation = 0, 0.1
        if "norm" in name.lower() and name.endswith("weight"):
            mean = 1
        elif len(shape) > 1 and name.endswith("weight") and "embeddings.weight" not in name:
            deviation = np.prod(shape[1:]) ** -0.5
        weights[name] = np.asarray(random.normal(mean, deviation, shape), np.float32)
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(layout["config"]))
    byte_tokenizer().save(str(folder / "tokenizer.json"))
    return folder
