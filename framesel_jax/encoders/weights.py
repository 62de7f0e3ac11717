"""Loads PyTorch safetensors into the Flax modules, and checks that every tensor has a place."""

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from safetensors import SafetensorError, safe_open

from framesel_jax.encoders.architectures import Architecture
from framesel_jax.encoders.precision import quantise
from framesel_jax.support.errors import ModelError

_WORDS = r"(token_embedding|word_embeddings)\.weight"
# Rules that turn a tensor's name into a Flax parameter's path. They apply in order, before the
# rules of the model's family. "qkv" stands for query, key and value weights stacked in one tensor.
_RENAMES = [
    (_WORDS, "WORDS"),
    (r".*WORDS", "words"),
    (r"embeddings\.position_embeddings?(\.weight)?", "positions"),
    (r"embeddings\.class_embedding", "class_token"),
    (r"embeddings\.patch_embedding", "patches"),
    (r"pre_layrnorm|embeddings\.LayerNorm", "initial_norm"),
    (r"post_layernorm|final_layer_norm", "final_norm"),
    # Pre-norm blocks.
    (r"layers\.(\d+)", r"layer\1"),
    (r"layer_norm1", "attention_norm"),
    (r"layer_norm2", "mlp_norm"),
    (r"self_attn\.(out_proj|projection)", "attention.out"),
    (r"self_attn\.([qkv])_proj", r"attention.\1"),
    (r"self_attn\.([qv])_bias", r"attention.\1.bias"),
    (r"self_attn", "attention"),
    # Post-norm blocks.
    (r"encoder\.layer\.(\d+)", r"layer\1"),
    (r"attention\.(self|attention)\.([qkv])(uery|ey|alue)", r"attention.\2"),
    (r"attention\.output\.dense", "attention.out"),
    (r"attention\.output\.LayerNorm", "attention_norm"),
    (r"crossattention", "cross"),
    (r"(intermediate|output)_query", r"query_\1"),
    (r"intermediate\.dense", "mlp.fc1"),
    (r"output\.dense", "mlp.fc2"),
    (r"output\.LayerNorm", "mlp_norm"),
]
# Rules that apply last, after stacked "qkv" tensors are split.
_LAST_RENAMES = [
    (r"norm\.weight", "norm.scale"),
    (r"^text\.(layer\d+)\.cross\.([kv])\.", r"memory.\1.\2."),
    (r"pool\.([kv])\.", r"pool_kv.\1."),
    (r"attention\.([kv])\.", r"attention.kv.\1."),
]


class _Source(NamedTuple):
    """Says where in a safetensors checkpoint the values of one parameter are stored.

    They are the tensor named `key` in `file`. If that tensor stacks attention's query, key and
    value weights, `third` (0, 1 or 2) says which third of its rows is meant; otherwise it is None.
    `shape` is the shape of just those values.
    """

    file: Path
    key: str
    third: int | None
    shape: tuple[int, ...]


