"""Shards and subsets add up to one output, and nothing stale survives a change."""

import logging
import shutil

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.ablation import replay, shards
from tests.helpers import call, chat_server, read_jsonl, scenes, write_jsonl, write_video

SECONDS = [60, 5, 50, 4, 40, 6, 30, 5, 20, 4, 15, 6]


class Brightness:
    def score(self, images, queries):
        return np.tile(images.mean(axis=(1, 2, 3)), (len(queries), 1))


@pytest.fixture
def manifest(tmp_path):
    rows = []
    for number, seconds in enumerate(SECONDS):
        write_video(tmp_path / f"{number}.mp4", scenes(number, seconds, 3), fps=1)
        asked = {"question": "Which?", "options": ["no", "yes"], "answer": "B"}
        rows.append({"video": f"{number}.mp4", "half": number % 2, "evidence": [[1, 2]], **asked})
    return write_jsonl(tmp_path / "questions.jsonl", rows)


def extract(manifest, name="store", **more):
    return fs.extract(manifest, manifest.parent / name, **{"scorer": Brightness, **more})


def curves(store):
    return {curve.position: curve.timeline.scores.tolist() for curve in store.curves()}


def test_shards_are_balanced_and_add_up_to_the_whole(manifest, caplog):
    done, loads = set(), []
    for number in (2, 0, 3, 1):
        store = extract(manifest, shard=(number, 4))
        loads.append(sum(SECONDS[position] for position in curves(store).keys() - done))
        done = set(curves(store))
        if number == 0:
            fs.sweep(store, "centred", 2)
            assert all(video in caplog.text for video in list(store.missing)[:5])
            assert "not done yet" in caplog.text
    assert max(loads) <= 1.2 * np.mean(loads) and not store.missing
    whole = extract(manifest, "whole")
    assert (store.folder / "store.json").read_bytes() == (whole.folder / "store.json").read_bytes()
    assert curves(store) == curves(whole)


@pytest.mark.parametrize("text", ["4/4", "1", "-1/2", "a/b", "0/0"])
def test_a_shard_that_does_not_exist_is_refused(text):
    with pytest.raises(fs.FrameselError, match="a shard is I/N"):
        call("extract", "none.jsonl", "--out=none", f"--shard={text}")


@pytest.mark.parametrize(
    ("slurm", "gpus"),
    [
        ({"STEP_TASKS_PER_NODE": "1(x2)"}, "0123"),
        ({"STEP_TASKS_PER_NODE": "4(x2)", "LOCALID": "2"}, "2"),
        ({"STEP_TASKS_PER_NODE": "4,2", "NODEID": "1", "LOCALID": "1"}, "13"),
        ({"STEP_TASKS_PER_NODE": "8", "LOCALID": "5"}, "1"),
        ({"STEP_TASKS_PER_NODE": "2", "LOCALID": "1", "GPUS_PER_TASK": "4"}, "0123"),
    ],
)
def test_the_tasks_of_a_node_use_all_its_gpus(slurm, gpus):
    environment = {f"SLURM_{name}": value for name, value in slurm.items()}
    assert shards.slurm_gpus(environment | {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}) == list(gpus)


def test_subsets_add_up_and_a_limit_shrinks_nothing(manifest):
    assert len(extract(manifest, subset={"half": 1})) == 6
    assert len(curves(extract(manifest, subset={"half": 0}))) == len(SECONDS)
    batch = ["batch", manifest, "--method=centred", f"--out={manifest.parent}/out.jsonl"]
    call(*batch)
    call(*batch, "--limit=2")
    assert len(read_jsonl(manifest.parent / "out.jsonl")) == len(SECONDS)


PLUGIN = """
import numpy as np

class Mine:
  def score(self, images, queries):
    import {helper}
    return np.load({weights!r}) * {helper}.mean(images)[None].repeat(len(queries), 0)
"""


