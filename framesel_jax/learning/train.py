"""Fitting WFS-SB by gradient descent, for the frames that it picks or for its boundaries."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from tqdm import trange

from framesel_jax.core import dwt, fusion, sharding
from framesel_jax.core.wavelets import LatticeWavelet, Wavelet
from framesel_jax.errors import InputError, check_budget, check_choice
from framesel_jax.learning import objectives
from framesel_jax.learning.data import Curves, evaluate
from framesel_jax.learning.fields import trainable
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.weighted import CHANNEL_WEIGHTS, Weighted
from framesel_jax.selectors.wfs import WAVELET_SIGNALS, WFS

KERNELS = ("lattice", "free", "fixed")
OBJECTIVES = ("ukss", "recall", "boundaries")
VALIDATE_EVERY, MAX_JUDGES = 10, 4096
# A selector must gain this much UKSS for each point of recall that it has below the paper's.
RECALL_PENALTY = 5
# How fast a parameter moves beside the others, given how large it is.
PACE = {"prominence_factor": 0.1, "mmr_lambda": 0.3, "weights": 2.0}


@dataclasses.dataclass(frozen=True)
class Training:
    """What to learn, and how.

    Attributes:
      objective: "ukss" or "recall" of the frames picked, or the F1 of the "boundaries".
      budget: the frames picked.
      wavelet: the family to start from.
      kernel: "lattice" keeps the filter bank orthogonal, "free" trains every tap, and "fixed"
        learns only the depth and the thresholds.
      signal: "undecimated" (shift-invariant, with a learned depth) or "dwt".
      drift: fixes the depth; by default each possible depth is tried as a starting point.
      contrast: whether to learn `WFS.contrast` too.
      min_distance: between boundaries. The paper's 5 cannot mark both ends of a short span.
      steps: of Adam, for each start.
      batch_size: curves in a step.
      learning_rate: at its peak; it decays on a cosine.
      seed: of the validation split and the batches.
    """

    objective: str = "ukss"
    budget: int = 8
    wavelet: str = "db4"
    kernel: str = "lattice"
    signal: str = "undecimated"
    drift: float | None = None
    contrast: bool = True
    min_distance: int = 3
    steps: int = 200
    batch_size: int = 128
    learning_rate: float = 0.03
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("objective", self.objective, OBJECTIVES)
        check_budget(self.budget)
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("signal", self.signal, WAVELET_SIGNALS)
        if min(self.steps, self.batch_size) < 1 or not self.learning_rate > 0 or self.seed < 0:
            raise InputError(
                "steps, batch_size and learning_rate must be above 0, and seed at least 0"
            )

    def start(self) -> WFS:
        """The selector before training."""
        kind: Any = LatticeWavelet if self.kernel == "lattice" else Wavelet
        return WFS(
            kind.from_name(self.wavelet),
            3 if self.drift is None else self.drift,
            signal=self.signal,
            min_distance=self.min_distance,
        )

    def fields(self) -> list[str]:
        """The parameters that train."""
        names = ["height_factor", "prominence_factor"]
        names += ["contrast"] * self.contrast + ["wavelet"] * (self.kernel != "fixed")
        names += ["drift"] * (self.drift is None and self.signal == "undecimated")
        return names + ["weights", "strictness", "mmr_lambda"] * (self.objective != "boundaries")

    def loss(self, selector: Any, curves: Curves) -> Array:
        """What gradient descent lowers."""
        if self.objective == "boundaries":
            return objectives.boundary_loss(selector, curves)
        return objectives.frame_loss(selector, curves, self.budget, self.objective)


def train(
    training: Curves, validation: Curves, options: Training, progress: bool = True
) -> Selector:
    """The selector that did best on both sets of curves, the untrained one included."""
    start: Selector = options.start()
    names = options.fields()
    if options.objective != "boundaries" and fusion.has_words(
        channels := training.timelines.channels
    ):
        start = Weighted(start)
        names += [name for name, channel in CHANNEL_WEIGHTS.items() if channel in channels]
    params, build = trainable(start.with_parameters({"contrast": float(options.contrast)}), *names)
    schedule = optax.cosine_decay_schedule(options.learning_rate, options.steps)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule))

    def selector(params: dict[str, Any], drift: Array) -> Selector:
        return build({"drift": drift} | params)

    @jax.jit
    def device_gradients(params: Any, drift: Array, batch: Curves) -> Any:
        def on_one_device(shared: Any, part: Curves) -> Any:
            gradients = jax.grad(lambda params: options.loss(selector(params, shared[1]), part))(
                shared[0]
            )
            return jax.tree.map(lambda gradient: gradient[None], gradients)

        return sharding.on_each_device(on_one_device, (params, drift), batch)

    @jax.jit
    def step(params: Any, state: Any, each: Any) -> tuple[Any, Any]:
        updates, state = optimiser.update(
            jax.tree.map(lambda gradient: gradient.mean(0), each), state
        )
        paced = {
            name: optax.tree.scale(PACE.get(name, 1), update) for name, update in updates.items()
        }
        return optax.apply_updates(params, paced), state

    # With so few parameters, a small validation set alone would choose by its own noise.
    judges = jax.tree.map(lambda *parts: np.concatenate(parts), training, validation)
    judges = judges.take(np.arange(len(judges.spans))[-MAX_JUDGES:])
    paper_recall = evaluate(WFS(), judges, options.budget)["recall"]

    def merit(candidate: Selector) -> float:
        figures = evaluate(candidate, judges, options.budget)
        if options.objective != "ukss":
            return figures["f1" if options.objective == "boundaries" else "recall"]
        return figures["ukss"] - RECALL_PENALTY * max(0, paper_recall - figures["recall"])

    best, best_merit = start, merit(start)
    random, size, devices = (
        np.random.default_rng(options.seed),
        len(training.spans),
        jax.local_device_count(),
    )
    batch_size = devices * -(-min(options.batch_size, size) // devices)
    for drift in map(jnp.float32, _starting_drifts(training, options)):
        current = params | ({"drift": drift} if "drift" in params else {})
        state, hidden = optimiser.init(current), None if progress else True
        for number in (
            bar := trange(1, options.steps + 1, desc=f"From drift {drift:g}", disable=hidden)
        ):
            rows = random.choice(size, batch_size, replace=batch_size > size)
            batch = sharding.split(training.take(rows))
            each = device_gradients(sharding.replicate(current), drift, batch)
            # They are few, so they meet on the host: an all-reduce can deadlock CPU devices.
            current, state = step(current, state, jax.device_get(each))
            if number % VALIDATE_EVERY == 0 or number == options.steps:
                candidate = jax.tree.map(
                    lambda leaf: np.asarray(leaf) if np.ndim(leaf) else float(leaf),
                    selector(current, drift),
                )
                if (found := merit(candidate)) > best_merit:
                    best, best_merit = candidate, found
                bar.set_postfix_str(f"{options.objective} {found:.3f}")
    return best


def _starting_drifts(training: Curves, options: Training) -> list[float]:
    """The loss has a basin for each depth, so up to three depths are tried."""
    if options.drift is not None:
        return [options.drift]
    length = int(np.median(training.timelines.length))
    deepest = int(dwt.adaptive_level(length, Wavelet.from_name(options.wavelet), 3))
    levels = np.unique(np.linspace(1, deepest, 3).round())
    return (length.bit_length() - 1 - levels).tolist()
