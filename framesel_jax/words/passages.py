"""Groups the lines of a transcript into passages to match, or an excerpt to send to a model."""

import math
from collections.abc import Sequence

import numpy as np

from framesel_jax.support.clock import time_code
from framesel_jax.words.lines import Line
from framesel_jax.words.sources import Transcript

# A passage begins every so many seconds and lasts twice as long, so neighbours overlap by half.
STEP_SECONDS = 15.0
# An answer tends to follow the words that match the question, so the distance of a line that comes
# after a moment is multiplied by this.
AFTER_SHARE = 0.5
GAP = "[...]"


def passages(lines: Sequence[Line]) -> list[Line]:
    """Joins `lines` into overlapping passages of about 30 seconds, each returned as one `Line`.

    Each line is in two passages, except near the start or end of a stretch of speech, where it is
    in one.
    """
    steps: dict[int, list[Line]] = {}
    for line in lines:
        steps.setdefault(math.floor((line.start + line.end) / 2 / STEP_SECONDS), []).append(line)
    found = []
    for step in sorted(steps):
        if step + 1 in steps or step - 1 not in steps:
            kept = steps[step] + steps.get(step + 1, [])
            end = max(line.end for line in kept)
            found.append(Line(kept[0].start, end, " ".join(line.text for line in kept)))
    return found


def main_lines(transcripts: Sequence[Transcript]) -> list[Line]:
    """Merges several transcripts of one video into one list of lines, in order of time.

    It takes the transcript with the most lines, and adds the lines of the others that fall in its
    pauses.
    """
    kept: list[Line] = []
    for each in sorted(transcripts, key=lambda each: -len(each.lines)):
        spans = spans_of(kept)
        kept += [line for line in each.lines if not is_translation(line, spans)]
    return sorted(kept)


def spans_of(lines: Sequence[Line]) -> np.ndarray:
    """Returns the start and end seconds of n lines, as the two rows of an array [2, n]."""
    return np.array([line[:2] for line in lines]).reshape(-1, 2).T


def is_translation(line: Line, spans: np.ndarray) -> bool:
    """Returns whether a transcript's `line` is taken to repeat another transcript, in translation.

    It is if the other transcript's lines cover at least half of its time. `spans` [2, n] holds the
    start and end seconds of those lines.
    """
    shared = np.minimum(spans[1], line.end) - np.maximum(spans[0], line.start)
    return bool((shared >= 0).any() and 2 * shared.clip(0).sum() >= line.end - line.start)


def timed(line: Line) -> str:
    """Formats a line as one row of a transcript: its start time in brackets, then its text."""
    return f"[{time_code(max(line.start, 0), 0)}] {' '.join(line.text.split())}"


def around(lines: Sequence[Line], moments: np.ndarray, limit: int) -> list[str]:
    """Formats a transcript for a language model, keeping the `lines` nearest to `moments` if long.

    `moments` [m] are the seconds of interest. Each line that is kept becomes one string with its
    start time and text, and together they fit in `limit` characters. The string "[...]" stands for
    each run of omitted lines. The list is empty if not even the nearest line fits.
    """
    rows = [timed(line) for line in lines]
    starts, ends = spans_of(lines)[..., None]
    distances = np.maximum(AFTER_SHARE * (starts - moments), moments - ends).min(axis=1)
    order = np.argsort(distances, kind="stable")
    kept = set(order[np.cumsum([len(rows[n]) + 1 for n in order]) <= limit].tolist())
    # The first row of each omitted run is shown too, as a GAP.
    shown = (n for n in range(len(rows)) if n in kept or n - 1 in kept or n == 0)
    return [rows[n] if n in kept else GAP for n in shown] if kept else []
