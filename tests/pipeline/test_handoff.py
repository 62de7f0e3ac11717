import base64
import http.server
import io
import json
import threading

import numpy as np
import openai
import pytest
from PIL import Image

import framesel_jax as fs
from tests.helpers import GALLERY, scenes, write_video

SMOLVLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


@pytest.fixture
def uneven(tmp_path):
    times = [0, 0.1, 0.2, 0.3, 7.5, 61.25, 200]
    return fs.select_frames(
        write_video(tmp_path / "uneven.mp4", scenes(0, 7, 1), times=times),
        budget=7,
        method="uniform",
    )


def test_metadata_gives_the_true_times(uneven):
    steady = fs.select_frames(GALLERY, budget=5, method="uniform")
    assert steady.video_metadata().frames_indices == steady.indices.tolist()
    for keyframes in (steady, uneven):
        metadata = keyframes.video_metadata()
        np.testing.assert_allclose(metadata.timestamps, keyframes.times, atol=1e-3)
        assert max(metadata.frames_indices) < metadata.total_num_frames


@pytest.mark.heavy
def test_a_real_processor_puts_the_true_times_in_its_prompt(uneven):
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM)
    inputs = processor(
        text="<video>",
        videos=[uneven.images()],
        video_metadata=[uneven.video_metadata()],
        do_sample_frames=False,
    )
    prompt = processor.decode(inputs["input_ids"][0])
    assert [part[:5] for part in prompt.split("Frame from ")[1:]] == ["00:00"] * 4 + [
        "00:07",
        "01:01",
        "03:20",
    ]


def test_chat_content_goes_through_the_official_client():
    received = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b'{"choices": []}')

    keyframes = fs.select_frames(GALLERY, budget=3, method="uniform")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with openai.OpenAI(
            base_url=f"http://127.0.0.1:{server.server_port}/v1", api_key="none"
        ) as client:
            client.chat.completions.create(
                model="any", messages=[{"role": "user", "content": keyframes.chat_content(240)}]
            )
    content = received[0]["messages"][0]["content"]
    assert [part["text"] for part in content[::2]] == [
        f"Frame at {t}.00:" for t in ("00:00", "00:59", "01:59")
    ]
    for part, expected in zip(content[1::2], keyframes.images(240), strict=True):
        sent = np.asarray(
            Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].partition(",")[2]))),
            int,
        )
        assert sent.shape == (135, 240, 3) and np.abs(sent - expected).mean() < 4
