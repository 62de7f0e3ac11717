"""A sweep's programs. Settings that differ only in numbers share one, and equal steps run once."""

import collections
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from framesel_jax.core import greedy, sharding
from framesel_jax.core.pytree import PyTree
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors import batching, metrics
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.origin import has_user_code
from framesel_jax.selectors.protocols import HasSteps, Step
from framesel_jax.support import hardware
from framesel_jax.support.threads import cores, in_parallel

# Most of a sweep is compiling. On a CPU these programs run no slower without the further passes.
CPU_OPTIONS = {
    "xla_backend_optimization_level": 1,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_parallel_codegen_split_count": 1,
}


class _Program(NamedTuple):
    """Runs n `stacked` steps of one shape. `sources` [n] says which earlier result each takes."""

    stacked: Any
    sources: np.ndarray


class _WholeSelector(PyTree):
    """A selector that has no steps, as one step that gives the indices."""

    selector: Selector
    needs_budget = True

    def __call__(self, timeline: Timeline, nothing: None, budget: int) -> Any:
        return self.selector(timeline, budget).indices


class _LastStep(PyTree):
    """A selector's last step, with its ranks turned into indices."""

    step: Step
    needs_budget = True

    def __call__(self, timeline: Timeline, previous: Any, budget: int) -> Array:
        return greedy.ranks_to_indices(self.step(timeline, previous, budget), budget)


class _Redundancy(PyTree):
    """A further step that measures the redundancy of the indices."""

    def __call__(self, timeline: Timeline, indices: Array, budget: int) -> Array:
        return jax.numpy.asarray(redundancy(indices, timeline))


def steps_of(selector: Selector) -> list[Step]:
    """Returns the steps that give the selector's indices. A user's code is never taken apart."""
    if has_user_code(selector) or selector.fusion or not isinstance(selector, HasSteps):
        return [_WholeSelector(selector)]
    *earlier, last = selector.steps()
    return [*earlier, _LastStep(last)]


class Chain:
    """The steps of some `selectors`, which all have the same functions."""

    def __init__(self, selectors: Sequence[Selector]) -> None:
        self._levels: list[list[_Program]] = []
        self._compiled: set[tuple[int, int]] = set()
        # For each selector, the place of its result among those of the last level.
        self._places = [0] * len(selectors)
        for steps in zip(*map(steps_of, selectors), strict=True):
            self._add_level(steps)

    def _add_level(self, steps: Sequence[Step]) -> None:
        # Steps of one shape share a program. Those of one identity also share a result.
        alike: dict[Any, dict[Any, tuple[Step, int]]] = collections.defaultdict(dict)
        keys = []
        for step, source in zip(steps, self._places, strict=True):
            numbers = tuple(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(step))
            shape, identity = shape_of(step), (source, numbers)
            alike[shape][identity] = step, source
            keys.append((shape, identity))
        order = [(shape, identity) for shape, members in alike.items() for identity in members]
        places = {key: place for place, key in enumerate(order)}
        self._places, level = [places[key] for key in keys], []
        for members in alike.values():
            distinct, sources = zip(*members.values(), strict=True)
            stacked = jax.tree.map(_stack, *distinct)
            level.append(_Program(stacked, np.array(sources)))
        self._levels.append(level)

    def __call__(self, batch: Timeline, budget: int) -> tuple[np.ndarray, np.ndarray]:
        """Each selector's indices [B, S, budget] and their redundancy [B, S]."""
        results = None
        for level in self._levels:
            start = functools.partial(_start, batch=batch, results=results, budget=budget)
            if (batch.size, budget) in self._compiled:
                parts = [*map(start, level)]
            else:  # Each takes one core to compile, and the other chunks wait for them all.
                parts = [*in_parallel(hardware.carried(start), level, cores())]
            results = jax.tree.map(lambda *each: np.concatenate(each, 1), *jax.device_get(parts))
        self._compiled.add((batch.size, budget))
        indices = np.asarray(results)
        run = _jitted(hardware.current().accelerator)
        measured = run(_Redundancy(), batch, sharding.split(indices), 0, indices.shape[1])
        return indices[:, self._places], np.asarray(measured)[:, self._places]


def kind_of(selector: Selector) -> Any:
    """What the selectors of one chain have in common."""
    steps = steps_of(selector)
    return shape_of(steps[0]) if len(steps) == 1 else tuple(map(type, steps))


def shape_of(step: Step) -> Any:
    """Returns all that a step's compiled program depends on, which is all but its numbers."""
    leaves, structure = jax.tree.flatten(step)
    return structure, tuple(map(np.shape, leaves))


@jax.jit
def redundancy(indices: Array, timeline: Timeline) -> Array:
    """NaN without features."""
    if timeline.features is None:
        return jax.numpy.full((), np.nan)
    return metrics.redundancy(indices, timeline.features)


def _stack(*leaves: Any) -> np.ndarray:
    """In single precision, so that `jax_enable_x64` changes no pick."""
    stacked = np.array(leaves)
    return stacked.astype(np.float32) if stacked.dtype == np.float64 else stacked


def _start(program: _Program, batch: Timeline, results: Any, budget: int) -> Any:
    stacked, sources = program
    earlier = sharding.split(jax.tree.map(lambda each: each[:, sources], results))
    run = _jitted(hardware.current().accelerator)
    return run(stacked, batch, earlier, budget if stacked.needs_budget else 0, len(sources))


@functools.cache
def _jitted(accelerator: bool) -> Callable[..., Any]:
    options = None if accelerator else CPU_OPTIONS
    return jax.jit(_run, static_argnums=(3, 4), compiler_options=options)


def _run(
    stacked: Any,
    batch: Timeline,
    earlier: Any,
    budget: int,
    count: int,
) -> Any:
    """[B, count, ...] for `count` stacked selectors, each with its `earlier` result."""

    def one_video(stacked: Any, video: Any) -> Any:
        timeline, given = video

        def one_setting(setting: Any) -> Any:
            step, result, _ = setting
            with jax.enable_x64(False):
                return step(timeline, result, budget)

        # The counter gives the axis its length when a selector has no numbers at all.
        return batching.map_axis(one_setting, (stacked, given, np.arange(count)))

    return batching.map_sharded(one_video, stacked, (batch, earlier))
