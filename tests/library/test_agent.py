"""The tools, through the official client."""

import asyncio
import base64
import io
import os
import re
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

import framesel_jax as fs
from tests.helpers import GALLERY, ROOT

mcp = pytest.importorskip("mcp")
SUBTITLES = "1\n00:01:01,000 --> 00:01:03,000\nThe zebras cross\n"


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "root/trip").mkdir(parents=True)
    shutil.copy(GALLERY, folder / "safari.mp4")
    (folder / "safari.srt").write_text(SUBTITLES)
    return folder.parent


def talk(root, tiny, session, *flags):
    command = ["-m", "framesel_jax", "mcp", f"--root={root}", f"--scorer={tiny}", *flags]
    server = mcp.StdioServerParameters(
        command=sys.executable, args=[*command, "--sentences=none"], env=dict(os.environ), cwd=ROOT
    )

    async def run():
        async with mcp.Client(server) as client:
            return await session(client)

    return asyncio.run(run())


def text(result):
    return "\n".join(part.text for part in result.content if part.type == "text")


def pictures(result):
    found = [part.data for part in result.content if part.type == "image"]
    return np.int16([Image.open(io.BytesIO(base64.b64decode(data))) for data in found])


def test_from_the_list_to_the_frame_and_the_sentence(root, tiny):
    progress = []

    async def note(done, total, message):
        progress.append(done)

    async def session(client):
        call = client.call_tool
        assert "list_videos" in client.instructions and len((await client.list_tools()).tools) == 5
        assert (
            text(await call("list_videos", {})) == "Videos: 1.\ntrip/safari.mp4: 02:00, subtitles"
        )
        hits = text(await call("search", {"query": "zebras cross"}, progress_callback=note))
        name, time = re.match(r"(\S+) at (\S+) ", hits).groups()
        frame = pictures(await call("frames_at", {"video": name, "times": [time]}))
        assert np.abs(frame - fs.Video(GALLERY).read([610])).mean() < 4
        said = await call("transcript", {"video": name, "start": time})
        assert text(said) == "[01:01] The zebras cross"
        asked = {"video": name, "question": "zebras", "start": "0:30", "end": 90, "frames": 3}
        picked = await call("select_frames", asked)
        assert len(pictures(picked)) == 3 and "Said: The zebras cross" in text(picked)
        assert len(pictures(await call("select_frames", {"video": name}))) == 8
        mistakes = {
            "did you mean trip/safari.mp4?": {"video": "safary.mov"},
            "not query": {"video": name, "query": "zebras"},
            "frames: Input should be": {"video": name, "frames": "many"},
        }
        for hint, arguments in mistakes.items():
            refused = await call("select_frames", arguments)
            assert refused.is_error and hint in text(refused) and len(text(refused)) < 200

    talk(root, tiny, session)
    assert progress and progress == sorted(set(progress))


def test_no_tool_leaves_the_root(root, tiny, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret.srt").write_text(SUBTITLES.replace("cross", "secret"))
    (root / "link.mp4").symlink_to(shutil.copy(GALLERY, outside / "secret.mp4"))
    (root / "folder").symlink_to(outside)
    shutil.copy(GALLERY, root / "other.mp4")
    (root / "other.srt").symlink_to(outside / "secret.srt")

    async def session(client):
        names = [
            "link.mp4",
            "folder/secret.mp4",
            "../outside/secret.mp4",
            str(GALLERY),
            "../no.mp4",
        ]
        tools = {"select_frames": {}, "frames_at": {"times": [1]}, "transcript": {}}
        calls = [(tool, more | {"video": name}) for tool, more in tools.items() for name in names]
        for name in ("folder", "..", str(outside)):
            calls += [("list_videos", {"folder": name}), ("search", {"query": "a", "folder": name})]
        for each in calls:
            refused = await client.call_tool(*each)
            assert refused.is_error and "outside the root" in text(refused), each
        allowed = [("list_videos", {}), ("search", {"query": "zebras", "top": 50})]
        allowed += [(tool, {"video": "other.mp4"}) for tool in ("transcript", "select_frames")]
        for each in allowed:
            result = await client.call_tool(*each)
            assert not result.is_error and not re.search("secret|link", text(result)), each

    talk(root, tiny, session)


def test_long_work_goes_on_until_the_same_call_comes_again(root, tiny):
    async def session(client):
        replies = [text(await client.call_tool("search", {"query": "zebras"}))]
        while "call again" in replies[-1]:
            await asyncio.sleep(0.2)
            replies.append(text(await client.call_tool("search", {"query": "zebras"})))
        return replies

    first, *_, last = talk(root, tiny, session, "--patience=0")
    assert first.startswith("Still working") and last.startswith("trip/safari.mp4 at 01:01")
