"""`framesel answer` on a whole sweep, beside one lmms-eval run for each setting.

Both ask a local mock with a fixed latency. It needs the `lmms-eval` extra.
"""

import http.server
import json
import os
import tempfile
import threading
import time

from absl import app, flags

from benchmarks import timing

SWEEP = flags.DEFINE_string("sweep", None, "The folder of a sweep.", required=True)
VIDEO_DIR = flags.DEFINE_string("video_dir", None, "Its videos.", required=True)
LATENCY, CONCURRENCY = 0.5, 8


class Mock(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(LATENCY)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": "A"}}]}).encode())

    def log_message(self, *arguments: object) -> None:
        pass


def main(_: list[str]) -> None:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, source = (
        f"http://127.0.0.1:{server.server_port}/v1",
        [SWEEP.value, f"--video_dir={VIDEO_DIR.value}"],
    )
    with tempfile.TemporaryDirectory() as out:
        os.environ.update(OPENAI_API_BASE=url, OPENAI_API_KEY="none", HF_DATASETS_CACHE=out)
        asking = ["--model=any", f"--server={url}", f"--concurrency={CONCURRENCY}"]
        ours = timing.run_module("framesel_jax", "answer", *source, *asking, f"--out={out}").seconds
        command = timing.run_module("framesel_jax", "tasks", *source, f"--out={out}/tasks").output
        tasks = command.split()[4].split(",")
        model = [
            "--model",
            "openai",
            "--model_args",
            f"model_version=any,base_url={url},num_concurrent={CONCURRENCY}",
        ]
        theirs = sum(
            timing.run_module(
                "lmms_eval", "--include_path", f"{out}/tasks", "--tasks", task, *model
            ).seconds
            for task in tasks
        )
    print(f"{len(tasks)} settings: {ours:.1f} s beside {theirs:.1f} s, {theirs / ours:.1f}x")


if __name__ == "__main__":
    app.run(main)
