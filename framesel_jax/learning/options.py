"""Defines the training settings, with their defaults and their --help text.

It imports nothing heavy, so that --help is instant.
"""

import dataclasses

from framesel_jax.support.errors import InputError, check_budget, check_choice


@dataclasses.dataclass(frozen=True)
class Training:
    """What to learn, and how.

    Attributes:
      method: wfs, or auto, of which only the weights train.
      objective: "ukss" or "recall" of the frames picked, or the F1 of the "boundaries".
      budget: the number of frames to pick.
      wavelet: the wavelet to start from.
      kernel: "lattice" keeps the filter bank orthogonal, "free" trains every tap, and "fixed"
        learns only the depth and the thresholds.
      signal: "undecimated" (shift-invariant, with a learned depth) or "dwt".
      drift: fixes the depth; by default up to three depths are tried as starting points.
      contrast: also learn how much high scores are stretched.
      min_distance: the fewest samples between boundaries. The paper's 5 cannot mark both ends of a
        short span.
      steps: the number of Adam steps for each starting depth.
      batch_size: the number of curves in a step.
      learning_rate: the initial learning rate, which decays on a cosine.
      seed: the seed of the validation split and the batches.
    """

    method: str = "wfs"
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
        check_choice("objective", self.objective, ("ukss", "recall", "boundaries"))
        check_choice("method", self.method, ("wfs", "auto"))
        if (self.method, self.objective) == ("auto", "boundaries"):
            raise InputError("auto has no boundaries to learn; choose ukss or recall")
        check_budget(self.budget)
        check_choice("kernel", self.kernel, ("lattice", "free", "fixed"))
        check_choice("signal", self.signal, ("undecimated", "dwt"))
        for name in ("steps", "batch_size", "learning_rate"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0, got {getattr(self, name)}")
        if self.seed < 0:
            raise InputError(f"seed must be at least 0, got {self.seed}")
