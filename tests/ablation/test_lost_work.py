import os
import shutil

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.support import files
from tests.helpers import GALLERY, ROOT, call, read_jsonl, scenes, write_jsonl, write_video


def test_results_outlast_their_videos(manifest, tiny, tmp_path):
    commands = [["batch", f"--out={tmp_path}/b.jsonl"], ["extract", f"--out={tmp_path}/store"]]
    held = tmp_path / "v3.mp4"
    held.rename(tmp_path / "later")
    for command in commands:
        assert call(*command, manifest, f"--scorer={tiny}")[0] == 1
    before = read_jsonl(tmp_path / "b.jsonl")
    for path in [*tmp_path.glob("v*.mp4"), tmp_path / "b.jsonl", tmp_path / "store/store.json"]:
        path.unlink()
    (tmp_path / "later").rename(held)
    for command in commands:
        assert call(*command, manifest, f"--scorer={tiny}")[0] == 0
    assert read_jsonl(tmp_path / "b.jsonl")[:3] == before[:3]
    assert len(list(fs.Store(tmp_path / "store").curves())) == 8


def test_another_file_of_the_same_name_size_and_time_is_redone(tmp_path):
    manifest = write_jsonl(tmp_path / "q.jsonl", [{"video": "a.mp4", "question": "?"}])
    for count in (10, 20):
        path = write_video(tmp_path / "a.mp4", scenes(0, count), fps=1)
        path.write_bytes(path.read_bytes().ljust(50_000, b"\0"))
        os.utime(path, (1, 1))
        call("batch", manifest, "--method=uniform", f"--out={tmp_path}/b.jsonl")
        assert read_jsonl(tmp_path / "b.jsonl")[0]["keyframe_indices"][-1] == count - 1


def test_a_manifest_cannot_reach_outside_the_video_folder(tmp_path):
    (tmp_path / "videos").mkdir()
    inside = shutil.copy(shutil.copy(GALLERY, tmp_path), tmp_path / "videos")
    names = ["../gallery.mp4", "x/../../gallery.mp4", str(GALLERY), inside]
    manifest = write_jsonl(
        tmp_path / "videos/q.jsonl", [{"video": n, "question": "?"} for n in names]
    )
    call("batch", manifest, "--method=uniform", f"--out={tmp_path}/b.jsonl")
    errors = [row.get("error", "") for row in read_jsonl(tmp_path / "b.jsonl")]
    assert ["lies outside" in error for error in errors] == [True, True, True, False]


def test_a_sweep_replaces_exactly_its_own_files(tmp_path):
    store, out = (
        fs.write_store(tmp_path / "store", [{"scores": np.arange(9), "fps": 1}]),
        tmp_path / "out",
    )

    def sweep(method):
        return call("sweep", store.folder, f"--method={method}", "--budget=2", f"--out={out}")

    sweep("uniform")
    (out / "keyframes/mine_k2.json").write_text("mine")
    sweep("topk")
    assert sorted(p.name for p in out.glob("keyframes/*_k2.json")) == [
        "mine_k2.json",
        "topk_k2.json",
    ]
    (out / "metrics.csv").write_text("edited")
    for refused in (
        lambda: sweep("topk"),
        lambda: call("learn", store.folder, f"--out={tmp_path}"),
    ):
        (tmp_path / "training.json").write_text("{}")
        with pytest.raises(fs.FrameselError, match="not from an earlier run"):
            refused()
    assert (out / "metrics.csv").read_text() == "edited"


def test_select_leaves_nothing_stale_and_writes_through_no_link(tmp_path):
    select, out = ["select", GALLERY, "--method=uniform", "--budget=1"], tmp_path / "out"
    call(*select, "--query=a", "--query=b", f"--out={out}")
    call(*select, f"--out={out}")
    assert not list(out.glob("query*"))
    (out / "report.html").unlink()
    (out / "report.html").symlink_to(tmp_path / "precious")
    with pytest.raises(fs.FrameselError, match="is a link"):
        call(*select, f"--out={out}")
    assert not (tmp_path / "precious").exists()


def test_a_folder_that_others_can_write_to_is_not_private(tmp_path):
    (folder := tmp_path / "shared/compiled").mkdir(0o700, parents=True)
    assert files.is_private(folder)
    for path in (folder, folder.parent):
        path.chmod(0o777)
        assert not files.is_private(folder)
        path.chmod(0o700)


def test_a_sweep_over_failures_says_so(manifest, tiny, tmp_path, capsys):
    (tmp_path / "v0.mp4").unlink()
    call("extract", manifest, f"--scorer={tiny}", f"--out={tmp_path}/store")
    capsys.readouterr()
    assert call("sweep", tmp_path / "store", "--method=topk", f"--out={tmp_path}/out")[0] == 1
    assert "2 of them failed" in capsys.readouterr().err
    subset = ["--subset=video=v1.mp4,v2.mp4", "--limit=3", "--method=topk"]
    assert call("sweep", tmp_path / "store", *subset, f"--out={tmp_path}/out")[0] == 0
    assert (tmp_path / "out/questions.csv").read_text().count("\n") == 1 + 3


def test_the_papers_config_gives_a_short_video_its_whole_budget(tiny, tmp_path):
    write_video(tmp_path / "a.mkv", scenes(0, 302), fps=30)
    manifest = write_jsonl(tmp_path / "q.jsonl", [{"video": "a.mkv", "question": "?"}])
    config = f"--config={ROOT}/configs/wfs_paper.py"
    call("extract", manifest, config, f"--scorer={tiny}", f"--out={tmp_path}/store")
    assert next(fs.Store(tmp_path / "store").curves()).frames.tolist() == list(range(0, 302, 30))
    found = fs.sweep(tmp_path / "store", "topk", 32).frames("topk", 32)
    assert found.tolist() == [np.linspace(0, 301, 32).astype(int).tolist()]


def test_the_papers_mode_leaves_curly_quotes(tiny):
    for truncate in (False, True):
        curly, plain = fs.load_scorer(tiny, truncate=truncate).tokenize(["it\u2019s", "it's"]).words
        assert np.array_equal(curly, plain) != truncate
