"""Splits a question into facets by rules, with no model.

The rules go by punctuation and by function words. An ambiguous word adds a facet and removes none,
and the whole question is scored as well, so a wrong parse costs only a few frames.

The stem is the question without its options. A content word is one that names something to look for
(see `vocabulary.naming`). A cue is a word such as "after" or "before", which says where the answer
lies. A listing is a question about several things, such as their order.
"""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

from framesel_jax.questions import lists, times, vocabulary
from framesel_jax.questions.facet import Facet
from framesel_jax.questions.vocabulary import naming

# If the stem already names what to find, an option is only a further place to look. It gets this
# weight, and needs this many content words to become a facet.
OPTION_WEIGHT, OPTION_WORDS = 0.34, 3
# The highest weight of a time in a question that also names a thing.
TIME_WEIGHT = 0.5
# The weight of a thing that a question about the whole video also names. It gets twice as many
# picks as are spread over the whole video.
BESIDE_OVERVIEW = 6.0
# A quotation mark opens before a word and closes after one, unlike an apostrophe inside it.
_QUOTE = re.compile(
    r"""(?<!\d)["\u201c\u201e\u00ab\u300c\u300e]([^"\u201c\u201d\u00bb\u300d\u300f]{1,600})"""
    r"""["\u201c\u201d\u00bb\u300d\u300f]"""
    r"""|(?<![\w.!?])['\u2018]((?:(?!\s['\u2018]\w).){1,600})['\u2019](?!\w)""",
)
# Each quotation and time is replaced by a placeholder, a character of Unicode's private use area.
_FIRST_MARK, _MARK = 0xE000, re.compile("[\ue000-\ue0ff]")
_SENTENCE_END = (
    r"(?<=[.?!;\n])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)\s+|:\s|\s[-\u2013\u2014]+\s"
)
_LIST_GAP = r",\s*(?:and |or )?|\s+or\s+|\s*(?:-+>|/|\u2192|&)\s+|\s+and\s+(?=that\b|also\b)"
_ARTICLE = r"(?=(?:an?|the|some\w*|two|three|people)\b)"


class Reading(NamedTuple):
    """The result of parsing a question.

    Attributes:
      facets: the things that must be found.
      overview: whether the question is about the whole video.
      counts: whether the question needs every occurrence of something.
    """

    facets: list[Facet]
    overview: bool
    counts: bool


class _Clause(NamedTuple):
    """One clause of a question, as the rules that split questions into facets see it.

    `text` is its wording. `cue` is "after" or "before" if a word with that meaning, such as
    "following" or "prior to", introduces the clause, and otherwise None.
    """

    text: str
    cue: str | None


def read(question: str, options: Sequence[str] = ()) -> Reading:
    """Splits `question` into facets by rules, and tells if it asks for an overview or a count.

    Its multiple-choice answers may be part of its text, or be given separately as `options`.
    """
    stem, listed = lists.split_labelled(question)
    if options and not listed:
        stem, listed = question.removesuffix(" ".join(options)), [list(options)]
    sentences = re.split(r"(?<=[.?!:\n])(?=\s)", _MARK.sub(" ", stem))
    kept = [each for each in sentences if "?" in each or not vocabulary.INSTRUCTION.search(each)]
    stem = "".join(kept)
    plain, extracted = _extract_quotes_and_times(stem)
    if not (listed or _asks(plain) or any(facet.quoted for facet in extracted)):
        return _read_caption(question, plain, extracted)
    listing = bool(vocabulary.LISTING.search(plain)) or _offers_a_choice(plain)
    plain = plain if listing else vocabulary.BETWEEN.sub(r"\1 after \2 before", plain)
    found = _from_the_stem(plain, extracted, listing, bool(listed))
    named = any(not facet.is_time for facet in found)
    if listed and listing:  # A stray word of the stem must not weigh as much as a listed thing.
        found = [_downweighted(facet) for facet in found]
    count = bool(vocabulary.COUNTING.search(plain))
    is_specific = bool(extracted or count or any(facet.relation for facet in found))
    asks_for_overview = _is_overview(plain) and not is_specific
    if asks_for_overview and _words_beside_overview(plain):
        found = [dataclasses.replace(facet, weight=BESIDE_OVERVIEW) for facet in found]
    elif asks_for_overview and found:
        found = [Facet(stem.strip(lists.EDGES))]
    for number, items in enumerate(listed, 1):
        # Only the last list can be the answers. An earlier one is what they refer to.
        found += _from_a_list(items, listing or not found or number < len(listed))
    # A question that names nothing can only be about all of the video.
    overview = asks_for_overview or not (
        is_specific or named or listing or _has_time_or_quote(found)
    )
    if not found:
        found = [Facet(question)]
    elif (
        len(found) == 1 and found[0].text == "".join(sentences).strip(lists.EDGES) and not extracted
    ):
        found = [dataclasses.replace(found[0], text=question)]
    return Reading(_times_last(found) if named else list(dict.fromkeys(found)), overview, count)


