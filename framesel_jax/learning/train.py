"""Fits WFS-SB or `Auto` by gradient descent, on a loss of the picked frames or the boundaries."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from tqdm import trange

from framesel_jax.core import fusion, sharding, wavelet_transform
from framesel_jax.core.wavelets import LatticeWavelet, Wavelet
from framesel_jax.learning import objectives
from framesel_jax.learning.data import Curves, evaluate
from framesel_jax.learning.fields import trainable
from framesel_jax.learning.options import Training
from framesel_jax.selectors.auto import Auto
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.parameters import method_fields, with_parameters
from framesel_jax.selectors.wfs import WFS
from framesel_jax.support import hardware
from framesel_jax.support.leaves import on_host
from framesel_jax.support.threads import cores, in_parallel

# The number of steps between evaluations, and the most curves that an evaluation uses.
VALIDATE_EVERY, MAX_JUDGES = 10, 4096
# On a CPU, a batch is split into up to this many parts, which run in parallel and fit in cache.
CPU_PARTS = 8
# When steps are compared, each point of recall below the paper's WFS-SB costs this much UKSS.
RECALL_PENALTY = 5
# Factors on the learning rate, to suit the size of each parameter. The default is 1.
PACE = {"prominence_factor": 0.1, "mmr_lambda": 0.3, "weights": 2.0}
PACE |= dict.fromkeys(["coverage_weight", "held_weight", "scene_weight"], 0.2)


def untrained(options: Training) -> Selector:
    """Returns the selector that training starts from, as the training `options` describe it.

    It is a default `Auto` for the method "auto", and otherwise WFS-SB with the chosen wavelet in a
    trainable form.
    """
    if options.method == "auto":
        return Auto()
    kind: Any = LatticeWavelet if options.kernel == "lattice" else Wavelet
    wavelet = kind.from_name(options.wavelet)
    drift = 3 if options.drift is None else options.drift
    return WFS(wavelet, drift, signal=options.signal, min_distance=options.min_distance)


def _trained_fields(options: Training) -> list[str]:
    if options.method == "auto":
        return [name for name in method_fields(Auto()) if name.endswith("_weight")]
    wanted = {
        "contrast": options.contrast,
        "wavelet": options.kernel != "fixed",
        "drift": options.drift is None and options.signal == "undecimated",
        **dict.fromkeys(["weights", "strictness", "mmr_lambda"], options.objective != "boundaries"),
    }
    return ["height_factor", "prominence_factor", *filter(wanted.get, wanted)]


def _loss(selector: Any, curves: Curves, options: Training) -> Array:
    if options.objective == "boundaries":
        return objectives.boundary_loss(selector, curves)
    return objectives.frame_loss(selector, curves, options.budget, options.objective)


def train(
    training: Curves,
    validation: Curves,
    options: Training,
    progress: bool = True,
    weights: Mapping[str, float] = fusion.WEIGHTS,
) -> Selector:
    """Fits a selector to labelled curves by gradient descent, and returns its best version.

    `options` says which selector to train, on which objective and for how long. Gradients come from
    `training` alone. Every `VALIDATE_EVERY` optimiser steps, the selector is evaluated on
    `training` and `validation` together. The untrained selector is returned if no later version
    beats it.

    `weights` are the channels' initial fusion weights, which also train if the curves are fused
    from channels, unless the objective is "boundaries". `progress` shows a progress bar on a
    terminal.
    """
    start = untrained(options)
    names = _trained_fields(options)
    if options.objective != "boundaries" and fusion.is_fused(training.timelines):
        start = start.with_fusion(fusion.Fusion(dict(weights)))
        names += [
            channel + fusion.SUFFIX for channel in weights if channel in training.timelines.channels
        ]
    initial = {"contrast": 1.0} if "contrast" in names else {}
    params, build = trainable(with_parameters(start, initial), *names)
    schedule = optax.cosine_decay_schedule(options.learning_rate, options.steps)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule))

    def selector(params: dict[str, Any], drift: Array) -> Selector:
        return build({"drift": drift} | params if isinstance(start, WFS) else params)

    @jax.jit
    def device_gradients(params: Any, drift: Array, batch: Curves) -> Any:
        def on_one_device(shared: Any, part: Curves) -> Any:
            params, drift = shared
            gradients = jax.grad(lambda p: _loss(selector(p, drift), part, options))(params)
            return jax.tree.map(lambda gradient: gradient[None], gradients)

        return sharding.on_each_device(on_one_device, (params, drift), batch)

    def gradients_on(params: Any, drift: Array, rows: np.ndarray) -> Any:
        # The gradients are small, so the host gathers them: an all-reduce can deadlock CPU devices.
        return jax.device_get(device_gradients(params, drift, sharding.split(training.take(rows))))

    @jax.jit
    def step(params: Any, state: Any, part_gradients: Any) -> tuple[Any, Any]:
        gradients = jax.tree.map(lambda *parts: jnp.concatenate(parts).mean(0), *part_gradients)
        updates, state = optimiser.update(gradients, state)
        paced = {name: optax.tree.scale(PACE.get(name, 1), updates[name]) for name in updates}
        return optax.apply_updates(params, paced), state

    # Steps are compared on the training curves too. With so few parameters, the noise of a small
    # validation set would otherwise decide the choice.
    evaluation_curves = jax.tree.map(lambda *parts: np.concatenate(parts), training, validation)
    evaluation_curves = evaluation_curves.take(
        np.arange(len(evaluation_curves.spans))[-MAX_JUDGES:]
    )
    paper_recall = evaluate(WFS(), evaluation_curves, options.budget)["recall"]

    def merit(candidate: Selector) -> float:
        figures = evaluate(candidate, evaluation_curves, options.budget)
        if options.objective != "ukss":
            return figures["f1" if options.objective == "boundaries" else "recall"]
        return figures["ukss"] - RECALL_PENALTY * max(0, paper_recall - figures["recall"])

    best, best_merit = start, merit(start)
    random = np.random.default_rng(options.seed)
    size = len(training.spans)
    devices = jax.local_device_count()
    batch_size = devices * -(-min(options.batch_size, size) // devices)
    # The boundaries' loss is pooled over a batch. The others are means, and can be split.
    is_split = options.objective != "boundaries" and not hardware.current().accelerator
    parts = math.gcd(batch_size // devices, CPU_PARTS) if is_split else 1
    for drift in map(jnp.float32, _starting_drifts(training, options)):
        current = params | ({"drift": drift} if "drift" in params else {})
        state = optimiser.init(current)
        hide_bar = None if progress else True  # With None, tqdm shows it only on a terminal.
        bar = trange(1, options.steps + 1, desc="Training", disable=hide_bar)
        for number in bar:
            rows = random.choice(size, batch_size, replace=batch_size > size)
            gradients = functools.partial(gradients_on, sharding.replicate(current), drift)
            part_gradients = [
                *in_parallel(
                    hardware.with_assumed_hardware(gradients), np.split(rows, parts), cores()
                )
            ]
            current, state = step(current, state, part_gradients)
            if number % VALIDATE_EVERY == 0 or number == options.steps:
                candidate = on_host(selector(current, drift))
                if (found := merit(candidate)) > best_merit:
                    best, best_merit = candidate, found
                bar.set_postfix_str(f"{options.objective} {found:.3f}")
    return best


def _starting_drifts(training: Curves, options: Training) -> list[float]:
    """Returns the values of WFS-SB's parameter `drift` from which separate training runs start.

    `drift` sets the level of the wavelet decomposition, and the loss has a local minimum for each
    level. So up to three levels are tried, which suit the median length of the `training` curves.
    There is only one value if `options` fixes the drift, or trains the `Auto` selector, which has
    none.
    """
    if options.drift is not None or options.method == "auto":
        return [options.drift or 0]
    length = int(np.median(training.timelines.length))
    deepest = int(wavelet_transform.adaptive_level(length, Wavelet.from_name(options.wavelet), 3))
    levels = np.unique(np.linspace(1, deepest, 3).round())
    return (length.bit_length() - 1 - levels).tolist()
