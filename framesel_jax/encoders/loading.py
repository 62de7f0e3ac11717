"""Loads a pretrained or trained scorer by its name or folder."""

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
      dtype: "float32", "bfloat16", "float16", "int8" or "float8". The default is the fastest on
        this hardware that is known to keep the model's fidelity. "unquantised" chooses the faster
        of float32 and bfloat16.
      batch_size: the number of frames to encode at once; by default fitted to the device.
      truncate: whether to cut a long query to the model's text window, as the papers do. By default
        it is split into several windows, whose scores are averaged.
      like: an instance of your `Head` subclass, if the saved scorer has such a head. The saved
        numbers replace the instance's.
    """
    return load(os.fspath(name), LoadOptions(dtype, batch_size, truncate), like)


def load(name: str, options: LoadOptions, like: Head | None = None) -> PretrainedScorer:
    """Returns the pretrained or fine-tuned scorer that a short name, hub id or folder names.

    `options` give its dtype, batch size, handling of long queries and start-up cache. If the scorer
    was saved with a scoring head of your own `Head` subclass, `like` must be an instance of that
    class, whose arrays are replaced by the saved ones.
    """
    check_batch_size(options.batch_size, jax.local_device_count())
    repository = Repository(name)
    if repository.read_json("config.json").get("format") == FORMAT:
        return load_trained(Path(repository.address), options, like)
    return PretrainedScorer(name, options)
