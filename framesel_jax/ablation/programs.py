"""Compiles and runs the selectors of a sweep.

Settings that differ only in numeric parameters share one compiled program, and a step that is
identical in several settings runs once.
"""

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

# Compiling takes most of a sweep's time, so XLA's costlier optimisations are turned off. On a CPU
# these programs run no slower without them.
CPU_OPTIONS = {
    "xla_backend_optimization_level": 1,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_parallel_codegen_split_count": 1,
}


class _Program(NamedTuple):
    """One stage of computation in n settings of a sweep, which a single compiled call runs for all.

    A selector runs as a series of stages, or steps. `stacked` is n steps of the same structure,
    with their numeric parameters stacked along a first axis. `sources` [n] says which of the
    previous stage's results each of them takes as its input.
    """

    stacked: Any
    sources: np.ndarray


class _WholeSelector(PyTree):
    """A wrapper that lets a sweep run a whole `selector` as a single stage of computation.

    It is for selectors that are not split into stages that settings could share. Calling it returns
    the indices of the picked candidates.
    """

    selector: Selector
    needs_budget = True

    def __call__(self, timeline: Timeline, nothing: None, budget: int) -> Any:
        return self.selector(timeline, budget).indices


class _LastStep(PyTree):
    """A wrapper of `step`, the final stage of a selector's computation, for use in a sweep.

    Calling it runs that stage, and converts the resulting ranks to the picked candidates' indices.
    """

    step: Step
    needs_budget = True

    def __call__(self, timeline: Timeline, previous: Any, budget: int) -> Array:
        return greedy.ranks_to_indices(self.step(timeline, previous, budget), budget)


class _Redundancy(PyTree):
    """The last stage of a sweep's computation, which measures how alike the picked frames are.

    Calling it with a timeline and the picked candidates' indices returns their redundancy metric.
    """

    def __call__(self, timeline: Timeline, indices: Array, budget: int) -> Array:
        return jax.numpy.asarray(redundancy(indices, timeline))


def steps_of(selector: Selector) -> list[Step]:
    """Splits a `selector` into the consecutive stages of its computation, which a sweep can share.

    Each stage takes the previous one's result, and the last returns the picked candidates' indices.
    A selector that has user code, has a fusion or defines no stages is returned as a single stage.
    """
    if has_user_code(selector) or selector.fusion or not isinstance(selector, HasSteps):
        return [_WholeSelector(selector)]
    *earlier, last = selector.steps()
    return [*earlier, _LastStep(last)]


class Chain:
    """A compiled runner for several `selectors` of a sweep that have the same sequence of stages.

    It runs the first stage of all the selectors, then the second, and so on. Stages that differ
    only in numeric parameters share one compiled program, and identical ones are computed once.
    """

    def __init__(self, selectors: Sequence[Selector]) -> None:
        self._levels: list[list[_Program]] = []
        self._compiled: set[tuple[int, int]] = set()
        # For each selector, the index of its result among the results of the last level.
        self._places = [0] * len(selectors)
        for steps in zip(*map(steps_of, selectors), strict=True):
            self._add_level(steps)

    def _add_level(self, steps: Sequence[Step]) -> None:
        # Steps of one shape share a program. If they also have the same input and the same numbers
        # (their `identity`), they share a result.
        alike: dict[Any, dict[Any, tuple[Step, int]]] = collections.defaultdict(dict)
        keys = []
        for step, source in zip(steps, self._places, strict=True):
            numbers = tuple(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(step))
            shape, identity = shape_of(step), (source, numbers)
            alike[shape][identity] = step, source
            keys.append((shape, identity))
        order = [(shape, identity) for shape, members in alike.items() for identity in members]
        places = {key: place for place, key in enumerate(order)}
        self._places = [places[key] for key in keys]
        level = []
        for members in alike.values():
            distinct, sources = zip(*members.values(), strict=True)
            stacked = jax.tree.map(_stack, *distinct)
            level.append(_Program(stacked, np.array(sources)))
        self._levels.append(level)

    def __call__(self, batch: Timeline, budget: int) -> tuple[np.ndarray, np.ndarray]:
        """Runs the S selectors on a `batch` of B timelines.

        Returns the picked indices [B, S, budget] and their redundancy [B, S].
        """
        results = None
        for level in self._levels:
            start = functools.partial(_start, batch=batch, results=results, budget=budget)
            if (batch.size, budget) in self._compiled:
                parts = [*map(start, level)]
            else:
                # Compile in parallel: a program uses only one core, and other batches wait for all.
                parts = [*in_parallel(hardware.with_assumed_hardware(start), level, cores())]
            results = jax.tree.map(lambda *each: np.concatenate(each, 1), *jax.device_get(parts))
        self._compiled.add((batch.size, budget))
        indices = np.asarray(results)
        run = _jitted(hardware.current().accelerator)
        measured = run(_Redundancy(), batch, sharding.split(indices), 0, indices.shape[1])
        return indices[:, self._places], np.asarray(measured)[:, self._places]


def kind_of(selector: Selector) -> Any:
    """Returns a key that is equal for selectors that a sweep can compile and run together.

    Those are selectors whose stages of computation have the same types, in the same order. For a
    selector with a single stage, its structure and array shapes must match.
    """
    steps = steps_of(selector)
    return shape_of(steps[0]) if len(steps) == 1 else tuple(map(type, steps))


def shape_of(step: Step) -> Any:
    """Returns the pytree structure and array shapes of `step`, one stage of a selector.

    Stages for which these are equal can share one compiled program.
    """
    leaves, structure = jax.tree.flatten(step)
    return structure, tuple(map(np.shape, leaves))


@jax.jit
def redundancy(indices: Array, timeline: Timeline) -> Array:
    """Returns the redundancy of the frames at `indices`, or NaN if the timeline has no features."""
    if timeline.features is None:
        return jax.numpy.full((), np.nan)
    return metrics.redundancy(indices, timeline.features)


def _stack(*leaves: Any) -> np.ndarray:
    """Stacks the values that one selector parameter has in several settings into one array.

    Floats become float32, so that JAX's 64-bit mode does not change which frames are picked.
    """
    stacked = np.array(leaves)
    return stacked.astype(np.float32) if stacked.dtype == np.float64 else stacked


def _start(program: _Program, batch: Timeline, results: Any, budget: int) -> Any:
    """Starts one stage of several selectors on a `batch` of timelines, without waiting for it.

    `program` holds that stage's parameters for each selector, and says which of the previous
    stage's `results` each takes as input. The output is returned as JAX arrays that may still be
    computing.
    """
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
    """Runs one stage of computation of `count` selectors on a `batch` of B timelines.

    `stacked` is that stage, with the selectors' parameters stacked along a first axis. `earlier`
    holds each selector's result from its previous stage. Both `earlier` and the output have the
    shape [B, count, ...].
    """

    def one_video(stacked: Any, video: Any) -> Any:
        timeline, given = video

        def one_setting(setting: Any) -> Any:
            step, result, _ = setting
            with jax.enable_x64(False):
                return step(timeline, result, budget)

        # `np.arange` gives the mapped axis its length even if a step has no numeric parameters.
        return batching.map_axis(one_setting, (stacked, given, np.arange(count)))

    return batching.map_sharded(one_video, stacked, (batch, earlier))
