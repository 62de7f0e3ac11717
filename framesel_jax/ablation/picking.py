"""Picks the frames of every setting of a sweep, at every budget, on one score store."""

import collections
import functools
import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from framesel_jax.ablation import programs
from framesel_jax.ablation.results import Picks, StoreResult
from framesel_jax.ablation.setting_data import Setting
from framesel_jax.ablation.shards import Shard
from framesel_jax.ablation.store import Curve, Store
from framesel_jax.core.channels import COSINE, DRAW, LABELLED
from framesel_jax.core.noise import draw_channel
from framesel_jax.core.padding import layout, pad
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors import batching
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.mec import MEC
from framesel_jax.selectors.needs import draws, needs_cosines, reads_facets
from framesel_jax.selectors.oracle import labelled, wants_labels
from framesel_jax.selectors.origin import has_user_code, label
from framesel_jax.selectors.padded import runs_padded
from framesel_jax.selectors.parameters import fusion_over
from framesel_jax.selectors.protocols import frames_for
from framesel_jax.support.errors import InputError

SMALLEST_BUCKET = 256
_log = logging.getLogger(__name__)


class Group(NamedTuple):
    """Some settings of a sweep whose selectors are alike enough to be compiled and run together.

    Attributes:
      places: the settings' indices in the sweep.
      chain: their compiled steps. It is None for a setting that cannot be compiled, which is alone
        in its group.
    """

    places: list[int]
    chain: programs.Chain | None


