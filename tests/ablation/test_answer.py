import csv
import json
import random
import threading

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.ablation.datasets.manifest import BENCHMARKS, read_manifest
from framesel_jax.chat import models
from tests.ablation.datasets.rows import FORMS, keyframe_file, reply
from tests.helpers import (
    GALLERY,
    call,
    chat_server,
    images_in,
    read_jsonl,
    start,
    wait_for,
    write_jsonl,
    write_video,
)
from tests.lmms.test_task import evaluate

pytest.importorskip("openai")
VIDEOS = f"--video_dir={GALLERY.parent}"


def answer(url, out, *more):
    return ["answer", *more, VIDEOS, "--model=any", f"--server={url}", f"--out={out}"]


def overall(out, name="accuracy.csv"):
    return [
        row
        for row in csv.DictReader((out / name).read_text().splitlines())
        if row["group"] == "all"
    ]


@pytest.mark.parametrize("form", FORMS)
def test_each_data_set_is_asked_and_scored_in_its_own_way(form, tmp_path):
    with chat_server(reply) as (url, received):
        assert call(*answer(url, tmp_path, keyframe_file(tmp_path, form)))[0] == 0
    # MLVU's is the mean over its seven tasks, of which one has two questions.
    expected = 4.5 / 7 if form.startswith("mlvu") else 5 / 8
    assert float(overall(tmp_path)[0]["accuracy"]) == pytest.approx(expected, abs=1e-5)
    content = next(each for each in received if "Question 2?" in each[-1]["text"])
    assert content[-1]["text"].count("green") == 1 and content[0]["text"] == "Frame at 00:20.00:"
    assert np.abs(np.int16(images_in(content)) - fs.Video(GALLERY).read([200, 1199])).mean() < 3
    if form == "videomme_v2":  # Right, wrong, right earns 4/12; wrong, right earns 1/10.
        means = {row["metric"]: float(row["mean"]) for row in overall(tmp_path, "comparison.csv")}
        assert means["group_score"] == pytest.approx((4 / 12 + 1 / 10) / 2, abs=1e-5)


def test_a_sweep_shares_requests_and_a_rerun_asks_only_what_failed(tmp_path, monkeypatch):
    monkeypatch.setattr(models, "RETRIES", 0)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-key")
    rows = [
        row
        | {
            "scores": np.eye(12)[n],
            "frames": 100 * np.arange(12),
            "fps": 0.1,
            "evidence": [[10 * n] * 2],
        }
        for n, row in enumerate(read_jsonl(keyframe_file(tmp_path, "custom")))
    ]
    manifest = write_jsonl(tmp_path / "q.jsonl", read_jsonl(tmp_path / "custom.jsonl"))
    fs.write_store(tmp_path / "store", rows)
    methods = ["--method=uniform", "--method=topk", "--method=mmr", "--budget=1"]
    call("sweep", tmp_path / "store", *methods, f"--out={tmp_path}/sweep")
    broken, out = True, tmp_path / "answers"

    def looks(content):
        number = int(content[-1]["text"][9])
        if broken and number == 3:
            raise RuntimeError("the key sk-secret-key is wrong")
        return "B" if content[0]["text"] == f"Frame at 0{number // 6}:{number % 6}0.00:" else "A"

    with chat_server(looks) as (url, received):
        status, printed = call(*answer(url, out, tmp_path / "sweep"))
        assert (status, len(received)) == (1, 15) and "100.0*" in printed
        assert [(r["questions"], r["failed"]) for r in overall(out)] == [("7", "1")] * 3
        assert not any(b"sk-secret" in path.read_bytes() for path in out.iterdir())
        broken = False
        assert call(*answer(url, out, tmp_path / "sweep"))[0] == 0 and len(received) == 17
    found = {r["setting"]: (float(r["accuracy"]), float(r["difference"])) for r in overall(out)}
    assert found == {"uniform": (0.125, 0), "topk": (1, 0.875), "mmr": (1, 0.875)}
    assert "| topk | 1 | **100.0** |" in (out / "accuracy.md").read_text()
    assert r"topk & 1 & \textbf{100.0} &" in (out / "accuracy.tex").read_text()

    prompts = [BENCHMARKS["custom"].prompt(question) for question in read_manifest(manifest)]
    logged = [{"input": text, "filtered_resps": ["AB"[n < 6]]} for n, text in enumerate(prompts)]
    samples = write_jsonl(tmp_path / "theirs.jsonl", logged[::-1])
    call(*answer(url, out, tmp_path / "sweep", f"--samples={samples}", "--baseline=theirs"))
    assert [float(row["difference"]) for row in overall(out)] == [0, -0.625, 0.25, 0.25]


def test_killing_it_loses_no_reply(tmp_path):
    release = threading.Event()

    def slow(content):
        return reply(content) if len(received) <= 3 or release.wait(60) else ""

    with chat_server(slow) as (url, received):
        arguments = answer(url, tmp_path, keyframe_file(tmp_path, "custom"), "--concurrency=1")
        wait_for(lambda: len(received) == 4, process := start(*arguments))
        process.kill()
        process.communicate()
        release.set()
        with (tmp_path / "replies.jsonl").open("a") as file:
            file.write('\n{"key": "cut sh')
        assert call(*arguments)[0] == 0 and len(received) == 4 + 5


