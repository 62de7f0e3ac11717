"""Fitting lines into a number of characters without losing those that were asked about."""

import collections
import textwrap
from collections.abc import Sequence

from framesel_jax.words.identifiers import identifiers
from framesel_jax.words.matching import IDENTIFIER_WEIGHT, RUN_WEIGHTS
from framesel_jax.words.terms import number_parts, placed_words, terms, tokens, words

GAP = "\u2026"


def excerpt(
    lines: Sequence[str],
    question: str,
    limit: int,
    distances: Sequence[float] = (),
    language: str = "",
) -> str:
    """The `lines` that match the `question`, and as many others as fit, in their own order.

    Others are taken by their `distances`, or else by how near they are to the best line.
    """
    if len(whole := " ".join(lines)) <= limit:
        return whole
    pieces = [(n, piece) for n, line in enumerate(lines) for piece in _split(line, limit // 3)]
    worth = _worth([piece for _, piece in pieces], question, language)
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


def _worth(pieces: list[str], question: str, language: str) -> list[float]:
    """How well each matches. A quotation may run from one into the next."""
    placed = [(n, token) for n, piece in enumerate(pieces) for token in tokens(piece)]
    written = [token for _, token in placed]
    said = placed_words(written, language)
    found = [(said[n][0], term) for n, term in terms([word for _, word in said], language)]
    asked = {term for _, term in terms(words(question, language), language)}
    holding = collections.defaultdict(set)
    for position, term in found + number_parts(written, language):
        if term in asked:
            holding[term].add(placed[position][0])
    weighed = [(RUN_WEIGHTS[term.count(" ")], numbers) for term, numbers in holding.items()]
    for name in identifiers(question):
        weighed.append(
            (IDENTIFIER_WEIGHT, {n for n, text in enumerate(pieces) if name.search(text)})
        )
    worth = [0.0] * len(pieces)
    for weight, numbers in weighed:
        for number in numbers:
            # A word that is on every line tells nothing about which to keep.
            worth[number] += weight / len(numbers)
    return worth


def _split(line: str, width: int) -> list[str]:
    """A long line in pieces, at spaces if it has any."""
    return textwrap.wrap(line, max(width, 30), break_on_hyphens=False) or [""]
