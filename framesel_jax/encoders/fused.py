"""Scores a video's frames and selects among them in a single compiled program."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import cues, masked, sharding
from framesel_jax.core.timeline import Timeline
from framesel_jax.encoders.network import Network, Tokens, frames_per_device
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.function import as_selector
from framesel_jax.support.arrays import is_traced
from framesel_jax.support.errors import InputError


class Scored(NamedTuple):
    """The result of `score_and_select`, for Q queries and N frames.

    Attributes:
      indices: [Q, budget] the picked frames in the order of picking, padded with -1.
      scores: [Q, N] the model's raw cosines or match probabilities.
      features: [N, D] the frames' features, of unit length.
    """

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
    """Scores one video's frames for every query and selects frames, all on the device.

    It is a pure function that places nothing on any device, so it works under your own `jit`,
    `vmap` and `shard_map`. `budget` and `chunk` must be static. `scores` and `features` are
    differentiable in the weights, the tokens and floating-point frames.

    Args:
      network: the model and its weights, from `scorer.network()`.
      frames: uint8 [N, H, W, 3], or floats from 0 to 255. Frames of another size than the model's
        are resized on the device.
      tokens: the queries, from `scorer.tokenize(queries)`.
      selector: any selector that JAX can trace. A dual encoder's cosines are min-max scaled for it.
      budget: the number of frames to pick for each query.
      length: how many frames are real, if `frames` is padded.
      times: [N] each frame's time in seconds, if the frames are not one second apart.
      chunk: the most frames of a video that are encoded at once, which bounds memory. The default
        fits one video to the device, so divide it among the videos of a `vmap`.
    """
    if frames.ndim != 4 or frames.shape[-1] != 3 or not len(frames):
        raise InputError(f"frames must have shape [N, H, W, 3], got {list(frames.shape)}")
    chunk = chunk or frames_per_device(network.architecture)
    if length is None:
        length = len(frames)
    elif is_traced(length):  # A traced length cannot be checked, so it is clipped.
        length = jnp.minimum(length, len(frames))
    run = functools.partial(_score_and_select, budget, chunk)
    return sharding.automatically(
        run, network, frames, tokens, as_selector(selector), length, times
    )


def _score_and_select(
    budget: int,
    chunk: int,
    network: Network,
    frames: Array,
    tokens: Tokens,
    selector: Selector,
    length: int | Array,
    times: Array | None,
) -> Scored:
    scores, features = network.score(frames, tokens, chunk)
    # The compiler drops MEC's two cues for selectors that do not read them.
    appearance = jax.lax.map(cues.appearance, frames, batch_size=chunk)
    observability = jax.lax.map(cues.observability, frames, batch_size=chunk)

    def select(row: Array) -> Array:
        timeline = Timeline(row, features, times, length, appearance, observability)
        if network.architecture.is_dual:
            timeline = timeline.replace(scores=masked.min_max(row, timeline.valid))
        return jnp.asarray(selector(timeline, budget).indices)

    return Scored(jax.vmap(select)(scores), scores, features)
