"""Finds a checkpoint's files, in a folder or on the Hugging Face Hub."""

import json
import re
from http import HTTPStatus
from pathlib import Path
from typing import Any

from framesel_jax.encoders import pickles
from framesel_jax.encoders.conversions import converted_commits, status_of, with_retries
from framesel_jax.support.errors import ModelError, first_line

SHORT_NAMES = {
    "siglip2": "google/siglip2-base-patch16-224",
    "siglip": "google/siglip-so400m-patch14-384",
    "blip2": "Salesforce/blip2-itm-vit-g",
    "blip2-coco": "Salesforce/blip2-itm-vit-g-coco",
    "blip": "Salesforce/blip-itm-base-coco",
    "clip": "openai/clip-vit-base-patch32",
}
WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
PICKLE, PICKLES_INDEX = "pytorch_model.bin", "pytorch_model.bin.index.json"


class Repository:
    """Finds the files of one pretrained model, in a local folder or on the Hugging Face Hub.

    The model is named by a short name such as "siglip2", a hub id or a folder. Files on the hub are
    downloaded on first use, and are read offline after that.
    """

    def __init__(self, name: str) -> None:
        self.name = SHORT_NAMES.get(name, name)
        folder = Path(self.name).expanduser()
        self._on_hub = name in SHORT_NAMES or not folder.is_dir()
        self._revision: str | None = None
        if not self._on_hub:
            self._folder = folder.absolute()
        elif not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.name):
            raise ModelError(
                f"unknown scorer {name!r}: it is not one of {', '.join(SHORT_NAMES)}, "
                "a hub id or an existing folder"
            )
        # On the hub, this folder is named after a commit. All other files come from that commit.
        self._folder = self.require("config.json").parent
        self._revision = self._folder.name

    @property
    def address(self) -> str:
        """The hub id or absolute path that finds this model from any working directory."""
        return self.name if self._on_hub else str(self._folder)

    def find(self, *filenames: str, download: bool = True) -> Path | None:
        """Returns the local path of one of `filenames`, or None if the model has none of them.

        A file that is already on disk is preferred. With `download=False`, only such files count.
        """
        if not self._on_hub:
            return next(filter(Path.is_file, (self._folder / name for name in filenames)), None)
        from huggingface_hub import try_to_load_from_cache

        # Each entry is a path if the file is cached, None if the cache knows nothing of it, and a
        # sentinel if the file is known not to exist.
        cached = {
            n: try_to_load_from_cache(self.name, n, revision=self._revision) for n in filenames
        }
        for found in cached.values():
            if isinstance(found, str):
                return Path(found)
        unknown = (name for name, found in cached.items() if found is None and download)
        return next(filter(None, map(self._download, unknown)), None)

    def _download(self, filename: str, commit: str | None = None) -> Path | None:
        """Downloads a file, from `commit` if given. Returns None if the model has no such file."""
        import huggingface_hub as hub

        revision = commit or self._revision
        try:
            # Before the first download, ask for metadata: that fails at once if the hub cannot be
            # reached, whereas a download would keep retrying.
            if revision is None:
                url = hub.hf_hub_url(self.name, filename)
                if not with_retries(lambda: hub.get_hf_file_metadata(url)):
                    raise FileNotFoundError("it is not on the hub")
            found = with_retries(
                lambda: hub.hf_hub_download(self.name, filename, revision=revision)
            )
        except Exception as error:  # The hub's HTTP client has its own error types.
            raise self._unreachable(error) from None
        return Path(found) if found else None

    def require(self, filename: str) -> Path:
        """Returns the local path of a file that the model must have, or raises `ModelError`."""
        if (path := self.find(filename)) is None:
            raise ModelError(f"the model {self.name} has no {filename}")
        return path

    def read_json(self, *filenames: str) -> dict[str, Any]:
        """Returns the JSON object in one of `filenames`, or {} if the model has none of them."""
        path = self.find(*filenames)
        return _read_json(path) if path else {}

    def weight_files(self) -> list[Path]:
        """Returns the local paths of the safetensors files that hold the model's weights.

        If the model was published only as PyTorch pickles, these are the files that Hugging Face's
        conversion bot made of them, or failing that, copies that are converted on this machine.
        """
        found = self.find(WEIGHTS, WEIGHTS_INDEX)
        if found and found.name == WEIGHTS:
            return [found]
        if found and (shards := _shards(found)):
            return [self.require(shard) for shard in shards]
        if self._on_hub and (converted := self._converted_on_disk()):
            return converted
        names = _shards(pickles_index) if (pickles_index := self.find(PICKLES_INDEX)) else [PICKLE]
        on_disk = (self.find(name, download=False) for name in names)
        if self._on_hub and not all(path and pickles.copy_of(path).exists() for path in on_disk):
            if converted := self._converted_by_the_hub(names):
                return converted
            pickles.import_torch(self.name)  # Without it, the download would be in vain.
        if not (pickles_index or self.find(PICKLE)):
            raise ModelError(f"the model {self.name} has neither {WEIGHTS} nor {PICKLE}")
        return [pickles.as_safetensors(path, self.name) for path in map(self.require, names)]

    def revision(self) -> str:
        """Returns a text that changes whenever the model does, for use in cache keys.

        It holds the hub's commit, or for a folder the sizes and timestamps of the model's files.
        """
        if self._on_hub:
            return f"{self.name}@{self._revision}"
        suffixes = [".json", ".model", ".safetensors"]
        suffixes += [] if self.find("tokenizer.json", "spiece.model") else [".txt"]
        suffixes += [] if self.find(WEIGHTS, WEIGHTS_INDEX) else [".bin"]
        files = sorted(path for path in self._folder.iterdir() if path.suffix in suffixes)
        states = [(path.name, path.stat()) for path in files]
        return str(
            [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in states]
        )

    def _converted_on_disk(self) -> list[Path]:
        """Returns safetensors weights of this model that are in the Hugging Face cache, or [].

        It looks in every cached commit, to find a conversion of PyTorch weights that was downloaded
        earlier from a pull request.
        """
        for snapshot in sorted(self._folder.parent.iterdir()):
            index = snapshot / WEIGHTS_INDEX
            paths = [snapshot / name for name in (_shards(index) if index.exists() else [WEIGHTS])]
            if paths and all(map(Path.exists, paths)):
                return paths
        return []

    def _converted_by_the_hub(self, pickled: list[str]) -> list[Path]:
        """Downloads the safetensors files that Hugging Face's bot made of this model's weights.

        `pickled` names the original PyTorch weight files. Returns the local paths, or [] if no
        conversion of them is found.
        """
        try:
            for commit in converted_commits(self.name, str(self._revision), pickled):
                index = self._download(WEIGHTS_INDEX, commit)
                names = _shards(index) if index else [WEIGHTS]
                found = [self._download(name, commit) for name in names]
                if all(found):
                    return list(filter(None, found))
        except ModelError:
            raise
        except Exception as error:
            # A mirror may serve files, and refuse to list pull requests.
            if status_of(error) not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise self._unreachable(error) from None
        return []

    def _unreachable(self, error: Exception) -> ModelError:
        cause = first_line(error.__cause__ or error)
        return ModelError(
            f"cannot download the model {self.name} ({cause}); check its name and the "
            "connection, or give a folder that transformers' save_pretrained wrote"
        )


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise ModelError(f"{path} is not a JSON object: {error}") from None


def _shards(index: Path) -> list[str]:
    """Returns the names of the files over which a checkpoint's weights are split.

    `index` is the JSON file that lists them, such as model.safetensors.index.json.
    """
    return sorted(set(_read_json(index).get("weight_map", {}).values()))
