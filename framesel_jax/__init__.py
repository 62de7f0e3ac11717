"""Pick the few frames of a long video that a multimodal model needs, in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from framesel_jax import metrics as metrics
    from framesel_jax.ablation.sweep import sweep as sweep
    from framesel_jax.accelerator import score_and_select as score_and_select
    from framesel_jax.batching import select_batch as select_batch
    from framesel_jax.core.padding import stack as stack
    from framesel_jax.core.timeline import Selection as Selection
    from framesel_jax.core.timeline import Timeline as Timeline
    from framesel_jax.core.wavelets import LatticeWavelet as LatticeWavelet
    from framesel_jax.core.wavelets import Wavelet as Wavelet
    from framesel_jax.encoders.scorer import load_scorer as load_scorer
    from framesel_jax.errors import FrameselError as FrameselError
    from framesel_jax.io.cache import Cache as Cache
    from framesel_jax.io.store import Store as Store
    from framesel_jax.io.video import Video as Video
    from framesel_jax.pipeline.keyframes import Keyframes as Keyframes
    from framesel_jax.pipeline.sampling import Sampling as Sampling
    from framesel_jax.pipeline.select import select_frames as select_frames
    from framesel_jax.selectors.baselines import MMR as MMR
    from framesel_jax.selectors.baselines import TopK as TopK
    from framesel_jax.selectors.baselines import Uniform as Uniform
    from framesel_jax.selectors.joint import select_joint as select_joint
    from framesel_jax.selectors.mec import MEC as MEC
    from framesel_jax.selectors.peers import AKS as AKS
    from framesel_jax.selectors.peers import BOLT as BOLT
    from framesel_jax.selectors.registry import load_selector as load_selector
    from framesel_jax.selectors.registry import save_selector as save_selector
    from framesel_jax.selectors.soft import soft_select as soft_select
    from framesel_jax.selectors.wfs import WFS as WFS

__version__ = "0.1.0"

# Names load on first use, so the core imports no Flax or video library.
_MODULES = {
    "ablation.sweep": ["sweep"],
    "accelerator": ["score_and_select"],
    "batching": ["select_batch"],
    "core.padding": ["stack"],
    "core.timeline": ["Selection", "Timeline"],
    "core.wavelets": ["LatticeWavelet", "Wavelet"],
    "encoders.scorer": ["load_scorer"],
    "errors": ["FrameselError"],
    "io.cache": ["Cache"],
    "io.store": ["Store"],
    "io.video": ["Video"],
    "pipeline.keyframes": ["Keyframes"],
    "pipeline.sampling": ["Sampling"],
    "pipeline.select": ["select_frames"],
    "selectors.baselines": ["MMR", "TopK", "Uniform"],
    "selectors.joint": ["select_joint"],
    "selectors.mec": ["MEC"],
    "selectors.peers": ["AKS", "BOLT"],
    "selectors.registry": ["load_selector", "save_selector"],
    "selectors.soft": ["soft_select"],
    "selectors.wfs": ["WFS"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = [*_HOMES, "metrics"]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return importlib.import_module(f"{__name__}.metrics")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
