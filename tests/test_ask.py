import asyncio
import base64
import io
import json
import os
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

import framesel_jax as fs
from tests.helpers import GALLERY, ROOT, call, chat_server, images_in

SUBTITLES = "1\n00:01:01,000 --> 00:01:03,000\nThe zebras cross\n"


@pytest.fixture
def video(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/gallery.srt").write_text(SUBTITLES)
    return shutil.copy(GALLERY, tmp_path / "root")


def test_ask_shows_frames_times_and_words_and_prints_the_moments(tiny, video):
    pytest.importorskip("openai")
    with chat_server(lambda content: "<think>Hm</think>At a \x1b[2Jcrossing.") as (url, received):
        answer = fs.ask(video, "Where are the zebras?", "any", url, budget=3, scorer=tiny)
        flags = ["--query=Where are the zebras?", "--model=any", f"--server={url}", "--budget=3"]
        printed = call("ask", video, *flags, f"--scorer={tiny}")[1]
    assert received[0] == received[1]
    assert images_in(received[0])[0].shape == images_in(answer.keyframes.chat_content())[0].shape
    assert {"type": "text", "text": "The whole video lasts 02:00."} in received[0]
    assert (
        received[0][-1]["text"].endswith("Where are the zebras?")
        and len(images_in(received[0])) == 3
    )
    assert printed.startswith("At a [2Jcrossing.\n") and ".00  Said: The zebras cross" in printed


@pytest.mark.heavy
def test_ask_answers_with_a_local_model():
    model = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    assert "cat" in fs.ask(GALLERY, "What animal is in the video?", model, budget=2).text.lower()


def test_a_budget_of_tokens_buys_detail_for_the_best_and_more_small_frames(tiny):
    frames = fs.Video(GALLERY).read(range(0, 1200, 40)).repeat(3, 1).repeat(3, 2)
    found = fs.select_frames(frames, "a cat", scorer=tiny, total_tokens=2880)
    areas = np.array([np.prod(image.size) for image in found.pil_images()])[np.argsort(found.ranks)]
    assert len(found) == 16 and 0.98 < areas.sum() / (2880 * 28**2) <= 1
    np.testing.assert_allclose(areas / areas[-1], [4] * 4 + [1] * 12, rtol=0.02)
    assert not fs.select_frames(GALLERY, "a cat", 4, scorer=tiny, total_pixels=10**6).is_scaled


def test_an_image_as_the_query_finds_its_frame(tiny, checkpoint, tmp_path):
    (image,) = fs.Video(GALLERY).read([730])
    Image.fromarray(image).save(path := tmp_path / "still.png")
    options = {"budget": 1, "scorer": tiny, "sampling": "dense", "dtype": "float32"}
    for query in (image, Image.fromarray(image), path):
        assert fs.select_frames(GALLERY, query, **options).indices.tolist() == [730]
    printed = call(
        "select", GALLERY, f"--image={path}", *(f"--{k}={v}" for k, v in options.items()), "--json"
    )[1]
    assert json.loads(printed)["frames"][0]["index"] == 730
    with pytest.raises(fs.FrameselError, match="needs a dual encoder"):
        fs.select_frames(GALLERY, image, scorer=checkpoint("blip"))


def test_an_agent_gets_frames_and_cannot_leave_the_root(tiny, video, tmp_path):
    mcp, root, progress = pytest.importorskip("mcp"), tmp_path / "root", []
    (tmp_path / "secret.srt").write_text(SUBTITLES.replace("cross", "secret"))
    (root / "link.mp4").symlink_to(shutil.copy(GALLERY, tmp_path))
    (root / "other.srt").symlink_to(tmp_path / "secret.srt")
    shutil.copy(GALLERY, root / "other.mp4")
    command = ["-m", "framesel_jax", "mcp", f"--root={root}", f"--scorer={tiny}"]
    server = mcp.StdioServerParameters(
        command=sys.executable, args=command, env=dict(os.environ), cwd=ROOT
    )

    async def note(done, total, message):
        progress.append(done)

    async def session():
        async with mcp.Client(server) as client:
            (tool,) = (await client.list_tools()).tools
            names = ["gallery.mp4", "other.mp4", "link.mp4", "../gallery.mp4", str(GALLERY)]
            asked = {"question": "zebras", "start": "0:30", "end": 90, "frames": 3}
            return [
                await client.call_tool(tool.name, asked | {"video": name}, progress_callback=note)
                for name in names
            ]

    found, other, *refused = asyncio.run(session())
    expected = fs.select_frames(video, "zebras", 3, scorer=tiny, start=30, end=90)
    texts = [part for part in expected.interleaved([None] * 3) if part]
    assert [part.text for part in found.content[1:] if part.type == "text"] == texts
    shown = [
        Image.open(io.BytesIO(base64.b64decode(part.data)))
        for part in found.content
        if part.type == "image"
    ]
    assert np.abs(np.int16(shown) - expected.images()).mean() < 4
    assert progress and progress == sorted(set(progress))
    assert not other.is_error and "secret" not in str(other.content)
    assert all(each.is_error and "outside the root" in each.content[0].text for each in refused)
