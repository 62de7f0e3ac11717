"""Lines of speech, joined into what is matched or sent as a whole."""

import math
from collections.abc import Sequence

import numpy as np

from framesel_jax.support.clock import time_code
from framesel_jax.words.lines import Line
from framesel_jax.words.sources import Transcript

# A passage begins this often, and lasts twice as long.
STEP_SECONDS = 15.0
# An answer tends to follow its match, so seconds after a moment count this much.
AFTER_SHARE = 0.5
GAP = "[...]"


def passages(lines: Sequence[Line]) -> list[Line]:
    """Overlapping stretches of speech. Each line is in two, unless it stands at a pause."""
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
    """The longest transcript, with the lines of the others that fall in its pauses."""
    kept: list[Line] = []
    for each in sorted(transcripts, key=lambda each: -len(each.lines)):
        spans = spans_of(kept)
        kept += [line for line in each.lines if not is_translation(line, spans)]
    return sorted(kept)


def spans_of(lines: Sequence[Line]) -> np.ndarray:
    """[2, n] their starts and their ends."""
    return np.array([line[:2] for line in lines]).reshape(-1, 2).T


def is_translation(line: Line, spans: np.ndarray) -> bool:
    """Whether most of its time is taken by the `spans` [2, n] of another transcript."""
    shared = np.minimum(spans[1], line.end) - np.maximum(spans[0], line.start)
    return bool((shared >= 0).any() and 2 * shared.clip(0).sum() >= line.end - line.start)


def timed(line: Line) -> str:
    """One row of a transcript."""
    return f"[{time_code(max(line.start, 0), 0)}] {' '.join(line.text.split())}"


def around(lines: Sequence[Line], moments: np.ndarray, limit: int) -> list[str]:
    """Rows for all the `lines` if they fit in `limit` characters, or for those near `moments`."""
    rows = [timed(line) for line in lines]
    starts, ends = spans_of(lines)[..., None]
    distances = np.maximum(AFTER_SHARE * (starts - moments), moments - ends).min(axis=1)
    order = np.argsort(distances, kind="stable")
    kept = set(order[np.cumsum([len(rows[n]) + 1 for n in order]) <= limit].tolist())
    shown = (n for n in range(len(rows)) if n in kept or n - 1 in kept or n == 0)
    return [rows[n] if n in kept else GAP for n in shown] if kept else []
