"""Writes the picks of a sweep as keyframe files, as the WFS-SB authors' code reads them."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from framesel_jax.ablation.datasets.rows import Row, write_rows
from framesel_jax.ablation.results import StoreResult
from framesel_jax.ablation.runs import CHECKSUMS, SETTINGS
from framesel_jax.chat.content import character_limit, shortened
from framesel_jax.selectors import protocols
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.protocols import frames_for
from framesel_jax.support import files


def file_stem(name: str) -> str:
    """Returns a setting's name in a form that is safe as the stem of a file."""
    return re.sub(r"[^\w=,.-]+", "_", name).strip("._")[:150]


def write_keyframes(result: StoreResult, folder: Path) -> None:
    """Writes a sweep's picks to `folder`, one `<setting>_k<budget>.json` for each run.

    Two more files describe them: one lists the settings, and one identifies the store, videos and
    curves that the frames were picked from.
    """
    folder.mkdir(parents=True, exist_ok=True)
    store, encoded = result.store, result.frames_encoded()
    has_words = store.made.keys() & {"subtitles", "speech", "evidence"}
    parts = {location.part for location in store.locations if has_words}
    words = {part: store.words(part) for part in parts if part}
    index: dict[str, Row] = {}
    settings, stems = {}, set()
    for place, (setting, made) in enumerate(zip(result.settings, result.made, strict=True)):
        stem = file_stem(setting.name)
        stem += f"_{place}" if stem.lower() in stems else ""
        stems.add(stem.lower())
        settings[stem] = dataclasses.asdict(setting)
        index[stem] = {"setting": setting.name, "file": str(made)}
        if isinstance(made, Selector):
            index[stem] = {
                **setting.parameters,
                "setting": setting.name,
                "method": setting.selector,
            }
            if not np.isnan(encoded[place]).all():
                index[stem]["frames_encoded"] = round(float(np.nanmean(encoded[place])), 1)
        for budget, picks in result.picks.items():
            if (picks.frames[place] >= 0).any():
                write_rows(folder / f"{stem}_k{budget}.json", _rows(result, place, budget, words))
    content = {"made": store.made, "files": index, "settings": settings}
    files.write_json(folder / SETTINGS, content, indent=2)
    sources = {"store": str(store.folder.absolute()), "videos": store.videos()}
    files.write_json(folder / CHECKSUMS, sources | {"curves": result.checksums.tolist()})


def _rows(
    result: StoreResult, place: int, budget: int, words: Mapping[str, Mapping[int, str]]
) -> Iterator[Row]:
    """Yields the rows of one keyframe file: each question's manifest row with its picked frames.

    The picks are those at `budget` of the setting with index `place` in the sweep's `result`.
    `words` gives the speech or screen text at each frame, by the name of the video's file in the
    store and then by frame number.
    """
    frames, times = result.picks[budget].frames[place], result.picks[budget].times[place]
    scales = functools.cache(functools.partial(_size_shares, result.made[place], budget))
    for position, question in enumerate(result.store.questions):
        part, _, error = result.store.locations[position]
        picked = frames[position][frames[position] >= 0]
        order = np.argsort(picked)
        more = {}
        if said := words.get(part or ""):
            texts = (said.get(frame, "") for frame in picked[order].tolist())
            more["keyframe_words"] = [shortened(t, character_limit(len(picked))) for t in texts]
        if (scales(len(picked)) != 1).any():
            more["keyframe_shares"] = scales(len(picked))[order].tolist()
        seconds = times[position][order].tolist()
        yield question.with_frames(picked[order].tolist(), seconds, error, **more)


def _size_shares(setting: Selector | Path, budget: int, count: int) -> np.ndarray:
    """Returns each of `count` picks' width and height, as a fraction of the usual frame size.

    Some methods spend the budget on many small frames. If a video yields fewer frames than such a
    method planned, the small ones are enlarged to use the pixels of `budget` whole frames.
    """
    if isinstance(setting, Path):
        return np.ones(count)
    shares = np.array(protocols.scales(setting, count), float)
    planned = frames_for(setting, budget)
    if planned <= max(budget, count):
        return shares
    # A frame that reaches full size leaves the rest of its pixels to the others.
    for _ in np.unique(shares[shares < 1]):
        if (small := shares < 1).any():
            spare = budget - np.square(shares[~small]).sum()
            growth = np.sqrt(max(1, spare / np.square(shares[small]).sum()))
            shares[small] = np.minimum(1, growth * shares[small])
    return shares
