"""Turns queries into token ids, split into windows that fit the model's text encoder."""

import string
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.encoders.architectures import Architecture
from framesel_jax.encoders.hub import Repository
from framesel_jax.support.errors import InputError, ModelError, check_query, first_line

SHORTEST_PADDING = 32
# A word processor's no-break spaces and curly quotes should not change which frames are picked.
PLAIN_TYPOGRAPHY = str.maketrans("\xa0\u202f\u2018\u2019\u201c\u201d", "  ''\"\"")


# A tokenised text: the ids of its start tokens, of the text itself, and of its end tokens.
Pieces = tuple[list[int], list[int], list[int]]


class QueryTokenizer:
    """Turns queries into the token ids that a model's text encoder reads.

    A query with more tokens than the encoder can read at once is split into pieces of about equal
    length, called windows.
    """

    def __init__(self, repository: Repository, architecture: Architecture) -> None:
        self._architecture = architecture
        self._lower_case = architecture.family.LOWER_CASE
        config = repository.read_json("tokenizer_config.json")
        pad = config.get("pad_token") or ""
        pad = pad["content"] if isinstance(pad, dict) else pad
        model = repository.find(*architecture.family.SENTENCEPIECE)
        if not (path := model or repository.find("tokenizer.json", "vocab.txt")):
            raise ModelError(f"the model {repository.name} has no tokenizer.json or vocab.txt")
        try:
            if model:
                self._encode, self._pad = _sentencepiece(model, pad)
            else:
                self._encode, self._pad = _tokenizers(path, pad, config)
        except Exception as error:  # The tokenizer libraries raise plain `Exception`s.
            raise ModelError(f"cannot read {path}: {first_line(error)}") from None
        # The first SigLIP was trained without punctuation.
        dropped = string.punctuation if config.get("tokenizer_class") == "SiglipTokenizer" else ""
        self._punctuation = str.maketrans("", "", dropped)

    def windows(self, query: str, truncate: bool = False) -> list[list[int]]:
        """Tokenises `query`, and splits it into as few pieces as fit the text encoder's length.

        Returns each piece's token ids, with start and end tokens and without padding. With
        `truncate`, there is only one piece, and the tokens that do not fit are dropped.
        """
        text = check_query(query)
        if not truncate:  # `truncate` follows the papers, which do not normalise the text.
            text = unicodedata.normalize("NFC", text).translate(PLAIN_TYPOGRAPHY)
        text = text.strip().translate(self._punctuation)
        start, words, end = self._encode(text.lower() if self._lower_case else text)
        if not words:
            raise InputError(f"the query {query!r} holds nothing that this model can read")
        if (highest := max(start + words + end)) >= self._architecture.vocabulary:
            raise ModelError(f"the tokenizer gives id {highest}, beyond the model's vocabulary")
        room = self._architecture.window - len(start) - len(end)
        words = words[:room] if truncate else words
        parts = np.array_split(words, -(-len(words) // room))
        return [start + part.tolist() + end for part in parts]

    def pad(self, windows: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        """Pads `windows`, which are W lists of token ids, to one length L.

        Returns ids [W, L] and a mask [W, L] that is true for real tokens. For SigLIP or CLIP, L is
        always the text encoder's maximum length. For other models it is the next power of two that
        holds the longest list, but at least `SHORTEST_PADDING` and at most that maximum.
        """
        lengths = np.array([len(window) for window in windows])
        size = self._architecture.window
        if not self._architecture.is_dual:
            size = min(size, max(SHORTEST_PADDING, 1 << int(lengths.max() - 1).bit_length()))
        ids = np.array([window + [self._pad] * (size - len(window)) for window in windows])
        return ids, np.arange(size) < lengths[:, None]


def _sentencepiece(path: Path, pad: str) -> tuple[Callable[[str], Pieces], int]:
    """Reads a SentencePiece model. Returns its encoding function and the id of the `pad` token."""
    from sentencepiece import SentencePieceProcessor  # Only SigLIP needs it.

    model = SentencePieceProcessor(model_proto=path.read_bytes())
    return lambda text: ([], model.encode(text), [model.eos_id()]), model.piece_to_id(pad)


def _tokenizers(
    path: Path, pad: str, config: dict[str, Any]
) -> tuple[Callable[[str], Pieces], int]:
    """Reads a `tokenizer.json`, or the `vocab.txt` that transformers' slow BERT tokenizer saves.

    Returns its encoding function and the id of the `pad` token.
    """
    from tokenizers import BertWordPieceTokenizer, Tokenizer

    if path.suffix == ".json":
        tokenizer = Tokenizer.from_file(str(path))
    else:
        bert = BertWordPieceTokenizer(
            str(path),
            lowercase=config.get("do_lower_case", True),
            strip_accents=config.get("strip_accents"),
            handle_chinese_chars=config.get("tokenize_chinese_chars", True),
        )
        tokenizer = Tokenizer.from_str(bert.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a query is just text.

    def encode(text: str) -> Pieces:
        encoding = tokenizer.encode(text)
        body = [n for n, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
        first, last = (body[0], body[-1] + 1) if body else (0, 0)
        return encoding.ids[:first], encoding.ids[first:last], encoding.ids[last:]

    return encode, tokenizer.token_to_id(pad) or 0
