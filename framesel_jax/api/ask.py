"""`ask`: a video and a question in, an answer and its moments out."""

from typing import Any, NamedTuple

from framesel_jax.api.keyframes import Keyframes
from framesel_jax.api.select import select_frames
from framesel_jax.chat.models import MAX_TOKENS, ChatModel, connect, without_thinking
from framesel_jax.errors import InputError
from framesel_jax.questions.query import Query, as_query
from framesel_jax.video.readers import Source

INSTRUCTION = "These are moments from one video, in order. Answer from them: "
# Where no budget of pixels has set the frames' sizes.
MAX_SIDE = 768


class Answer(NamedTuple):
    """The model's `text`, and the `keyframes` that it was shown."""

    text: str
    keyframes: Keyframes

    def __str__(self) -> str:
        return self.text


def ask(
    video: Source,
    query: str | Query,
    model: str,
    server: str | None = None,
    *,
    max_tokens: int = MAX_TOKENS,
    **settings: Any,
) -> Answer:
    """Answers a question from the few frames that matter, with their times and words.

    Args:
      video: anything that `select_frames` takes.
      query: the question.
      model: its name on the `server`; without one, a transformers model, which runs here.
      server: an OpenAI-compatible base URL. Nothing leaves this machine unless one is given.
      max_tokens: the longest reply.
      settings: any other argument of `select_frames`.
    """
    query = as_query(query)
    chat = connect(model, server)
    return answer_from(select_frames(video, query, server=server, **settings), chat, max_tokens)


def answer_from(keyframes: Keyframes, chat: ChatModel, max_tokens: int) -> Answer:
    """Puts the `keyframes`' own question to a model."""
    if not isinstance(keyframes.query, str):
        raise InputError("an answer needs exactly one question")
    pictures = map(chat.prepare, keyframes.pil_images(None if keyframes.is_scaled else MAX_SIDE))
    parts = keyframes.interleaved(pictures)
    reply = chat.reply([*parts, INSTRUCTION + keyframes.query], max_tokens)
    return Answer(without_thinking(reply), keyframes)
