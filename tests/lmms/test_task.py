import json

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.ablation.datasets.choices import answer_letter
from framesel_jax.lmms import hooks
from tests.ablation.datasets import rows as forms
from tests.helpers import (
    GALLERY,
    call,
    chat_server,
    finish,
    images_in,
    read_jsonl,
    start,
    write_jsonl,
    write_video,
)

FRAMES = [[171, 733], [5, 400, 1199]]
OPTIONS = forms.OPTIONS
ROWS = {name: forms.row(name, 2) for name in ("custom", "videomme", "longvideobench", "mlvu")}


def write_task(tmp_path, benchmark, frames=FRAMES):
    rows = [
        ROWS[benchmark] | {"question": f"{benchmark} {n}?", "keyframe_indices": f}
        for n, f in enumerate(frames)
    ]
    path = write_jsonl(tmp_path / f"{benchmark}.jsonl", rows)
    call("tasks", path, f"--video_dir={GALLERY.parent}", f"--out={tmp_path / 'tasks'}")


def test_the_hooks_give_exactly_the_recorded_frames_with_their_times(tmp_path):
    write_task(tmp_path, "custom")
    document = read_jsonl(tmp_path / "tasks" / "framesel_custom.docs.jsonl")[0]
    content = hooks.doc_to_messages(document)[0]["content"]
    for given in (hooks.doc_to_visual(document), [part["url"] for part in content[1::2]]):
        np.testing.assert_array_equal(given, fs.Video(GALLERY).read(FRAMES[0]))
    assert [part["text"] for part in content[:4:2]] == ["Frame at 00:17.10:", "Frame at 01:13.30:"]
    assert "B. green" in content[-1]["text"] and document["answer"] == "B"


def test_subtitles_reach_the_prompt_of_frames_picked_without_them(tmp_path, monkeypatch):
    monkeypatch.setattr("framesel_jax.ablation.lmms_tasks._include", lambda file: "")
    (tmp_path / "gallery.srt").write_text("1\n00:00:09,000 --> 00:00:11,000\nShown\n")
    path = write_jsonl(tmp_path / "k.jsonl", [ROWS["videomme"] | {"keyframe_indices": [100]}])
    flags = f"--video_dir={GALLERY.parent}", f"--subtitles={tmp_path}", f"--out={tmp_path}/tasks"
    call("tasks", path, *flags)
    assert "hooks.doc_to_text" in (tmp_path / "tasks/framesel_videomme.yaml").read_text()


def test_a_question_without_frames_is_an_error(tmp_path):
    with pytest.raises(fs.FrameselError, match="question 2: no frames are recorded"):
        write_task(tmp_path, "custom", [[1], []])
    with pytest.raises(fs.FrameselError, match="no frames are recorded"):
        hooks.doc_to_visual({"question": "Why?"})


def test_a_sweep_gives_a_task_for_each_setting_at_the_papers_size(tmp_path):
    write_video(tmp_path / "hd.mp4", np.zeros((3, 720, 1280, 3), np.uint8), fps=1)
    row = ROWS["custom"] | {"video": "hd.mp4", "scores": [0, 1, 2], "fps": 1}
    store, out = fs.write_store(tmp_path / "store", [row]), f"--out={tmp_path}/tasks"
    call(
        "sweep",
        store.folder,
        "--method=topk",
        "--method=uniform",
        "--budget=1",
        f"--out={tmp_path}",
    )
    printed = call("tasks", tmp_path, f"--video_dir={tmp_path}", out)[1]
    assert "framesel_custom_topk_k1,framesel_custom_uniform_k1" in printed
    (document,) = read_jsonl(tmp_path / "tasks/framesel_custom_topk_k1.docs.jsonl")
    assert round(np.prod(hooks.doc_to_visual(document)[0].size) / 28**2) in (359, 360)


def test_answers_as_people_write_them():
    assert {answer_letter(answer, OPTIONS) for answer in (1, "b", "(B)", "Green")} == {"B"}
    for answer, options in (("1", OPTIONS), (4, OPTIONS), ("A", ["B", "A"])):
        with pytest.raises(fs.FrameselError, match="exactly one option"):
            answer_letter(answer, options)


def evaluate(tmp_path, tasks, reply, *more):
    """Runs lmms-eval against a local server. Returns its results and what the server received."""
    flags = [
        "--include_path",
        tmp_path / "tasks",
        "--tasks",
        ",".join(tasks),
        "--output_path",
        tmp_path / "results",
    ]
    with chat_server(reply) as (url, received):
        flags += [
            "--model",
            "openai",
            "--model_args",
            f"model_version=any,base_url={url},timeout=300",
        ]
        environment = {
            "OPENAI_API_BASE": url,
            "OPENAI_API_KEY": "none",
            "HF_DATASETS_CACHE": str(tmp_path),
        }
        stdout, stderr = finish(start(*flags, *more, program=("-m", "lmms_eval"), **environment))
    written = list((tmp_path / "results").rglob("*results.json"))
    assert written, stdout + stderr
    return json.loads(written[0].read_text())["results"], received


@pytest.mark.heavy
def test_released_lmms_eval_sends_the_model_exactly_the_selected_frames(tmp_path):
    for benchmark in ROWS:
        write_task(tmp_path, benchmark)
    results, received = evaluate(tmp_path, [f"framesel_{name}" for name in ROWS], lambda _: "B")
    assert results["framesel_custom"]["accuracy,none"] == 1
    assert results["framesel_longvideobench"]["lvb_acc,none"] == 1
    assert results["framesel_videomme"]["videomme_perception_score,none"] == 100
    assert results["framesel_mlvu"]["mlvu_percetion_score,none"] > 0
    assert len(received) == len(ROWS) * len(FRAMES)
    for content in received:
        expected = fs.Video(GALLERY).read(FRAMES["1?" in content[-1]["text"]])
        np.testing.assert_array_equal(images_in(content), expected)
