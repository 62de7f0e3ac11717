"""Clients for a multimodal language model, on an OpenAI-compatible server or in this process."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from PIL import Image

from framesel_jax.chat.content import as_content, image_part
from framesel_jax.chat.dropped_images import ImageCounter, ImagePart
from framesel_jax.support import plugins
from framesel_jax.support.errors import InputError, ModelError, UnusableReply, first_line
from framesel_jax.support.hardware import cpu_features

KEY_VARIABLE = "OPENAI_API_KEY"
RETRIES, TIMEOUT_SECONDS = 4, 600
# A reasoning model needs this many tokens for its reply. Any other model simply stops sooner.
MAX_TOKENS = 8192
# The parameter to send in place of one that a server refuses. None leaves it out.
_FALLBACKS = {
    "max_tokens": "max_completion_tokens",
    "max_completion_tokens": None,
    "temperature": None,
}
_CUT_OFF = "the reply was cut off; raise --max_tokens"
_THINKING = re.compile(r".*</think>", re.DOTALL)


class Reply(NamedTuple):
    """A language model's answer to one request.

    Attributes:
      text: what the model wrote.
      sent: the generation settings, such as `max_tokens` and `temperature`, that the request really
        carried. Those that the server refused are not among them.
    """

    text: str
    sent: dict[str, int]


class ChatModel(Protocol):
    """A multimodal language model that replies to a message of texts and images.

    Attributes:
      parallel: whether several threads may call `reply` at once.
    """

    parallel: bool

    def prepare(self, image: Image.Image) -> dict[str, Any]:
        """Converts `image` to the form in which this model takes it as an item of a chat message.

        The result can be used in any number of messages.
        """

    def reply(self, parts: Sequence[str | dict[str, Any]], max_tokens: int) -> Reply:
        """Sends one message to the model, and returns its reply of at most `max_tokens` tokens.

        `parts` are the message's texts and images in order, with each image as `prepare` returned
        it. A failure raises `ModelError`.
        """


def connect(model: str, server: str | None) -> ChatModel:
    """Returns an object through which messages are sent to the language model named `model`.

    `server` is the URL of an OpenAI-compatible server that runs the model. If it is None, the model
    is loaded in this process with transformers, and no frame or question leaves this machine.
    """
    return Local(model) if server is None else Server(model, server)


def check_complete(reply: str) -> str:
    """Returns `reply`, or raises `UnusableReply` if it holds no answer.

    That is the case if it is empty, ends inside a <think> block, or has nothing after that block.
    """
    if reply.rfind("<think>") > reply.rfind("</think>"):
        raise UnusableReply(_CUT_OFF)
    if not without_thinking(reply):
        raise UnusableReply("the reply was empty")
    return reply


def without_thinking(reply: str) -> str:
    """Returns the part of `reply` that follows a reasoning model's <think> block, if it has one."""
    return _THINKING.sub("", reply).strip()


