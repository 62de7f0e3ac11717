"""A first and a later question under default flags, beside decord with float32 PyTorch.

Each is a whole process. The first starts from an empty cache, so it also compiles everything.
"""

import json
import sys
import tempfile

from absl import app, flags

from benchmarks import timing

VIDEO = flags.DEFINE_string("video", None, "A long video.", required=True)
PEER = flags.DEFINE_string(
    "peer", sys.executable, "A Python with torch and decord; '' for no peer."
)


def main(arguments: list[str]) -> None:
    """Whatever follows `--` goes to `framesel select`."""
    with tempfile.TemporaryDirectory() as cache:

        def select(query: str) -> timing.Run:
            more = [f"--query={query}", f"--cache_dir={cache}", "--json", *arguments[1:]]
            return timing.run_module("framesel_jax", "select", VIDEO.value, *more)

        first, later, imports = select("What colour is the flower?"), [], []
        for number in range(5):
            later.append(select(f"Where do {number} people talk?").seconds)
            imports.append(timing.run_python("-c", "import jax").seconds)
    encoded = json.loads(first.output)["frames_encoded"]
    print(f"first: {first.seconds:.1f} s, {first.megabytes:.0f} MB, {encoded} frames encoded")
    print(f"later: {min(later):.2f} s, {min(later) / min(imports):.2f}x importing JAX")
    print(
        f"--help: {timing.run_module('framesel_jax', 'select', '--help').seconds:.2f} s", flush=True
    )
    if PEER.value:
        peer = timing.run_python(
            "-m", "benchmarks.torch_pipeline", VIDEO.value, "a flower", python=PEER.value
        )
        print(f"peer: {peer.seconds:.0f} s, {peer.seconds / first.seconds:.1f}x")


if __name__ == "__main__":
    app.run(main)
