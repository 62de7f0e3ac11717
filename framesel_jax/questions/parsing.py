"""Splitting a question into facets, with no model.

It goes by punctuation and by the small words that ask and connect. A doubtful cue adds a facet and
removes none, and the whole question is scored as well, so a wrong reading costs a few frames.
"""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

from framesel_jax.questions import lists, times, vocabulary
from framesel_jax.questions.facet import Facet
from framesel_jax.questions.vocabulary import naming

# An option of a question that names its own scene is only a further place to look.
OPTION_WEIGHT, OPTION_WORDS = 0.34, 3
TIME_WEIGHT = 0.5
# A quotation mark opens before a word and closes after one, unlike an apostrophe inside it.
_QUOTE = re.compile(
    r"""["\u201c\u201e\u00ab\u300c\u300e]([^"\u201c\u201d\u00bb\u300d\u300f]{1,600})"""
    r"""["\u201c\u201d\u00bb\u300d\u300f]"""
    r"""|(?<![\w.!?])['\u2018]((?:(?!\s['\u2018]\w).){1,600})['\u2019](?!\w)""",
)
# Quotes and times are lifted out, and one private character holds the place of each.
_FIRST_MARK, _MARK = 0xE000, re.compile("[\ue000-\ue0ff]")
_SENTENCE_END = (
    r"(?<=[.?!;\n])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)\s+|:\s|\s[-\u2013\u2014]+\s"
)
_LIST_GAP = r",\s*(?:and |or )?|\s+or\s+|\s*(?:-+>|/|\u2192|&)\s+|\s+and\s+(?=that\b|also\b)"
_SAYING = re.compile(r"\b(?:says?|said|saying|hear|heard|words|phrase)\b", re.IGNORECASE)
_ARTICLE = r"(?=(?:an?|the|some\w*|two|three|people)\b)"


class Reading(NamedTuple):
    """The `facets`, and whether the question is an `overview` or `counts` something."""

    facets: list[Facet]
    overview: bool
    counts: bool


class _Clause(NamedTuple):
    """Its `text`, and the `cue` that comes just before it."""

    text: str
    cue: str | None


def read(question: str, options: Sequence[str] = ()) -> Reading:
    """The facets of `question`, whose `options` may be part of it or given apart."""
    stem, listed = lists.split_labelled(question)
    if options and not listed:
        stem, listed = question.removesuffix(" ".join(options)), [list(options)]
    plain, lifted = _lift(_MARK.sub(" ", stem))
    if not (lifted or listed or _asks(plain)):  # A caption or a sentence is looked for as it is.
        return Reading([Facet(question)], _is_overview(plain), False)
    listing = bool(vocabulary.LISTING.search(plain)) or _offers_a_choice(plain)
    found = _from_the_stem(plain, lifted, listing, bool(listed))
    named = any(not facet.is_time for facet in found)
    if listed and listing:  # A stray word of the asking must not weigh as much as a listed thing.
        found = [_lightened(facet) for facet in found]
    for number, items in enumerate(listed, 1):
        # Only the last list can be the answers. An earlier one is what they refer to.
        subject = listing or not found or number < len(listed)
        for thing in lists.things(items):
            if subject or len(naming(thing)) >= OPTION_WORDS:
                found.append(Facet(thing, weight=1.0 if subject else OPTION_WEIGHT))
    if named:  # Beside a thing, a time may be a clock in the picture, and needs few frames anyway.
        found = [dataclasses.replace(f, weight=TIME_WEIGHT) if f.is_time else f for f in found]
    count = bool(vocabulary.COUNTING.search(plain))
    # A question that names nothing can only be about all of the video.
    overview = not (lifted or count or any(facet.relation for facet in found))
    overview &= _is_overview(plain) or not (named or listing)
    if not found or (len(found) == 1 and found[0] == Facet(stem.strip(lists.EDGES))):
        found = [Facet(question)]
    return Reading(list(dict.fromkeys(found)), overview, count)


def _asks(text: str) -> bool:
    """Whether it is a question or a request, or begins by pointing to one side of something."""
    openers = vocabulary.ASKING | vocabulary.AUXILIARIES | vocabulary.COMMANDS
    parts = re.split(rf"{_SENTENCE_END}|,(?= *(?:what|how)\b)", text.lower())
    lead = re.split(r"\b(?:after|before|following|preceding|prior to|order of)\b", text.lower())
    points = len(lead) > 1 and not naming(lead[0])
    asks = any(openers.intersection(vocabulary.words(part)[:1]) for part in parts)
    return (
        asks
        or points
        or bool(re.search(r"\?|__|\bwhat", text))
        or bool(vocabulary.COUNTING.match(text))
    )


def _lightened(facet: Facet) -> Facet:
    slight = len(naming(facet.text)) < OPTION_WORDS and facet == Facet(facet.text)
    return Facet(facet.text, weight=OPTION_WEIGHT) if slight else facet


