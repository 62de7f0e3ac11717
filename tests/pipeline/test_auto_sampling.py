import json

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.encoders import precision
from framesel_jax.pipeline.engine.plan import Plan
from framesel_jax.pipeline.sampling import duplicates
from framesel_jax.pipeline.sampling.changes import Scan
from framesel_jax.selectors.names import METHODS
from framesel_jax.support.hardware import Hardware
from tests.helpers import GALLERY, call, finish, scenes, start, write_video

RUN = "import sys; from framesel_jax.cli.main import run; run(sys.argv[1:]); "


def test_busy_footage_costs_a_quarter_and_a_later_question_nothing(tiny):
    wide = (
        np.random.default_rng(0).integers(0, 256, (4, 30, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    )
    frames = np.stack([wide[:, n : n + 64] for n in range(400)])
    assert [fs.select_frames(frames, q, scorer=tiny).frames_encoded for q in "ab"] == [100, 0]


def test_a_picture_that_comes_back_is_not_encoded_again(tiny):
    frames = np.stack(list(scenes(0, 5, 1)))[[0, 1, 2, 0, 3, 1, 4, 0]].repeat(9, axis=0)
    found = fs.select_frames(frames, "a cat", 8, "wfs", tiny)
    assert found.frames_encoded == 5
    np.testing.assert_allclose(
        found.scores, fs.load_scorer(tiny).score(found.images(), "a cat")[0], atol=1e-6
    )


def test_a_brief_event_between_keyframes_is_encoded(tiny, tmp_path):
    random = np.random.default_rng(0)
    wide, event = (
        random.integers(0, 256, (3, w, 3), np.uint8).repeat(64, 0).repeat(64, 1) for w in (60, 4)
    )
    frames = (event if 1010 <= n < 1030 else wide[:, 2 * n : 2 * n + 256] for n in range(1500))
    found = fs.select_frames(
        write_video(tmp_path / "a.mp4", frames, 10, keyframes=50), "a", scorer=tiny
    )
    seen = found.timeline.features[(found.timeline.times >= 101) & (found.timeline.times < 103)]
    expected = fs.load_scorer(tiny).embed(found.video.read([1010, 1020]))
    assert found.frames_encoded < 60 and np.abs(seen[0] - expected).max(axis=1).min() < 1e-5


def test_moving_picks_to_their_representatives_keeps_them_distinct_and_nested():
    random = np.random.default_rng(0)
    representative, picks = np.arange(40) // 4 * 4, random.permutation(40)
    plan = Plan(np.arange(len(representative)), representative, {})
    moved = plan.prefer_encoded(picks).tolist()
    assert sorted(moved) == list(range(40))
    assert plan.prefer_encoded(picks[:9]).tolist() == moved[:9]


@pytest.mark.parametrize("family", ["siglip", "clip", "blip", "blip2"])
def test_int8_stays_close_to_float32(checkpoint, family):
    images = fs.Video(GALLERY).read([0, 400, 900])
    exact, quantised = (fs.load_scorer(checkpoint(family), dtype) for dtype in ("float32", "int8"))
    assert (exact.embed(images) * quantised.embed(images)).sum(axis=1).min() > 0.995
    np.testing.assert_allclose(*(s.score(images, "a cat") for s in (exact, quantised)), atol=0.03)


def test_auto_quantises_only_what_was_checked_and_only_where_it_is_faster(monkeypatch):
    def chosen(dtype, checked=True, **hardware):
        return precision.Precision.choose(dtype, Hardware("cpu", False, **hardware), checked).name

    monkeypatch.setattr(precision, "FAST_INT8_JAX", (0,))
    assert chosen(None, int8=True) == "int8"
    assert {chosen(None), chosen("auto", False, int8=True), chosen("unquantised", int8=True)} == {
        "float32"
    }
    monkeypatch.setattr(precision, "FAST_INT8_JAX", (99,))
    assert chosen(None, int8=True) == "float32"


def test_kept_programs_give_the_same_frames_without_flax_and_survive_damage(tiny):
    script = RUN + "print('flax' in sys.modules)"

    def select():
        arguments = ("select", GALLERY, "--query=a cat", f"--scorer={tiny}", "--json")
        result, imported = finish(
            start(*arguments, program=("-c", script), JAX_COMPILATION_CACHE_DIR="")
        )[0].splitlines()
        return json.loads(result)["frames"], imported

    (first, _), second = select(), select()
    assert second == (first, "False")
    for damage in (lambda data: data[:-70] + bytes(range(70)), None):
        for path in fs.Cache().folder.rglob("*-kept") if damage else ():
            path.write_bytes(damage(path.read_bytes()))
        assert select()[0] == first


def test_help_imports_no_jax_and_lists_every_method():
    script = RUN + "print('jax' in sys.modules)"
    assert finish(start("sweep", "--help", program=("-c", script)))[0].endswith("False\n")
    assert ", ".join(METHODS) in " ".join(call("select", "--help")[1].split())


def test_a_slide_that_the_codec_sharpens_is_one_picture_but_a_slow_change_is_not():
    def groups(levels):
        grey = np.full((len(levels), 64, 64), 200, np.uint8)
        grey[:, :8], grey[:, 30, 30] = 30, 200 - np.array(levels)
        return duplicates.group(Scan(grey, np.full((len(levels), 32, 32, 2), 128, np.uint8)), 0.25)

    sharpened = groups([0] + [6] * 5 + [90] * 5)
    assert len(set(sharpened.representative)) == 3
    assert len(set(sharpened.picture[:6])) == 1 and sharpened.picture[6] != sharpened.picture[5]
    assert len(set(groups(np.repeat(range(0, 36, 6), 5)).picture)) == 3
