"""Builds the search index of one video, which takes about a megabyte for each hour.

The index holds scenes and passages. Here, a scene is a run of similar frames within one shot, and a
passage is a short stretch of speech or of text on the screen.
"""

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

# Increase this whenever the same video would get a different index.
VERSION = 1
# Consecutive frames of a shot stay in one scene while their cosine to its first is at least this.
SAME_SCENE = 0.8


class Passage(NamedTuple):
    """A short stretch of speech or of screen text, which a search matches as one unit.

    Attributes:
      span: its start and end in seconds, and its text.
      language: the code of its language, or "" if that is unknown.
      is_written: whether it is text on the screen, rather than speech.
    """

    span: Line
    language: str
    is_written: bool


def build(engine: Engine, models: Models, job: Job) -> Arrays:
    """Builds the search index of the job's video, as named arrays for S scenes and P passages.

    `engine` runs the decoding and encoding, and `models` holds the models and their settings.

    The job must have one query, of any text, so that the scorer is loaded. The entries for passages
    are absent if the video has none.

    Returns:
      scenes: [S, 3] each scene's start, end and most typical frame's time, in seconds.
      handicaps: [S] the hubness correction that is subtracted from each scene's cosine to a text.
      scenes.rows, scenes.steps: the scenes' int8 embeddings [S, D], and their scales [S].
      passages: [P, 4] each passage's start, its end, 1 if it is screen text, and the position of
        its language in `languages`.
      passages.rows, passages.steps: the passages' int8 embeddings and their scales, if there is a
        sentence encoder.
      terms, holds: an inverted index, as ascending hashes of terms and the passage that has each.
      languages, lines, reader: as JSON, the language codes, the lines of speech and of screen text,
        and the identity of the sentence encoder.
    """

    def attempt() -> tuple[Plan, Words]:
        words = words_of(builder, models)
        sampler = MODES[models.recipe.sampling.mode](builder, models.recipe.sampling, 1, 1)
        (plan,) = builder.state.run([sampler.plan(())])
        builder.state.ensure([Need(plan.encoded, builder.evidence[:1])])
        return plan, words

    with jobs.opened(engine, models, job) as (_, (builder, *_)):
        plan, words = jobs.retry_on_damage(builder.video, attempt)
    features = builder.state.record(builder.evidence[0]).channels(plan.encoded)["features"]
    times = np.append(builder.video.times[plan.frames], builder.video.duration)
    scenes, means = _scenes(plan, times, features)
    with engine.turn:
        handicaps = hubness.handicaps(cast(Dual, builder.scorer).model, means)
    pictures = {"scenes": scenes, "handicaps": handicaps, **_packed("scenes", means)}
    return pictures | _passages(words, models)


def _scenes(plan: Plan, times: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Groups a video's N candidates into S scenes, which are runs of similar frames in a shot.

    `plan` says which shot each candidate is in, and which were encoded. `times` [N + 1] are the
    candidates' times followed by the video's duration, and `features` [N, D] their embeddings.

    Returns an array [S, 3] of each scene's start, end and most typical frame's time, and the
    scenes' mean embeddings [S, D], of unit length.
    """
    shots = plan.arrays.get(channels.SHOT, np.zeros(len(features)))
    starts = [0]
    for place in range(1, len(features)):
        first = starts[-1]
        if shots[place] != shots[first] or features[place] @ features[first] < SAME_SCENE:
            starts.append(place)
    means = np.add.reduceat(features, starts)
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    rows = []
    for first, last, mean in zip(starts, [*starts[1:], len(features)], means, strict=True):
        # Of frames that share an embedding, the one that was encoded shows it best.
        was_encoded = plan.encoded[first:last] == plan.frames[first:last]
        typical = first + np.argmax(features[first:last] @ mean + was_encoded)
        rows.append((times[first], times[last], times[typical]))
    return np.array(rows), means


def _passages(words: Words, models: Models) -> Arrays:
    """Returns the arrays of a video's search index that cover its speech and screen text.

    `words` holds that text, and `models` provides the sentence encoder. The arrays are each
    passage's times and embedding, an inverted index of its words and phrases, and the text itself.
    The result is empty if the video has no text.
    """
    found = [
        Passage(span, each.language, False)
        for each in words.transcripts
        for span in passages(each.lines)
    ]
    found += [Passage(span, "", True) for span in words.screens]
    if not found:
        return {}
    term_hashes = [np.unique(list(hashed_terms(each.span.text, each.language))) for each in found]
    hashes = np.concatenate(term_hashes)
    holders = np.arange(len(found)).repeat([*map(len, term_hashes)])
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
    """Returns the search terms of `text`, as a map from each term's hash to its number of words.

    A term is the stem of a word, or a run of two or three stems.
    """
    found = terms.terms(terms.words(text, language), language)
    return {zlib.crc32(term.encode(errors="replace")): term.count(" ") + 1 for _, term in found}


def _packed(name: str, features: np.ndarray) -> Arrays:
    """Quantises the embeddings `features` [n, D] to int8, to be stored in a search index.

    Returns the int8 values under the key "<name>.rows" and each embedding's scale factor under
    "<name>.steps", or {} if there are no embeddings.
    """
    if not features.size:
        return {}
    rows, steps = quantise(features, "int8")
    return {f"{name}.rows": rows, f"{name}.steps": steps}


def cosines(index: Arrays, name: str, direction: np.ndarray) -> np.ndarray:
    """Returns the cosines [n] between a query and the embeddings in a video's search `index`.

    `direction` [D] is the query's embedding, of unit length. `name` says which embeddings to
    compare it with, and is "scenes" or "passages".
    """
    return np.asarray(index[f"{name}.rows"].astype(np.float32) @ direction * index[f"{name}.steps"])


def as_bytes(value: Sequence[object] | str) -> np.ndarray:
    """Encodes `value` as JSON in a uint8 array, so that it can be saved among an index's arrays."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)
