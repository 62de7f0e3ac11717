"""TTML and DFXP. pysubs2 refuses `dur`, frames and ticks, and loses nested divisions."""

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
    """Whether `text` is markup with TTML's root."""
    return text.lstrip().startswith("<") and bool(_ROOT.search(text))


def read(text: str) -> list[Cue | Broken]:
    """Each paragraph."""
    if "<!ENTITY" in text:
        raise ValueError("it defines XML entities, which could expand without limit")
    try:
        root = ElementTree.fromstring(text.lstrip())
        return list(_cues(root, 0.0, None, _units(root)))
    except (ElementTree.ParseError, RecursionError, ArithmeticError) as error:
        raise ValueError(f"it is not valid TTML: {error}") from None


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _units(root: ElementTree.Element) -> dict[str, float]:
    """The seconds in each unit of time."""
    stated = {_local(name): value for name, value in root.items()}
    above, below = map(int, re.findall(r"\d+", stated.get("frameRateMultiplier", "1 1")))
    frame = below / above / float(stated.get("frameRate", 30))
    tick = 1 / int(stated.get("tickRate", 1))
    return {"h": 3600, "m": 60, "s": 1, "": 1, "ms": 0.001, "f": frame, "t": tick}


def _seconds(time: str, units: dict[str, float]) -> float:
    if offset := _OFFSET.fullmatch(time.strip()):
        return float(offset[1]) * units[offset[2]]
    if clock := _CLOCK.fullmatch(time.strip().replace(",", ".")):
        return parse_seconds(clock[1]) + float(clock[2] or 0) * units["f"]
    raise ValueError(time)


def _cues(
    element: ElementTree.Element, zero: float, end: float | None, units: dict[str, float]
) -> Iterator[Cue | Broken]:
    """An element's times count from its parent's start, `zero`, and it has its parent's `end`."""
    try:
        start = zero + _seconds(element.get("begin", "0"), units)
        if "end" in element.attrib:
            end = zero + _seconds(element.attrib["end"], units)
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
    """Escaped, since a cue's text is markup."""
    yield html.escape(element.text or "").replace("\n", " ")
    for child in element:
        is_reading = any(_local(key) == "ruby" and value == "text" for key, value in child.items())
        if _local(child.tag) == "br":
            yield "\n"
        elif _local(child.tag) == "span" and not is_reading:
            yield from _text(child)
        yield html.escape(child.tail or "").replace("\n", " ")
