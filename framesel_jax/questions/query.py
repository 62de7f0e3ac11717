"""`Query`: a question, or an image to look for."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from framesel_jax.errors import InputError, check_query
from framesel_jax.video.sequences import as_rgb, read_image


@dataclasses.dataclass(frozen=True)
class Query:
    """What frames are picked for.

    Attributes:
      text: the question, or the image's name.
      image: uint8 [H, W, 3], or None.
      key: tells it from any other query.
    """

    text: str
    image: np.ndarray | None = dataclasses.field(
        default=None, kw_only=True, compare=False, repr=False
    )
    key: str = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        vars(self)["key"] = check_query(self.text)
        if self.image is not None:
            image = np.asarray(self.image)
            if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
                found = f"{image.dtype} {list(image.shape)}"
                raise InputError(f"an image as the query must be uint8 [H, W, 3], got {found}")
            digest = hashlib.sha256(repr(image.shape).encode() + image.tobytes()).hexdigest()
            vars(self).update(image=image, key=f"{self.text} ({digest[:16]})")

    def __str__(self) -> str:
        return self.text

    @property
    def words(self) -> str:
        """What speech and screen text are matched against."""
        return self.text if self.image is None else ""


QueryLike = Query | str | np.ndarray | Image.Image | Path


def as_query(query: QueryLike) -> Query:
    """A `Query` for text, a PIL image, a uint8 array or the `Path` of an image."""
    name = query.name if isinstance(query, Path) else "image"
    if isinstance(query, Path):
        query = read_image(query.expanduser())
    if isinstance(query, Image.Image):
        query = np.asarray(as_rgb(ImageOps.exif_transpose(query)))
    if not isinstance(query, np.ndarray):
        return query if isinstance(query, Query) else Query(query)
    return Query(name, image=query)


def is_several(query: object) -> bool:
    """Whether `query` is a collection of queries."""
    if isinstance(query, np.ndarray):
        return query.ndim == 4 or query.dtype.kind in "OU"
    return hasattr(query, "__iter__") and not isinstance(query, str | bytes)


def as_list(queries: Any) -> list[Any]:
    """One query or several, as a list."""
    return list(queries) if is_several(queries) else [queries]
