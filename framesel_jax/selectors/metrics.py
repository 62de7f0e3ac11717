"""Metrics of how good a selection of frames is. None of them is question-answering accuracy.

All are pure functions that take any number of leading batch axes. A metric that is undefined, such
as recall without spans, is NaN. They share these arguments:
  indices: [..., K] the picks' positions, or -1 for no pick.
  seconds: [..., K] the picks' times, or NaN for no pick.
  spans: [..., S, 2] the start and end of each labelled span in seconds, both inclusive. Unused rows
    hold NaN.
  scenes: [..., S] each span's scene number, from 0 to S - 1. Spans of one scene show the same
    thing, so any one of them is enough. With None, each span is a scene.
"""

import functools

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import loops, masked

COVERAGE_PARTS = 16


@functools.partial(jnp.vectorize, signature="(k),(n)->(k)")
def picked_times(indices: Array, times: Array) -> Array:
    """Returns the times [..., K] of the picked frames, given all the frames' `times` [..., N].

    `indices` [..., K] holds the picks' positions. An entry of -1 means no pick, and gives NaN.
    """
    return jnp.where(indices >= 0, times[indices], jnp.nan)


def _inside(seconds: ArrayLike, spans: ArrayLike) -> Array:
    """Returns a mask [..., S, K] of whether each of S time spans contains each of K times.

    `seconds` [..., K] holds the times, and `spans` [..., S, 2] the inclusive starts and ends.
    """
    seconds, spans = jnp.asarray(seconds)[..., None, :], jnp.asarray(spans)
    return (seconds >= spans[..., :1]) & (seconds <= spans[..., 1:])


def scene_members(
    seconds: ArrayLike, spans: ArrayLike, scenes: ArrayLike | None
) -> tuple[Array, Array, Array]:
    """Groups the labelled evidence spans into scenes, and finds the picks in each scene.

    `seconds` [..., K] holds the picked frames' times, or NaN for no pick. `spans` [..., S, 2] holds
    each labelled span's start and end in seconds, or NaN if unused. `scenes` [..., S] holds each
    span's scene number, and with None each span is its own scene.

    Returns:
      Three arrays by scene number: a mask [..., S, K] of the picks that lie in the scene, the
        summed length [..., S] of its spans in seconds, and whether any span has that number
        [..., S].
    """
    spans = jnp.asarray(spans)
    numbers = jnp.arange(spans.shape[-2])
    member = numbers[:, None] == (numbers if scenes is None else jnp.asarray(scenes))[..., None, :]
    member &= ~jnp.isnan(spans[..., None, :, 0])
    lengths = jnp.where(member, (spans[..., 1] - spans[..., 0])[..., None, :], 0).sum(-1)
    return member.astype(jnp.float32) @ _inside(seconds, spans) > 0, lengths, member.any(-1)


def evidence_recall(seconds: ArrayLike, spans: ArrayLike, scenes: ArrayLike | None = None) -> Array:
    """Returns the fraction [...] of the labelled evidence scenes that contain a picked frame.

    `seconds` [..., K] holds the picked frames' times, or NaN for no pick. `spans` [..., S, 2] holds
    each labelled span's start and end in seconds, or NaN if unused. `scenes` [..., S] holds each
    span's scene number, and with None each span is its own scene.
    """
    inside, _, real = scene_members(seconds, spans, scenes)
    return inside.any(-1).sum(-1) / real.sum(-1)


def ukss(seconds: ArrayLike, spans: ArrayLike, scenes: ArrayLike | None = None) -> Array:
    """Returns KFS-Bench's score [...] of each question's picks. UKSS is their geometric mean.

    The score is the cube root of the product of three terms: the fraction of the picks that lie in
    labelled evidence, the fraction of the scenes that get at least their fair number of picks, and
    how well the picks' spread over the scenes matches the scenes' lengths. It is never below 0.01.

    `seconds` [..., K] holds the picked frames' times, or NaN for no pick. `spans` [..., S, 2] holds
    each labelled span's start and end in seconds, or NaN if unused. `scenes` [..., S] holds each
    span's scene number, and with None each span is its own scene.
    """
    inside, lengths, real = scene_members(seconds, spans, scenes)
    picks, hits = inside.sum(-1), inside.any(-2).sum(-1, keepdims=True)
    served = (picks >= due_picks(hits, lengths, real)).sum(-1) / real.sum(-1)
    return jnp.maximum(
        0.01, jnp.cbrt(precision(seconds, spans) * served * spread(picks, lengths, real))
    )


def due_picks(hits: Array, lengths: Array, real: Array) -> Array:
    """Returns the number of picks [..., S] that each scene needs in order to count for UKSS.

    `hits` [..., 1] is the number of picks inside any scene. A scene needs a share of them in
    proportion to its length, but no more than an equal share, and at least one pick.
    `lengths` [..., S] holds the scenes' lengths in seconds, and `real` [..., S] is false for
    entries that are only padding.
    """
    fair = jnp.minimum(_shares(lengths, real), 1 / real.sum(-1, keepdims=True))
    return jnp.maximum(1, jnp.floor(hits * fair + 1e-4))


