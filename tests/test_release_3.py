"""What version 0.3.0 stored still opens, and its runs resume."""

import json
import shutil
from pathlib import Path

import chex
import numpy as np
import pytest

import framesel_jax as fs
from tests.helpers import GALLERY, ROOT, call, chat_server, read_jsonl

SCORING = ["questions.jsonl", "--fps=0.1", "--budget=4", "--dtype=float32", "--subtitles=auto"]


class Sharpen(fs.Stage):
    """That version did not save `offset`, and did save `power`."""

    gain: float = 1.0
    offset: chex.Scalar = 0.5
    power: np.ndarray | int = 1

    def __call__(self, importance):
        return self.gain * importance**self.power + self.offset


@pytest.fixture(autouse=True)
def old_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "data" / "release_3", tmp_path / "old"))
    shutil.copy(GALLERY, "a.mp4")


def test_a_store_and_a_saved_selector_give_the_same_picks():
    own = fs.load_selector("own-selector", like=fs.WFS(allocation=Sharpen()))
    assert own.allocation == Sharpen(3.0, 0.5, 1)
    result = fs.sweep("store", {"wfs": "wfs", "mec": "mec", "own": own}, 4)
    expected = json.loads(Path("sweep.json").read_text())
    assert {name: result.frames(name, 4).tolist() for name in expected} == expected


def test_half_done_runs_resume(capsys):
    shutil.copy(GALLERY, "b.mp4")
    before = read_jsonl("wfs.jsonl")
    assert call("batch", *SCORING, "--method=wfs", "--out=wfs.jsonl")[0] == 0
    after = read_jsonl("wfs.jsonl")
    assert after[::2] == before[::2] and len(after[1]["keyframe_indices"]) == 4
    assert call("extract", *SCORING, "--out=store")[0] == 0
    assert capsys.readouterr().err.count("Resuming: 1 of 2") == 2


def test_an_edited_batch_is_not_overwritten():
    Path("wfs.jsonl").write_text(Path("wfs.jsonl").read_text() + "\n")
    with pytest.raises(fs.FrameselError, match="edited"):
        call("batch", *SCORING, "--method=wfs", "--out=wfs.jsonl")


def test_replies_are_not_paid_for_again():
    Path("again").mkdir()
    shutil.copy("run/replies.jsonl", "again")
    with chat_server(lambda content: "B") as (url, received):
        call("answer", "run", "--video_dir=.", "--model=mock", f"--server={url}", "--out=again")
    assert not received
    assert [row["reply"] for row in read_jsonl("again/answers.jsonl")] == ["A", None, "A"] * 3