class Checkpoint:
    """Reads a model's weights from its safetensors files, under the Flax modules' names.

    Only the files' headers are read until weights are asked for.
    """

    def __init__(self, files: Sequence[Path], architecture: Architecture, name: str) -> None:
        self._files, self._architecture, self._name = files, architecture, name

    @functools.cached_property
    def _sources(self) -> dict[str, _Source]:
        return dict(_sources(self._files, self._architecture))

    @functools.cached_property
    def _expected(self) -> dict[str, Any]:
        """The shape and dtype of each parameter that the model's Flax modules need.

        The keys are the parameters' paths in the tree of modules, joined by dots.
        """
        shapes = jax.eval_shape(functools.partial(initialise, self._architecture))
        return {
            jax.tree_util.keystr(path, simple=True, separator="."): leaf
            for path, leaf in jax.tree.leaves_with_path(shapes)
        }

    def check(self) -> None:
        """Raises `ModelError` if a tensor is missing, is unexpected or has the wrong shape."""
        model, name = self._architecture, self._name
        shapes = {path: leaf.shape for path, leaf in self._expected.items()}
        shapes = {path: shape for path, shape in shapes.items() if not path.endswith(".steps")}
        shapes |= dict.fromkeys(model.family.SCALARS, ())
        shapes["words"] = (model.vocabulary, model.text.width)
        # Some BLIP-2 checkpoints store q_bias and v_bias alone: the keys have no bias.
        biased = [path for path, source in self._sources.items() if source.key.endswith("q_bias")]
        zeros = {path.replace(".q.", ".kv.k.") for path in biased}
        for path, source in self._sources.items():
            if path not in shapes:
                raise ModelError(f"the model {name} has an unexpected tensor, {source.key}")
            if _squeezed(source.shape) != _squeezed(shapes[path]):
                raise ModelError(
                    f"in the model {name}, the tensor {source.key} gives the shape "
                    f"{list(source.shape)} where config.json implies {list(shapes[path])}"
                )
        if missing := sorted(shapes.keys() - self._sources.keys() - zeros):
            raise ModelError(
                f"the model {name} is missing {len(missing)} tensor(s), first that for {missing[0]}"
            )

    def load(self, part: str) -> dict[str, np.ndarray]:
        """Reads the weights of one component of the model, and converts them to its precision.

        `part` is "vision" (the image encoder), "text" (the text encoder) or "memory" (the
        cross-attention projections). The keys are the parameters' paths within it, joined by dots.
        """
        params = {}
        for path, leaf in self._expected.items():
            if path.startswith(f"{part}.") and not path.endswith(".steps"):
                array = self.read(path).reshape(leaf.shape)
                name = path.removeprefix(f"{part}.")
                if path.endswith(".weight") and f"{path[:-7]}.steps" in self._expected:
                    kind = str(self._architecture.vision.precision.quantised)
                    array, steps = quantise(array.astype(np.float32, copy=False), kind)
                    params[name.removesuffix("weight") + "steps"] = steps
                params[name] = array.astype(leaf.dtype, copy=False)
        return params

    def read(self, path: str) -> np.ndarray:
        """Returns the parameter at a dotted `path`, or zeros for a bias that is not stored.

        The file is reopened for each parameter, so that its pages do not stay in this process's
        memory.
        """
        if path not in self._sources:
            return np.zeros(self._expected[path].shape, np.float32)
        source = self._sources[path]
        with safe_open(source.file, "numpy") as file:
            if source.third is None:
                return np.asarray(file.get_tensor(source.key))
            start = source.third * source.shape[0]
            return np.asarray(file.get_slice(source.key)[start : start + source.shape[0]])

    def words(self, ids: np.ndarray) -> np.ndarray:
        """Returns the float32 word embeddings [..., D] of the token `ids` [...].

        Only their rows are read, since the embedding table can be half of the file.
        """
        source = next(_sources(self._files, self._architecture, _WORDS))[1]
        distinct, places = np.unique(ids, return_inverse=True)
        with safe_open(source.file, "numpy") as file:
            table = file.get_slice(source.key)
            rows = np.concatenate([table[row : row + 1] for row in distinct.tolist()])
        return rows.astype(np.float32)[places]


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Converts parameters keyed by dotted path into the nested dicts that Flax takes."""
    tree: dict[str, Any] = {}
    for path, leaf in flat.items():
        *branches, name = path.split(".")
        node = tree
        for branch in branches:
            node = node.setdefault(branch, {})
        node[name] = leaf
    return tree


def initialise(model: Architecture) -> dict[str, Any]:
    """Returns random Flax parameters for `model`, by component: "vision", "memory" and "text".

    Only the components that it has are included. The result shows which shapes a checkpoint's
    tensors must have.
    """
    parts, key, side = model.family.modules(model), jax.random.key(0), model.image_size
    inputs = [jnp.zeros((model.window, model.text.width)), jnp.ones(model.window, bool)]
    params = {}
    if "vision" in parts:
        tokens, vision = parts["vision"].init_with_output(key, jnp.zeros((1, side, side, 3)))
        params["vision"] = vision["params"]
    if "memory" in parts:
        memory, variables = parts["memory"].init_with_output(key, tokens)
        params["memory"] = variables["params"]
        inputs.append(memory)
    return params | {"text": parts["text"].init(key, *inputs)["params"]}


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Returns `shape` with a convolution's kernel flattened, and without axes of size one.

    This lets the shape of a checkpoint's tensor be compared with that of its Flax parameter.
    """
    shape = (shape[0], math.prod(shape[1:])) if len(shape) == 4 else shape
    return tuple(size for size in shape if size != 1)


def _renamed(name: str, rules: list[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        name = re.sub(pattern, replacement, name)
    return name


def _sources(
    files: Sequence[Path], architecture: Architecture, only: str = ""
) -> Iterator[tuple[str, _Source]]:
    """Yields, for each parameter in the safetensors `files`, its Flax path and where it is stored.

    The path is joined by dots. Only tensors whose names contain a match of the regular expression
    `only` count, and those that the model does not use are skipped.
    """
    family = architecture.family
    for file in files:
        try:
            with safe_open(file, "numpy") as opened:
                keys = [key for key in opened.keys() if re.search(only, key)]  # noqa: SIM118
                shapes = {key: tuple(opened.get_slice(key).get_shape()) for key in keys}
        except (SafetensorError, OSError) as error:
            raise ModelError(f"{file} is not a whole safetensors file: {error}") from None
        for key, shape in shapes.items():
            if re.fullmatch(family.UNUSED, key):
                continue
            path = _renamed(key, _RENAMES + family.RENAMES)
            if ".qkv." not in path:
                yield _renamed(path, _LAST_RENAMES), _Source(file, key, None, shape)
                continue
            for third, letter in enumerate("qkv"):
                part = _renamed(path.replace(".qkv.", f".{letter}."), _LAST_RENAMES)
                rows = shape[0] // 3 if shape[0] % 3 == 0 else shape[0] / 3
                yield part, _Source(file, key, third, (rows, *shape[1:]))
