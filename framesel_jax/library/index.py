"""What a search needs of one video: its scenes and passages, in about a megabyte for each hour."""

import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from framesel_jax.core import channels
from framesel_jax.encoders.precision import quantise
from framesel_jax.library import hubness
from framesel_jax.pipeline import jobs
from framesel_jax.pipeline.engine.plan import Plan
from framesel_jax.pipeline.engine.scheduler import Engine
from framesel_jax.pipeline.engine.video_state import Need
from framesel_jax.pipeline.evidence.dual import Dual
from framesel_jax.pipeline.jobs import Job
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.sampling.modes import MODES
from framesel_jax.pipeline.transcript import Words, words_of
from framesel_jax.support.arrays import Arrays
from framesel_jax.words import terms
from framesel_jax.words.lines import Line
from framesel_jax.words.passages import passages

# Raised whenever the same video would get another index.
VERSION = 1
# Neighbouring frames of a shot are one scene while they are this like its first.
SAME_SCENE = 0.8


class Passage(NamedTuple):
    """A `span` of words in a `language`, which `is_written` on a screen or else is said."""

    span: Line
    language: str
    is_written: bool


def build(engine: Engine, models: Models, job: Job) -> Arrays:
    """The index of a video. The job needs one query, of any text, for the scorer to be loaded.

    Returns:
      For S scenes, `scenes` [S, 3] (start, end, best time), `handicaps` and embeddings. For P
      passages, `passages` [P, 4] (start, end, 1 if written, its language's place) and their
      embeddings; the ascending `terms` with the passage that `holds` each; and as JSON, the
      `languages` and the `lines`.
    """

    def attempt() -> tuple[Plan, Words]:
        words = words_of(builder, models)
        sampler = MODES[models.recipe.sampling.mode](builder, models.recipe.sampling, 1, 1)
        (plan,) = builder.state.run([sampler.plan(())])
        builder.state.ensure([Need(plan.encoded, builder.evidence[:1])])
        return plan, words

    with jobs.opened(engine, models, job) as (_, (builder, *_)):
        plan, words = jobs.around_damage(builder.video, attempt)
    features = builder.state.record(builder.evidence[0]).channels(plan.encoded)["features"]
    times = np.append(builder.video.times[plan.frames], builder.video.duration)
    scenes, means = _scenes(plan, times, features)
    with engine.turn:
        handicaps = hubness.handicaps(cast(Dual, builder.scorer).model, means)
    pictures = {"scenes": scenes, "handicaps": handicaps, **_packed("scenes", means)}
    return pictures | _passages(words, models)


def _scenes(plan: Plan, times: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shots, starts = plan.arrays.get(channels.SHOT, np.zeros(len(features))), [0]
    for place in range(1, len(features)):
        first = starts[-1]
        if shots[place] != shots[first] or features[place] @ features[first] < SAME_SCENE:
            starts.append(place)
    means = np.add.reduceat(features, starts)
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    rows = []
    for first, last, mean in zip(starts, [*starts[1:], len(features)], means, strict=True):
        # Of frames that share an embedding, the one that was encoded shows it best.
        is_own = plan.encoded[first:last] == plan.frames[first:last]
        typical = first + np.argmax(features[first:last] @ mean + is_own)
        rows.append((times[first], times[last], times[typical]))
    return np.array(rows), means


def _passages(words: Words, models: Models) -> Arrays:
    found = [
        Passage(span, each.language, False)
        for each in words.transcripts
        for span in passages(each.lines)
    ]
    found += [Passage(span, "", True) for span in words.screens]
    if not found:
        return {}
    held = [np.unique(list(hashed_terms(each.span.text, each.language))) for each in found]
    hashes, holders = np.concatenate(held), np.arange(len(found)).repeat([*map(len, held)])
    order = np.argsort(hashes, kind="stable")
    said = [[each.language, each.lines] for each in words.transcripts]
    languages = sorted({each.language for each in found})
    rows = [(*each.span[:2], each.is_written, languages.index(each.language)) for each in found]
    return {
        "passages": np.array(rows),
        "reader": as_bytes(models.reader.identity),
        **_packed("passages", models.reader.embed([each.span.text for each in found])),
        "terms": hashes[order].astype(np.uint32),
        "holds": holders[order].astype(np.int32),
        "languages": as_bytes(languages),
        "lines": as_bytes([said, words.screens]),
    }


def hashed_terms(text: str, language: str) -> dict[int, int]:
    """The number of words in each stem, pair and triple of `text`, by a hash of it."""
    found = terms.terms(terms.words(text, language), language)
    return {zlib.crc32(term.encode(errors="replace")): term.count(" ") + 1 for _, term in found}


def _packed(name: str, features: np.ndarray) -> Arrays:
    if not features.size:
        return {}
    rows, steps = quantise(features, "int8")
    return {f"{name}.rows": rows, f"{name}.steps": steps}


def cosines(index: Arrays, name: str, direction: np.ndarray) -> np.ndarray:
    """[n] of the "scenes" or "passages" to a unit `direction` [D]."""
    return np.asarray(index[f"{name}.rows"].astype(np.float32) @ direction * index[f"{name}.steps"])


def as_bytes(value: Sequence[object] | str) -> np.ndarray:
    """JSON, as an array."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)
