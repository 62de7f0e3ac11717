"""A first and later questions to a running `framesel mcp`, through the official client."""

import asyncio
import os
import sys
import time
from pathlib import Path

import mcp
from absl import app, flags

VIDEO = flags.DEFINE_string("video", None, "A long video.", required=True)


async def session(video: Path) -> None:
    command = ["-m", "framesel_jax", "mcp", f"--root={video.parent}"]
    server, seconds = (
        mcp.StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ)),
        [],
    )
    async with mcp.Client(server) as client:
        for thing in ("flower", "rabbit", "car", "robot", "bottle", "classroom"):
            start = time.perf_counter()
            result = await client.call_tool(
                "select_frames", {"video": video.name, "question": f"a {thing}"}
            )
            seconds.append(time.perf_counter() - start)
            if result.is_error:
                raise SystemExit(result.content[0].text)
    print("seconds for each question:", *(f"{taken:.2f}" for taken in seconds))


if __name__ == "__main__":
    app.run(lambda _: asyncio.run(session(Path(VIDEO.value).resolve())))
