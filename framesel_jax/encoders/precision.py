"""The number formats of a model's matrix products, and the products in each format."""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.support.errors import InputError, check_choice
from framesel_jax.support.hardware import Hardware

DTYPES = ("auto", "unquantised", "float32", "bfloat16", "float16", "int8", "float8")
QUANTISED = {"int8": jnp.int8, "float8": jnp.float8_e4m3fn}
LARGEST_INT8, LARGEST_FLOAT8 = 127, 448
# Before this version, XLA's int8 product on a CPU is no faster than float32.
FAST_INT8_JAX = (0, 12)
Rows = TypeVar("Rows", np.ndarray, Array)


class Precision(NamedTuple):
    """The number formats in which one transformer computes its matrix products.

    Layer norms, softmax and the accumulation inside floating-point products always use float32.

    Attributes:
      floats: the format of attention's operands, and of any product that is not quantised.
      quantised: "int8" or "float8" for the weight products inside transformer blocks, or None.
      exact: whether float32 products keep all their bits. If not, a GPU may use TF32.
    """

    floats: str = "float32"
    quantised: str | None = None
    exact: bool = True

    @classmethod
    def choose(cls, dtype: object, hardware: Hardware, checked: bool) -> "Precision":
        """Returns the precision that the option `dtype` stands for on this hardware.

        `checked` says whether the model was measured to keep its fidelity in int8; "auto" quantises
        only such a model. The choice follows from the hardware and the JAX version, never from a
        timing, so that repeated runs agree.
        """
        name = str(getattr(dtype, "__name__", dtype or "auto"))
        check_choice("dtype", name, DTYPES)
        if name == "float8" and not hardware.float8:
            raise InputError("float8 needs a GPU that has it, such as an H100")
        if name == "auto" and checked and hardware.int8 and jax.__version_info__ >= FAST_INT8_JAX:
            name = "int8"
        native = "bfloat16" if hardware.bfloat16 else "float32"
        if name in QUANTISED:
            return cls(native, name)
        return cls(native if name in ("auto", "unquantised") else name)

    @property
    def name(self) -> str:
        """This precision as the `dtype` option spells it, such as "int8" or "float32"."""
        return self.quantised or self.floats

    @property
    def identity(self) -> str:
        """A text for cache keys, which differs between precisions that give different results."""
        if self.quantised == "float8":
            return f"float8 by tensor with {self.floats}"
        return f"{self.quantised} with {self.floats}" if self.quantised else self.floats

    @property
    def plain(self) -> "Precision":
        """A copy of this precision with int8 or float8 quantisation turned off.

        It is for layers outside the transformer stack, such as the patch embedding, which cost
        little and are sensitive to rounding.
        """
        return self._replace(quantised=None)

    def product(self, equation: str, a: Array, b: Array, result: str = "float32") -> Array:
        """Returns the einsum of `a` and `b` in the dtype `result`.

        The operands are first rounded to `floats`, and their products are summed in float32.
        """
        passes = None
        if self.floats == "float32":
            passes = jax.lax.Precision.HIGHEST if self.exact else jax.lax.Precision.HIGH
        a, b = a.astype(self.floats), b.astype(self.floats)
        return jnp.einsum(equation, a, b, precision=passes, preferred_element_type=result)


def quantise(weight: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Quantises `weight` [n, k] to `kind`, which is "int8" or "float8".

    Returns the quantised weight and its "steps": the scale factors by which it must be multiplied
    to approximate the original. int8 has one for each row, [n]. float8 values carry their own
    exponents, so one scalar is enough. It is a power of two, and therefore exact in any format.
    """
    if kind == "int8":
        return _to_int8(weight)
    step = np.exp2(np.ceil(np.log2(max(np.abs(weight).max(), 1e-4) / LARGEST_FLOAT8)))
    return (weight / step).astype(QUANTISED[kind]), np.asarray(step, np.float32)


def _to_int8(rows: Rows) -> tuple[Rows, Rows]:
    """Returns `rows` [n, k] rounded to int8, and the scale factor [n] of each row."""
    library = rows.__array_namespace__()
    steps = library.maximum(library.abs(rows).max(axis=-1), 1e-12) / np.float32(LARGEST_INT8)
    return library.round(rows * (1 / steps)[:, None]).astype(np.int8), steps


def int8_product(x: Array, weight: Array, steps: Array) -> Array:
    """Returns `x` [m, k] times the transpose of an int8 `weight` [n, k], as float32 [m, n].

    `steps` [n] are the weight's scale factors. Each row of `x` is quantised with a scale factor of
    its own, so no calibration is needed.
    """
    # Without the barrier a CPU computes x twice: to find each row's scale, and again to round it.
    rows, row_steps = _to_int8(jax.lax.optimization_barrier(x.astype(jnp.float32)))
    products = jnp.einsum("mk,nk->mn", rows, weight, preferred_element_type=jnp.int32)
    return products * row_steps[:, None] * steps


def float8_product(x: Array, weight: Array, step: Array, result: str) -> Array:
    """Returns `x` [m, k] times the transpose of a float8 `weight` [n, k], as [m, n].

    `step` is the weight's scale factor, and `result` names the result's dtype. Written this way,
    cuBLAS fuses the scaling, the bias, GELU and the next rounding into the product.
    """
    rows = jnp.clip(x, -LARGEST_FLOAT8, LARGEST_FLOAT8).astype(weight.dtype)
    products = jnp.einsum("mk,nk->mn", rows, weight, preferred_element_type=result)
    return products * step.astype(result)