class Server:
    """A model on an OpenAI-compatible server.

    Requests go through the official `openai` client, which retries with a back-off. The API key is
    read from the environment variable OPENAI_API_KEY.
    """

    parallel = True

    def __init__(self, model: str, url: str) -> None:
        self._openai = plugins.extra("openai", "server")
        if not re.match(r"https?://.", url):
            raise InputError(
                f"the server must be a URL such as http://localhost:8000/v1, got {url!r}"
            )
        self._model = model
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        self._client = self._openai.OpenAI(
            base_url=url, api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT_SECONDS
        )
        self._refused: frozenset[str] = frozenset()
        self._counter = ImageCounter(self._prompt_tokens)

    def prepare(self, image: Image.Image) -> dict[str, Any]:
        part = ImagePart(image_part(image))
        part.size = image.size
        return part

    def reply(self, parts: Sequence[str | dict[str, Any]], max_tokens: int) -> Reply:
        try:
            response, sent = self._complete(parts, max_tokens)
            message, reason = response.choices[0].message, response.choices[0].finish_reason
            text, refusal = _text_of(message.content), message.refusal
        except Exception as error:  # The client's own errors, or a body that is no completion.
            cause = self._without_key(first_line(error))[:300]
            raise ModelError(f"the request failed: {cause}") from None
        if tokens := getattr(response.usage, "prompt_tokens", None):
            self._counter.check(parts, tokens)
        if refusal or reason == "content_filter":
            raise UnusableReply(
                f"the model refused: {self._without_key(str(refusal or reason))[:300]}"
            )
        if reason == "length":
            raise UnusableReply(_CUT_OFF)
        return Reply(check_complete(self._without_key(text)), sent)

    def _complete(self, parts: Sequence[Any], max_tokens: int) -> tuple[Any, dict[str, int]]:
        """Sends the texts and images `parts` as a chat request, retrying if a setting is refused.

        Servers differ in the parameters that they accept, and their errors name the refused one.
        That one is replaced or left out, in later requests too. `max_tokens` limits the reply's
        length. If that limit and the prompt together exceed the model's context, the limit is left
        out of this request only.

        Returns the server's response, and the generation settings that were sent in the end.
        """
        request = {
            "model": self._model,
            "messages": [{"role": "user", "content": as_content(parts)}],
        }
        refused, is_limited = set(self._refused), True
        while True:
            settings: dict[str | None, int] = {"max_tokens": max_tokens, "temperature": 0}
            for name in (name for name in _FALLBACKS if name in refused):
                settings[_FALLBACKS[name]] = settings.pop(name)
            sent = {name: value for name, value in settings.items() if name}
            if not is_limited:
                sent = {name: value for name, value in sent.items() if name == "temperature"}
            try:
                response = self._client.chat.completions.create(**request, **sent)
            except self._openai.BadRequestError as error:
                named = {name for name in sent if name in str(error)}
                if _is_too_long(error) and sent.keys() - {"temperature"}:
                    is_limited = False
                elif named:
                    refused |= named
                else:
                    raise
            else:
                self._refused |= refused
                return response, sent

    def _prompt_tokens(self, parts: Sequence[Any]) -> int | None:
        try:
            return int(self._complete(parts, 16)[0].usage.prompt_tokens)
        except Exception:  # Without a count, the check for dropped images is skipped.
            return None

    def _without_key(self, text: str) -> str:
        """Returns `text` with the API key masked, because some servers repeat a rejected key.

        A short placeholder such as "EMPTY" is no secret, and is left as it is.
        """
        return text.replace(self._key, "[key]") if len(self._key) > 5 else text


def _text_of(content: Any) -> str:
    """Returns the text of a reply's `content`, which is a string or a list of parts.

    Parts that hold reasoning are left out, and a refusal raises `UnusableReply`.
    """
    if not isinstance(content, list):
        return content or ""
    for part in content:
        if part.get("type") == "refusal":
            raise UnusableReply(f"the model refused: {part.get('refusal')}")
    return "".join(part["text"] for part in content if part.get("type") in ("text", "output_text"))


def _is_too_long(error: Exception) -> bool:
    """Returns whether a server's `error` mentions the model's context length.

    Such an error may mean that the prompt and the longest allowed reply do not fit in it together.
    """
    return "context" in str(error).lower()


class Local:
    """A multimodal language model that replies to messages in this process, without a server.

    `model` is its Hugging Face name or folder. It is loaded with transformers, and runs on a GPU if
    there is one.
    """

    parallel = False

    def __init__(self, model: str) -> None:
        transformers = plugins.extra("transformers", "answer")
        on_gpu = transformers.utils.is_torch_cuda_available()
        dtype = "bfloat16" if "bf16" in cpu_features() and not on_gpu else "auto"
        try:
            self._processor = transformers.AutoProcessor.from_pretrained(model)
            loaded = transformers.AutoModelForImageTextToText.from_pretrained(
                model, use_safetensors=True, dtype=dtype
            )
        except (OSError, ValueError, ImportError) as error:
            raise ModelError(f"cannot load the model {model}: {first_line(error)}") from None
        self._model = loaded.to("cuda" if on_gpu else "cpu")
        # The images stand for the frames of a video, so they are not cut into tiles.
        for tiling in ("do_image_splitting", "crop_to_patches"):
            if hasattr(self._processor.image_processor, tiling):
                setattr(self._processor.image_processor, tiling, False)

    def prepare(self, image: Image.Image) -> dict[str, Any]:
        return {"type": "image", "image": image}

    def reply(self, parts: Sequence[str | dict[str, Any]], max_tokens: int) -> Reply:
        try:
            inputs = self._processor.apply_chat_template(
                [{"role": "user", "content": as_content(parts)}],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
            ).to(self._model.device, self._model.dtype)
            tokens = self._model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
        except (RuntimeError, ValueError) as error:  # Running out of memory is one of these.
            raise ModelError(f"the model failed: {first_line(error)}") from None
        new = tokens[0, inputs["input_ids"].shape[1] :]
        if len(new) >= max_tokens and new[-1] != self._processor.tokenizer.eos_token_id:
            raise UnusableReply(_CUT_OFF)
        text = str(self._processor.decode(new, skip_special_tokens=True)).strip()
        return Reply(check_complete(text), {"max_tokens": max_tokens, "temperature": 0})
