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
# What an overview also names gets twice the overview's own share of the turns.
BESIDE_OVERVIEW = 6.0
# A quotation mark opens before a word and closes after one, unlike an apostrophe inside it.
_QUOTE = re.compile(
    r"""(?<!\d)["\u201c\u201e\u00ab\u300c\u300e]([^"\u201c\u201d\u00bb\u300d\u300f]{1,600})"""
    r"""["\u201c\u201d\u00bb\u300d\u300f]"""
    r"""|(?<![\w.!?])['\u2018]((?:(?!\s['\u2018]\w).){1,600})['\u2019](?!\w)""",
)
# Quotes and times are lifted out, and one private character holds the place of each.
_FIRST_MARK, _MARK = 0xE000, re.compile("[\ue000-\ue0ff]")
_SENTENCE_END = (
    r"(?<=[.?!;\n])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)\s+|:\s|\s[-\u2013\u2014]+\s"
)
_LIST_GAP = r",\s*(?:and |or )?|\s+or\s+|\s*(?:-+>|/|\u2192|&)\s+|\s+and\s+(?=that\b|also\b)"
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
    sentences = re.split(r"(?<=[.?!:\n])(?=\s)", _MARK.sub(" ", stem))
    kept = [each for each in sentences if "?" in each or not vocabulary.INSTRUCTION.search(each)]
    stem = "".join(kept)
    plain, lifted = _lift(stem)
    if not (listed or _asks(plain) or any(facet.quoted for facet in lifted)):
        return _caption(question, plain, lifted)
    listing = bool(vocabulary.LISTING.search(plain)) or _offers_a_choice(plain)
    plain = plain if listing else vocabulary.BETWEEN.sub(r"\1 after \2 before", plain)
    found = _from_the_stem(plain, lifted, listing, bool(listed))
    named = any(not facet.is_time for facet in found)
    if listed and listing:  # A stray word of the asking must not weigh as much as a listed thing.
        found = [_lightened(facet) for facet in found]
    count = bool(vocabulary.COUNTING.search(plain))
    is_specific = bool(lifted or count or any(facet.relation for facet in found))
    cued = _is_overview(plain) and not is_specific
    if cued and _rest(plain):
        found = [dataclasses.replace(facet, weight=BESIDE_OVERVIEW) for facet in found]
    elif cued and found:
        found = [Facet(stem.strip(lists.EDGES))]
    for number, items in enumerate(listed, 1):
        # Only the last list can be the answers. An earlier one is what they refer to.
        found += _from_a_list(items, listing or not found or number < len(listed))
    # A question that names nothing can only be about all of the video.
    overview = cued or not (is_specific or named or listing or _points(found))
    if not found:
        found = [Facet(question)]
    elif len(found) == 1 and found[0].text == "".join(sentences).strip(lists.EDGES) and not lifted:
        found = [dataclasses.replace(found[0], text=question)]
    return Reading(_times_last(found) if named else list(dict.fromkeys(found)), overview, count)


def _caption(text: str, plain: str, found: list[Facet]) -> Reading:
    """A caption or a sentence is looked for as it is, and also at any time that it may name."""
    if found and not naming(_MARK.sub(" ", plain)):
        return Reading(found, False, False)
    overview = not found and _is_overview(plain) and not _rest(plain)
    return Reading(_times_last([Facet(text), *found]), overview, False)


def _times_last(found: list[Facet]) -> list[Facet]:
    """Beside a thing, a time may be a clock in the picture, and needs few frames anyway."""
    found = list(dict.fromkeys(found))
    slight = [dataclasses.replace(f, weight=min(f.weight, TIME_WEIGHT)) for f in found if f.is_time]
    return [*(facet for facet in found if not facet.is_time), *slight]


def _points(found: list[Facet]) -> bool:
    return any(facet.is_time or facet.quoted for facet in found)


def _from_a_list(items: Sequence[str], is_subject: bool) -> list[Facet]:
    """What the `items` name. Those that are only a quotation or a place in the video are that."""
    weight, found, others = 1.0 if is_subject else OPTION_WEIGHT, [], []
    for item in items:
        plain, lifted = _lift(_MARK.sub(" ", item))
        # "10 seconds" as an answer is a duration.
        lifted = [f for f in lifted if f.quoted or f.position or ":" in f.text]
        if lifted and not naming(_MARK.sub(" ", plain)):
            found += [dataclasses.replace(facet, weight=weight) for facet in lifted]
        else:
            others.append(item)
    things = (t for t in lists.things(others) if is_subject or len(naming(t)) >= OPTION_WORDS)
    return [*found, *(Facet(thing, weight=weight) for thing in things)]


def _asks(text: str) -> bool:
    """Whether it is a question or a request, or begins by pointing to one side of something."""
    openers = vocabulary.ASKING | vocabulary.AUXILIARIES | vocabulary.COMMANDS
    parts = re.split(rf"{_SENTENCE_END}|,(?= *(?:what|how)\b)", text.lower())
    lead = re.split(r"\b(?:after|before|following|preceding|prior to|order of)\b", text.lower())
    points = len(lead) > 1 and not naming(lead[0])
    asks = any(openers.intersection(vocabulary.words(part)[:1]) for part in parts)
    return (
        asks or points or bool(re.search(r"\?|__|\bwhat", text) or vocabulary.COUNTING.match(text))
    )


def _lightened(facet: Facet) -> Facet:
    slight = len(naming(facet.text)) < OPTION_WORDS and facet == Facet(facet.text)
    return Facet(facet.text, weight=OPTION_WEIGHT) if slight else facet


def _is_overview(text: str) -> bool:
    """Whether the asking sentence has a word for the whole, and names little else."""
    asking = re.split(_SENTENCE_END, text.strip())[-1]
    return bool(vocabulary.OVERVIEW.search(asking)) and len(_rest(text)) <= 3


def _rest(text: str) -> list[str]:
    return naming(vocabulary.OVERVIEW.sub(" ", text))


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
        # "The finish line" may be a thing, so its words stay.
        end = start if position and naming(re.split(r"(?<=\w)\b|[^\w ]", text[stop:])[0]) else stop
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
        said = not marked and bool(vocabulary.SAYING.search(clause.text.partition(words or "?")[0]))
        if named and (listing or said or (cue and not marked)):
            found.append(Facet(words, said, None if marked else cue))
        elif named:
            described.append(words)
    if described:
        whole = len(described) == 1 and not (found or pending)
        whole &= not (vocabulary.JOINTS.search(text) or vocabulary.COUNTING.search(text))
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
