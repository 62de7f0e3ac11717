"""An image in place of a question."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from framesel_jax.errors import InputError, check_query
from framesel_jax.video.sequences import as_rgb, read_image

Query = str | np.ndarray | Image.Image | Path


class ImageQuery(str):
    """Text that names a uint8 `image` [H, W, 3], so that it goes wherever a question does."""

    image: np.ndarray


def as_query(query: object) -> str:
    """A checked question, or an `ImageQuery` for a PIL image, a uint8 array or a `Path`."""
    name = query.name if isinstance(query, Path) else "image"
    if isinstance(query, Path):
        query = read_image(query.expanduser())
    if isinstance(query, Image.Image):
        query = np.asarray(as_rgb(ImageOps.exif_transpose(query)))
    if not isinstance(query, np.ndarray):
        return check_query(query)  # type: ignore[arg-type]
    if query.dtype != np.uint8 or query.ndim != 3 or query.shape[2] != 3 or not query.size:
        raise InputError(
            f"an image as the query must be uint8 [H, W, 3], got {query.dtype} {list(query.shape)}"
        )
    digest = hashlib.sha256(repr(query.shape).encode() + query.tobytes()).hexdigest()
    found = ImageQuery(f"{name} ({digest[:16]})")
    found.image = query
    return found


def is_several(query: object) -> bool:
    """Whether `query` is a collection of queries."""
    if isinstance(query, np.ndarray):
        return query.ndim == 4 or query.dtype.kind in "OU"
    return hasattr(query, "__iter__") and not isinstance(query, str | bytes)
