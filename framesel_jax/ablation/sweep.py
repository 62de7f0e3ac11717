"""Many settings over a store. Settings that differ only in numbers share one program."""

import collections
import functools
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from tqdm import tqdm

from framesel_jax import batching, metrics
from framesel_jax.ablation import hosts
from framesel_jax.ablation.results import Picks, SweepResult
from framesel_jax.ablation.settings import Methods, expand
from framesel_jax.core.channels import COSINE, LABELLED
from framesel_jax.core.padding import layout, pad
from framesel_jax.core.timeline import Timeline
from framesel_jax.errors import InputError, check_budget
from framesel_jax.files import PathLike
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.oracle import labelled, wants_labels
from framesel_jax.selectors.padded import runs_padded
from framesel_jax.storage.store import Curve, Store

SMALLEST_BUCKET = 256
_log = logging.getLogger(__name__)


class Group(NamedTuple):
    """Settings that share a program: their `places`, and their leaves `stacked` on a new axis.

    A selector that cannot be compiled is a group of its own, with nothing stacked.
    """

    places: list[int]
    stacked: Any


def sweep(
    store: Store | PathLike,
    selectors: Methods,
    budgets: int | Sequence[int] = 16,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    shard: tuple[int, int] = (0, 1),
    progress: bool = False,
) -> SweepResult:
    """Runs every setting at every budget on every question of `store`.

    Args:
      store: from `framesel extract`.
      selectors: a method (a selector, function or name), a list of them, or a mapping of them.
      budgets: one or several.
      grid: values for parameters, such as {"mmr_lambda": [0.3, 0.5]}. Each selector is run at
        every combination of those that it has.
      shard: (i, n) to do only the i-th of n shares of the videos.
      progress: report progress on stderr.
    """
    store = store if isinstance(store, Store) else Store(store)
    settings = expand(selectors, grid)
    budgets = list(dict.fromkeys(map(check_budget, np.atleast_1d(budgets).tolist())))
    if not budgets:
        raise InputError("the sweep has no budget")
    most = {budget: max(s.frames_for(budget) for s in settings.values()) for budget in budgets}
    picks = {budget: Picks.empty(len(settings), len(store), most[budget]) for budget in budgets}
    durations, encoded = np.full((2, len(store)), np.nan)
    listed = [
        each.unchecked(fusion=each.fusion_over(store.weights)) if each.fusion else each
        for each in settings.values()
    ]
    if any(each.fusion and each.fusion.rules for each in listed) and not store.has_facets:
        _log.warning("%s has no facets to switch; extract with --planner=rules", store.folder)
    in_flight: dict[int, Curve] = {}
    plans: dict[Any, list[Group]] = {}
    one_by_one = functools.cache(lambda place, budget: batching.OneByOne(listed[place], budget))

    def timelines() -> Iterator[Timeline]:
        for number, curve in enumerate(store.curves(_read_by(listed), shard)):
            durations[curve.position] = curve.duration
            encoded[curve.position], timeline = curve.encoded, curve.timeline
            if any(map(wants_labels, listed)):
                scenes = labelled(curve.times, store.questions[curve.position].spans)
                timeline = timeline.unchecked(channels={**timeline.channels, LABELLED: scenes})
            in_flight[number] = curve._replace(timeline=timeline)
            yield timeline

    def record(curve: Curve, places: list[int], budget: int, indices: Any, redundancy: Any) -> None:
        found, picked = picks[budget], indices >= 0
        found.frames[places, curve.position, : picked.shape[-1]] = np.where(
            picked, curve.frames[indices], -1
        )
        found.times[places, curve.position, : picked.shape[-1]] = np.where(
            picked, curve.times[indices], np.nan
        )
        found.redundancy[places, curve.position] = redundancy
        if len(curve.frames) < budget:  # As the WFS-SB authors do, whose evaluation needs K frames.
            frames, times = curve.spread(budget)
            if len(frames) > len(curve.frames):
                found.frames[places, curve.position, : len(frames)] = frames
                found.times[places, curve.position, : len(frames)] = times

    def tasks() -> Iterator[tuple[list[Curve], Timeline, Group, int]]:
        for numbers, stacked in batching.chunks(timelines(), _coarse_bucket):
            curves, batch = [in_flight.pop(number) for number in numbers], functools.cache(stacked)
            if (fields := layout(curves[0].timeline)) not in plans:
                _check_cosines(listed, store, curves[0].timeline)
                plans[fields] = _groups(listed, curves[0].timeline)
            for group, budget in itertools.product(plans[fields], budgets):
                if group.stacked is not None:
                    yield curves, batch(), group, budget
                    continue
                # The user's NumPy code runs here, on the caller's thread.
                for curve in curves:
                    selector = listed[group.places[0]]
                    own = one_by_one(group.places[0], selector.frames_for(budget))
                    indices = own(_visible_to(selector, curve.timeline))
                    redundancy = _redundancy(indices, pad(curve.timeline))
                    record(curve, group.places, budget, indices, redundancy)
            bar.update(len(numbers))

    def run(task: tuple[list[Curve], Timeline, Group, int]) -> None:
        curves, batch, (places, stacked), budget = task
        count, batch = listed[places[0]].frames_for(budget), _visible_to(listed[places[0]], batch)
        indices, redundancy = jax.device_get(_select(stacked, batch, count, len(places)))
        for column, place in enumerate(places):
            found = indices[: len(curves), column]
            batching.check_batch(listed[place], found, [curve.timeline for curve in curves])
        for row, curve in enumerate(curves):
            record(curve, places, budget, indices[row], redundancy[row])

    hidden = None if progress else True
    with tqdm(total=len(store) // shard[1], unit=" questions", disable=hidden) as bar:
        batching.run_chunks(run, tasks())
    if failed := sum(location.part is None for location in store.locations):
        _log.warning("%d of the store's %d questions have no scores", failed, len(store))
    return SweepResult(store, dict(settings), picks, durations, encoded)


def sweep_over_hosts(
    stores: Sequence[Store], settings: dict[str, Selector], budgets: Sequence[int], folder: Path
) -> list[SweepResult]:
    """Sweeps each store, sharing the videos between processes. Only the first gets the results."""
    number, count = hosts.shard()
    results = [sweep(s, settings, budgets, shard=(number, count), progress=True) for s in stores]
    if number:
        for place, result in enumerate(results):
            result.save_share(folder / f".share-{place}-{number}.safetensors")
    if not hosts.finish():
        return []
    for place, result in enumerate(results):
        for other in range(1, count):
            result.absorb_share(folder / f".share-{place}-{other}.safetensors")
    return results


def _visible_to(selector: Selector, timeline: Timeline) -> Timeline:
    """Without the labels, unless it is an oracle."""
    if wants_labels(selector):
        return timeline
    return timeline.unchecked(
        channels={k: v for k, v in timeline.channels.items() if k != LABELLED}
    )


def _coarse_bucket(length: int) -> int:
    """Powers of four: a sweep compiles once for each bucket and each structure of selector."""
    size = SMALLEST_BUCKET
    while size < length:
        size *= 4
    return size


def _read_by(selectors: Sequence[Selector]) -> set[str] | None:
    """The arrays to load: every one that a selector may read, and features for the redundancy."""
    if any(selector.READS is None or selector.has_user_code for selector in selectors):
        return None
    fused = (selector.fusion.weights for selector in selectors if selector.fusion)
    facets = ["facets"] if any(selector.reads_facets for selector in selectors) else []
    return {"features", *facets}.union(*fused, *(selector.READS or () for selector in selectors))


def _check_cosines(selectors: Sequence[Selector], store: Store, example: Timeline) -> None:
    needing = [selector.label for selector in selectors if selector.NEEDS_COSINES]
    if needing and example.features is not None and COSINE not in example.channels:
        raise InputError(f"{needing[0]} needs a dual encoder's cosines, which {store.folder} lacks")


def _groups(selectors: Sequence[Selector], example: Timeline) -> list[Group]:
    alike: dict[Any, dict[int, Selector]] = collections.defaultdict(dict)
    groups = []
    for place, selector in enumerate(each.as_numbers() for each in selectors):
        if runs_padded(selector, _visible_to(selector, example)):
            leaves, structure = jax.tree.flatten(selector)
            alike[structure, tuple(map(np.shape, leaves))][place] = selector
        else:
            groups.append(Group([place], None))
    for members in alike.values():
        stacked = jax.tree.map(lambda *leaves: np.array(leaves), *members.values())
        groups.append(Group(list(members), stacked))
    return groups


@jax.jit
def _redundancy(indices: Array, timeline: Timeline) -> Array:
    if timeline.features is None:
        return jax.numpy.full((), np.nan)
    return metrics.redundancy(indices, timeline.features)


@functools.partial(jax.jit, static_argnames=("budget", "count"))
def _select(stacked: Any, batch: Timeline, budget: int, count: int) -> tuple[Array, Array]:
    """Indices [B, count, budget] and redundancy [B, count] for `count` stacked selectors."""

    def one_video(stacked: Any, timeline: Timeline) -> tuple[Array, Array]:
        def one_setting(setting: tuple[Any, Array]) -> tuple[Array, Array]:
            indices = setting[0](timeline, budget).indices
            return indices, _redundancy(indices, timeline)

        # The counter gives the axis its length when a selector has no numbers at all.
        return batching.map_axis(one_setting, (stacked, np.arange(count)))

    return batching.map_sharded(one_video, stacked, batch)
