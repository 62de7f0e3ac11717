"""Fitting WFS-SB's boundary detector by gradient descent on a smooth boundary F1."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from tqdm import trange

from framesel_jax.core import dwt
from framesel_jax.core.timeline import Timeline
from framesel_jax.core.wavelets import LatticeWavelet, Wavelet
from framesel_jax.errors import InputError, check_choice
from framesel_jax.learning.data import Curves, boundary_f1
from framesel_jax.selectors.wfs import WAVELET_SIGNALS, WFS

KERNELS = ("lattice", "free", "fixed")
TOLERANCE = 2
TEMPERATURE = 0.2
VALIDATE_EVERY = 20


@dataclasses.dataclass(frozen=True)
class Training:
    """What to learn, and how.

    Attributes:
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

    wavelet: str = "db4"
    kernel: str = "lattice"
    signal: str = "undecimated"
    drift: float | None = None
    contrast: bool = True
    min_distance: int = 3
    steps: int = 400
    batch_size: int = 128
    learning_rate: float = 0.03
    seed: int = 0

    def __post_init__(self) -> None:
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


def loss(wfs: WFS, curves: Curves) -> Array:
    """Minus a smooth F1, plus a term that draws change towards edges that no peak is near yet."""

    def one_curve(timeline: Timeline, edges: Any) -> tuple[Array, ...]:
        real = ~jnp.isnan(edges)
        edges = jnp.where(real, edges, -1e6)[:, None]
        cuts, gates = wfs.soft_boundaries(timeline, TEMPERATURE)
        matched = jnp.where(jnp.abs(cuts - edges) <= TOLERANCE, gates, 0).max(axis=1).sum()
        energy = wfs.change(timeline) ** 2
        near = (jnp.abs(jnp.arange(timeline.size) - edges) <= TOLERANCE).any(axis=0)
        return matched, gates.sum() + real.sum(), (near * energy).sum() / (energy.sum() + 1e-9)

    matched, total, on_edges = jax.vmap(one_curve)(curves.timelines, curves.edges)
    return -2 * matched.sum() / (total.sum() + 1e-9) - on_edges.mean()


def train(training: Curves, validation: Curves, options: Training, progress: bool = True) -> WFS:
    """The selector with the best validation F1 seen, the untrained one included."""
    start = options.start()
    schedule = optax.cosine_decay_schedule(options.learning_rate, options.steps)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule))

    def selector(params: dict[str, Any], drift: Array) -> WFS:
        # A prominence is about ten times smaller than the other numbers, so it moves more slowly.
        changes = params | {"prominence_factor": params["prominence_factor"] / 10}
        return start.replace(**({"drift": drift} | changes))

    @jax.jit
    def step(params: Any, state: Any, drift: Array, batch: Curves) -> tuple[Any, Any]:
        gradients = jax.grad(lambda params: loss(selector(params, drift), batch))(params)
        updates, state = optimiser.update(gradients, state)
        return optax.apply_updates(params, updates), state

    best, best_f1 = start, float(boundary_f1(start, validation))
    random, size = np.random.default_rng(options.seed), len(training.spans)
    for drift in map(jnp.float32, _starting_drifts(training, options)):
        params: dict[str, Any] = {
            "height_factor": jnp.float32(0.5),
            "prominence_factor": jnp.float32(0.5),
        }
        if options.contrast:
            params["contrast"] = jnp.float32(1)
        if options.kernel != "fixed":
            params["wavelet"] = start.wavelet
        if options.drift is None and options.signal == "undecimated":
            params["drift"] = drift
        state = optimiser.init(params)
        bar = trange(
            1, options.steps + 1, desc=f"From drift {drift:g}", disable=None if progress else True
        )
        for number in bar:
            rows = random.choice(size, min(options.batch_size, size), replace=False)
            params, state = step(params, state, drift, training.take(rows))
            if number % VALIDATE_EVERY == 0 or number == options.steps:
                candidate = selector(params, drift)
                if (f1 := float(boundary_f1(candidate, validation))) > best_f1:
                    best, best_f1 = candidate, f1
                bar.set_postfix_str(f"validation F1 {f1:.3f}")
    return best


def _starting_drifts(training: Curves, options: Training) -> list[float]:
    """The loss has a basin for each depth, so up to three depths are tried."""
    if options.drift is not None:
        return [options.drift]
    length = int(np.median(training.timelines.length))
    deepest = int(dwt.adaptive_level(length, Wavelet.from_name(options.wavelet), 3))
    levels = np.unique(np.linspace(1, deepest, 3).round())
    return (length.bit_length() - 1 - levels).tolist()
