"""Extracts and sweeps one file of configs/. By default it runs on the bundled example."""

from pathlib import Path

from absl import app, flags

from framesel_jax.cli.main import run

CONFIG = flags.DEFINE_string("config", None, "A file of configs/.", required=True)
MANIFEST = flags.DEFINE_string(
    "manifest", str(Path(__file__).parents[1] / "examples/gallery.jsonl"), "The questions."
)
OUT = flags.DEFINE_string("out", "out", "The stores and results go in a folder below this.")


def main(arguments: list[str]) -> int:
    """Whatever follows `--`, such as --scorer=siglip2, goes to `framesel extract`."""
    config, out = f"--config={CONFIG.value}", Path(OUT.value) / Path(CONFIG.value).stem
    failed = run(["extract", MANIFEST.value, config, f"--out={out / 'store'}", *arguments[1:]])
    return run(["sweep", config, f"--store={out / 'store'}", f"--out={out}"]) or failed


if __name__ == "__main__":
    app.run(main)
