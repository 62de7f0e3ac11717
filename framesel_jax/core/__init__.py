"""The papers' building blocks, as pure functions on the arrays of one video.

They work under `jit` and `vmap`. For a batch, pad the videos to one size and pass each `length`.
"""

from framesel_jax.core.matryoshka import matryoshka_ranking
from framesel_jax.core.mmr import mmr_ranking
from framesel_jax.core.peaks import peak_mask
from framesel_jax.core.segments import segment_budgets, segment_importance, segment_labels
from framesel_jax.core.wavelet_transform import (
    adaptive_level,
    detail_signal,
    dwt,
    idwt,
    wavedec,
    waverec,
)

__all__ = [
    "adaptive_level",
    "detail_signal",
    "dwt",
    "idwt",
    "matryoshka_ranking",
    "mmr_ranking",
    "peak_mask",
    "segment_budgets",
    "segment_importance",
    "segment_labels",
    "wavedec",
    "waverec",
]
