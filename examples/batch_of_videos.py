"""BLIP-2 and both papers' selectors on a batch of videos, in one call on all devices.

Usage: python examples/batch_of_videos.py [SCORER]
"""

import sys
from pathlib import Path

import jax
import numpy as np

import framesel_jax as fs

scorer = fs.load_scorer(sys.argv[1] if sys.argv[1:] else "blip2")
tokens = scorer.tokenize(["What colour are the cat's eyes?", "When does the rocket appear?"])

# Stretches of the bundled video stand for a batch: two videos for each device, of 16 frames each.
video, count = fs.Video(Path(__file__).with_name("gallery.mp4")), 2 * jax.device_count()
numbers = np.linspace(0, len(video) - 1, 16 * count).astype(int)
frames = np.stack([scorer.preprocess.resize(image) for image in video.read(numbers)])
videos = frames.reshape(count, 16, *frames.shape[1:])


def one_video(network, frames):
    """Returns the picks [Q, 4] of WFS-SB and of MEC, from one pass of the encoder."""
    found = fs.score_and_select(network, frames, tokens, fs.WFS(), budget=4, chunk=8)
    by_mec = jax.vmap(lambda scores: fs.MEC()(fs.Timeline(scores, found.features), 4).indices)
    return found.indices, by_mec(found.scores)


# Each device takes its share of the videos, and has all of the weights.
mesh = jax.make_mesh((jax.device_count(),), ("videos",))
split = jax.P("videos")
all_videos = jax.shard_map(
    jax.vmap(one_video, (None, 0)), mesh=mesh, in_specs=(jax.P(), split), out_specs=split
)
run = jax.jit(all_videos, compiler_options=fs.COMPILER_OPTIONS)
wfs, mec = run(scorer.network(), jax.device_put(videos, jax.NamedSharding(mesh, split)))
print(f"WFS-SB {wfs.shape}:\n{wfs}\nMEC {mec.shape}:\n{mec}")
