"""`framesel mcp`: one tool for agents, over stdio."""

import asyncio
import io
import threading
from pathlib import Path
from typing import Any

from absl import flags

from framesel_jax import plugins
from framesel_jax.api.jobs import Job
from framesel_jax.api.keyframes import Keyframes
from framesel_jax.api.recipe import Recipe
from framesel_jax.api.select import select_one
from framesel_jax.cli import options
from framesel_jax.engine.progress import Callback
from framesel_jax.errors import FrameselError, InputError, explain
from framesel_jax.files import lies_below
from framesel_jax.version import __version__
from framesel_jax.video.images import spans_text, time_code

MAX_FRAMES = 32
# What a result holds unless the flags say otherwise. As base64, the bytes stay under a megabyte.
TOTAL_TOKENS, MAX_JPEG_BYTES = 4000, 650_000


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Serves until the client goes."""
    plugins.extra("mcp.server.mcpserver", "mcp")
    from mcp.server.mcpserver import Context, Image, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ToolAnnotations

    root = options.required_path(values, "root").resolve()
    if arguments or not root.is_dir():
        raise InputError("give only flags, with an existing folder as --root")
    limit = {} if values.total_pixels else {"total_tokens": TOTAL_TOKENS}
    recipe, turn = options.recipe(values, True, budget=8, **limit), asyncio.Lock()
    server = MCPServer("framesel", version=__version__)

    @server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
    async def select_frames(
        video: str,
        question: str,
        context: Context,
        start: float | str | None = None,
        end: float | str | None = None,
        frames: int = recipe.count,
    ) -> list[Any]:
        """Gives the few frames of a video that best answer a question, with times and words.

        `video` is a path below the server's root. `start` and `end`, in seconds or as "1:30", limit
        the search: ask again around a moment to see more of it. `frames` is at most 32, and fewer
        frames are larger. The first question on a video is slow, and later ones are quick.
        """
        loop, abandoned = asyncio.get_running_loop(), threading.Event()
        stages: dict[str, tuple[int, int]] = {}

        def report(stage: str, done: int, total: int) -> None:
            if abandoned.is_set():
                raise InputError("the call was cancelled")
            # The protocol wants a number that only rises.
            rose, stages[stage] = done > stages.get(stage, (0, 0))[0], (done, total)
            if rose:
                overall = [sum(each) for each in zip(*stages.values(), strict=True)]
                asyncio.run_coroutine_threadsafe(
                    context.report_progress(overall[0], overall[1], stage), loop
                )

        def work() -> list[Any]:
            found = _select(recipe, root, video, question, (start, end), frames, report)
            shown = [Image(data=jpeg, format="jpeg") for jpeg in _jpegs(found)]
            return [_summary(found), *found.interleaved(shown)]

        try:
            async with turn:
                return await asyncio.to_thread(work)
        except (FrameselError, OSError, ValueError) as error:
            raise ToolError(explain(error)) from None
        finally:
            abandoned.set()

    server.run()


def _select(
    recipe: Recipe,
    root: Path,
    video: str,
    question: str,
    span: tuple[Any, Any],
    frames: int,
    report: Callback,
) -> Keyframes:
    if not 1 <= frames <= MAX_FRAMES:
        raise InputError(f"frames must be from 1 to {MAX_FRAMES}, got {frames}")
    path = root / video
    if not lies_below(path, root) or (
        path.is_dir() and not all(lies_below(each, root) for each in path.iterdir())
    ):
        raise InputError(f"{video} is outside the root, or leads out of it")
    asked = recipe.narrowed(frames, *span)
    return select_one(Job(path, question, root=root), asked, report)[0]


def _jpegs(keyframes: Keyframes) -> list[bytes]:
    """At the best quality that fits the limit, and smaller if none does."""
    pictures, quality = list(keyframes.pil_images()), 85
    while True:
        buffers = [io.BytesIO() for _ in pictures]
        for picture, buffer in zip(pictures, buffers, strict=True):
            picture.save(buffer, "JPEG", quality=quality)
        if sum(buffer.tell() for buffer in buffers) <= MAX_JPEG_BYTES:
            return [buffer.getvalue() for buffer in buffers]
        pictures, quality = pictures if quality > 55 else [each.reduce(2) for each in pictures], 55


def _summary(keyframes: Keyframes) -> str:
    text = f"{len(keyframes)} frames of a video that lasts {time_code(keyframes.video.duration)}."
    if keyframes.lost:
        text += f" Damaged, and passed over: {spans_text(keyframes.lost)}."
    return text
