"""Weights that exist only in the conversion bot's pull request, against a local hub."""

import contextlib
import hashlib
import http.server
import io
import json
import re
import threading
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import safetensors.numpy
import safetensors.torch
import torch

from tests.helpers import finish, start

BASE, MAIN, OLDER, GOOD, STALE = (digit * 40 for digit in "12345")
SCRIPT = "import framesel_jax as fs; print(fs.load_scorer('some/model').embed is not None)"
DATE = "2024-01-01T00:00:00.000Z"


def serve(commits, parents, requested=None):
    busy = {"discussions", "commits"}

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path, headers, status = unquote(urlsplit(self.path).path), {}, 200
            if requested is not None:
                requested.append(path.rpartition("/")[2])
            if waiting := [word for word in busy if word in path]:
                busy.remove(waiting[0])
                status, body = 429, b"{}"
            elif path.endswith("/discussions"):
                common = {"title": "", "status": "open", "createdAt": DATE, "isPullRequest": True}
                common["repo"] = {"name": "some/model", "type": "model"}
                body = json.dumps(
                    {
                        "count": 3,
                        "start": 0,
                        "discussions": [common | {"num": n} for n in (9, 8, 7)],
                    }
                ).encode()
            elif (ref := re.search(r"commits/refs/pr/(\d)", path)) and int(ref[1]) in parents:
                common = {"authors": [], "date": DATE, "title": "", "message": ""}
                body = json.dumps([common | {"id": each} for each in parents[int(ref[1])]]).encode()
            else:
                commit, _, name = path.partition("/resolve/")[2].partition("/")
                headers["X-Repo-Commit"] = commit = MAIN if commit == "main" else commit
                body = commits.get(commit, {}).get(name, b"")
                headers["ETag"] = hashlib.sha1(body).hexdigest()
                if not body:
                    status, headers["X-Error-Code"] = 404, "EntryNotFound"
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    return http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)


@pytest.mark.parametrize("sharded", [False, True])
def test_a_moved_main_a_lost_ref_shards_and_a_busy_hub(tiny, tmp_path, sharded):
    files = {path.name: path.read_bytes() for path in Path(tiny).iterdir()}
    converted = {"model.safetensors": files.pop("model.safetensors")}
    if sharded:
        tensors = safetensors.numpy.load(converted.pop("model.safetensors"))
        places = {name: f"{n % 2}.safetensors" for n, name in enumerate(tensors)}
        for shard in set(places.values()):
            converted[shard] = safetensors.numpy.save(
                {n: t for n, t in tensors.items() if places[n] == shard}
            )
        converted["model.safetensors.index.json"] = json.dumps({"weight_map": places}).encode()
    commits = dict.fromkeys([BASE, MAIN], files | {"pytorch_model.bin": b"today's"})
    commits |= {
        OLDER: {"pytorch_model.bin": b"older"},
        STALE: {"model.safetensors": b"older"},
        GOOD: converted,
    }
    with serve(commits, {8: [STALE, OLDER], 7: [GOOD, BASE]}) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        local = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
        }
        assert finish(start(program=("-c", SCRIPT), **local))[0] == "True\n"
        server.shutdown()
    assert finish(start(program=("-c", SCRIPT), **local))[0] == "True\n"


@contextlib.contextmanager
def hub_with(files, cache):
    """Yields the environment for a hub whose one model has `files`, and the names asked for."""
    with serve({MAIN: files}, {}, requested := []) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        yield {"HF_ENDPOINT": endpoint, "HF_HUB_CACHE": str(cache)}, requested
        server.shutdown()


def test_small_files_are_checked_before_the_weights_are_downloaded(tiny, tmp_path):
    files = {path.name: path.read_bytes() for path in Path(tiny).iterdir()}
    del files["tokenizer.json"]
    with hub_with(files, tmp_path) as (local, requested):
        error = finish(start(program=("-c", SCRIPT), **local), status=1)[1]
    assert "no tokenizer.json or vocab.txt" in error
    assert "model.safetensors" not in requested


def test_a_pickle_without_a_conversion_needs_torch_once(checkpoint, tmp_path):
    files = {path.name: path.read_bytes() for path in Path(checkpoint("blip")).iterdir()}
    torch.save(safetensors.torch.load(files.pop("model.safetensors")), pickled := io.BytesIO())
    files["pytorch_model.bin"] = pickled.getvalue()
    without_torch = ("-c", f"import sys; sys.modules['torch'] = None; {SCRIPT}")
    with hub_with(files, tmp_path) as (local, requested):
        assert 'pip install "torch' in finish(start(program=without_torch, **local), status=1)[1]
        assert "pytorch_model.bin" not in requested
        assert finish(start(program=("-c", SCRIPT), **local))[0] == "True\n"
    assert finish(start(program=without_torch, **local))[0] == "True\n"
