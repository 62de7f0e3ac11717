"""A whole study from Python: its settings are data, and it writes what the commands write."""

import json
import runpy

import numpy as np
import pandas as pd
import pytest

import framesel_jax as fs
from framesel_jax.ablation import settings
from tests.ablation.test_study import COUNT, looks, store  # noqa: F401
from tests.helpers import MANIFEST, ROOT, call, chat_server, finish, read_jsonl, start

# ruff: noqa: F811
VIDEOS = ROOT / "examples"


def overall(rows, metric=None):
    table = pd.DataFrame(rows).query("breakdown == 'all'")
    return table if metric is None else table[table.metric == metric]


def results_in(folder):
    paths = (
        p for p in folder.rglob("*") if p.is_file() and not p.name.startswith(("record.", "."))
    )
    return {p.relative_to(folder): sorted(p.read_bytes().splitlines()) for p in paths}


def test_a_script_and_the_commands_write_the_same_files(tiny, tmp_path):
    script, commands = tmp_path / "script", tmp_path / "commands"
    with chat_server(lambda content: "B") as (url, _):
        made = fs.extract(MANIFEST, script / "store", scorer=tiny, fps=0.2)
        result = fs.sweep(made, ["mmr", "centred"], 2, {"mmr_lambda": [0.3, 0.7]})
        result.save(script)
        answers = fs.answer(result, "any", video_dir=VIDEOS, out=script, server=url)
        call("extract", MANIFEST, f"--out={commands}/store", f"--scorer={tiny}", "--fps=0.2")
        methods = ["--method=mmr", "--method=centred", "--grid=mmr_lambda=0.3,0.7", "--budget=2"]
        call("sweep", commands / "store", *methods, f"--out={commands}")
        model = ["--model=any", f"--server={url}", f"--video_dir={VIDEOS}"]
        call("answer", commands, *model, f"--out={commands}")
    assert results_in(script) == results_in(commands)
    table = overall(answers.table())
    assert table.method.tolist() == ["mmr", "mmr", "centred"]
    assert table.mmr_lambda.tolist()[:2] == [0.3, 0.7] and table.accuracy.tolist() == [0.25] * 3
    assert next(made.curves()).timeline.appearance is not None
    record = json.loads((script / "record.sweep.json").read_text())["runs"][0]
    assert "command" not in record and record["arguments"]["grid"] == {"mmr_lambda": [0.3, 0.7]}


def test_a_name_is_never_parsed(store):
    methods = {"a,seed=1: b": fs.Random(seed=5), "upper bound": "oracle", "oracle": "topk"}
    result = fs.sweep(store, methods, 1)
    table = overall(result.table(), "recall")
    assert table.method.tolist() == list(methods) and table.seed.tolist()[0] == 5
    assert set(table.store) == {"store"} and set(table.seeds) == {1}
    result.save(store.parent / "run")
    lines = (store.parent / "run/metrics_by_budget.md").read_text().splitlines()
    assert [line.split("|")[1].strip() for line in lines if "**" in line] == ["Oracle"]
    assert any("upper bound | 100.0" in line for line in lines)


def test_a_sweep_from_python_replays(store, tmp_path):
    result = fs.sweep(store, {"mine": fs.MMR(mmr_lambda=0.9)}, [1, 2], subset={"split": "a"})
    result.save(tmp_path / "run")
    assert call("replay", tmp_path / "run", f"--out={tmp_path}/again")[0] == 0
    assert results_in(tmp_path / "run") == results_in(tmp_path / "again")


def test_own_picks_are_a_reward_and_no_reply_is_paid_for_twice(store, tmp_path):
    right = 100 * np.arange(COUNT)[:, None]
    mixed = np.where(np.arange(COUNT)[:, None] < 4, right, 7)
    with chat_server(looks) as (url, received):
        how = {"video_dir": VIDEOS, "out": tmp_path / "out", "server": url, "tables": False}
        first = fs.answer({"mine": right}, "any", questions=store, **how)
        second = fs.answer({"mine": mixed}, "any", questions=fs.Store(store).questions, **how)
    assert first.correct("mine").tolist() == [1] * COUNT
    assert second.correct("mine").tolist() == [1] * 4 + [0] * (COUNT - 4)
    assert (second.requests, len(received)) == (COUNT - 4, 2 * COUNT - 4)
    assert not (tmp_path / "out/accuracy.csv").exists()
    with pytest.raises(fs.FrameselError, match="for 3 questions, not 12"):
        fs.answer({"mine": right[:3]}, "any", questions=store, **how)


def test_random_draws_anew_for_each_question(tmp_path):
    curves = np.random.default_rng(0).random((60, 75))
    made = fs.write_store(tmp_path, [{"scores": curve, "fps": 0.5} for curve in curves])
    swept = fs.sweep(made, "random", 8).frames("random", 8)
    plain = fs.select_batch(fs.Random(), [fs.Timeline(curve) for curve in curves], 8).indices
    for picks in (swept, np.asarray(plain)):
        assert len({tuple(row) for row in picks.tolist()}) == 60


