"""Finds the options and other lists in a question, and the separate things that they name."""

import collections
import re
from collections.abc import Sequence

from framesel_jax.questions import vocabulary

_LABEL = re.compile(r"(?:^|(?<=[\s;:,?]))(?:[(\[]?([A-Za-z]|\d)(?:[)\]]|[.:](?=\s|[A-Z])))|([①-⑨])")
_BULLET = re.compile(r"^[ \t]*[-*•][ \t]+", re.MULTILINE)
_STEPS = r"(?:first|second|third|last)(?:ly)?|then|next(?! to)|after that|afterwards?|finally"
# Arrows, semicolons and words such as "then" always separate the events in an option.
_EVENT_SEPARATOR = re.compile(
    rf"\s*(?:-+>|=+>|→|>|;(?:\s*(?:{_STEPS})\b)?|(?:^|[,.]|\band)\s*(?:and )?(?:{_STEPS})\b,?"
    r"|\bthen\b|followed by)\s*",
    re.IGNORECASE,
)
# A comma separates events only if the same pieces recur in the other options.
_COMMA_SEPARATOR = re.compile(r"\s*[,、\uff0c]\s*(?:and )?")
MAX_LABELS = 400
EDGES = " \t\n,.;:!?-"


def split_labelled(text: str) -> tuple[str, list[list[str]]]:
    """Separates a question's own wording from the lists in it, such as its multiple-choice options.

    Returns the text outside any list, and the items of each list. A list has consecutive labels,
    such as "A." and "B." or "(1)" and "(2)", or it has bullets.
    """
    labels = list(_LABEL.finditer(text))[:MAX_LABELS]
    lists = []
    spans = [(0, 0)]
    for place, first in enumerate(labels):
        if first.start() < spans[-1][1] or _symbol(first) not in "Aa1①":
            continue
        run = [first]
        for label in labels[place + 1 :]:
            if ord(_symbol(label)) == ord(_symbol(run[-1])) + 1 and _punctuation(
                label
            ) == _punctuation(first):
                run.append(label)
        if len(run) < 2:
            continue
        # The last item ends with its line, or where another list begins.
        later = [m.start() for m in labels if m.start() > run[-1].end() and _symbol(m) in "Aa1①"]
        end = min([*later, (text + "\n").index("\n", run[-1].end())])
        ends = [*(label.start() for label in run[1:]), end]
        lists.append([text[m.end() : e].strip(EDGES) for m, e in zip(run, ends, strict=True)])
        spans.append((first.start(), end))
    gaps = zip(spans, [*spans[1:], (len(text), 0)], strict=True)
    stem = "\n".join(text[before[1] : after[0]] for before, after in gaps)
    stem, *bullets = _BULLET.split(stem) if len(_BULLET.findall(stem)) > 1 else [stem]
    return stem.strip(), [*lists, [each.strip(EDGES) for each in bullets]] if bullets else lists


def _symbol(label: re.Match[str]) -> str:
    """Returns the letter or digit of a list item's `label` in a question, such as "A" for "(A)"."""
    return label[1] or label[2]


def _punctuation(label: re.Match[str]) -> str:
    """Returns the punctuation of a list item's `label` in a question, such as "()" for "(A)"."""
    return label[0].replace(_symbol(label), "")


def things(items: Sequence[str]) -> list[str]:
    """Returns the distinct things to look for that `items`, such as a question's options, name.

    An item that is a sequence, such as "the dog, then the cat", is split into its things.
    """
    orders = [_EVENT_SEPARATOR.split(item) for item in items]
    finer = [
        [part for piece in order for part in _COMMA_SEPARATOR.split(piece)] for order in orders
    ]
    reordered = len(items) > 1 and len(_distinct(finer)) <= max(map(len, finer))
    # Commas count only if the items are orderings of the same pieces with them, but not without.
    needs_commas = reordered and len(_distinct(orders)) > max(map(len, orders))
    return _distinct(finer if needs_commas else orders)


def _distinct(orders: list[list[str]]) -> list[str]:
    """Returns each distinct phrase, once, from a question's options that were split into phrases.

    `orders` holds the phrases of each option. A phrase that names nothing to look for is dropped.
    Two phrases count as the same if they differ only in words such as "the", and the first is kept.
    """
    found = collections.defaultdict(list)
    for order in orders:
        for piece in order:
            if named := tuple(vocabulary.naming(piece)):
                found[named].append(piece.strip(EDGES))
    return [spellings[0] for spellings in found.values()]
