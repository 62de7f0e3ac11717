"""Shortens lines of text to a number of characters, keeping those that match a question."""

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
    """Joins `lines` into about `limit` characters at most, keeping those that match `question`.

    Long lines are split into pieces. The best matching pieces are taken first, and the very best
    one even if it exceeds `limit`. Ties go to the line with the smaller entry in `distances`, which
    has one for each line, and then to the piece nearer to the best one. The pieces keep their
    original order, and an ellipsis marks text that was omitted before one.
    """
    if len(whole := " ".join(lines)) <= limit:
        return whole
    pieces = [(n, piece) for n, line in enumerate(lines) for piece in _split(line, limit // 3)]
    scores = _match_scores([piece for _, piece in pieces], question, language)
    best = scores.index(max(scores))

    def rank(place: int) -> tuple[float, float, int]:
        return -scores[place], distances[pieces[place][0]] if distances else 0, abs(place - best)

    def joined(places: list[int]) -> str:
        parts = []
        for place in sorted(places):
            if place > 0 and place - 1 not in places:
                parts.append(GAP)
            parts.append(pieces[place][1])
        return " ".join(parts)

    kept: list[int] = []
    for place in sorted(range(len(pieces)), key=rank):
        if kept and len(joined([*kept, place])) > limit:
            break
        kept.append(place)
    return joined(kept)


def _match_scores(pieces: list[str], question: str, language: str) -> list[float]:
    """Returns how well each piece of text matches `question`.

    The pieces are read as one text, since a quotation may run from one into the next.
    """
    piece_tokens = [(n, token) for n, piece in enumerate(pieces) for token in tokens(piece)]
    written = [token for _, token in piece_tokens]
    placed = placed_words(written, language)
    found = [(placed[n][0], term) for n, term in terms([word for _, word in placed], language)]
    asked = {term for _, term in terms(words(question, language), language)}
    pieces_by_term = collections.defaultdict(set)
    for position, term in found + number_parts(written, language):
        if term in asked:
            pieces_by_term[term].add(piece_tokens[position][0])
    weighted_matches = [
        (RUN_WEIGHTS[term.count(" ")], numbers) for term, numbers in pieces_by_term.items()
    ]
    for name in identifiers(question):
        weighted_matches.append(
            (IDENTIFIER_WEIGHT, {n for n, text in enumerate(pieces) if name.search(text)})
        )
    scores = [0.0] * len(pieces)
    for weight, numbers in weighted_matches:
        for number in numbers:
            # A term that occurs in many pieces says little about which of them to keep.
            scores[number] += weight / len(numbers)
    return scores


def _split(line: str, width: int) -> list[str]:
    """Splits a line into pieces of at most `width` characters (or 30), at spaces if it has any."""
    return textwrap.wrap(line, max(width, 30), break_on_hyphens=False) or [""]
