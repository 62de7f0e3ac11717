"""The ways to get from a video to picks: encode everything, probe and zoom, or sample sparsely.

Each is a generator that yields the frames it needs scored next. `run` advances those of several
questions together, so that they share every pass over the video.
"""

import contextlib
import threading
from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from framesel_jax.core.discovery import is_zoom_offset
from framesel_jax.core.timeline import Timeline
from framesel_jax.errors import InputError
from framesel_jax.pipeline import sparse
from framesel_jax.pipeline.bank import FrameBank
from framesel_jax.pipeline.sampling import Sampling, even_probes, extend_farthest
from framesel_jax.selectors.base import Method
from framesel_jax.selectors.joint import select_joint
from framesel_jax.selectors.mec import MEC
from framesel_jax.selectors.wfs import WFS


class Task(NamedTuple):
    """One frame set to find: for one query, for several jointly, or for none."""

    bank: FrameBank
    queries: Sequence[str]
    method: Method
    budget: int


class Outcome(NamedTuple):
    """The frame numbers `picked`, in pick order, from the `candidates` behind `timeline`."""

    picked: np.ndarray
    candidates: np.ndarray
    timeline: Timeline


Strategy = Generator[np.ndarray, None, Outcome]


def run(bank: FrameBank, strategies: Sequence[Strategy]) -> list[Outcome]:
    """Advances the `strategies` in step, scoring what they ask for."""
    outcomes: dict[int, Outcome] = {}
    while len(outcomes) < len(strategies):
        requests = [np.zeros(0, np.int64)]
        for number, strategy in enumerate(strategies):
            try:
                if number not in outcomes:
                    requests.append(next(strategy))
            except StopIteration as finished:
                outcomes[number] = finished.value
        bank.ensure(np.concatenate(requests))
    return [outcomes[number] for number in range(len(strategies))]


def choose(tasks: Sequence[Task], sampling: Sampling) -> list[Strategy]:
    """The strategy that `sampling` means for `tasks`, which differ only in their queries."""
    bank, _, method, budget = tasks[0]
    video = bank.video
    if isinstance(method, MEC) and sampling.mode in ("auto", "sparse"):
        count = int(method.probe_count(video.duration))
        if sampling.mode == "auto":
            probes = even_probes(video, count)
        else:
            candidates = sampling.candidates(video, count)
            probes = candidates[sparse.representatives(bank.thumbnails(candidates), count)]
        return [probe_and_zoom(task, method, probes) for task in tasks]
    # MEC's candidates must not depend on the budget, or rankings would not nest.
    candidates = sampling.candidates(video, 1 if isinstance(method, MEC) else budget)
    if isinstance(method, WFS) and not callable(method.signal):
        # Its seconds of compilation fit beside loading the text tower, which takes one core too.
        threading.Thread(target=method, args=(bank.blank_timeline(len(candidates)), 1)).start()
    if bank.scorer is not None:
        bank.scorer.prepare([query for task in tasks for query in task.queries])
    allowance = sparse.allowance(len(candidates), sampling.share, budget)
    if sampling.mode != "sparse" or allowance == len(candidates) or bank.scorer is None:
        return [encode_all(task, candidates) for task in tasks]
    thumbnails = bank.thumbnails(candidates)
    # Picks that need a score of their own may use up to `budget` of the allowance.
    first = sparse.representatives(
        thumbnails, min(int(sparse.FIRST_PASS * allowance), allowance - budget)
    )
    return [encode_few(task, candidates, thumbnails, first, allowance - budget) for task in tasks]


def encode_all(task: Task, candidates: np.ndarray, probes: np.ndarray | None = None) -> Strategy:
    """Scores every candidate. If they run out, the frames farthest in time follow."""
    yield candidates
    video, relevance = task.bank.video, task.bank.relevance(candidates, task.queries)
    timeline = task.bank.timeline(candidates, relevance.max(axis=0))
    if probes is not None:
        timeline = timeline.replace(probes=probes)
    picked = candidates[pick(task, timeline, relevance)]
    if len(picked) == len(candidates):
        picked = extend_farthest(video.times, picked, min(task.budget, len(video)))
    yield picked
    return Outcome(picked, candidates, timeline)


def probe_and_zoom(task: Task, method: MEC, probes: np.ndarray) -> Strategy:
    """MEC's discovery: score the probes, then only the frames around the anchors."""
    yield probes
    relevance = task.bank.relevance(probes, task.queries).max(axis=0)
    anchors = method.anchors(task.bank.timeline(probes, relevance))
    pool = [probes]
    for left in np.flatnonzero(anchors[:-1] | anchors[1:]):
        gap = probes[left + 1] - probes[left]
        pool.append(
            probes[left] + np.flatnonzero(is_zoom_offset(np.arange(gap), gap, int(method.zoom)))
        )
    candidates = np.sort(np.concatenate(pool))
    return (yield from encode_all(task, candidates, np.isin(candidates, probes)))


def encode_few(
    task: Task, candidates: np.ndarray, thumbnails: np.ndarray, scored: np.ndarray, allowance: int
) -> Strategy:
    """Refines the `scored` positions up to `allowance`, and lets them stand in for the rest."""
    bank = task.bank
    yield candidates[scored]
    for passes_left in range(sparse.REFINEMENTS, 0, -1):
        relevance = bank.relevance(candidates[scored], task.queries).max(axis=0)
        more = sparse.refine(
            thumbnails, scored, relevance, (allowance - len(scored)) // passes_left
        )
        scored = np.union1d(scored, more)
        yield candidates[more]
    # The selector sees every candidate, so that durations and distances keep their meaning.
    stand_in, _ = sparse.stand_ins(thumbnails, scored)
    relevance = bank.relevance(candidates[scored], task.queries)[:, stand_in]
    timeline = bank.timeline(candidates, relevance.max(axis=0), candidates[scored[stand_in]])
    picked = candidates[sparse.prefer_scored(pick(task, timeline, relevance), scored[stand_in])]
    yield picked
    return Outcome(picked, candidates, timeline)


def pick(task: Task, timeline: Timeline, relevance: np.ndarray) -> np.ndarray:
    """The positions that the task's method picks, given each query's `relevance` [Q, N]."""
    if len(relevance) > 1:
        selection = select_joint(task.method, timeline, relevance, task.budget)
    else:
        selection = task.method(timeline, task.budget)
    with contextlib.suppress(AttributeError, IndexError):
        picks = np.asarray(selection.indices)
        picks = picks[picks >= 0]
        in_range = picks.dtype.kind in "iu" and (picks < timeline.size).all()
        if in_range and 0 < len(picks) == len(set(picks.tolist())) <= task.budget:
            return picks
    raise InputError("a method must return a Selection of at most `budget` distinct positions")