def _read_caption(text: str, plain: str, found: list[Facet]) -> Reading:
    """Returns the facets of a search `text` that describes something instead of asking a question.

    The whole text is one facet, and each time that it names, such as "at 2:30", is another. A text
    that names only times gets only those. `found` holds the facets of the times, and `plain` is the
    text with a placeholder character for each. The result also says whether the text asks for an
    overview of the whole video.
    """
    if found and not naming(_MARK.sub(" ", plain)):
        return Reading(found, False, False)
    overview = not found and _is_overview(plain) and not _words_beside_overview(plain)
    return Reading(_times_last([Facet(text), *found]), overview, False)


def _times_last(found: list[Facet]) -> list[Facet]:
    """Returns the facets `found` without duplicates, and with those that only name a time put last.

    Those also have their weight capped at `TIME_WEIGHT`. In a question that also names a thing, a
    time may be a clock in the picture, and needs few frames anyway.
    """
    found = list(dict.fromkeys(found))
    time_facets = [
        dataclasses.replace(f, weight=min(f.weight, TIME_WEIGHT)) for f in found if f.is_time
    ]
    return [*(facet for facet in found if not facet.is_time), *time_facets]


def _has_time_or_quote(found: list[Facet]) -> bool:
    return any(facet.is_time or facet.quoted for facet in found)


def _from_a_list(items: Sequence[str], is_subject: bool) -> list[Facet]:
    """Returns facets for what the `items` of a list in a question name, such as its answer options.

    An item that is only a quotation or a time in the video becomes a facet of that kind.
    `is_subject` says that the question is about these items, which then get full weight. Otherwise
    they are only further places to look, so they get a low weight and short ones are dropped.
    """
    weight = 1.0 if is_subject else OPTION_WEIGHT
    found, others = [], []
    for item in items:
        plain, extracted = _extract_quotes_and_times(_MARK.sub(" ", item))
        # "10 seconds" as an answer is a duration.
        extracted = [f for f in extracted if f.quoted or f.position or ":" in f.text]
        if extracted and not naming(_MARK.sub(" ", plain)):
            found += [dataclasses.replace(facet, weight=weight) for facet in extracted]
        else:
            others.append(item)
    things = (t for t in lists.things(others) if is_subject or len(naming(t)) >= OPTION_WORDS)
    return [*found, *(Facet(thing, weight=weight) for thing in things)]


def _asks(text: str) -> bool:
    """Returns whether `text` should be parsed as a question, rather than searched for as a caption.

    It should if it is worded as a question or a request, or opens like "after the goal".
    """
    openers = vocabulary.ASKING | vocabulary.AUXILIARIES | vocabulary.COMMANDS
    parts = re.split(rf"{_SENTENCE_END}|,(?= *(?:what|how)\b)", text.lower())
    lead = re.split(r"\b(?:after|before|following|preceding|prior to|order of)\b", text.lower())
    opens_with_cue = len(lead) > 1 and not naming(lead[0])
    asks = any(openers.intersection(vocabulary.words(part)[:1]) for part in parts)
    return (
        asks
        or opens_with_cue
        or bool(re.search(r"\?|__|\bwhat", text) or vocabulary.COUNTING.match(text))
    )


def _downweighted(facet: Facet) -> Facet:
    """Returns `facet` with the low weight `OPTION_WEIGHT` if it is vague, and otherwise unchanged.

    It is vague if fewer than `OPTION_WORDS` of its words name something to look for, and it has
    nothing but its text: it is no quotation, and has no time, relation or weight of its own.
    """
    is_short_and_plain = len(naming(facet.text)) < OPTION_WORDS and facet == Facet(facet.text)
    return Facet(facet.text, weight=OPTION_WEIGHT) if is_short_and_plain else facet


def _is_overview(text: str) -> bool:
    """Returns whether the question `text` is about the whole video.

    Its last sentence must have a word such as "mainly" or "summary", and at most three of its other
    words may name something to look for.
    """
    asking = re.split(_SENTENCE_END, text.strip())[-1]
    return bool(vocabulary.OVERVIEW.search(asking)) and len(_words_beside_overview(text)) <= 3


def _words_beside_overview(text: str) -> list[str]:
    """Returns the words of the question `text` that name something specific to look for.

    Words that ask about the video as a whole, such as "mainly" or "summary", are left out.
    """
    return naming(vocabulary.OVERVIEW.sub(" ", text))


def _offers_a_choice(text: str) -> bool:
    """Returns whether the question `text` seems to list several things, judging by its wording.

    That is so for a yes-or-no question that has a comma, "and" or "or", and for any other question
    that has "or" after a colon or a comma, as in "Which is bigger, the dog or the cat?".
    """
    opening = vocabulary.words(text)[:1]
    is_yes_or_no = bool(vocabulary.AUXILIARIES.intersection(opening))
    return bool(re.search(r",| and | or " if is_yes_or_no else r"[:,].* or ", text))


