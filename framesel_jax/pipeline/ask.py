"""`ask`: answering a question about a video by showing its keyframes to a multimodal model."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.chat.models import MAX_TOKENS, ChatModel, connect, without_thinking
from framesel_jax.core import channels
from framesel_jax.pipeline.evidence.subtitles import LABEL
from framesel_jax.pipeline.jobs import Job
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.recipe_fields import TRANSCRIPT_CHARACTERS
from framesel_jax.pipeline.select import recipe_from, select_one
from framesel_jax.pipeline.transcript import Words
from framesel_jax.questions.query import Query, as_query
from framesel_jax.support.errors import InputError
from framesel_jax.support.files import PathLike
from framesel_jax.video.readers import Source
from framesel_jax.words import passages

INSTRUCTION = (
    "These are moments from one video, in order. If they do not show or say the answer, say so. "
    "Answer from them: "
)
# Frames are shrunk to this width and height at most, unless the selection has scaled them.
MAX_SIDE = 768
# A follow-up such as "what colour is it?" refers to the previous answer, so up to this many of that
# answer's frames are shown again.
CARRIED_FRAMES = 3
FORMAT, VERSION, FILE = "framesel-answer", 1, "answer.json"


@dataclasses.dataclass(frozen=True, eq=False)
class Answer:
    """The `text` of a model's answer, and the `keyframes` that were picked for the question."""

    text: str
    keyframes: Keyframes
    _conversation: "Conversation" = dataclasses.field(repr=False)
    _earlier: tuple["Answer", ...] = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return self.text

    def follow_up(self, query: str | Query) -> "Answer":
        """Answers a further question. The model is also shown the earlier questions and answers."""
        return self._conversation.answer(query, (*self._earlier, self))

    def save(self, folder: PathLike) -> None:
        """Writes the question and the model's reply into `folder`, as `answer.json`.

        The keyframes' images, `selection.json`, `overview.png` and `report.html` are written too.
        """
        save([self], Path(folder).expanduser())


@dataclasses.dataclass(frozen=True)
class Conversation:
    """A model that answers questions about one video.

    Attributes:
      chat: the multimodal model.
      select: the function that picks the video's keyframes for a question.
      max_tokens: the most tokens in a reply.
      transcript: the most characters of the transcript that are sent with a question.
    """

    chat: ChatModel
    select: Callable[[Query], Keyframes]
    max_tokens: int
    transcript: int

    def answer(self, query: str | Query, earlier: tuple[Answer, ...] = ()) -> Answer:
        """Picks frames for `query` and asks the model, reminding it of the `earlier` answers."""
        if (asked := as_query(query)).image is not None:
            raise InputError("an answer needs a question in words")
        keyframes = self.select(asked)
        parts = []
        # Without a transcript, repeated pictures are kept, since each carries what is said there.
        shown = _distinct(keyframes) if self.transcript else keyframes
        moments = keyframes.times
        if earlier:
            last = _distinct(earlier[-1].keyframes).top(CARRIED_FRAMES)
            moments = np.append(moments, last.times)
            last = last.only(~np.isin(_pictures(last), _pictures(shown)))
            if len(last):
                parts += ["For the last question:", *self._frames(last)[:-1], "For this one:"]
        parts += self._frames(shown)
        parts += self._transcript(keyframes, moments)
        parts += [f"You were asked: {a.keyframes.query}\nYou answered: {a.text}" for a in earlier]
        reply = self.chat.reply([*parts, INSTRUCTION + asked.text], self.max_tokens)
        return Answer(without_thinking(reply.text), keyframes, self, earlier)

    def _frames(self, keyframes: Keyframes) -> list[Any]:
        """Returns the texts and images that show the `keyframes` to the answering model, in order.

        Each image comes with its time, the reason it was picked and the text on its screen. What is
        said there is included only if no transcript is sent. The last item states the video's
        length.
        """
        # The transcript holds the speech, so each frame keeps only its screen text.
        if self.transcript:
            rows = (words.split("\n") for words in keyframes.words)
            words = ["\n".join(r for r in each if not r.startswith(LABEL)) for each in rows]
            keyframes = dataclasses.replace(keyframes, words=np.array(words, object))
        pictures = keyframes.pil_images(None if keyframes.is_scaled else MAX_SIDE)
        return keyframes.interleaved(map(self.chat.prepare, pictures))

    def _transcript(self, keyframes: Keyframes, moments: np.ndarray) -> list[str]:
        """Returns a list with the video's speech as one text for the prompt, or an empty list.

        It is all the speech in the time range that the `keyframes` were picked from, if that fits
        in `self.transcript` characters. Otherwise it is the lines nearest to `moments`, which are
        times in seconds.
        """
        lines = Words(keyframes.transcripts, []).lines(*keyframes.span)
        if not (rows := passages.around(lines, moments, self.transcript)):
            return []
        heading = "Parts of what is said:" if passages.GAP in rows else "All that is said:"
        return ["\n".join([heading, *rows])]


def ask(
    video: Source,
    query: str | Query,
    model: str,
    server: str | None = None,
    *,
    max_tokens: int = MAX_TOKENS,
    transcript: int = TRANSCRIPT_CHARACTERS,
    **settings: Any,
) -> Answer:
    """Answers a question from the few frames that matter, and from what is said.

    Args:
      video: anything that `select_frames` takes.
      query: the question. The answer's `follow_up` takes further ones.
      model: the name of a model on the `server`. Without a server, it names a transformers model,
        which runs on this machine.
      server: an OpenAI-compatible base URL. Nothing leaves this machine unless one is given.
      max_tokens: the most tokens in the reply.
      transcript: the most characters of the video's transcript that are sent. With 0, no
        transcript is sent, and each frame comes with what is said around it instead.
      settings: any other argument of `select_frames`.
    """
    query = as_query(query)
    progress = settings.pop("progress", True)
    models = Models(recipe_from(server=server, **settings))

    def select(query: Query) -> Keyframes:
        nonlocal video
        (keyframes,) = select_one(Job(video, [query]), models, progress)
        video = keyframes.video  # A file object can be read only once.
        return keyframes

    return Conversation(connect(model, server), select, max_tokens, transcript).answer(query)


def save(answers: Sequence[Answer], folder: Path) -> None:
    """Writes the `answers` of a model into `folder`, for a person to inspect.

    Each gets its keyframes' images, a report on how they were picked, and an `answer.json` with the
    question and the model's reply.
    """
    # This is imported here because Matplotlib is slow to import.
    from framesel_jax.report import export

    contents = [
        {"format": FORMAT, "version": VERSION, "query": each.keyframes.query, "answer": each.text}
        for each in answers
    ]
    beside = [{FILE: json.dumps(content, indent=2)} for content in contents]
    export.save([each.keyframes.analysis() for each in answers], folder, beside)


def _pictures(keyframes: Keyframes) -> np.ndarray:
    """Returns an id [K] for each keyframe. Frames that show the same picture share an id."""
    known = keyframes.timeline.channels.get(channels.PICTURE_ID)
    if known is None:
        return keyframes.indices
    return np.asarray(known)[np.searchsorted(keyframes.candidates, keyframes.indices, "right") - 1]


def _distinct(keyframes: Keyframes) -> Keyframes:
    """Returns the keyframes without repeated pictures, keeping the first pick of each."""
    order = np.argsort(keyframes.ranks)
    firsts = order[np.unique(_pictures(keyframes)[order], return_index=True)[1]]
    return keyframes.only(np.isin(np.arange(len(order)), firsts))
