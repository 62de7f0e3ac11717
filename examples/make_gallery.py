"""Makes gallery.mp4 and gallery.jsonl from photographs that scikit-image ships.

Usage: python examples/make_gallery.py    (needs scikit-image; credits are in README.md here)
"""

import json
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps
from skimage import data

SIZE, FPS = (480, 270), 10
# Each photograph and its seconds on screen. The subjects of the questions appear only briefly.
SCENES = [
    ("brick", 14),
    ("astronaut", 7),
    ("hubble_deep_field", 17),
    ("coffee", 6),
    ("gravel", 15),
    ("camera", 12),
    ("chelsea", 5),
    ("grass", 16),
    ("rocket", 6),
    ("clock", 12),
    ("retina", 10),
]
QUESTIONS = [
    ("chelsea", "What colour are the cat's eyes?", ["Blue", "Green", "Red", "Black"], 1),
    ("coffee", "What lies beside the cup of coffee?", ["A spoon", "A pen", "A key", "A leaf"], 0),
    ("astronaut", "What colour is the astronaut's suit?", ["White", "Blue", "Orange", "Grey"], 2),
    ("rocket", "Where is the rocket?", ["In orbit", "At sea", "Indoors", "On a launch pad"], 3),
]


def slow_zoom(name: str, frames: int) -> list[Image.Image]:
    """A photograph filling the frame, zooming in by a tenth."""
    photo = Image.fromarray(getattr(data, name)()).convert("RGB")
    wide = ImageOps.fit(photo, SIZE, centering=(0.5, 0.2))
    insets = np.linspace(0, 0.05, frames)[:, None] * SIZE
    return [wide.resize(SIZE, box=(x, y, SIZE[0] - x, SIZE[1] - y)) for x, y in insets]


def main() -> None:
    folder, spans, start = Path(__file__).parent, {}, 0
    with av.open(folder / "gallery.mp4", "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", FPS, {"crf": "27", "preset": "slow"})
        (stream.width, stream.height), stream.pix_fmt = SIZE, "yuv420p"
        for name, seconds in SCENES:
            for image in slow_zoom(name, seconds * FPS):
                container.mux(stream.encode(av.VideoFrame.from_image(image)))
            spans[name] = [start, round(start + seconds - 1 / FPS, 1)]
            start += seconds
        container.mux(stream.encode())
    with (folder / "gallery.jsonl").open("w") as file:
        for scene, question, options, answer in QUESTIONS:
            row = {"video": "gallery.mp4", "question": question, "options": options}
            print(json.dumps(row | {"answer": answer, "evidence": [spans[scene]]}), file=file)


if __name__ == "__main__":
    main()
