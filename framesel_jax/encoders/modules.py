"""The Flax modules of an `Architecture`. Only running or checking a model imports this."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import traverse_util

from framesel_jax.encoders import dual, itm
from framesel_jax.encoders.architectures import Architecture
from framesel_jax.encoders.layers import ViT


@functools.cache
def modules(model: Architecture) -> dict[str, nn.Module]:
    """The parts "vision", "text" and, for a matching model, "memory"."""
    if not model.is_dual:
        return {
            "vision": ViT(model.vision, model.patch),
            "memory": itm.Memory(model.text, model.cross_attention_every),
            "text": itm.Matcher(model.text, model.window, model.queries),
        }
    text = dual.TextTower(model.text, model.window, model.feature_width, model.family == "clip")
    if model.family == "clip":
        return {
            "vision": dual.ClipVision(model.vision, model.patch, model.feature_width),
            "text": text,
        }
    return {"vision": dual.SiglipVision(model.vision, model.patch), "text": text}


def expected_parameters(model: Architecture) -> dict[str, Any]:
    """The shape and type of every parameter, by its dotted path."""

    def initialise() -> dict[str, Any]:
        parts, key, side = modules(model), jax.random.key(0), model.image_size
        tokens, vision = parts["vision"].init_with_output(key, jnp.zeros((1, side, side, 3)))
        params = {"vision": vision["params"]}
        inputs: list[Any] = [
            jnp.zeros((model.window, model.text.width)),
            jnp.ones(model.window, bool),
        ]
        if "memory" in parts:
            memory, variables = parts["memory"].init_with_output(key, tokens)
            params["memory"] = variables["params"]
            inputs.append(memory)
        return params | {"text": parts["text"].init(key, *inputs)["params"]}

    return dict(traverse_util.flatten_dict(jax.eval_shape(initialise), sep="."))
