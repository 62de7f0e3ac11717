"""Many settings over a store. Settings that differ only in numbers share one program."""

import collections
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array
from tqdm import tqdm

from framesel_jax import batching, metrics
from framesel_jax.ablation import hosts
from framesel_jax.ablation.results import Picks, SweepResult
from framesel_jax.ablation.settings import expand
from framesel_jax.core.threads import in_parallel
from framesel_jax.core.timeline import Timeline
from framesel_jax.core.wavelets import filter_bank
from framesel_jax.errors import InputError, check_budget
from framesel_jax.io.files import PathLike
from framesel_jax.io.store import Store
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.mec import MEC
from framesel_jax.selectors.wfs import WFS

SMALLEST_BUCKET = 256


def sweep(
    store: Store | PathLike,
    selectors: Any,
    budgets: int | Sequence[int] = 16,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    shard: tuple[int, int] = (0, 1),
    progress: bool = False,
) -> SweepResult:
    """Runs every setting at every budget on every question of `store`.

    Args:
      store: from `framesel extract`.
      selectors: a selector or method name, a list of them, or a mapping from names to them.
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
    picks = {budget: Picks.empty(len(settings), len(store), budget) for budget in budgets}
    durations = np.full(len(store), np.nan)
    needs_cues = any(isinstance(s, MEC) or not isinstance(s, Selector) for s in settings.values())
    groups = _groups(list(settings.values()))
    in_flight: dict[int, tuple[int, np.ndarray, np.ndarray]] = {}

    def timelines() -> Iterator[Timeline]:
        for number, curve in enumerate(store.curves(needs_cues, shard)):
            durations[curve.position] = curve.duration
            in_flight[number] = (curve.position, curve.frames, curve.times)
            yield curve.timeline

    def tasks() -> Iterator[tuple[Any, ...]]:
        for numbers, stacked in batching.chunks(timelines(), _coarse_bucket):
            curves, batch = [in_flight.pop(number) for number in numbers], stacked()
            yield from ((curves, batch, *group, budget) for group in groups for budget in budgets)
            bar.update(len(numbers))

    def run(task: tuple[Any, ...]) -> None:
        curves, batch, members, stacked, budget = task
        indices, redundancy = jax.device_get(_select(stacked, batch, budget, len(members)))
        for row, (position, frames, times) in enumerate(curves):
            picked = indices[row] >= 0
            picks[budget].frames[members, position] = np.where(picked, frames[indices[row]], -1)
            picks[budget].times[members, position] = np.where(picked, times[indices[row]], np.nan)
            picks[budget].redundancy[members, position] = redundancy[row]

    with tqdm(
        total=len(store) // shard[1], unit=" questions", disable=None if progress else True
    ) as bar:
        collections.deque(in_parallel(run, tasks(), batching.workers()), maxlen=0)
    return SweepResult(store, settings, picks, durations)


def sweep_over_hosts(
    stores: Sequence[Store], settings: dict[str, Method], budgets: Sequence[int], folder: Path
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


def _coarse_bucket(length: int) -> int:
    """Powers of four: a sweep compiles once for each bucket and each structure of selector."""
    size = SMALLEST_BUCKET
    while size < length:
        size *= 4
    return size


def _groups(selectors: Sequence[Method]) -> list[tuple[list[int], Any]]:
    """Selectors of one structure, by their places in the list and stacked along a new axis."""
    groups: dict[Any, dict[int, Any]] = collections.defaultdict(dict)
    for place, selector in enumerate(selectors):
        if isinstance(selector, WFS):  # As arrays, wavelets of one length are just other numbers.
            selector = selector.replace(wavelet=filter_bank(selector.wavelet))
        tree = batching.as_pytree(selector)
        leaves, structure = jax.tree.flatten(tree)
        groups[structure, tuple(map(np.shape, leaves))][place] = tree
    return [
        (list(group), jax.tree.map(lambda *leaves: np.array(leaves), *group.values()))
        for group in groups.values()
    ]


@functools.partial(jax.jit, static_argnames=("budget", "count"))
def _select(stacked: Any, batch: Timeline, budget: int, count: int) -> tuple[Array, Array]:
    """Indices [B, count, budget] and redundancy [B, count] for `count` stacked selectors."""

    def one_video(stacked: Any, timeline: Timeline) -> tuple[Array, Array]:
        def one_setting(setting: tuple[Any, Array]) -> tuple[Array, Array]:
            indices = setting[0](timeline, budget).indices
            if timeline.features is None:
                return indices, jax.numpy.full((), np.nan)
            return indices, metrics.redundancy(indices, timeline.features)

        # The counter gives the axis its length when a selector has no numbers at all.
        return batching.map_axis(one_setting, (stacked, np.arange(count)))

    return batching.map_sharded(one_video, stacked, batch)
