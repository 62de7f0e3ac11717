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
    """A thing to see, a line to hear or read, or a time.

    Attributes:
      text: what is scored; within its `span` or `position`, if it has one. A text that only names
        that time is not scored.
      quoted: whether these are words to be heard or read, rather than a picture.
      relation: None, "before" or "after": the answer lies on that side of it.
      span: its first and last second, if it is a time. Negative ones count from the video's end.
      position: the same in shares of the video's length, such as (1, 1) for its end.
      weight: its share of the turns, beside 1 for a usual facet.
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
        """Whether it names only a part of the video, rather than something in it."""
        if not self.is_bounded or self.quoted:
            return False
        rest = self.text
        for (start, stop), *_ in reversed(times.mentions(rest)):
            rest = f"{rest[:start]} {rest[stop:]}"
        return not vocabulary.naming(rest)

    @property
    def is_bounded(self) -> bool:
        """Whether it lies in one part of the video."""
        return bool(self.span or self.position)

    @property
    def title(self) -> str:
        """Its text and its relation, as a report shows them."""
        text = f'"{self.text}"' if self.quoted else self.text
        return f"{text}, and what comes {self.relation}" if self.relation else text

    def seconds(self, duration: float) -> tuple[float, float]:
        """Where a time lies in a video of that length."""
        if self.span:
            first, last = (duration + each if each < 0 else each for each in self.span)
        else:
            first, last = (duration * share for share in self.position or (0, 1))
        return min(first, last), max(first, last)

    def to_dict(self) -> dict[str, Any]:
        """Its fields that differ from the defaults, as `as_facet` takes them."""
        fields = dataclasses.fields(self)
        return {f.name: value for f in fields if (value := getattr(self, f.name)) != f.default}


FacetLike = Facet | str | Mapping[str, Any]


def as_facet(facet: FacetLike) -> Facet:
    """A `Facet` from its text or its fields."""
    if isinstance(facet, Facet):
        return facet
    try:
        return Facet(**facet) if isinstance(facet, Mapping) else Facet(facet)
    except TypeError:
        names = ", ".join(field.name for field in dataclasses.fields(Facet))
        raise InputError(f"a facet has a text and may have {names}; got {facet!r}") from None


def _are_finite(values: Any) -> bool:
    return all(isinstance(value, int | float) and math.isfinite(value) for value in values)
