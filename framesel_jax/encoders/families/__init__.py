"""The families of checkpoint that can be loaded. Each is defined in a file of its own."""

from framesel_jax.encoders.architectures import Architecture, Config
from framesel_jax.encoders.families import blip, blip2, clip, siglip
from framesel_jax.support.errors import ModelError

FAMILIES = (siglip.Siglip(), clip.Clip(), blip.Blip(), blip2.Blip2())


def from_config(config: Config, name: str) -> Architecture:
    """Returns the family and sizes of the model whose parsed `config.json` is `config`.

    If it is no supported kind of SigLIP, CLIP, BLIP or BLIP-2, this raises a `ModelError` that
    calls the model `name`.
    """
    model_type, classes = config.get("model_type"), config.get("architectures")
    for family in FAMILIES:
        if model_type == family.MODEL_TYPE and (not classes or family.CLASS in classes):
            return family.architecture(config, name)
    raise ModelError(
        f"{name} has the architecture {classes[0] if classes else model_type}; "
        f"the supported ones are {', '.join(family.CLASS for family in FAMILIES)}"
    )
