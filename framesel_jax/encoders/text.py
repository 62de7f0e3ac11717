"""Queries to token ids, in windows that fit the model."""

import string

import numpy as np
from tokenizers import Tokenizer

from framesel_jax.encoders.architectures import Architecture
from framesel_jax.encoders.hub import Repository
from framesel_jax.errors import InputError, ModelError, check_query, first_line

SHORTEST_PADDING = 32


class QueryTokenizer:
    """Splits a query that is longer than the text window into equal windows."""

    def __init__(self, repository: Repository, architecture: Architecture) -> None:
        path, config = (
            repository.require("tokenizer.json"),
            repository.read_json("tokenizer_config.json"),
        )
        try:
            self._tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # The library raises nothing narrower.
            raise ModelError(f"cannot read {path}: {first_line(error)}") from None
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "<eos>" in a query is just text.
        self._architecture = architecture
        pad = config.get("pad_token") or ""
        self._pad = (
            self._tokenizer.token_to_id(pad["content"] if isinstance(pad, dict) else pad) or 0
        )
        # The first SigLIP was trained without punctuation, and its tokenizer.json keeps some.
        dropped = string.punctuation if config.get("tokenizer_class") == "SiglipTokenizer" else ""
        self._punctuation = str.maketrans("", "", dropped)

    def windows(self, query: str, truncate: bool = False) -> list[list[int]]:
        """The ids of each window, with the model's start and end tokens and no padding."""
        text = check_query(query).strip().translate(self._punctuation)
        encoding = self._tokenizer.encode(
            text.lower() if self._architecture.family == "siglip" else text
        )
        ids = encoding.ids
        body = [
            place for place, sequence in enumerate(encoding.sequence_ids) if sequence is not None
        ]
        if not body:
            raise InputError(f"the query {query!r} holds nothing that this model can read")
        if max(ids) >= self._architecture.vocabulary[0]:
            raise ModelError(f"the tokenizer gives id {max(ids)}, beyond the model's vocabulary")
        start, words, end = ids[: body[0]], ids[body[0] : body[-1] + 1], ids[body[-1] + 1 :]
        room = self._architecture.window - len(start) - len(end)
        words = words[:room] if truncate else words
        return [
            start + part.tolist() + end for part in np.array_split(words, -(-len(words) // room))
        ]

    def pad(self, windows: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        """Ids [W, L] and their mask [W, L]. Dual encoders always read a whole window."""
        lengths = np.array([len(window) for window in windows])
        size = self._architecture.window
        if not self._architecture.is_dual:
            size = min(size, max(SHORTEST_PADDING, 1 << int(lengths.max() - 1).bit_length()))
        ids = np.array([window + [self._pad] * (size - len(window)) for window in windows])
        return ids, np.arange(size) < lengths[:, None]
