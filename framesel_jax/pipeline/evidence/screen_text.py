"""The text on the screen as evidence, in the channel `text`. OCR reads each picture once."""

import importlib.metadata
import itertools
import logging
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from framesel_jax.core import channels, fusion
from framesel_jax.pipeline import meaning
from framesel_jax.pipeline.cache import Cache, Entry
from framesel_jax.pipeline.evidence.base import Evidence, Portion, Record, spans
from framesel_jax.pipeline.frame_table import FrameTable
from framesel_jax.support import plugins
from framesel_jax.support.arrays import Arrays
from framesel_jax.support.clock import time_code
from framesel_jax.support.threads import once
from framesel_jax.video.source import VideoSource
from framesel_jax.words import ocr
from framesel_jax.words.excerpts import excerpt
from framesel_jax.words.identifiers import identifiers
from framesel_jax.words.lines import Line
from framesel_jax.words.matching import Written

# A screen's text is kept as this many bytes of UTF-8, which hold a full terminal.
TEXT_BYTES = 16_384
# Increase this whenever a change makes the same models read other text, so that stale cached text
# is not used.
VERSION = 2
LABEL = "On screen: "
_log = logging.getLogger(__name__)


class Screens(Record):
    """The record of the text that OCR has read in one video, which questions are matched against.

    OCR reads one representative frame, called a screen, for each distinct picture. Any other frame
    gets the text of the screen that represents the last candidate at or before it. A screen with
    lines that could not be read is read again, and cached separately, once OCR models for more
    writing systems are available.
    """

    def __init__(self, video: VideoSource, entry: Entry | None, reader: meaning.Reader) -> None:
        super().__init__(entry)
        self._video, self._reader, self._warned = video, reader, False
        self._reread: FrameTable | None = None
        self._written: tuple[list[str], Written, meaning.Meaning] | None = None

    def use_representatives(self, candidates: np.ndarray, representatives: np.ndarray) -> None:
        self._candidates, self._written = candidates, None
        self._screens, self._places = np.unique(representatives, return_inverse=True)

    def missing(self, frames: np.ndarray) -> np.ndarray:
        # Every screen is read, whatever the `frames`, since a word's rarity depends on all of them.
        absent = self.table.missing(self._screens)
        stale = self._worth_rereading(np.setdiff1d(self._screens, absent))
        return np.union1d(absent, self._second_table().missing(stale) if len(stale) else stale)

    def add(self, frames: np.ndarray, screens: Sequence[ocr.Screen]) -> None:
        """Stores the OCR results `screens`, one for each of the `frames`."""
        for frame, screen in zip(frames[:, None], screens, strict=True):
            text = "\n".join(screen.lines).encode()[:TEXT_BYTES].ljust(TEXT_BYTES, b"\0")
            # `missing` has opened the second table by now, so threads here cannot make two.
            table = self.table if len(self.table.missing(frame)) else self._second_table()
            counts = {"unread": np.array([screen.unread]), "scripts": np.array([screen.scripts])}
            table.add(frame, utf8=np.frombuffer(text, np.uint8)[None], **counts)

    def channels(self, frames: np.ndarray) -> Arrays:
        return {}

    def relevance(self, frames: np.ndarray, query: str) -> Arrays:
        _, written, by_meaning = self._read()
        curve = written.match(query)
        if not identifiers(query):  # An identifier must match by its spelling, not its meaning.
            curve = meaning.combined(curve, by_meaning.match(query))
        return {channels.TEXT: curve[self._screen_of(frames)]}

    def lines(self) -> list[Line]:
        """Returns the text that OCR read in the video, as `Line`s with start and end times.

        Each `Line` holds all the text on the screen, and lasts for as long as that stays the same.
        """
        times = np.append(self._video.times[self._candidates], self._video.duration).tolist()
        texts = self._read()[0]
        found = []
        start = 0
        for text, run in itertools.groupby(texts[place] for place in self._places):
            end = start + len(list(run))
            found += [Line(times[start], times[end], text)] if text else []
            start = end
        return found

    def words(self, frames: np.ndarray, queries: Sequence[str], limit: int) -> list[str]:
        texts = self._read()[0]
        screens = self._screen_of(frames).tolist()
        asked = "\n".join(queries)
        room = limit - len(LABEL)
        kept = {screen: excerpt(texts[screen].split("\n"), asked, room) for screen in set(screens)}
        return [kept[screen] and LABEL + kept[screen] for screen in screens]

    def flush(self) -> None:
        super().flush()
        if self._reread:
            self._reread.flush()

    def _worth_rereading(self, screens: np.ndarray) -> np.ndarray:
        """Returns those of the frame numbers `screens` on which OCR should be run again.

        They are the frames with text that was detected but could not be read, if OCR models for
        more writing systems are available now than were tried then.
        """
        if not len(screens):
            return screens
        rows = self.table.get(screens)
        has_untried = (rows["unread"] > 0) & (rows["scripts"] < len(ocr.SCRIPTS))
        available = len(ocr.script_models()) if has_untried.any() else 0
        return np.asarray(screens[has_untried & (rows["scripts"] < available)])

    def _second_table(self) -> FrameTable:
        if self._reread is None:
            self._reread = FrameTable(self.entry, f"scripts{len(ocr.script_models())}")
        return self._reread

    def _screen_of(self, frames: np.ndarray) -> np.ndarray:
        """Returns which frame's OCR text applies to each of the frame numbers `frames` [n].

        OCR reads one frame for each distinct picture, and `self._screens` lists those frames. The
        result [n] holds positions in that list.
        """
        before = np.searchsorted(self._candidates, frames, "right") - 1
        return np.asarray(self._places[np.maximum(before, 0)])

    def _read(self) -> tuple[list[str], Written, meaning.Meaning]:
        """Returns the text of each frame that OCR has read, and two objects that search it.

        The first matches a question by its words, and the second by its meaning. All are built
        once.
        """
        if self._written is None:
            rows = {name: each.copy() for name, each in self.table.get(self._screens).items()}
            if len(stale := self._worth_rereading(self._screens)):
                for name, newer in self._second_table().get(stale).items():
                    rows[name][np.isin(self._screens, stale)] = newer
            texts = [row.tobytes().rstrip(b"\0").decode(errors="ignore") for row in rows["utf8"]]
            self._written = texts, Written(texts), meaning.Meaning(self._reader, texts)
            self._warn(rows["unread"] > 0, rows["scripts"])
        return self._written

    def _warn(self, unread: np.ndarray, scripts: np.ndarray) -> None:
        """Logs a warning, once for the video, if OCR detected text that it could not read.

        Both arrays have a value for each frame that OCR ran on. `unread` says whether it has such
        text, and `scripts` is how many models for further writing systems were available for it.
        """
        if self._warned or not unread.any():
            return
        self._warned = True
        first = time_code(self._video.times[self._screens[unread][0]])
        where = f"{unread.sum()} of {len(unread)} screens of {self._video.path or 'the video'}"
        cause = "it is blurred, or in a script that RapidOCR has no model for"
        if scripts[unread].min() < len(ocr.SCRIPTS):
            cause = (
                "RapidOCR's models for Cyrillic, Korean, Arabic and more could not be downloaded"
            )
        _log.warning("text was seen but could not be read on %s, from %s; %s", where, first, cause)