def spread(picks: Array, lengths: Array, real: Array) -> Array:
    """Returns how well the numbers of `picks` [..., S] in the scenes match the scenes' lengths.

    The result [...] is the highest cosine between the picks and the `lengths` raised to a power of
    0, 0.1, ..., 1. `real` [..., S] marks the scenes that exist.
    """
    ideals = (
        _shares(lengths, real)[..., None, :] ** jnp.linspace(0, 1, 11)[:, None] * real[..., None, :]
    )
    return (masked.unit(ideals) * masked.unit(picks)[..., None, :]).sum(-1).max(-1)


def _shares(lengths: Array, real: Array) -> Array:
    shares = jnp.where(real, jnp.maximum(lengths, 1e-9), 0)
    return shares / shares.sum(-1, keepdims=True)


def precision(seconds: ArrayLike, spans: ArrayLike) -> Array:
    """Returns the fraction [...] of the picked frames that lie inside the labelled evidence.

    `seconds` [..., K] holds the picked frames' times, or NaN for no pick. `spans` [..., S, 2] holds
    each labelled span's start and end in seconds, or NaN if unused. Without any span, the result is
    NaN.
    """
    share = _inside(seconds, spans).any(-2).sum(-1) / (~jnp.isnan(seconds)).sum(-1)
    return jnp.where(jnp.isnan(spans).all((-2, -1)), jnp.nan, share)


def coverage(seconds: ArrayLike, duration: ArrayLike) -> Array:
    """Returns how evenly the picks cover a video of `duration` seconds, from 0 to 1.

    The result [...] is the number of the video's 16 equal parts that contain a pick, divided by the
    most that could: 16, or the number of picks if that is smaller.

    `seconds` [..., K] holds the picked frames' times, or NaN for no pick.
    """
    part = jnp.floor(jnp.asarray(seconds) * COVERAGE_PARTS / jnp.asarray(duration)[..., None])
    hit = jnp.minimum(part, COVERAGE_PARTS - 1)[..., None] == jnp.arange(COVERAGE_PARTS)
    return hit.any(-2).sum(-1) / jnp.minimum(COVERAGE_PARTS, (~jnp.isnan(seconds)).sum(-1))


@functools.partial(jnp.vectorize, signature="(k),(n,d)->()")
def redundancy(indices: Array, features: Array) -> Array:
    """Returns the mean cosine [...] between each pick and the other pick most similar to it.

    `features` [..., N, D] holds the frames' embeddings.

    `indices` [..., K] holds the picks' positions, or -1 for no pick. A higher result means that the
    picks repeat each other more. With fewer than two picks, it is NaN.
    """
    picked, chosen = indices >= 0, masked.unit(features[indices])
    cosines = jnp.dot(chosen, chosen.T, precision=masked.EXACT)
    nearest = jnp.where(picked & ~jnp.eye(len(indices), dtype=bool), cosines, -jnp.inf).max(-1)
    return jnp.where(picked.sum() > 1, masked.mean(nearest, picked), jnp.nan)


@functools.partial(jnp.vectorize, signature="(s,t),(),()->(e)")
def span_edges(spans: Array, fps: Array, length: Array) -> Array:
    """Returns the starts and ends of labelled spans as distinct, ascending positions [..., 2S].

    They serve as the true boundaries against which detected ones are scored. `spans` [..., S, 2] is
    in seconds, and a position is a time multiplied by `fps`, the candidates per second. Only
    positions strictly between 0 and `length`, the number of candidates, are kept, and NaN fills the
    rest of the array.
    """
    edges = jnp.sort(spans.ravel() * fps)
    repeated = jnp.append(False, edges[1:] == edges[:-1])
    return jnp.sort(jnp.where((edges > 0) & (edges < length) & ~repeated, edges, jnp.nan))


@functools.partial(jnp.vectorize, signature="(n),(e),()->()")
def _matches(boundaries: Array, edges: Array, tolerance: Array) -> Array:
    """Returns how many true segment boundaries can each be paired with a different detected one.

    `edges` [E] holds the true positions, and the mask `boundaries` [N] marks the detected ones. The
    two of a pair may be at most `tolerance` positions apart.
    """
    # In one dimension, giving each edge in ascending order its earliest unused boundary yields a
    # maximum matching.
    positions = jnp.arange(len(boundaries))

    def match(used: Array, edge: Array) -> tuple[Array, Array]:
        near = boundaries & (positions > used) & (jnp.abs(positions - edge) <= tolerance)
        return jnp.where(near.any(), jnp.argmax(near), used), near.any()

    return loops.scan(match, jnp.array(-1), jnp.sort(edges))[1].sum()


def boundary_f1(boundaries: ArrayLike, edges: ArrayLike, tolerance: float = 2) -> Array:
    """Returns the F1 score of detected segment boundaries against true ones, over all videos.

    `boundaries` [..., N] is true at each candidate that was detected as a boundary.
    `edges` [..., E] holds the true boundaries' positions among the candidates, padded with NaN.
    Each true boundary is matched with at most one detected one, at most `tolerance` positions away.
    """
    matched = _matches(boundaries, edges, tolerance).sum()
    return jnp.asarray(2 * matched / (jnp.sum(boundaries) + jnp.sum(~jnp.isnan(edges))))
