"""Searching a cached library as a new process and over MCP, beside importing JAX.

The library is hard links to the videos in a folder. Each link has an index of its own.
"""

import asyncio
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import mcp
from absl import app, flags

import framesel_jax as fs
from benchmarks import timing
from framesel_jax.library import walk
from framesel_jax.library.saved_indexes import SavedIndexes
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.select import recipe_from

VIDEOS = flags.DEFINE_string("videos", None, "A folder of long videos.", required=True)
HOURS = flags.DEFINE_list("hours", ["100", "1000"], "The sizes of the library.")
THINGS = ("a flower", "a rabbit", "a red car", "a robot", "a bottle")


def fill(library: Path, cache: Path, hours: int) -> None:
    """Copies the videos' indexes, since to make each anew would only take longer."""
    videos = walk.videos(Path(VIDEOS.value).absolute())
    recipe = Models(recipe_from(cache))
    made = [
        arrays for _, arrays in sorted(SavedIndexes(recipe, None, False).indexes(videos), key=_path)
    ]
    for video in videos:
        shutil.copy(video.path, library / f".{video.path.name}")
    seconds = sum(fs.Video(video.path).duration for video in videos)
    for copy in range(round(3600 * hours / seconds)):
        (library / f"{copy:05}").mkdir()
        for video in videos:
            os.link(library / f".{video.path.name}", library / f"{copy:05}" / video.path.name)
    for root in (None, library):
        saved = SavedIndexes(recipe, root, False)
        for number, video in enumerate(walk.videos(library)):
            saved._write(video, made[number % len(made)])


def _path(pair) -> Path:
    return pair[0].path


async def over_mcp(library: Path, cache: Path) -> float:
    command = ["-m", "framesel_jax", "mcp", f"--root={library}", f"--cache_dir={cache}"]
    server = mcp.StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
    seconds = []
    async with mcp.Client(server) as client:
        for thing in THINGS:
            start = time.perf_counter()
            assert "score" in (await client.call_tool("search", {"query": thing})).content[0].text
            seconds.append(time.perf_counter() - start)
    return min(seconds[1:])


def main(_: list[str]) -> None:
    cache = fs.Cache().folder
    for hours in map(int, HOURS.value):
        with tempfile.TemporaryDirectory() as name:
            before = set(cache.glob("library-v1/*"))
            fill(library := Path(name).resolve(), cache, hours)
            runs, imports = [], []
            for thing in THINGS:
                runs.append(
                    timing.run_module("framesel_jax", "search", library, f"--query={thing}")
                )
                imports.append(timing.run_python("-c", "import jax").seconds)
            best, further = min(runs), asyncio.run(over_mcp(library, cache))
            for index in set(cache.glob("library-v1/*")) - before:
                index.unlink()
        print(
            f"{hours} hours: {best.seconds:.2f} s, {best.seconds / min(imports):.1f}x importing JAX"
        )
        print(f"  {best.megabytes:.0f} MB; a further search over MCP: {further:.2f} s", flush=True)


if __name__ == "__main__":
    app.run(main)
