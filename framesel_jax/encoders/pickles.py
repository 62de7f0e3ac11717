"""Converts weights that were published only as PyTorch's pickles to safetensors, once."""

import importlib
from pathlib import Path
from types import ModuleType

from framesel_jax.support import files
from framesel_jax.support.errors import ModelError, first_line

# Before this version, a crafted pickle could run code in spite of `weights_only` (CVE-2025-32434).
SAFE_TORCH = "2.6"


def import_torch(model: str) -> ModuleType:
    """Imports and returns torch, which is needed to convert PyTorch weights to safetensors.

    If it is missing, or too old to read pickles safely, this raises a `ModelError` that says what
    to install for the model named `model`.
    """
    try:
        torch = importlib.import_module("torch")
        if torch.__version__ >= SAFE_TORCH:  # Its version compares as a version, not as text.
            return torch
    except ImportError:
        pass
    raise ModelError(
        f"the model {model} has no model.safetensors. To convert its pytorch_model.bin, run "
        f'pip install "torch>={SAFE_TORCH}" and try again; torch is needed only that once'
    )


def copy_of(pickle: Path) -> Path:
    """Returns where the safetensors conversion of the PyTorch weight file `pickle` is kept.

    The path lies in the Hugging Face assets cache. The file need not exist yet.
    """
    from huggingface_hub import cached_assets_path

    # Inode numbers are left out, since they can differ between the hosts that share a cache.
    status = pickle.stat()
    key = files.fingerprint(str(pickle.resolve()), status.st_size, status.st_mtime_ns)
    return cached_assets_path("framesel_jax", "converted") / f"{key}.safetensors"


def as_safetensors(pickle: Path, model: str) -> Path:
    """Converts the PyTorch weight file `pickle` to safetensors, and returns the copy's path.

    An earlier copy is reused. `model` is the model's name, for error messages.
    """
    if (converted := copy_of(pickle)).exists():
        return converted
    torch = import_torch(model)
    try:
        tensors = torch.load(pickle, map_location="cpu", weights_only=True)
        # safetensors refuses tensors that share memory, as tied weights do.
        tensors = {name: tensor.contiguous().clone() for name, tensor in tensors.items()}
    except Exception as error:  # Unpickling can raise anything.
        cause = first_line(error).partition(". ")[0]  # The rest advises loading it unsafely.
        raise ModelError(f"{pickle} is damaged, or holds more than tensors: {cause}") from None
    with files.atomic(converted) as temporary:
        importlib.import_module("safetensors.torch").save_file(tensors, temporary)
    return converted