def _is_overview(text: str) -> bool:
    """Whether the asking sentence has a word for the whole, and names little else."""
    asking = re.split(_SENTENCE_END, text.strip())[-1]
    rest = naming(vocabulary.OVERVIEW.sub(" ", text))
    return bool(vocabulary.OVERVIEW.search(asking)) and len(rest) <= 3


def _offers_a_choice(text: str) -> bool:
    """Whether it asks yes or no of several things, or which of them."""
    opening = vocabulary.words(text)[:1]
    closed = bool(vocabulary.AUXILIARIES.intersection(opening))
    return bool(re.search(r",| and | or " if closed else r"[:,].* or ", text))


def _lift(text: str) -> tuple[str, list[Facet]]:
    """`text` with a mark for each quotation and time, and their facets."""
    lifted: list[Facet] = []

    def mark(facet: Facet) -> str:
        lifted.append(facet)
        return f" {chr(_FIRST_MARK + min(len(lifted) - 1, 0xFF))} "

    def quote(match: re.Match[str]) -> str:
        said = (match[1] or match[2]).strip(lists.EDGES)
        return mark(Facet(said, quoted=True)) if re.search(r"\w", said) else match[0]

    text, pieces, end = _QUOTE.sub(quote, text), [], 0
    for (start, stop), span, position in times.mentions(text):
        pieces += [text[end:start], mark(Facet(text[start:stop], span=span, position=position))]
        end = stop
    return "".join([*pieces, text[end:]]), lifted


def _from_the_stem(text: str, lifted: list[Facet], listing: bool, has_list: bool) -> list[Facet]:
    """A facet for each clause that names something, with the relations that the cues give."""
    found: list[Facet] = []
    described: list[str] = []
    pending = None
    for clause in _clauses(text, listing):
        marked = [lifted[ord(mark) - _FIRST_MARK] for mark in _MARK.findall(clause.text)]
        words = _trimmed(_MARK.sub(" ", clause.text))
        named = len(naming(words)) > (1 if any(facet.quoted for facet in marked) else 0)
        cue = None if listing and not marked and (has_list or " or " in text) else clause.cue
        if cue and not (marked or named):
            # "After what?" turns the relation round. With no object, it is of what came before.
            asks = vocabulary.ASKING.intersection(vocabulary.words(clause.text)[:1])
            inverted = asks and not re.search(r"(?:ed by|then|next)\W+w", text, re.IGNORECASE)
            pending = {"after": "before", "before": "after"}[cue] if inverted else cue
            continue
        found += [dataclasses.replace(facet, relation=cue) for facet in marked]
        said = not marked and bool(_SAYING.search(clause.text.partition(words or "?")[0]))
        if named and (listing or said or (cue and not marked)):
            found.append(Facet(words, said, None if marked else cue))
        elif named:
            described.append(words)
    if described:
        whole = (
            len(described) == 1 and not (found or pending) and not vocabulary.JOINTS.search(text)
        )
        whole &= not vocabulary.COUNTING.search(text)
        found.append(Facet(text.strip(lists.EDGES) if whole else ", ".join(described)))
    if pending and found and not any(facet.relation for facet in found):
        anchors = [facet for facet in found if facet.quoted or facet.span] or found[-1:]
        found = [dataclasses.replace(f, relation=pending) if f in anchors else f for f in found]
    return found


def _clauses(text: str, listing: bool) -> list[_Clause]:
    """`text`, cut at its sentences, joints and cues; in a listing, also between the things."""
    cues = {"after": vocabulary.AFTER.pattern, "before": vocabulary.BEFORE.pattern}
    gaps = [
        _SENTENCE_END,
        vocabulary.JOINTS.pattern,
        _LIST_GAP if listing else r",(?=\s*(?:wh|how\b))",
    ]
    # "And" also joins a man and a woman, so it parts only what nothing else does: the last two.
    if listing and not re.search(r",\s*and\s|\sor\s", text):
        gaps.append(rf"\s+and\s+{_ARTICLE}(?![^,]*\w,)")
    pattern = "|".join([*(f"(?P<{name}>{each})" for name, each in cues.items()), *gaps])
    found, start, cue = [], 0, None
    for gap in re.finditer(pattern, text, re.IGNORECASE):
        clause = _Clause(text[start : gap.start()], cue)
        # In "after the scene where X", the cue reaches over the joint.
        is_joint = not gap.lastgroup and gap[0][:1].isalpha()
        if not (cue and is_joint) or naming(clause.text) or _MARK.search(clause.text):
            found.append(clause)
            cue = gap.lastgroup
        start = gap.end()
    return [*found, _Clause(text[start:], cue)]


def _trimmed(clause: str) -> str:
    """`clause` from its first naming word, or that word's article, to its last."""
    tokens = clause.split()
    named = [place for place, token in enumerate(tokens) if naming(token)]
    if not named:
        return ""
    first = named[0]
    if first and tokens[first - 1].lower() in ("a", "an", "the", "some"):
        first -= 1
    return " ".join(tokens[first : named[-1] + 1]).strip(lists.EDGES)