def test_identical_picks_and_missing_cues_are_named(store):
    result = fs.sweep(store, ["mec", "centred"], 2, {"mixture": [(1, 0, 0), (0.7, 0.2, 0.1)]})
    first, second, _ = result.settings
    assert overall(result.table(), "recall").same_frames_as.fillna("").tolist() == ["", first, ""]
    assert f"identical frames: {first}; {second}." in str(result)
    assert "has no appearance or observability" in str(result)


def test_the_papers_values_stand_beside_ours(store):
    config = ROOT / "configs/wfs_table2_scales.py"
    result = fs.sweep(store, config=config, budgets=16)
    assert overall(result.table(), "recall").paper_video_mme.tolist() == [0.619, 0.577]
    assert "Paper's Video-MME" in str(result) and "Qwen2.5-VL-7B at K=16" in str(result)
    with chat_server(lambda content: "B") as (url, _):
        answers = fs.answer(result, "Qwen/Qwen2.5-VL-72B-Instruct", VIDEOS, server=url, limit=1)
    assert overall(answers.table()).paper_video_mme.tolist() == [0.661, 0.633]
    changed = settings.as_config(config)
    changed.settings.wfs.mmr_lambda = 0.9
    table = overall(fs.sweep(store, changed, 16).table(), "recall")
    assert table.paper_video_mme.isna().tolist() == [True, False]


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/wfs_*.py")), ids=lambda path: path.stem)
def test_a_config_states_the_papers_value_for_every_row(path):
    config = runpy.run_path(str(path))["get_config"]()
    assert all(settings.reported_for(config, name) for name in config.order)


def test_the_record_says_what_was_sent(store, tmp_path):
    errors = iter(["'max_tokens' is too large for this model's context length"])

    def reply(content):
        for error in errors:
            raise ValueError(error)
        return "B"

    with chat_server(reply, refused=["temperature"]) as (url, _):
        how = {"max_tokens": 50, "concurrency": 1}
        answers = fs.answer(fs.sweep(store, "topk", 1), "any", VIDEOS, tmp_path / "a", url, **how)
    (record,) = json.loads((tmp_path / "a/record.answer.json").read_text())["runs"]
    assert record["sent"] == [{"max_tokens": 50, "replies": COUNT - 1}, {"replies": 1}]
    assert f"{COUNT} replies were not at temperature 0" in str(answers)


def test_each_benchmark_has_its_own_frames_encoded(tmp_path):
    asked = {"question": "Which?", "options": ["A. no", "B. yes"], "answer": "B", "fps": 1}
    rows = {
        20: asked | {"video": "gallery.mp4"},
        40: asked | {"videoID": "gallery", "question_id": "1"},
    }
    results = []
    for count, row in rows.items():
        made = fs.write_store(tmp_path / str(count), [row | {"scores": np.arange(count)}])
        results.append(fs.sweep(made, "topk", 1))
    with chat_server(lambda content: "B") as (url, _):
        table = pd.DataFrame(fs.answer(results, "any", VIDEOS, server=url).table())
    assert table[table.breakdown == "all"].frames_encoded.tolist() == [30]


def test_learn_returns_a_selector_that_sweeps(store):
    learned = fs.learn(unsplit(store), steps=2, drift=3)
    assert isinstance(learned, fs.WFS) and learned.height_factor != fs.WFS().height_factor
    with pytest.raises(fs.FrameselError, match="did you mean steps"):
        fs.learn(store, step=2)


def unsplit(store):
    curves = np.random.default_rng(0).random((10, 64))
    rows = [{"scores": curve, "fps": 1, "evidence": [[20, 30]]} for curve in curves]
    return fs.write_store(store.parent / "unsplit", rows)


@pytest.mark.parametrize(
    ("script", "flags", "made"),
    [
        ("reproduce", ["--config=configs/wfs_table12_filtering.py"], "metrics.md"),
        ("sweep_and_plot", ["--budget=4"], "mmr_lambda.png"),
        ("search", [], "settings.csv"),
    ],
)
def test_the_scripts_run_on_the_bundled_example(script, flags, made, tiny, tmp_path):
    program = ("-m", f"experiments.{script}")
    finish(start(*flags, f"--scorer={tiny}", f"--out={tmp_path}", program=program))
    assert (tmp_path / made).stat().st_size


def test_answers_keep_their_rows(store, tmp_path):
    with chat_server(looks) as (url, _):
        answers = fs.answer(fs.sweep(store, "topk", 1), "any", VIDEOS, tmp_path / "a", url)
    assert answers.answers == read_jsonl(tmp_path / "a/answers.jsonl")
