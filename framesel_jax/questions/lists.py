"""Options and other lists in a question, and the separate things that they name."""

import collections
import re
from collections.abc import Sequence

from framesel_jax.questions import vocabulary

_LABEL = re.compile(r"(?:^|(?<=[\s;:,?]))(?:[(\[]?([A-Za-z]|\d)(?:[)\]]|[.:](?=\s|[A-Z])))|([①-⑨])")
_BULLET = re.compile(r"^[ \t]*[-*•][ \t]+", re.MULTILINE)
_STEPS = r"(?:first|second|third|last)(?:ly)?|then|next(?! to)|after that|afterwards?|finally"
# What parts events in any text, and what does so only if the parts recur in other options.
_SURE_GAP = re.compile(
    rf"\s*(?:-+>|=+>|→|>|;(?:\s*(?:{_STEPS})\b)?|(?:^|[,.]|\band)\s*(?:and )?(?:{_STEPS})\b,?"
    r"|\bthen\b|followed by)\s*",
    re.IGNORECASE,
)
_DOUBTFUL_GAP = re.compile(r"\s*[,、\uff0c]\s*(?:and )?")
MAX_LABELS = 400
EDGES = " \t\n,.;:!?-"


def split_labelled(text: str) -> tuple[str, list[list[str]]]:
    """The text outside any list, and the items of each list that has consecutive labels."""
    labels, lists, spans = list(_LABEL.finditer(text))[:MAX_LABELS], [], [(0, 0)]
    for place, first in enumerate(labels):
        if first.start() < spans[-1][1] or _name(first) not in "Aa1①":
            continue
        run = [first]
        for label in labels[place + 1 :]:
            if ord(_name(label)) == ord(_name(run[-1])) + 1 and _form(label) == _form(first):
                run.append(label)
        if len(run) < 2:
            continue
        # The last item ends with its line, or where another list begins.
        later = [m.start() for m in labels if m.start() > run[-1].end() and _name(m) in "Aa1①"]
        end = min([*later, (text + "\n").index("\n", run[-1].end())])
        ends = [*(label.start() for label in run[1:]), end]
        lists.append([text[m.end() : e].strip(EDGES) for m, e in zip(run, ends, strict=True)])
        spans.append((first.start(), end))
    gaps = zip(spans, [*spans[1:], (len(text), 0)], strict=True)
    stem = "\n".join(text[before[1] : after[0]] for before, after in gaps)
    stem, *bullets = _BULLET.split(stem) if len(_BULLET.findall(stem)) > 1 else [stem]
    return stem.strip(), [*lists, [each.strip(EDGES) for each in bullets]] if bullets else lists


def _name(label: re.Match[str]) -> str:
    return label[1] or label[2]


def _form(label: re.Match[str]) -> str:
    return label[0].replace(_name(label), "")


def things(items: Sequence[str]) -> list[str]:
    """What the `items` of one list name, each once. An item may be an order of several things."""
    orders = [_SURE_GAP.split(item) for item in items]
    finer = [[part for piece in order for part in _DOUBTFUL_GAP.split(piece)] for order in orders]
    reordered = len(items) > 1 and len(_distinct(finer)) <= max(map(len, finer))
    return _distinct(
        finer if reordered and len(_distinct(orders)) > max(map(len, orders)) else orders
    )


def _distinct(orders: list[list[str]]) -> list[str]:
    found = collections.defaultdict(list)
    for order in orders:
        for piece in order:
            if named := tuple(vocabulary.naming(piece)):
                found[named].append(piece.strip(EDGES))
    return [spellings[0] for spellings in found.values()]
