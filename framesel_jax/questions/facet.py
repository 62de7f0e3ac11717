"""`Facet`: one thing that must be found to answer a question."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

from framesel_jax.questions import times, vocabulary
from framesel_jax.support.errors import InputError, check_query


@dataclasses.dataclass(frozen=True)
class Facet:
    """One thing that must be found to answer a question: something to see, a quotation or a time.

    Attributes:
      text: what the frames are scored against, within the `span` or `position` if there is one.
        A text that only names that time is not scored.
      quoted: whether the text is words to find in the speech or on the screen, rather than a
        description of a picture.
      relation: "before" or "after" if the answer comes before or after this facet, or else None.
      span: the first and last second of the part of the video that it refers to. Negative seconds
        count from the video's end.
      position: that part as fractions of the video's length, such as (1, 1) for its end.
      weight: its share of the picks, relative to 1 for an ordinary facet.
    """

    text: str
    quoted: bool = False
    relation: str | None = None
    span: tuple[float, float] | None = None
    position: tuple[float, float] | None = None
    weight: float = 1.0

    def __post_init__(self) -> None:
        check_query(self.text)
        if self.relation not in (None, "before", "after"):
            raise InputError(f'a relation is "before", "after" or none, got {self.relation!r}')
        if not isinstance(self.quoted, bool):
            raise InputError(f"quoted must be true or false, got {self.quoted!r}")
        if not _are_finite([self.weight]) or self.weight <= 0:
            raise InputError(f"a facet's weight must be above 0, got {self.weight!r}")
        for name in ("span", "position"):
            if (pair := getattr(self, name)) is not None:
                if not (isinstance(pair, list | tuple) and len(pair) == 2 and _are_finite(pair)):
                    raise InputError(f"a facet's {name} must be two numbers, got {pair!r}")
                object.__setattr__(self, name, (float(pair[0]), float(pair[1])))

    @functools.cached_property
    def is_time(self) -> bool:
        """Whether the facet's text names only a time, such as "at 2:30", and nothing to look for.

        Such a facet has a `span` or a `position`, and frames are not scored against its text.
        """
        if not self.is_bounded or self.quoted:
            return False
        rest = self.text
        for (start, stop), *_ in reversed(times.mentions(rest)):
            rest = f"{rest[:start]} {rest[stop:]}"
        return not vocabulary.naming(rest)

    @property
    def is_bounded(self) -> bool:
        """Whether the facet is limited to a stretch of the video, by a `span` or a `position`."""
        return bool(self.span or self.position)

    @property
    def title(self) -> str:
        """The facet's label in a report for the user, such as `the goal, and what comes after`.

        It is the text, in quotation marks if it is a quotation, followed by a note if the answer
        comes before or after it.
        """
        text = f'"{self.text}"' if self.quoted else self.text
        return f"{text}, and what comes {self.relation}" if self.relation else text

    def seconds(self, duration: float) -> tuple[float, float]:
        """Returns the first and last second that the facet refers to in a video of `duration`.

        A facet with neither a span nor a position refers to the whole video.
        """
        if self.span:
            first, last = (duration + each if each < 0 else each for each in self.span)
        else:
            first, last = (duration * share for share in self.position or (0, 1))
        return min(first, last), max(first, last)

    def to_dict(self) -> dict[str, Any]:
        """Returns the facet as a dict by field name, without the fields that have their defaults.

        Passing the dict to `Facet` as keywords gives the same facet again.
        """
        fields = dataclasses.fields(self)
        return {f.name: value for f in fields if (value := getattr(self, f.name)) != f.default}


FacetLike = Facet | str | Mapping[str, Any]


def as_facet(facet: FacetLike) -> Facet:
    """Converts what a user gave as a facet to a `Facet`, or raises `InputError` if it is invalid.

    A string becomes the facet's text, a mapping gives its fields by name, and a `Facet` is returned
    unchanged.
    """
    if isinstance(facet, Facet):
        return facet
    try:
        return Facet(**facet) if isinstance(facet, Mapping) else Facet(facet)
    except TypeError:
        names = ", ".join(field.name for field in dataclasses.fields(Facet))
        raise InputError(f"a facet has a text and may have {names}; got {facet!r}") from None


def _are_finite(values: Any) -> bool:
    return all(isinstance(value, int | float) and math.isfinite(value) for value in values)
