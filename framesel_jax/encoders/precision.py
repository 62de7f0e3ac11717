"""One policy for the arithmetic of every model: which numbers a matrix product takes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.errors import InputError, check_choice
from framesel_jax.hardware import Hardware

DTYPES = ("auto", "unquantised", "float32", "bfloat16", "int8", "float8")
# Each quantised format's array type and largest value.
QUANTISED = {"int8": (jnp.int8, 127), "float8": (jnp.float8_e4m3fn, 448)}
# Before this version, XLA's int8 product on a CPU is no faster than float32.
FAST_INT8_JAX = (0, 12)


class Precision(NamedTuple):
    """Norms, softmax and the residual stream are float32 under every policy.

    Attributes:
      floats: the operands of attention, and of any product that is not quantised.
      quantised: "int8" or "float8" for the weight products inside transformer blocks, or None.
    """

    floats: str = "float32"
    quantised: str | None = None

    @classmethod
    def choose(cls, dtype: object, hardware: Hardware, checked: bool) -> "Precision":
        """What `dtype` means here. `auto` quantises only a model whose fidelity was `checked`.

        It follows from the hardware and the JAX version, never from a timing, so runs agree.
        """
        name = str(getattr(dtype, "__name__", dtype or "auto"))
        check_choice("dtype", name, DTYPES)
        native = "bfloat16" if hardware.bfloat16 else "float32"
        if name == "float8" and not hardware.float8:
            raise InputError("float8 needs a GPU that has it, such as an H100")
        if name == "auto" and checked and hardware.int8 and jax.__version_info__ >= FAST_INT8_JAX:
            name = "int8"
        if name in QUANTISED:
            return cls(native, name)
        return cls(native if name in ("auto", "unquantised") else name)

    @property
    def name(self) -> str:
        """As `dtype` takes it."""
        return self.quantised or self.floats

    @property
    def identity(self) -> str:
        """Differs whenever the results do."""
        return f"{self.quantised} with {self.floats}" if self.quantised else self.floats

    @property
    def plain(self) -> "Precision":
        """For the layers at either end of a model, which cost little and matter much."""
        return Precision(self.floats)


def product(equation: str, a: Array, b: Array, dtype: str, result: str = "float32") -> Array:
    """An einsum of operands in `dtype`, summed in float32. Float32 is never lowered to TF32."""
    precision = jax.lax.Precision.HIGHEST if dtype == "float32" else None
    a, b = a.astype(dtype), b.astype(dtype)
    return jnp.einsum(equation, a, b, precision=precision, preferred_element_type=result)


def quantise(rows: Array | np.ndarray, kind: str) -> tuple[Any, Any]:
    """`rows` [n, k] in the format `kind`, and the `step` [n] that each must be multiplied by."""
    library, (dtype, largest) = rows.__array_namespace__(), QUANTISED[kind]
    step = library.maximum(library.abs(rows).max(axis=-1), 1e-12) / np.float32(largest)
    scaled = rows * (1 / step)[:, None]
    return (library.round(scaled) if kind == "int8" else scaled).astype(dtype), step


def quantised_product(x: Array, weight: Array, steps: Array, kind: str, result: str) -> Array:
    """float32 [m, n] from `x` [m, k] and a quantised `weight` [n, k]. It needs no calibration."""
    x = x.astype(jnp.float32)
    if kind == "int8":  # A CPU would compute x twice: for each row's step, and again to round it.
        x = jax.lax.optimization_barrier(x)
    rows, row_steps = quantise(x, kind)
    total = "int32" if kind == "int8" else result
    products = jnp.einsum("mk,nk->mn", rows, weight, preferred_element_type=total)
    return products * row_steps[:, None] * steps
