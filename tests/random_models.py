"""Checkpoints with random weights, saved by PyTorch. For tests and benchmarks only."""

from pathlib import Path

import torch
import transformers

from tests.byte_tokenizer import END, PAD, START, byte_tokenizer

TINY = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
TINY_VISION = TINY | {"hidden_size": 40, "image_size": 30, "patch_size": 7}
TINY_TEXT = TINY | {"num_hidden_layers": 3, "vocab_size": 260, "max_position_embeddings": 48}
TOKEN_IDS = {"pad_token_id": PAD, "bos_token_id": START, "eos_token_id": END}


def build(family: str, full_size: bool = False) -> torch.nn.Module:
    """The transformers model of `family`, with every weight, bias and norm randomised."""
    vision, text = ({}, {}) if full_size else (TINY_VISION, TINY_TEXT)
    if family == "blip2":
        qformer = text | {"use_qformer_text_input": True}
        config = transformers.Blip2Config(vision_config=dict(vision), qformer_config=qformer)
        kind = transformers.Blip2ForImageTextRetrieval
    else:
        text = text | TOKEN_IDS | ({"projection_size": 40} if family == "siglip" and text else {})
        configure, kind = {
            "siglip": (transformers.SiglipConfig, transformers.SiglipModel),
            "clip": (transformers.CLIPConfig, transformers.CLIPModel),
            "blip": (transformers.BlipConfig, transformers.BlipForImageTextRetrieval),
        }[family]
        config = configure(vision_config=dict(vision), text_config=text)
    torch.manual_seed(0)
    model = kind(config).eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        if "norm" in name.lower().replace("layrnorm", "norm") and name.endswith("weight"):
            parameter.normal_(1, 0.1)
        elif parameter.ndim > 1 and name.endswith("weight") and "embeddings.weight" not in name:
            parameter.normal_(0, parameter[0].numel() ** -0.5)
        else:
            parameter.normal_(0, 0.1)
    return model


def save(model: torch.nn.Module, folder: Path, shard_size: str = "50GB") -> Path:
    """Writes `model` and a tokenizer where `load_scorer` can read them."""
    model.save_pretrained(folder, max_shard_size=shard_size)
    byte_tokenizer().save(str(folder / "tokenizer.json"))
    return folder