def pick_all(
    store: Store,
    settings: Sequence[tuple[Setting, Selector]],
    budgets: Sequence[int],
    shard: Shard,
    progress: bool,
) -> StoreResult:
    """Runs each of the `settings` at each of the `budgets`, on the videos of one `shard`.

    It returns the frames that they picked for each question of the `store`. `progress` says whether
    to show a progress bar.
    """
    selectors = [selector for _, selector in settings]
    most = {budget: max(frames_for(each, budget) for each in selectors) for budget in budgets}
    picks = {budget: Picks.empty(len(settings), len(store), most[budget]) for budget in budgets}
    durations, encoded = np.full((2, len(store)), np.nan)
    checksums = np.full(len(store), -1)
    listed = [
        each.with_fusion(fusion_over(each, store.weights)) if each.fusion else each
        for each in selectors
    ]
    notes = []
    if any(each.fusion and each.fusion.rules for each in listed) and not store.has_facets:
        notes.append(f"{store.folder.name} has no facets to switch; extract with --planner=rules.")
    in_flight: dict[int, Curve] = {}
    plans: dict[Any, list[Group]] = {}
    one_by_one = functools.cache(lambda place, budget: batching.OneByOne(listed[place], budget))

    def timelines() -> Iterator[Timeline]:
        for number, curve in enumerate(store.curves(_read_by(listed), shard)):
            durations[curve.position] = curve.duration
            encoded[curve.position] = curve.encoded
            checksums[curve.position] = curve.checksum
            timeline, question = curve.timeline, store.questions[curve.position]
            if any(map(draws, listed)):
                stream = draw_channel(timeline.size, question.video, question.query, curve.checksum)
                timeline = timeline.with_channels(**{DRAW: stream})
            if any(map(wants_labels, listed)):
                scenes = labelled(curve.times, question.spans)
                timeline = timeline.with_channels(**{LABELLED: scenes})
            in_flight[number] = curve._replace(timeline=timeline)
            yield timeline

    def record(curve: Curve, places: list[int], budget: int, indices: Any, redundancy: Any) -> None:
        """Writes the candidate `indices` that the settings at `places` picked into `picks`."""
        found = picks[budget]
        picked = indices >= 0
        found.frames[places, curve.position, : picked.shape[-1]] = np.where(
            picked, curve.frames[indices], -1
        )
        found.times[places, curve.position, : picked.shape[-1]] = np.where(
            picked, curve.times[indices], np.nan
        )
        found.redundancy[places, curve.position] = redundancy
        # With fewer candidates than the budget, frames are spread evenly over the video. The WFS-SB
        # authors do the same, since their evaluation needs K frames.
        if len(curve.frames) < budget:
            frames, times = curve.spread(budget)
            if len(frames) > len(curve.frames):
                found.frames[places, curve.position, : len(frames)] = frames
                found.times[places, curve.position, : len(frames)] = times

    def tasks() -> Iterator[tuple[list[Curve], Timeline, Group, int]]:
        """Yields the work of the compiled groups, and runs the other settings itself."""
        for numbers, stacked in batching.chunks(timelines(), _coarse_bucket):
            curves = [in_flight.pop(number) for number in numbers]
            batch = functools.cache(stacked)
            if (fields := layout(curves[0].timeline)) not in plans:
                _check_cosines(listed, store, curves[0].timeline)
                notes.extend(_lacking_cues(listed, store, curves[0].timeline))
                plans[fields] = _groups(listed, curves[0].timeline)
            for group, budget in itertools.product(plans[fields], budgets):
                if group.chain:
                    yield curves, batch(), group, budget
                    continue
                # The user's NumPy code runs here, on the caller's thread.
                for curve in curves:
                    selector = listed[group.places[0]]
                    select = one_by_one(group.places[0], frames_for(selector, budget))
                    indices = select(_visible_to(selector, curve.timeline))
                    redundancy = programs.redundancy(indices, pad(curve.timeline))
                    record(curve, group.places, budget, indices, redundancy)
            bar.update(len(numbers))

    def run(task: tuple[list[Curve], Timeline, Group, int]) -> None:
        curves, batch, (places, chain), budget = task
        assert chain
        count = frames_for(listed[places[0]], budget)
        batch = _visible_to(listed[places[0]], batch)
        indices, redundancy = chain(batch, count)
        for column, place in enumerate(places):
            found = indices[: len(curves), column]
            batching.check_batch(listed[place], found, [curve.timeline for curve in curves])
        for row, curve in enumerate(curves):
            record(curve, places, budget, indices[row], redundancy[row])

    hidden = None if progress else True
    with tqdm(total=len(store) // shard[1], unit=" questions", disable=hidden) as bar:
        batching.run_chunks(run, tasks())
    notes = list(dict.fromkeys(notes))
    for note in notes:
        _log.warning("%s", note)
    named = [setting for setting, _ in settings]
    return StoreResult(store, named, selectors, picks, durations, encoded, checksums, notes)


def _visible_to(selector: Selector, timeline: Timeline) -> Timeline:
    """Returns the timeline without the labelled evidence, unless the selector is an oracle."""
    if wants_labels(selector):
        return timeline
    return timeline.unchecked(
        channels={k: v for k, v in timeline.channels.items() if k != LABELLED}
    )


def _coarse_bucket(length: int) -> int:
    """Returns the size to which a timeline of `length` candidates is padded: a power of four.

    The sizes are far apart because a sweep compiles once for each size and structure of selector.
    """
    size = SMALLEST_BUCKET
    while size < length:
        size *= 4
    return size


def _read_by(selectors: Sequence[Selector]) -> set[str] | None:
    """Returns the names of the arrays that the `selectors` may read, or None to load them all.

    The features are always among them, since the redundancy metric needs them.
    """
    if any(selector.READS is None or has_user_code(selector) for selector in selectors):
        return None
    fused = (selector.fusion.weights for selector in selectors if selector.fusion)
    facets = ["facets"] if any(reads_facets(selector) for selector in selectors) else []
    return {"features", *facets}.union(*fused, *(selector.READS or () for selector in selectors))


def _check_cosines(selectors: Sequence[Selector], store: Store, example: Timeline) -> None:
    """Raises an error if a selector needs raw image-text cosines, and the `store` lacks them.

    Only a scorer that embeds images and texts separately gives such cosines. `example` is one of
    the store's timelines. If it has no features either, nothing is raised.
    """
    needing = [label(selector) for selector in selectors if needs_cosines(selector)]
    if needing and example.features is not None and COSINE not in example.channels:
        raise InputError(f"{needing[0]} needs a dual encoder's cosines, which {store.folder} lacks")


def _lacking_cues(selectors: Sequence[Selector], store: Store, example: Timeline) -> list[str]:
    """Returns a warning, in a list, if MEC is among the `selectors` and the `store` lacks its cues.

    The cues are the grey thumbnails and the observability, and are looked for in `example`, one of
    the store's timelines. The list is empty if there is nothing to warn of.
    """
    lacking = [name for name in ("appearance", "observability") if getattr(example, name) is None]
    if not (lacking and any(isinstance(selector, MEC) for selector in selectors)):
        return []
    return [
        f"The store {store.folder.name} has no {' or '.join(lacking)}, so MEC's mixture goes "
        "without; `extract` measures both from the videos."
    ]


def _groups(selectors: Sequence[Selector], example: Timeline) -> list[Group]:
    """Groups the selectors that can share compiled programs on timelines shaped like `example`."""
    alike: dict[Any, dict[int, Selector]] = collections.defaultdict(dict)
    groups = []
    for place, selector in enumerate(selectors):
        if runs_padded(selector, _visible_to(selector, example)):
            alike[programs.kind_of(selector)][place] = selector
        else:
            groups.append(Group([place], None))
    return groups + [Group([*each], programs.Chain([*each.values()])) for each in alike.values()]
