"""Transcribes speech with faster-whisper, after converting the publisher's Whisper weights.

Neither the conversion nor the transcription needs PyTorch.
"""

import functools
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from framesel_jax.encoders.hub import Repository
from framesel_jax.support import plugins
from framesel_jax.support.errors import ModelError
from framesel_jax.support.threads import cores
from framesel_jax.words.spoken_languages import by_language
from framesel_jax.words.subtitles import Line
from framesel_jax.words.terms import words
from framesel_jax.words.voices import alone, distinct_speech

# A line ends with its sentence, at a pause, or after this many seconds.
LINE_SECONDS, PAUSE_SECONDS = 5.0, 1.0


class Heard(NamedTuple):
    """What Whisper transcribed in one language from one audio channel of a video.

    `track` is the index of the audio track that has the channel, `language` is the language's code,
    and `lines` is the timed text.
    """

    track: int
    language: str
    lines: list[Line]


def transcribe(model: str, tracks: Sequence[np.ndarray], start: float, end: float) -> list[Heard]:
    """Transcribes audio with the Whisper `model`, separately for each channel and language.

    `tracks` holds the samples [channels, n] of each audio track, at 16 kHz. Only the words that
    begin from `start` up to `end` are kept. All times are in seconds from the first sample.
    """
    found: list[Heard] = []
    for track, sound, utterances in distinct_speech(tracks):
        for language, group in by_language(_load(model), sound, utterances).items():
            lines = _lines(model, alone(sound, group), language, start, end)
            known = [line for each in found for line in each.lines]
            new_lines = [line for line in lines if not _is_echo(line, known)]
            found.append(Heard(track, language, new_lines))
    return found


def _is_echo(line: Line, known: Sequence[Line]) -> bool:
    """Returns whether a newly transcribed `line` only repeats the earlier, `known` lines.

    It does if the known lines that overlap it in time hold all of its words. That happens when a
    second microphone picks up the same voice.
    """
    during = [each.text for each in known if each.start < line.end and line.start < each.end]
    return bool(during) and set(words(line.text)) <= set(words(" ".join(during)))


def _lines(model: str, sound: np.ndarray, language: str, start: float, end: float) -> list[Line]:
    """Transcribes the audio samples `sound` with the Whisper `model`, and returns timed lines.

    `language` is the code of the spoken language. Only the words that begin from second `start` up
    to second `end` are kept. A line ends with its sentence, at a pause, or after a few seconds.
    """
    # Without the voice detector, Whisper invents words for silence and music.
    segments, _ = _load(model).transcribe(
        sound,
        language=language,
        beam_size=1,
        temperature=0,
        vad_filter=True,
        word_timestamps=True,
        condition_on_previous_text=False,
    )
    lines: list[Line] = []
    spoken = (word for segment in segments for word in segment.words)
    for word in (word for word in spoken if start <= word.start < end):
        last = lines[-1] if lines else Line(-np.inf, -np.inf, "")
        goes_on = word.start - last.end < PAUSE_SECONDS and word.end - last.start < LINE_SECONDS
        if goes_on and not last.text.endswith((".", "?", "!", "\u3002")):
            lines[-1] = Line(last.start, float(word.end), last.text + word.word)
        else:
            lines.append(Line(float(word.start), float(word.end), word.word.lstrip()))
    return lines


@functools.lru_cache(maxsize=1)
def _load(name: str) -> Any:
    WhisperModel = plugins.extra("faster_whisper", "speech").WhisperModel
    with tempfile.TemporaryDirectory() as folder:
        _convert(Repository(name), Path(folder))
        return WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=min(cores(), 8))


def _convert(repository: Repository, folder: Path) -> None:
    """Converts the Whisper model in a Hugging Face `repository` so that faster-whisper can load it.

    The weights are quantised to int8, and written to `folder` in CTranslate2's format, along with
    the tokenizer.
    """
    from ctranslate2.specs import WhisperSpec

    config, generation = map(repository.read_json, ("config.json", "generation_config.json"))
    if config.get("model_type") != "whisper":
        raise ModelError(f"{repository.name} is not a Whisper model")
    tensors: dict[str, np.ndarray] = {}
    for file in repository.weight_files():
        tensors |= safetensors.numpy.load_file(file)

    def read(name: str) -> np.ndarray:
        if name.endswith("k_proj.bias"):  # Whisper's key projections have no bias.
            return np.zeros(config["d_model"], np.float32)
        return tensors[f"model.{name}"].astype(np.float32)

    def linear(spec: Any, *names: str) -> None:
        spec.weight, spec.bias = (
            np.concatenate([read(f"{n}.{part}") for n in names]) for part in ("weight", "bias")
        )

    def norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = read(f"{name}.weight"), read(f"{name}.bias")

    def attention(spec: Any, name: str, *groups: list[str]) -> None:
        norm(spec.layer_norm, f"{name}_layer_norm")
        for part, group in zip(spec.linear, groups, strict=True):
            linear(part, *(f"{name}.{each}_proj" for each in group))

    stacks = ("encoder", "decoder")
    spec = WhisperSpec(
        *(config[f"{stack}_{size}"] for stack in stacks for size in ("layers", "attention_heads"))
    )
    for stack in stacks:
        tower = getattr(spec, stack)
        tower.position_encodings.encodings = read(f"{stack}.embed_positions.weight")
        norm(tower.layer_norm, f"{stack}.layer_norm")
        for number, layer in enumerate(tower.layer):
            name = f"{stack}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", ["q", "k", "v"], ["out"])
            if stack == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", ["q"], ["k", "v"], ["out"])
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    embeddings = read("decoder.embed_tokens.weight")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = embeddings

    for name in ("tokenizer.json", "preprocessor_config.json"):
        (folder / name).write_bytes(repository.require(name).read_bytes())
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    stamps = [f"<|{0.02 * step:.2f}|>" for step in range(config["vocab_size"] - len(ids))]
    spec.register_vocabulary(sorted(ids, key=ids.get) + stamps)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))
