"""The sizes, tensor names and modules of SigLIP and SigLIP 2 checkpoints."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from framesel_jax.encoders.architectures import Architecture, Config, Family


class Siglip(Family):
    """Describes how to load and build a SigLIP checkpoint, for use as a frame scorer.

    The model embeds a frame by attention pooling of its tokens, and a text by its last token.
    """

    MODEL_TYPE, CLASS = "siglip", "SiglipModel"
    VISION = (768, 3072, 12, 12, "gelu_pytorch_tanh", 1e-6, 224, 16)
    TEXT = (768, 3072, 12, 12, "gelu_pytorch_tanh", 1e-6, 32000, 64)
    RENAMES: ClassVar = [
        (r"^vision_model\.head\.probe", "vision.probe"),
        (r"^vision_model\.head\.attention\.in_proj_", "vision.pool.qkv."),
        (r"^vision_model\.head\.attention\.out_proj", "vision.pool.out"),
        (r"^vision_model\.head\.layernorm", "vision.pool_norm"),
        (r"^vision_model\.head\.mlp", "vision.pool_mlp"),
        (r"^vision_model", "vision.vit"),
        (r"^text_model\.head", "text.projection"),
        (r"^text_model", "text"),
    ]
    SCALARS = ("logit_scale", "logit_bias")
    MEAN = STD = (0.5, 0.5, 0.5)
    WEAK_BELOW_COSINE = 0.1
    LOWER_CASE = True
    # These load ten times faster than its tokenizer.json.
    SENTENCEPIECE = ("tokenizer.model", "spiece.model")

    def sizes(self, config: Config, vision: Config, text: Config) -> Config:
        return {"feature_width": text.get("projection_size") or text["hidden_size"]}

    def modules(self, model: Architecture) -> dict[str, Any]:
        from framesel_jax.encoders import dual

        text = dual.TextTower(model.text, model.window, model.feature_width, causal=False)
        return {"vision": dual.ProbedViT(model.vision, model.patch), "text": text}

    def paper_scale(self, scores: np.ndarray, read: Callable[[str], np.ndarray]) -> np.ndarray:
        """Converts the cosines `scores` to SigLIP's match probabilities, as WFS-SB's code uses.

        `read(name)` returns a scalar tensor of the checkpoint, here the learned scale and bias.
        """
        logits = np.exp(read("logit_scale").item()) * scores + read("logit_bias").item()
        return np.asarray(1 / (1 + np.exp(-logits)), np.float32)
