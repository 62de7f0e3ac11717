import numpy as np
from PIL import Image, ImageFilter

import framesel_jax as fs
from framesel_jax.core import cues
from tests.helpers import GALLERY


def test_black_white_and_blurred_frames_are_hard_to_observe():
    for photo in fs.Video(GALLERY).read([170, 400, 730]):
        sharp = cues.observability(photo)
        blurred = np.asarray(Image.fromarray(photo).filter(ImageFilter.GaussianBlur(8)))
        assert sharp > 0.4
        assert cues.observability(blurred) < sharp / 3
        assert cues.observability(0 * photo) == 0
        assert cues.observability(0 * photo + 255) == 0


def test_appearance_is_a_grey_thumbnail():
    photo = fs.Video(GALLERY).read([170])[0]
    theirs = Image.fromarray(photo).convert("L").resize((32, 32), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(np.asarray(cues.appearance(photo), int), np.ravel(theirs), atol=2)
