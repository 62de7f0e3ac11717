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
    """Shortens lines of speech or screen text to one excerpt that keeps what matches `question`.

    The excerpt has about `limit` characters at most. Long lines are split into pieces. The best
    matching pieces are taken first, and the very best one even if it exceeds `limit`. The pieces
    keep their original order, and an ellipsis marks text that was omitted before one.

    `distances`, if given, says how far each line is from the moment of interest. Of two pieces that
    match equally well, the one from the nearer line is preferred, and then the one nearer to the
    best piece. `language` is the code of the lines' language, or "" if it is unknown.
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
    """Returns a score for each of the consecutive `pieces` of a text, by its match with `question`.

    Each word, short phrase or identifier that the question shares with the text has a weight, which
    is divided among the pieces that hold it. The pieces are read as one text, since a quotation may
    run from one into the next. `language` is the code of the text's language, or "".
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
    """Splits a line of text into pieces of at most `width` characters, at spaces if it has any.

    A `width` below 30 is raised to 30.
    """
    return textwrap.wrap(line, max(width, 30), break_on_hyphens=False) or [""]
