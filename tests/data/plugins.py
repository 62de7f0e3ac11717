"""A researcher's own file: one of each kind of plug-in."""

import jax.numpy as jnp
import numpy as np

import framesel_jax as fs


class Ramp(fs.VideoSource):
    """As many frames as the file says. Red rises with time, and green is highest at frame 7."""

    def __init__(self, path):
        self.path, self.width, self.height = path, 8, 6
        self.times = np.arange(float(path.read_text()))

    def decode(self, indices):
        for index in indices:
            yield np.full((6, 8, 3), [5 * index, 200 - 5 * abs(index - 7), 0], np.uint8)


class Red:
    identity = "red 1"

    def score(self, images, queries):
        return [images[:, 0, 0, 0] * (-1.0 if query == "dull" else 1.0) for query in queries]

    def embed(self, images):
        return images[:, 0, 0]


class Green(fs.Evidence):
    def measure(self, images):
        return images[:, 0, 0, 1] / 255


class Mix(fs.Selector):
    gain: float = 0.0

    def ranks(self, timeline, count):
        merit = timeline.scores + self.gain * timeline.channels["green"]
        place = jnp.argsort(jnp.argsort(-jnp.where(timeline.valid, merit, -jnp.inf)))
        return jnp.where(place < count, place, -1)

    def explain(self, timeline, budget):
        return fs.Working({"How green": timeline.channels["green"]})


def mix_in_numpy(timeline, budget, gain=0.0):
    merit = np.asarray(timeline.scores) + gain * np.asarray(timeline.channels["green"])
    return fs.Selection(np.argsort(-merit, kind="stable")[:budget])


def gradient(scores, length):
    return np.zeros_like(scores)
