"""Fitting lines into a number of characters without losing those that were asked about."""

import collections
import textwrap
from collections.abc import Sequence

from framesel_jax.words.terms import telling

GAP = "\u2026"


def excerpt(
    lines: Sequence[str],
    asked: set[str],
    limit: int,
    distances: Sequence[float] = (),
    language: str = "",
) -> str:
    """The `lines` that hold the `asked` stems, and as many others as fit, in their own order.

    Others are taken by their `distances`, or else by how near they are to the best line.
    """
    if len(whole := " ".join(lines)) <= limit:
        return whole
    pieces = [(n, piece) for n, line in enumerate(lines) for piece in _split(line, limit // 3)]
    found = [asked & telling(piece, language) for _, piece in pieces]
    counts = collections.Counter(stem for stems in found for stem in stems)
    # A word that is on every line tells nothing about which to keep.
    worth = [sum(1 / counts[stem] for stem in sorted(stems)) for stems in found]
    best = worth.index(max(worth))

    def rank(place: int) -> tuple[float, float, int]:
        return -worth[place], distances[pieces[place][0]] if distances else 0, abs(place - best)

    def joined(places: list[int]) -> str:
        parts = (f"{GAP} " * (p > 0 and p - 1 not in places) + pieces[p][1] for p in sorted(places))
        return " ".join(parts)

    kept: list[int] = []
    for place in sorted(range(len(pieces)), key=rank):
        if kept and len(joined([*kept, place])) > limit:
            break
        kept.append(place)
    return joined(kept)


def _split(line: str, width: int) -> list[str]:
    """A long line in pieces, at spaces if it has any."""
    return textwrap.wrap(line, max(width, 30), break_on_hyphens=False) or [""]
