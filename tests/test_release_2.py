"""What version 0.2.0 stored still opens, and its runs resume."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import framesel_jax as fs
from tests.helpers import GALLERY, ROOT, call, chat_server, read_jsonl

SCORING = ["questions.jsonl", "--fps=0.1", "--budget=4", "--dtype=float32", "--subtitles=auto"]


class Sharpen(fs.Stage):
    gain: float = 1.0

    def __call__(self, importance):
        return self.gain * importance


class Scaled(fs.Head):
    def __call__(self, features, queries):
        return queries @ (features * self.weight).T


@pytest.fixture(autouse=True)
def old_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "data" / "release_2", tmp_path / "old"))
    shutil.copy(GALLERY, "a.mp4")


def test_a_store_and_saved_selectors_give_the_same_picks():
    own = fs.load_selector("own-selector", like=fs.Weighted(fs.WFS(allocation=Sharpen())))
    assert (own.allocation.gain, own.fusion.weights["speech"]) == (3, 0.25)
    result = fs.sweep("store", {"auto": "auto", "wfs": "wfs", "saved": "selector", "own": own}, 4)
    expected = json.loads(Path("sweep.json").read_text())
    assert {name: result.frames(name, 4).tolist() for name in expected} == expected


def test_a_trained_scorer_gives_the_same_scores():
    scorer = fs.load_scorer("scorer", "float32", like=Scaled(np.zeros(768, np.float32)))
    scores = scorer.score(fs.Video("a.mp4").read([0, 600]), ["a cat"])
    np.testing.assert_allclose(scores, json.loads(Path("scores.json").read_text()), atol=1e-4)


def test_half_done_runs_resume(capsys):
    shutil.copy(GALLERY, "b.mp4")
    before = read_jsonl("auto.jsonl")
    assert call("batch", *SCORING, "--out=auto.jsonl", "--param=speech_weight=1")[0] == 0
    after = read_jsonl("auto.jsonl")
    assert after[::2] == before[::2] and len(after[1]["keyframe_indices"]) == 4
    assert call("extract", *SCORING, "--out=store")[0] == 0
    assert capsys.readouterr().err.count("Resuming: 1 of 2") == 2
    assert len(fs.sweep("store", "auto", 4).frames("auto", 4)) == 3


def test_replies_are_not_paid_for_again():
    with chat_server(lambda content: "B") as (url, received):
        flags = ["--video_dir=.", "--model=mock", f"--server={url}", "--out=answers"]
        call("answer", "auto.jsonl", "qframe.jsonl", *flags)
    assert not received
    assert [row["reply"] for row in read_jsonl("answers/answers.jsonl")] == ["A", None, "A"] * 2