class ScreenText(Evidence):
    """The evidence that reads the text in full-size frames with RapidOCR."""

    NEEDS_REPRESENTATIVES: ClassVar = True
    NEEDS_PICTURES: ClassVar = False  # It chooses its frames independently of the scorer.
    CHANNEL, WEIGHT = channels.TEXT, fusion.WEIGHTS[channels.TEXT]
    name, stage, batch_size = "ocr", "Reading", 1
    concurrency = ocr.SCREENS_AT_ONCE

    def __init__(self, reader: meaning.Reader) -> None:
        self._reader = reader
        plugins.extra("rapidocr", "ocr")
        self._release = f"rapidocr {importlib.metadata.version('rapidocr')}"
        self.identity = f"{self._release} {VERSION}"

    @property
    def provenance(self) -> str:
        """The RapidOCR version, which must be unchanged for an interrupted run to resume.

        It omits this package's own version number for cached text, so that a run that an earlier
        release started can resume.
        """
        return self._release

    def open(self, video: VideoSource, queries: Sequence[str], cache: Cache | None) -> Record:
        return Screens(video, self.entry(video, cache), self._reader)

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        screens = [_recogniser()(image) for image in images]
        for (record, frames), rows in zip(parts, spans(parts), strict=True):
            record.add(frames, screens[rows])


@once
def _recogniser() -> ocr.Reader:
    return ocr.Reader()
