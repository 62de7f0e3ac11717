import re

import pytest

from tests.helpers import GALLERY, ROOT, finish, start


def run(name, *arguments):
    return finish(start(*arguments, program=(ROOT / "examples" / name,)))[0]


def test_the_tour_of_the_core():
    assert "1000 videos: (1000, 8)" in run("core_tour.py")


def test_a_head_trained_through_soft_selection_picks_better_frames():
    before, after = map(float, re.findall(r"recall ([\d.]+)", run("train_scoring_head.py")))
    assert after > before + 0.3


@pytest.mark.heavy
def test_a_real_model_answers_from_the_selected_frames():
    output = run("answer_question.py", GALLERY, "What animal is in the video?", "--budget=4")
    assert "cat" in output.splitlines()[-1].lower()
