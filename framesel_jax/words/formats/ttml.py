"""Parses TTML and DFXP subtitles.

pysubs2 is not used, since it refuses `dur` and times in frames or ticks, and loses nested `<div>`
elements.
"""

import html
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from framesel_jax.support.clock import parse_seconds
from framesel_jax.words.formats.cue import USUAL_SECONDS, Broken, Cue

_ROOT = re.compile(r"<(?:\w+:)?tt[\s>]")
_NUMBER = r"\d{1,20}(?:\.\d{1,20})?"
_OFFSET = re.compile(rf"({_NUMBER})(h|m|s|ms|f|t|)")
_CLOCK = re.compile(rf"((?:\d{{1,9}}:)?\d\d?:{_NUMBER})(?::({_NUMBER}))?")


def is_ttml(text: str) -> bool:
    """Returns whether `text` is markup that has TTML's root element, `<tt>`."""
    return text.lstrip().startswith("<") and bool(_ROOT.search(text))


def read(text: str) -> list[Cue | Broken]:
    """Parses the `text` of a TTML subtitle file, and returns a cue for each `<p>` paragraph.

    If a paragraph has no start time but the `<span>` elements in it do, each span is a cue. An
    element whose times cannot be read gives a `Broken`. Raises `ValueError` if the XML is invalid
    or defines entities.
    """
    if "<!ENTITY" in text:
        raise ValueError("it defines XML entities, which could expand without limit")
    try:
        root = ElementTree.fromstring(text.lstrip())
        return list(_cues(root, 0.0, None, _units(root)))
    except (ElementTree.ParseError, RecursionError, ArithmeticError) as error:
        raise ValueError(f"it is not valid TTML: {error}") from None


def _local(name: str) -> str:
    """Returns an XML name without its namespace."""
    return name.rpartition("}")[2]


def _units(root: ElementTree.Element) -> dict[str, float]:
    """Returns the length in seconds of each TTML unit of time, by its suffix, such as "ms" or "f".

    The lengths of a frame ("f") and a tick ("t") follow from the rates that the subtitle document's
    `root` element states.
    """
    stated = {_local(name): value for name, value in root.items()}
    numerator, denominator = map(int, re.findall(r"\d+", stated.get("frameRateMultiplier", "1 1")))
    frame = denominator / numerator / float(stated.get("frameRate", 30))
    tick = 1 / int(stated.get("tickRate", 1))
    return {"h": 3600, "m": 60, "s": 1, "": 1, "ms": 0.001, "f": frame, "t": tick}


def _seconds(time: str, units: dict[str, float]) -> float:
    if offset := _OFFSET.fullmatch(time.strip()):
        return float(offset[1]) * units[offset[2]]
    if clock := _CLOCK.fullmatch(time.strip().replace(",", ".")):
        return parse_seconds(clock[1]) + float(clock[2] or 0) * units["f"]
    raise ValueError(time)


def _cues(
    element: ElementTree.Element, parent_start: float, end: float | None, units: dict[str, float]
) -> Iterator[Cue | Broken]:
    """Yields the subtitle cues in a TTML `element` and its descendants.

    The element's times count from `parent_start`, the second at which its parent begins. It
    inherits `end`, the second at which its parent ends or None, unless it states an end or a
    duration. `units` maps each suffix of a time, such as "ms", to its length in seconds. An element
    whose times cannot be read yields a `Broken`.
    """
    try:
        start = parent_start + _seconds(element.get("begin", "0"), units)
        if "end" in element.attrib:
            end = parent_start + _seconds(element.attrib["end"], units)
        elif "dur" in element.attrib:
            end = start + _seconds(element.attrib["dur"], units)
    except ValueError as error:
        yield Broken(str(error))
        return
    has_timed_spans = "begin" not in element.attrib and any("begin" in c.attrib for c in element)
    if _local(element.tag) in ("p", "span") and not has_timed_spans:
        yield Cue(start, start + USUAL_SECONDS if end is None else end, "".join(_text(element)))
    elif _local(element.tag) != "head":
        for child in element:
            yield from _cues(child, start, end, units)


def _text(element: ElementTree.Element) -> Iterator[str]:
    """Yields the strings that, joined, are the displayed text of a TTML subtitle `element`.

    A `<br>` becomes a newline. The text is HTML-escaped, since a cue's text is later read as
    markup.
    """
    yield html.escape(element.text or "").replace("\n", " ")
    for child in element:
        is_ruby_text = any(
            _local(key) == "ruby" and value == "text" for key, value in child.items()
        )
        if _local(child.tag) == "br":
            yield "\n"
        elif _local(child.tag) == "span" and not is_ruby_text:
            yield from _text(child)
        yield html.escape(child.tail or "").replace("\n", " ")
