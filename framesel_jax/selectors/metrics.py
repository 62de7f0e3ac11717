"""Selection metrics. None of them is question-answering accuracy.

All are pure functions with any number of leading batch axes. `indices` [..., K] are positions
or -1; `spans` [..., S, 2] are (start, end) seconds, both inclusive, with NaN for unused rows.
`scenes` [..., S] number the spans from 0 to below S; spans with one number are interchangeable.
A metric that is undefined, such as recall without spans, is NaN.
"""

import functools

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import loops, masked

COVERAGE_PARTS = 16


@functools.partial(jnp.vectorize, signature="(k),(n)->(k)")
def picked_times(indices: Array, times: Array) -> Array:
    """[..., K] the picks' entries of `times` [..., N], with NaN for -1."""
    return jnp.where(indices >= 0, times[indices], jnp.nan)


def _inside(seconds: ArrayLike, spans: ArrayLike) -> Array:
    """[..., S, K] whether each span holds each time."""
    seconds, spans = jnp.asarray(seconds)[..., None, :], jnp.asarray(spans)
    return (seconds >= spans[..., :1]) & (seconds <= spans[..., 1:])


def scene_members(
    seconds: ArrayLike, spans: ArrayLike, scenes: ArrayLike | None
) -> tuple[Array, Array, Array]:
    """For each scene number: which `seconds` lie in it [..., S, K], its length, if it exists."""
    spans = jnp.asarray(spans)
    numbers = jnp.arange(spans.shape[-2])
    member = numbers[:, None] == (numbers if scenes is None else jnp.asarray(scenes))[..., None, :]
    member &= ~jnp.isnan(spans[..., None, :, 0])
    lengths = jnp.where(member, (spans[..., 1] - spans[..., 0])[..., None, :], 0).sum(-1)
    return member.astype(jnp.float32) @ _inside(seconds, spans) > 0, lengths, member.any(-1)


def evidence_recall(seconds: ArrayLike, spans: ArrayLike, scenes: ArrayLike | None = None) -> Array:
    """[...] the share of scenes that hold one of the picked `seconds` [..., K]."""
    inside, _, real = scene_members(seconds, spans, scenes)
    return inside.any(-1).sum(-1) / real.sum(-1)


def ukss(seconds: ArrayLike, spans: ArrayLike, scenes: ArrayLike | None = None) -> Array:
    """[...] KFS-Bench's score for each question. A data set's UKSS is their geometric mean.

    It is the cube root of the precision, times the share of scenes that get their due of picks,
    times how well the picks are spread over the scenes; and at least 0.01.
    """
    inside, lengths, real = scene_members(seconds, spans, scenes)
    picks, hits = inside.sum(-1), inside.any(-2).sum(-1, keepdims=True)
    served = (picks >= due_picks(hits, lengths, real)).sum(-1) / real.sum(-1)
    return jnp.maximum(
        0.01, jnp.cbrt(precision(seconds, spans) * served * spread(picks, lengths, real))
    )


def due_picks(hits: Array, lengths: Array, real: Array) -> Array:
    """[..., S] how many of the `hits` each scene should get, by its length."""
    fair = jnp.minimum(_shares(lengths, real), 1 / real.sum(-1, keepdims=True))
    return jnp.maximum(1, jnp.floor(hits * fair + 1e-4))


def spread(picks: Array, lengths: Array, real: Array) -> Array:
    """[...] the best cosine between `picks` [..., S] and any power of the lengths from 0 to 1."""
    ideals = (
        _shares(lengths, real)[..., None, :] ** jnp.linspace(0, 1, 11)[:, None] * real[..., None, :]
    )
    return (masked.unit(ideals) * masked.unit(picks)[..., None, :]).sum(-1).max(-1)


def _shares(lengths: Array, real: Array) -> Array:
    shares = jnp.where(real, jnp.maximum(lengths, 1e-9), 0)
    return shares / shares.sum(-1, keepdims=True)


def precision(seconds: ArrayLike, spans: ArrayLike) -> Array:
    """[...] the share of picked `seconds` [..., K] that lie inside a span."""
    share = _inside(seconds, spans).any(-2).sum(-1) / (~jnp.isnan(seconds)).sum(-1)
    return jnp.where(jnp.isnan(spans).all((-2, -1)), jnp.nan, share)


def coverage(seconds: ArrayLike, duration: ArrayLike) -> Array:
    """[...] how many of the video's 16 equal parts hold a pick, over min(16, picks)."""
    part = jnp.floor(jnp.asarray(seconds) * COVERAGE_PARTS / jnp.asarray(duration)[..., None])
    hit = jnp.minimum(part, COVERAGE_PARTS - 1)[..., None] == jnp.arange(COVERAGE_PARTS)
    return hit.any(-2).sum(-1) / jnp.minimum(COVERAGE_PARTS, (~jnp.isnan(seconds)).sum(-1))


@functools.partial(jnp.vectorize, signature="(k),(n,d)->()")
def redundancy(indices: Array, features: Array) -> Array:
    """[...] the mean cosine of each pick to its nearest other one, from `features` [..., N, D]."""
    picked, chosen = indices >= 0, masked.unit(features[indices])
    cosines = jnp.dot(chosen, chosen.T, precision=masked.EXACT)
    nearest = jnp.where(picked & ~jnp.eye(len(indices), dtype=bool), cosines, -jnp.inf).max(-1)
    return jnp.where(picked.sum() > 1, masked.mean(nearest, picked), jnp.nan)


@functools.partial(jnp.vectorize, signature="(s,t),(),()->(e)")
def span_edges(spans: Array, fps: Array, length: Array) -> Array:
    """[..., 2S] ascending sample positions of the span edges strictly inside a video, then NaN."""
    edges = jnp.sort(spans.ravel() * fps)
    repeated = jnp.append(False, edges[1:] == edges[:-1])
    return jnp.sort(jnp.where((edges > 0) & (edges < length) & ~repeated, edges, jnp.nan))


@functools.partial(jnp.vectorize, signature="(n),(e),()->()")
def _matches(boundaries: Array, edges: Array, tolerance: Array) -> Array:
    # On a line, giving each edge in turn its earliest free boundary is a maximum matching.
    positions = jnp.arange(len(boundaries))

    def match(used: Array, edge: Array) -> tuple[Array, Array]:
        near = boundaries & (positions > used) & (jnp.abs(positions - edge) <= tolerance)
        return jnp.where(near.any(), jnp.argmax(near), used), near.any()

    return loops.scan(match, jnp.array(-1), jnp.sort(edges))[1].sum()


def boundary_f1(boundaries: ArrayLike, edges: ArrayLike, tolerance: float = 2) -> Array:
    """F1 of `boundaries` [..., N] bool against `edges` [..., E], pooled over the batch.

    Each edge is matched with at most one boundary, within `tolerance` samples.
    """
    matched = _matches(boundaries, edges, tolerance).sum()
    return jnp.asarray(2 * matched / (jnp.sum(boundaries) + jnp.sum(~jnp.isnan(edges))))