@pytest.mark.parametrize("changed", ["weights", "helper"])
def test_a_run_does_not_resume_after_a_plugin_has_changed(manifest, changed):
    folder, helper = manifest.parent, f"helper_of_{changed}"
    (folder / "mine.py").write_text(PLUGIN.format(helper=helper, weights=f"{folder}/w.npy"))
    (folder / f"{helper}.py").write_text("def mean(images): return images.mean(axis=(1, 2, 3))")
    np.save(folder / "w.npy", 1.0)
    for _ in range(2):
        assert not extract(manifest, scorer=f"{folder}/mine.py:Mine", limit=1).missing
    if changed == "weights":
        np.save(folder / "w.npy", -1.0)
    else:
        (folder / f"{helper}.py").write_text("def mean(images): return images.max(axis=(1, 2, 3))")
    with pytest.raises(fs.FrameselError, match="weights, or a module that it imports, changed"):
        extract(manifest, scorer=f"{folder}/mine.py:Mine")


def test_weights_in_memory_count_too(manifest):
    class Tinted:
        def __init__(self):
            self._weights = np.ones(3)

        def score(self, images, queries):
            return Brightness().score(images * self._weights, queries)

    extract(manifest, scorer=(scorer := Tinted()), limit=1)
    scorer._weights[0] = 0
    with pytest.raises(fs.FrameselError, match="weights"):
        extract(manifest, scorer=scorer)


def test_a_video_that_is_replaced_meanwhile_is_done_again(manifest):
    swaps = [1]

    class Swapping(Brightness):
        def score(self, images, queries):
            if swaps and swaps.pop():
                new = write_video(manifest.parent / "new.mp4", scenes(99, 9), fps=1)
                new.replace(manifest.parent / "0.mp4")
            return super().score(images, queries)

    assert list(extract(manifest, scorer=Swapping, limit=1).missing) == ["0.mp4"]
    assert len(curves(extract(manifest, scorer=Swapping, limit=1))[0]) == 9


def test_inspect_answer_and_replay_notice_a_change_after_the_sweep(manifest, caplog, capsys):
    pytest.importorskip("openai")
    folder, run = manifest.parent, manifest.parent / "run"
    fs.sweep(extract(manifest, limit=2), ["topk", "centred"], 2).save(run)
    shutil.copy(folder / "2.mp4", folder / "0.mp4")
    with chat_server(lambda content: "B") as (url, _):
        answers = fs.answer(run, "any", folder, server=url)
    assert answers.errors == ["0.mp4 was replaced after its frames were picked"] * 2
    call("inspect", run, "--setting=topk", f"--out={run}")
    assert "0.mp4 was replaced after the sweep" in caplog.text

    extract(manifest, limit=2)
    with pytest.raises(fs.FrameselError, match="other scores for 1 questions"):
        call("inspect", run, "--setting=topk", f"--out={run}")
    with caplog.at_level(logging.WARNING):
        call("replay", run, f"--out={folder}/again")
    assert "the scores of 1 questions" in caplog.text
    assert "the video 0.mp4 has changed" in capsys.readouterr().err


def test_shards_agree_on_the_division_after_videos_are_deleted(manifest):
    for position in curves(extract(manifest, shard=(0, 2))):
        (manifest.parent / f"{position}.mp4").unlink()
    assert not extract(manifest, shard=(1, 2)).missing


def test_a_further_subset_keeps_the_finished_rows_of_its_videos(manifest):
    rows = read_jsonl(manifest)[:4]
    write_jsonl(manifest, [row | {"task": task, "question": task} for task in "xy" for row in rows])
    batch = ["batch", manifest, "--method=centred", f"--out={manifest.parent}/out.jsonl"]
    call(*batch, "--subset=task=x")
    call(*batch, "--subset=task=y", "--shard=0/2")
    assert all(row["keyframe_indices"] for row in read_jsonl(manifest.parent / "out.jsonl")[:4])


def test_a_plugin_that_loads_its_weights_late_resumes(manifest):
    class Late(Brightness):
        def __init__(self):
            self._weights = None

        def score(self, images, queries):
            self._weights = np.ones(3)
            return super().score(images, queries)

    extract(manifest, scorer=(scorer := Late()), limit=1)
    assert len(curves(extract(manifest, scorer=scorer, limit=2))) == 2


@pytest.mark.parametrize(
    "named", [{"@": "config", "file": "module"}, {"stores": {"main": {"server": "http://a"}}}]
)
def test_a_config_or_a_server_needs_trust_at_any_depth(named):
    assert replay.needing_trust({"arguments": {"selectors": [named]}})