def _extract_quotes_and_times(text: str) -> tuple[str, list[Facet]]:
    """Takes the quotations and the times, such as "at 2:30", out of the question `text`.

    Returns the text with a placeholder character for each, and a list with a facet for each. A
    placeholder is a private-use Unicode character that encodes its facet's index in the list.
    """
    extracted: list[Facet] = []

    def mark(facet: Facet) -> str:
        extracted.append(facet)
        return f" {chr(_FIRST_MARK + min(len(extracted) - 1, 0xFF))} "

    def quote(match: re.Match[str]) -> str:
        said = (match[1] or match[2]).strip(lists.EDGES)
        return mark(Facet(said, quoted=True)) if re.search(r"\w", said) else match[0]

    text = _QUOTE.sub(quote, text)
    pieces = []
    end = 0
    for (start, stop), span, position in times.mentions(text):
        pieces += [text[end:start], mark(Facet(text[start:stop], span=span, position=position))]
        # "The finish line" may be a thing, so its words stay.
        end = start if position and naming(re.split(r"(?<=\w)\b|[^\w ]", text[stop:])[0]) else stop
    return "".join([*pieces, text[end:]]), extracted


def _from_the_stem(text: str, extracted: list[Facet], listing: bool, has_list: bool) -> list[Facet]:
    """Returns the facets that a question's own wording names, apart from its answer options.

    A clause that names something gets a separate facet if `listing` is true, if it follows a word
    such as "after" or "before", or if it reports speech. The other clauses that name something are
    joined into one facet. A word such as "after" also sets a facet's `relation`.

    Args:
      text: the question without its options, with a placeholder for each quotation and time.
      extracted: the facets that those placeholders stand for.
      listing: whether the question is about several things, such as their order.
      has_list: whether the question also has options or another list.
    """
    found: list[Facet] = []
    described: list[str] = []
    pending = None
    for clause in _clauses(text, listing):
        marked = [extracted[ord(mark) - _FIRST_MARK] for mark in _MARK.findall(clause.text)]
        words = _trimmed(_MARK.sub(" ", clause.text))
        named = len(naming(words)) > (1 if any(facet.quoted for facet in marked) else 0)
        cue = None if listing and not marked and (has_list or " or " in text) else clause.cue
        if cue and not (marked or named):
            # This cue has no object, so it applies to another facet, below. In "after what?" the
            # relation is reversed: the answer comes before that facet.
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
        whole &= not (vocabulary.CLAUSE_BREAKS.search(text) or vocabulary.COUNTING.search(text))
        found.append(Facet(text.strip(lists.EDGES) if whole else ", ".join(described)))
    if pending and found and not any(facet.relation for facet in found):
        anchors = [facet for facet in found if facet.quoted or facet.span] or found[-1:]
        found = [dataclasses.replace(f, relation=pending) if f in anchors else f for f in found]
    return found


def _clauses(text: str, listing: bool) -> list[_Clause]:
    """Splits the question `text` into clauses, each marked if "after" or "before" introduces it.

    It splits at the ends of sentences, at conjunctions such as "while", and at words that mean
    "after" or "before". `listing` says that the question is about several things, such as their
    order, and then it also splits at the commas and the like between them.
    """
    cues = {"after": vocabulary.AFTER.pattern, "before": vocabulary.BEFORE.pattern}
    gaps = [
        _SENTENCE_END,
        vocabulary.CLAUSE_BREAKS.pattern,
        _LIST_GAP if listing else r",(?=\s*(?:wh|how\b))",
    ]
    # "And" also occurs within one thing, as in "a man and a woman". So it separates only the last
    # two things of a listing, and only if nothing else does.
    if listing and not re.search(r",\s*and\s|\sor\s", text):
        gaps.append(rf"\s+and\s+{_ARTICLE}(?![^,]*\w,)")
    pattern = "|".join([*(f"(?P<{name}>{each})" for name, each in cues.items()), *gaps])
    found = []
    start = 0
    cue = None
    for gap in re.finditer(pattern, text, re.IGNORECASE):
        clause = _Clause(text[start : gap.start()], cue)
        # In "after the scene where X", the cue carries over "scene where" and applies to X.
        is_joint = not gap.lastgroup and gap[0][:1].isalpha()
        if not (cue and is_joint) or naming(clause.text) or _MARK.search(clause.text):
            found.append(clause)
            cue = gap.lastgroup
        start = gap.end()
    return [*found, _Clause(text[start:], cue)]


def _trimmed(clause: str) -> str:
    """Strips from both ends of a question's `clause` the words that name nothing to look for.

    An article before the first remaining word is kept, so "what is the red car doing" becomes "the
    red car". The result is "" if no word remains.
    """
    tokens = clause.split()
    named = [place for place, token in enumerate(tokens) if naming(token)]
    if not named:
        return ""
    first = named[0]
    if first and tokens[first - 1].lower() in ("a", "an", "the", "some"):
        first -= 1
    return " ".join(tokens[first : named[-1] + 1]).strip(lists.EDGES)
