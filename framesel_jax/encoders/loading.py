"""`load_scorer`: a pretrained or trained model by its name or folder."""

import os
from pathlib import Path

import jax

from framesel_jax.encoders.hub import Repository
from framesel_jax.encoders.scorer import LoadOptions, PretrainedScorer
from framesel_jax.encoders.trained import FORMAT, Head, load_trained
from framesel_jax.support.errors import check_batch_size


def load_scorer(
    name: str | os.PathLike[str] = "siglip2",
    dtype: str | None = None,
    *,
    batch_size: int | None = None,
    truncate: bool = False,
    like: Head | None = None,
) -> PretrainedScorer:
    """Loads a scorer, downloading it on first use.

    Args:
      name: "siglip2", "siglip", "blip2", "blip2-coco", "blip", "clip", a hub id or a folder.
      dtype: "float32", "bfloat16", "float16", "int8" or "float8". By default the fastest that is
        known to keep this model's fidelity here; "unquantised" is the faster of the first two.
      batch_size: frames encoded at once; by default fitted to the device.
      truncate: cut a long query to the text window, as the papers do, instead of averaging windows.
      like: for a saved scorer with a head of your own class, an untrained one.
    """
    return load(os.fspath(name), LoadOptions(dtype, batch_size, truncate), like)


def load(name: str, options: LoadOptions, like: Head | None = None) -> PretrainedScorer:
    """`load_scorer`, with its options as one value."""
    check_batch_size(options.batch_size, jax.local_device_count())
    repository = Repository(name)
    if repository.read_json("config.json").get("format") == FORMAT:
        return load_trained(Path(repository.address), options, like)
    return PretrainedScorer(name, options)
