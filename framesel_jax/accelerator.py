"""Frames to selected indices in one device program."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import cues, masked, sharding
from framesel_jax.core.timeline import Timeline
from framesel_jax.encoders.network import Network, Tokens, frames_per_device
from framesel_jax.errors import InputError
from framesel_jax.selectors.base import Method
from framesel_jax.selectors.function import as_selector


class Scored(NamedTuple):
    """`indices` [Q, budget] in pick order, then -1; raw `scores` [Q, N]; `features` [N, D]."""

    indices: Array
    scores: Array
    features: Array


def score_and_select(
    network: Network,
    frames: Array,
    tokens: Tokens,
    selector: Method,
    budget: int,
    length: int | Array | None = None,
    times: Array | None = None,
    chunk: int | None = None,
) -> Scored:
    """Scores one video's frames for every query and selects, with no trip to the host.

    Jit it with `budget` and `chunk` static. `scores` and `features` are differentiable in the
    weights, the tokens and floating-point frames.

    Args:
      network: from `scorer.network()`.
      frames: uint8 [N, H, W, 3]. Another size than the model's is resized on the device.
      tokens: from `scorer.tokenize(queries)`.
      selector: any traceable selector. Cosines reach it min-max scaled.
      budget: frames for each query.
      length: how many frames are real, if `frames` is padded.
      times: [N] seconds, if the frames are not one second apart.
      chunk: frames that each device encodes at once, which bounds memory.
    """
    if frames.ndim != 4 or frames.shape[-1] != 3 or not len(frames):
        raise InputError(f"frames must have shape [N, H, W, 3], got {list(frames.shape)}")
    count, chunk = len(frames), chunk or frames_per_device(network.architecture)

    def encode(shared: tuple[Network, Tokens], part: Array) -> tuple[Array, ...]:
        network, tokens = shared
        scores, features = network.score(part, tokens, chunk)
        # The compiler drops these for selectors that do not read them.
        seen = functools.partial(jax.lax.map, xs=part, batch_size=chunk)
        return scores.T, features, seen(cues.appearance), seen(cues.observability)

    real = count if length is None else length
    spare = -count % jax.local_device_count()
    padded = jnp.pad(frames, ((0, spare), (0, 0), (0, 0), (0, 0)))
    outputs = sharding.on_each_device(encode, (network, tokens), padded)
    scores, features, appearance, observability = (output[:count] for output in outputs)

    def select(row: Array) -> Array:
        timeline = Timeline(row, features, times, real, appearance, observability)
        if network.architecture.is_dual:
            timeline = timeline.replace(scores=masked.min_max(row, timeline.valid))
        return jnp.asarray(as_selector(selector)(timeline, budget).indices)

    return Scored(jax.vmap(select)(scores.T), scores.T, features)