@pytest.mark.heavy
def test_prompts_and_accuracies_equal_lmms_evals(tmp_path):
    for form in FORMS:
        call(
            "tasks",
            keyframe_file(tmp_path, form),
            VIDEOS,
            f"--name=f_{form}",
            f"--out={tmp_path}/tasks",
        )
    results, theirs = evaluate(tmp_path, [f"f_{form}" for form in FORMS], reply, "--log_samples")
    names = [
        "accuracy",
        "videomme_perception_score",
        "videomme_v2_overall_acc",
        "lvb_acc",
        *["mlvu_percetion_score"] * 2,
    ]
    with chat_server(reply) as (url, ours):
        for form, name in zip(FORMS, names, strict=True):
            (log,) = tmp_path.rglob(f"*samples_f_{form}.jsonl")
            call(*answer(url, tmp_path / form, tmp_path / f"{form}.jsonl", f"--samples={log}"))
            expected = results[f"f_{form}"][f"{name},none"]
            rows = overall(tmp_path / form)
            found = [float(row.get("lmms_eval_accuracy") or row["accuracy"]) for row in rows]
            assert found == pytest.approx(
                [expected / 100 if expected > 1 else expected] * 2, abs=1e-4
            )
    score = next(
        r
        for r in overall(tmp_path / "videomme_v2", "comparison.csv")
        if r["metric"] == "group_score"
    )
    assert 100 * float(score["mean"]) == pytest.approx(
        results["f_videomme_v2"]["videomme_v2_overall_score,none"], abs=1e-2
    )

    def texts(received):
        return sorted(
            json.dumps([p.get("text") for p in content]).replace("N/A ", "N/A")
            for content in received
        )

    assert texts(ours) == texts(theirs)


@pytest.mark.heavy
def test_replies_are_read_as_lmms_eval_reads_them(tmp_path):
    from lmms_eval.tasks._task_utils.mcq_extract import extract_mcq_answer
    from lmms_eval.tasks.longvideobench.utils import parse_multi_choice_response
    from lmms_eval.tasks.videomme_v2 import utils as v2

    pieces = [
        *"ABCDEa.:)(,\n",
        " ",
        " ",
        "**",
        "The answer is ",
        "Best option:",
        "I pick ",
        "Answer: ",
        "green",
        "Both",
    ]
    draw, (question, *_) = random.Random(0), read_manifest(keyframe_file(tmp_path, "videomme_v2"))
    for _ in range(20_000):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 6)))
        assert BENCHMARKS["videomme"].lmms_choice(question, text) == extract_mcq_answer(
            text, [*"ABCD"]
        ), text
        assert BENCHMARKS["longvideobench"].lmms_choice(
            question, text
        ) == parse_multi_choice_response(text, [""], {}), text
        expected = v2.extract_characters_regex(text) or v2.extract_option(
            text, question.row["options"]
        )
        assert (BENCHMARKS["videomme_v2"].lmms_choice(question, text) or "Z") == expected, text


def test_a_setting_is_shown_alike_alone_and_beside_another(tmp_path):
    write_video(tmp_path / "v.mp4", [np.zeros((1080, 1920, 3), np.uint8)] * 2)
    row = {"video": "v.mp4", "question": "Q", "options": ["x", "y"], "answer": "A"}
    row["keyframe_indices"] = [0, 1]
    scaled = write_jsonl(tmp_path / "scaled.jsonl", [row | {"keyframe_scales": [1.0, 0.5]}])
    plain = write_jsonl(tmp_path / "plain.jsonl", [row])
    with chat_server(lambda content: "A") as (url, received):
        flags = [f"--video_dir={tmp_path}", "--model=m", f"--server={url}", f"--out={tmp_path}/o"]
        call("answer", scaled, plain, *flags)
    sizes = sorted([image.shape[:2] for image in images_in(content)] for content in received)
    assert sizes == [[(398, 708)] * 2, [(1080, 1920), (540, 960)]]


@pytest.mark.heavy
def test_mlvus_test_split_runs_in_lmms_eval(tmp_path):
    tasks = ["plotQA", "findNeedle", "ego", "count", "order", "anomaly_reco", "topic_reasoning"]
    rows = [
        {"video": "gallery.mp4", "question": f"Question {n}?", "question_type": task}
        | {"candidates": [*"uvwxyz"], "answer": "v", "keyframe_indices": [0]}
        for n, task in enumerate([*tasks, "sportsQA", "tutorialQA"])
    ]
    path = write_jsonl(tmp_path / "test.jsonl", rows)
    call("tasks", path, VIDEOS, "--name=split", f"--out={tmp_path}/tasks")
    results, asked = evaluate(tmp_path, ["split"], lambda content: "B")
    assert len(asked) == 9 and results["split"]["mlvu_percetion_score,none"] == 100
