import base64
import contextlib
import http.server
import io
import json
import os
import subprocess
import sys
import threading
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from framesel_jax.cli import main
from framesel_jax.selectors import names

ROOT = Path(__file__).parents[1]
GALLERY = ROOT / "examples" / "gallery.mp4"
MANIFEST = ROOT / "examples" / "gallery.jsonl"
# The oracle needs labels, and has its own test.
METHODS = {name: make for name, make in names.METHODS.items() if name != "oracle"}
BASELINES = ("uniform", "centred", "random")


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_video(path, frames, fps=5, times=None, codec="libx264", keyframes=25):
    """Encodes uint8 [H, W, 3] `frames`, at the given `times` if the rate is to vary."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, fps, {"preset": "ultrafast", "g": str(keyframes)})
        stream.codec_context.time_base = Fraction(1, 1000)
        for number, image in enumerate(frames):
            if not number:
                stream.height, stream.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = round(1000 * (number / fps if times is None else times[number]))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def scenes(seed, count, per_scene=20):
    """Frames of blocky random scenes that drift a little."""
    random = np.random.default_rng(seed)
    for number in range(count):
        if number % per_scene == 0:
            picture = random.integers(0, 256, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
        yield np.roll(picture, number % per_scene // 4, axis=1)


def call(*arguments):
    """Runs the command line in this process. Returns its status and stdout."""
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        status = main.run([str(argument) for argument in arguments])
    return status, stdout.getvalue()


def start(*arguments, program=("-m", "framesel_jax"), **environment):
    return subprocess.Popen(
        [sys.executable, *program, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=ROOT,
        env=os.environ | environment,
    )


def finish(process, status=0, timeout=600):
    stdout, stderr = process.communicate(timeout=timeout)
    assert process.returncode == status, stderr
    return stdout, stderr


def wait_for(condition, process):
    """Polls until `condition` holds, while `process` is still running."""
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


# The command line with a slow decoder, so that a test can act in the middle of a run.
SLOWED = (
    "-c",
    """
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
from framesel_jax.cli.main import main
from framesel_jax.encoders.resize import Resize
resize = Resize.__call__
Resize.__call__ = lambda self, image: (time.sleep(0.1), resize(self, image))[1]
main()
""",
)


@contextlib.contextmanager
def chat_server(reply, refused=()):
    """A local OpenAI-style server answering `reply(content)`. Yields its URL and each content.

    The reply is a text, or a whole `completion`. It refuses requests that have a `refused` field.
    """
    received = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append(content := request["messages"][-1]["content"])
            try:
                for name in set(refused) & set(request):
                    raise ValueError(f"Unsupported parameter: '{name}'")
                said = reply(content)
                status, body = 200, completion(said) if isinstance(said, str) else said
            except ValueError as error:
                status, body = 400, {"error": {"message": str(error)}}
            except RuntimeError as error:
                status, body = 500, {"error": {"message": str(error)}}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", received
        finally:
            server.shutdown()


def completion(content, reason="stop", tokens=None, refusal=None):
    choice = {"message": {"content": content, "refusal": refusal}, "finish_reason": reason}
    return {"choices": [choice], "usage": {"prompt_tokens": tokens}}


def images_in(content):
    urls = [part["image_url"]["url"] for part in content if part["type"] == "image_url"]
    return [
        np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))) for url in urls
    ]


def memory_maps():
    maps = Path("/proc/self/maps")
    return maps.read_text().count("\n") if maps.exists() else 0
