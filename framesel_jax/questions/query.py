"""`Query`: a question, or an image to look for."""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from framesel_jax.questions import parsing, vocabulary
from framesel_jax.questions.facet import Facet, as_facet
from framesel_jax.support.errors import MAX_FACETS, InputError, check_query
from framesel_jax.video.sequences import as_rgb, read_image


@dataclasses.dataclass(frozen=True)
class Query:
    """The question, or the image, that frames are picked for.

    Attributes:
      text: the question, or the image's name.
      facets: the things that must be found, as `Facet`s, texts or dicts. With none, the recipe's
        planner finds them.
      overview: whether the question is about the whole video.
      count: whether the question needs every occurrence of something, as "how many times" does.
      options: the multiple-choice answers, if they have no labels such as "A." by which to find
        them in the text.
      labels: the ground truth for the oracle selector: the start second, end second and scene
        of each span that holds the answer.
      image: the picture to look for, uint8 [H, W, 3], or None.
      key: a string that identifies what is scored: the text, plus a digest of any image.
    """

    text: str
    facets: Sequence[Facet] = ()
    overview: bool = False
    count: bool = False
    options: Sequence[str] = dataclasses.field(default=(), kw_only=True, repr=False)
    labels: tuple[tuple[float, float, int], ...] | None = dataclasses.field(
        default=None, kw_only=True, repr=False
    )
    image: np.ndarray | None = dataclasses.field(
        default=None, kw_only=True, compare=False, repr=False
    )
    key: str = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        set_field = functools.partial(object.__setattr__, self)
        set_field("key", check_query(self.text))
        if not isinstance(self.facets, list | tuple) or len(self.facets) > MAX_FACETS:
            raise InputError(f"facets must be a list of at most {MAX_FACETS}, got {self.facets!r}")
        set_field("facets", tuple(map(as_facet, self.facets)))
        set_field("options", tuple(self.options))
        if self.image is not None:
            image = np.asarray(self.image)
            if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
                found = f"{image.dtype} {list(image.shape)}"
                raise InputError(f"an image as the query must be uint8 [H, W, 3], got {found}")
            digest = hashlib.sha256(repr(image.shape).encode() + image.tobytes()).hexdigest()
            set_field("image", image)
            set_field("key", f"{self.text} ({digest[:16]})")

    @classmethod
    def parse(cls, text: str, options: Sequence[str] = ()) -> "Query":
        """Returns a query for `text`, with the facets that rules find in its wording.

        Multiple-choice answers may be part of the text, or be given separately as `options`.
        """
        facets, overview, count = parsing.read(check_query(text), options)
        # Facets beyond the limit can be dropped, since the whole text is scored as well.
        kept = sorted(facets, key=lambda facet: -facet.weight)[:MAX_FACETS]
        return cls(text, [facet for facet in facets if facet in kept], overview, count)

    def __str__(self) -> str:
        return self.text

    @property
    def bare(self) -> "Query":
        """This query reduced to what a scorer compares frames with: its whole text, or its image.

        A text query becomes a new one without facets, options or labels. An image query is
        unchanged.
        """
        return self if self.image is not None else Query(self.text)

    @property
    def prompt(self) -> str | np.ndarray:
        """What a scorer compares the frames with: the query's image if any, or else its text."""
        return self.text if self.image is None else self.image

    @property
    def prompts(self) -> list["Query"]:
        """The queries that frames must be scored against in order to pick frames for this one.

        The first is the whole question or image. Then comes one for each facet's text, except for a
        facet that only names a time, such as "at 2:30".
        """
        return [self.bare, *(Query(facet.text) for facet in self.facets if not facet.is_time)]

    @property
    def names_only_things(self) -> bool:
        """Whether the query's facets say only what to look for, and nothing about when it occurs.

        It is true if no facet is limited to a stretch of the video, and none says that the answer
        comes before or after it.
        """
        return not any(facet.is_bounded or facet.relation for facet in self.facets)

    @property
    def asks_what_is_seen(self) -> bool:
        """Whether the question asks about several things that are seen, rather than said.

        It is true if the query has more than one facet, and its text has a word such as "shown" or
        "appears" but none such as "says" or "heard".
        """
        seeing = vocabulary.SEEING.search(self.text) and not vocabulary.SAYING.search(self.text)
        return bool(seeing) and len(self.facets) > 1

    @property
    def is_simple(self) -> bool:
        """Whether frames can be picked for the query by matching its whole text, with nothing else.

        It is true if the query has no facet other than that text, is not about the whole video, and
        does not need every occurrence of something.
        """
        return self.facets in ((), (Facet(self.text),)) and not (self.overview or self.count)

    @property
    def words(self) -> str:
        """The text that speech and on-screen text are matched against. It is "" for an image."""
        return self.text if self.image is None else ""


QueryLike = Query | str | np.ndarray | Image.Image | Path


def as_query(query: QueryLike) -> Query:
    """Returns a `Query` for a text, a PIL image, a uint8 array [H, W, 3] or an image's `Path`."""
    name = query.name if isinstance(query, Path) else "image"
    if isinstance(query, Path):
        query = read_image(query.expanduser())
    if isinstance(query, Image.Image):
        query = np.asarray(as_rgb(ImageOps.exif_transpose(query)))
    if not isinstance(query, np.ndarray):
        return query if isinstance(query, Query) else Query(query)
    return Query(name, image=query)
