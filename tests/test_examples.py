import re

from tests.helpers import ROOT, finish, start


def run(name, *arguments):
    return finish(start(*arguments, program=(ROOT / "examples" / name,)))[0]


def test_the_tour_of_the_core():
    assert "1000 videos: (1000, 8)" in run("core_tour.py")


def test_a_head_trained_through_soft_selection_picks_better_frames():
    before, after = map(float, re.findall(r"recall ([\d.]+)", run("train_scoring_head.py")))
    assert after > before + 0.3


def test_a_wavelet_and_an_own_stage_train_save_and_select(tiny):
    output = run("train_selector.py", tiny)
    before, after = map(float, re.findall(r"precision ([\d.]+)", output))
    assert after > before + 0.3 and "<Keyframes by wfs" in output
    assert len((ROOT / "examples" / "train_selector.py").read_text().splitlines()) < 60


def test_a_batch_of_videos_on_two_devices(checkpoint):
    program = (ROOT / "examples" / "batch_of_videos.py",)
    output = finish(start(checkpoint("blip2"), program=program, JAX_NUM_CPU_DEVICES="2"))[0]
    assert "WFS-SB (4, 2, 4)" in output and "MEC (4, 2, 4)" in output and "-1" not in output
