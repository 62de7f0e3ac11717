"""A language model behind an OpenAI-compatible server, or in this process."""

import os
import re
from collections.abc import Sequence
from typing import Any, Protocol

from PIL import Image

from framesel_jax import plugins
from framesel_jax.chat.content import as_content, image_part
from framesel_jax.errors import InputError, ModelError, first_line
from framesel_jax.hardware import cpu_features

KEY_VARIABLE = "OPENAI_API_KEY"
RETRIES, TIMEOUT_SECONDS = 4, 600
_THINKING = re.compile(r".*</think>", re.DOTALL)


class ChatModel(Protocol):
    """`prepare` turns an image into a message's part, once for any number of messages.

    Attributes:
      parallel: whether several threads may ask at once.
    """

    parallel: bool

    def prepare(self, image: Image.Image) -> dict[str, Any]: ...

    def reply(self, parts: Sequence[str | dict[str, Any]], max_tokens: int) -> str:
        """The model's text. A request that fails raises `ModelError`."""


def connect(model: str, server: str | None) -> ChatModel:
    """`model` on `server`, or else a local transformers model. Only a server is sent anything."""
    return Local(model) if server is None else Server(model, server)


def without_thinking(reply: str) -> str:
    """What a reasoning model says after its thoughts."""
    return _THINKING.sub("", reply).strip()


class Server:
    """The official client, which retries with a back-off. The key comes from the environment."""

    parallel = True

    def __init__(self, model: str, url: str) -> None:
        openai = plugins.extra("openai", "server")
        if not re.match(r"https?://.", url):
            raise InputError(
                f"the server must be a URL such as http://localhost:8000/v1, got {url!r}"
            )
        self._model, self._key = model, os.environ.get(KEY_VARIABLE, "").strip()
        self._client = openai.OpenAI(
            base_url=url, api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT_SECONDS
        )

    def prepare(self, image: Image.Image) -> dict[str, Any]:
        return image_part(image)

    def reply(self, parts: Sequence[str | dict[str, Any]], max_tokens: int) -> str:
        messages: Any = [{"role": "user", "content": as_content(parts)}]
        try:
            response = self._client.chat.completions.create(
                model=self._model, messages=messages, max_tokens=max_tokens, temperature=0
            )
            text = response.choices[0].message.content
        except Exception as error:  # The client's own errors, or a body that is no completion.
            raise ModelError(
                f"the request failed: {self._hidden(first_line(error))[:300]}"
            ) from None
        if not (isinstance(text, str) and text.strip()):
            raise ModelError("the reply was empty; a reasoning model needs a higher --max_tokens")
        return self._hidden(text)

    def _hidden(self, text: str) -> str:
        """Some servers repeat a rejected key. A placeholder such as "EMPTY" is no secret."""
        return text.replace(self._key, "[key]") if len(self._key) > 5 else text


class Local:
    """Any image-text-to-text model of transformers, on the GPU if there is one."""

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
        # As the frames of a video, pictures are not cut into tiles.
        for tiling in ("do_image_splitting", "crop_to_patches"):
            if hasattr(self._processor.image_processor, tiling):
                setattr(self._processor.image_processor, tiling, False)

    def prepare(self, image: Image.Image) -> dict[str, Any]:
        return {"type": "image", "image": image}

    def reply(self, parts: Sequence[str | dict[str, Any]], max_tokens: int) -> str:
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
        return str(self._processor.decode(new, skip_special_tokens=True)).strip()
