"""What version 0.1.0 stored still opens, and its runs resume."""

import json
import os
import shutil
from pathlib import Path

import pytest

import framesel_jax as fs
from tests.helpers import GALLERY, ROOT, call, read_jsonl

SCORING = ["questions.jsonl", "--fps=0.1", "--budget=4", "--dtype=float32"]


@pytest.fixture(autouse=True)
def old_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "data" / "release_1", tmp_path / "old"))
    for name in ("a.mp4", "b.mp4"):
        os.utime(shutil.copy(GALLERY, name), (1_700_000_000,) * 2)


def test_a_store_and_a_selector_give_the_same_picks():
    result = fs.sweep("store", {"wfs": "wfs", "mec": "mec", "saved": "selector"}, 4)
    expected = json.loads((ROOT / "tests/data/release_1/sweep.json").read_text())
    assert {name: result.frames(name, 4).tolist() for name in expected} == expected


@pytest.mark.parametrize(
    "command",
    [
        ["--out=uniform.jsonl", "questions.jsonl", "--method=uniform", "--budget=4"],
        ["--out=wfs.jsonl", *SCORING, "--param=mmr_lambda=0.7", "--sampling=dense"],
    ],
)
def test_a_half_done_batch_resumes(command, capsys):
    out = command[0].removeprefix("--out=")
    before = read_jsonl(out)
    with pytest.raises(fs.FrameselError, match="other settings"):
        call("batch", *command, "--budget=5")
    assert call("batch", *command)[0] == 0
    assert "Resuming: 1 of 2" in capsys.readouterr().err
    after = read_jsonl(out)
    assert after[::2] == before[::2] and len(after[1]["keyframe_indices"]) == 4


def test_a_half_done_extraction_resumes(capsys):
    assert call("extract", *SCORING, "--out=store")[0] == 0
    assert "Resuming: 1 of 2" in capsys.readouterr().err
    assert len(list(fs.Store("store").curves())) == 3


def test_cached_embeddings_are_served():
    options = {"fps": 0.1, "sampling": "dense", "dtype": "float32", "cache_dir": "cache"}
    assert fs.select_frames("a.mp4", "a cat", 4, **options).frames_encoded == 0


def test_a_selection_is_replaced():
    fs.select_frames("a.mp4", budget=2, method="uniform").save("selection")
    assert len(json.loads(Path("selection/selection.json").read_text())["frames"]) == 2


def test_results_outlast_a_removed_video():
    Path("a.mp4").unlink()
    assert (
        call("batch", "--out=uniform.jsonl", "questions.jsonl", "--method=uniform", "--budget=4")[0]
        == 0
    )
    assert call("extract", *SCORING, "--out=store")[0] == 0
