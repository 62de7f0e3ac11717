"""Extracts a store on a Ray cluster, with one task for each shard.

    python -m experiments.extract_on_ray --manifest=M --video_dir=DIR --out=/shared/store --gpus=1

Every node must see the videos and --out at the same paths. Ray runs a task again if its worker or
its node dies, and the shard then resumes. $RAY_ADDRESS names a running cluster.
"""

from pathlib import Path

import ray
from absl import app, flags

import framesel_jax as fs

MANIFEST = flags.DEFINE_string("manifest", "examples/gallery.jsonl", "The questions.")
VIDEO_DIR = flags.DEFINE_string("video_dir", None, "The videos, if not beside the manifest.")
SCORER = flags.DEFINE_string("scorer", "siglip2", "The model that scores frames.")
SHARDS = flags.DEFINE_integer("shards", 4, "The number of tasks.")
GPUS = flags.DEFINE_float("gpus", 0, "The GPUs for each task.")
CPUS = flags.DEFINE_float("cpus", 1, "The cores for each task, which decode its videos.")
OUT = flags.DEFINE_string("out", "out/store", "The store's folder.")


# JAX keeps a GPU's memory until its process ends, so each task gets a new worker.
@ray.remote(max_retries=5, max_calls=1)
def extract(
    manifest: Path, out: Path, video_dir: Path, shard: tuple[int, int], scorer: str
) -> None:
    fs.extract(manifest, out, video_dir, shard=shard, scorer=scorer)


def main(_: list[str]) -> None:
    manifest, out = Path(MANIFEST.value).absolute(), Path(OUT.value).absolute()
    video_dir = Path(VIDEO_DIR.value or manifest.parent).absolute()
    task = extract.options(num_gpus=GPUS.value, num_cpus=CPUS.value)
    shards = [(number, SHARDS.value) for number in range(SHARDS.value)]
    ray.get([task.remote(manifest, out, video_dir, shard, SCORER.value) for shard in shards])
    store = fs.Store(out)
    print(f"{out} has {len(store)} questions; videos without scores: {store.missing or 'none'}")


if __name__ == "__main__":
    app.run(main)
