"""From a store to tables that say what they are."""

import csv
import json
import shutil

import numpy as np
import pytest

import framesel_jax as fs
from tests.ablation.datasets.rows import keyframe_file
from tests.ablation.test_answer import answer, overall
from tests.helpers import ROOT, call, chat_server, images_in, read_jsonl, write_jsonl

pytest.importorskip("openai")
COUNT = 12


@pytest.fixture
def store(tmp_path):
    """Question n is answered at 10 n seconds. Its score peaks there, except for question 3."""
    rows = [
        {"id": f"q{n}", "video": "gallery.mp4", "question": f"Question {n}?", "answer": "B"}
        | {"options": ["no", "yes"], "evidence": [[10 * n, 10 * n + 1]], "split": "ab"[n % 2]}
        | {"scores": np.eye(COUNT)[n] if n != 3 else 1 - np.eye(COUNT)[n]}
        | {"frames": 100 * np.arange(COUNT), "fps": 0.1}
        for n in range(COUNT)
    ]
    fs.write_store(tmp_path / "store", rows)
    return tmp_path / "store"


def sweep(store, *flags):
    printed = call("sweep", store, f"--out={store.parent}/run", *flags)[1]
    return store.parent / "run", printed


def looks(content):
    """Right only if it is shown the evidence."""
    number = int(content[-1]["text"].partition("?")[0].split()[1])
    wanted = f"Frame at 0{number // 6}:{number % 6}0.00:"
    return "B" if any(part.get("text") == wanted for part in content) else "A"


def means(path, metric):
    rows = csv.DictReader(path.read_text().splitlines())
    return {r["setting"]: r for r in rows if (r["group"], r["metric"]) == ("all", metric)}


def test_the_baselines():
    timeline = fs.Timeline(np.zeros(100))
    assert sorted(fs.Centred()(timeline, 4).indices.tolist()) == [12, 37, 62, 87]
    drawn = [fs.Random(seed=n)(timeline, 1).indices.item() for n in range(200)]
    assert 40 < np.mean(drawn) < 60 and len(set(drawn)) > 70
    scenes = np.zeros(100)
    scenes[10:21], scenes[70:73] = 1, 2
    labelled = timeline.replace(channels={"labelled": scenes})
    assert sorted(fs.Oracle()(labelled, 2).indices.tolist()) == [15, 71]


def test_models_share_a_table_that_goes_with_its_sweep(store):
    methods = ["--method=topk", "--method=uniform", "--method=centred", "--method=oracle"]
    run, _ = sweep(store, *methods, "--budget=1")
    with chat_server(looks) as (url, received):
        call(*answer(url, run, run, "--blind"))
        call(*answer(url, run, run), "--model=other", "--name=topk=Ours")
    found = {(r["model"], r["setting"]): float(r["accuracy"]) for r in overall(run)}
    assert found["any", "topk"] == found["other", "topk"] == pytest.approx(11 / 12, abs=1e-4)
    assert (found["any", "oracle"], found["any", "blind"]) == (1, 0)
    assert {row["baseline"] for row in overall(run)} == {"centred"}
    assert sum(not images_in(content) for content in received) == COUNT
    assert r"other: Ours & \textbf{91.7} & 12" in (run / "accuracy_by_budget.tex").read_text()
    assert (run / "accuracy.pdf").read_bytes().startswith(b"%PDF")
    sweep(store, "--method=mmr", "--budget=1")
    assert not (run / "accuracy.md").exists() and (run / "replies.jsonl").exists()


def test_inspect_explains_a_loss_and_the_record_replays(store, tmp_path):
    run, _ = sweep(store, "--method=topk", "--method=oracle", "--budget=1")
    with chat_server(lambda c: "A" if "n 5?" in c[-1]["text"] else looks(c)) as (url, _):
        call(*answer(url, run, run))
        with pytest.raises(fs.FrameselError, match="--trust"):
            call("replay", run, f"--out={tmp_path}/again")
        call("replay", run, f"--out={tmp_path}/again", "--trust")
    for path in [*run.glob("[amq]*.*"), *run.glob("keyframes/*")]:
        assert path.read_bytes() == (tmp_path / "again" / path.relative_to(run)).read_bytes(), path
    call("inspect", run, "--setting=topk", "--against=oracle", f"--out={run}")
    rows = csv.DictReader((run / "failures.csv").read_text().splitlines())
    causes = {row["id"]: row["topk (K=1)"] for row in rows if row["topk (K=1)"]}
    assert causes == {"q3": "scored low", "q5": "answered wrongly despite the evidence"}
    page = (run / "inspect.html").read_text()
    assert "Question 3?" in page and "Question 4?" not in page and "data:image/jpeg" in page


def test_choosing_on_one_split_and_seeds(store):
    methods = ["--method=mmr", "--method=random", "--grid=seed=0,1,2", "--grid=mmr_lambda=0.2,0.9"]
    run, printed = sweep(store, *methods, "--budget=4", "--choose_on=a", "--report_on=b")
    found = means(run / "metrics.csv", "recall")
    assert sum(name.startswith("mmr") for name in found) == 1
    assert {row["questions"] for row in found.values()} == {"6"}
    each = [float(found[f"random,seed={n}"]["mean"]) for n in range(3)]
    assert float(found["random"]["mean"]) == pytest.approx(np.mean(each), abs=1e-4)
    assert float(found["random"]["seed_spread"]) == pytest.approx(np.std(each, ddof=1), abs=1e-4)
    assert "±" in printed


def test_a_published_file_over_other_questions_is_marked(store, tmp_path):
    rows = [
        q.row | {"keyframe_indices": [100 * n]} for n, q in enumerate(fs.Store(store).questions)
    ]
    (theirs := tmp_path / "theirs.json").write_text(json.dumps(rows[:5]))
    run, printed = sweep(store, "--method=centred", f"--method={theirs}")
    assert means(run / "metrics.csv", "recall")["theirs"]["mean"] == "1.0"
    assert "100.0†" in printed


def test_a_config_for_another_scorer_and_training_rows_are_named(store, tmp_path):
    _, printed = sweep(store, f"--config={ROOT}/configs/wfs_paper.py")
    assert "The config is for blip2" in printed
    rows = [
        {"video": f"v{n}", "scores": np.eye(32)[n], "fps": 1, "evidence": [[n, n + 1]]}
        for n in range(6)
    ]
    fs.write_store(own := tmp_path / "own", rows)
    call("learn", own, "--method=auto", "--steps=2", f"--out={tmp_path}/learned")
    assert "‡" in sweep(own, f"--method={tmp_path}/learned")[1]
    seeds = [shutil.copytree(tmp_path / "learned", tmp_path / f"l_seed{n}") for n in range(2)]
    assert "± 0.0‡" in sweep(own, *(f"--method={each}" for each in seeds))[1]


def test_rows_that_cannot_be_compared_are_marked_and_never_bold(store):
    run, printed = sweep(store, "--method=qframe", "--method=topk", "--budget=2")
    assert "§" in printed and "§**" not in (run / "metrics.md").read_text()
    with chat_server(looks) as (url, _):
        call(*answer(url, run, run))
        call(*answer(url, run, run), "--model=few", "--limit=3")
    assert "| few: Top-k | 100.0† |" in (run / "accuracy_by_budget.md").read_text()


def test_logs_alone_are_compared(tmp_path):
    def log(name, right):
        rows = [
            {"input": f"Q{n}\nA. x\nB. y", "target": "B", "filtered_resps": ["AB"[n < right]]}
            for n in range(10)
        ]
        return f"--samples={write_jsonl(tmp_path / f'{name}.jsonl', rows)}"

    call("answer", log("base", 4), log("ours", 7), f"--out={tmp_path}/out")
    assert [float(row["difference"]) for row in overall(tmp_path / "out")] == [0, 0.3]


@pytest.mark.parametrize(
    "key", [{"answer": "a tabby cat"}, {"options": ["A. a dog", "B. a tabby cat"], "answer": "B"}]
)
def test_open_ended_questions_are_a_plug_in(key, tmp_path):
    row = {"video": "gallery.mp4", "question": "Who?", **key}
    path = write_jsonl(tmp_path / "k.jsonl", [row | {"keyframe_indices": [730]}])
    with chat_server(lambda _: "The cat.") as (url, received):
        call(*answer(url, tmp_path, path), f"--benchmark={ROOT}/examples/open_ended.py:OpenEnded")
    assert received[0][-1]["text"] == "Who?\nAnswer in a few words."
    assert float(overall(tmp_path)[0]["accuracy"]) == pytest.approx(2 / 3, abs=1e-4)


def warned(caplog, capsys):
    return caplog.text + capsys.readouterr().err


def test_models_are_compared_alike_or_the_table_says_how_not(store, tmp_path, caplog, capsys):
    run, _ = sweep(store, "--method=topk", "--method=centred", "--budget=1")
    with chat_server(lambda c: "Hm." if "n 1?" in c[-1]["text"] else looks(c)) as (url, received):
        call(*answer(url, run, run, "--baseline=topk", "--limit=3", "--tokens=20"))
        names = "--name=centred=Even", "--name=other=Big", "--name=typo=X"
        _, printed = call(*answer(url, run, run, *names), "--model=other")
        found = {(r["model"], r["setting"]): r for r in overall(run)}
        assert {row["baseline"] for row in found.values()} == {"centred"}
        assert float(found["any", "topk"]["difference"]) == pytest.approx(2 / 3, abs=1e-4)
        assert "| any: topk | 1 | 66.7† |" in (run / "accuracy.md").read_text()
        for text in ("vs Even", "Big: topk", "tokens: 20 for any", "2 replies of Big name no"):
            assert text in printed
        call("inspect", run, "--setting=topk", f"--out={run}")
        count = len(received)
        with pytest.raises(fs.FrameselError, match="another benchmark"):
            call(*answer(url, run, keyframe_file(tmp_path, "videomme")))
        with pytest.raises(fs.FrameselError, match="without --benchmark"):
            call(*answer(url, run, run), f"--benchmark={ROOT}/examples/open_ended.py:OpenEnded")
        assert len(received) == count
        call(*answer(url, run, run, "--limit=2"), "--model=other")
        (run / "record.answer.json").unlink()
        call(*answer(url, run, run, "--limit=2"))
    said = warned(caplog, capsys)
    for text in ("'typo'", "other, the latest", "over 12 questions by rows over 2", "no record"):
        assert text in said


def test_a_failure_marks_the_mean_over_seeds_and_only_its_accuracy(store):
    run, _ = sweep(store, "--method=random", "--grid=seed=1,2", "--budget=1")
    replies = iter([""])
    with chat_server(lambda _: next(replies, "B")) as (url, _):
        call(*answer(url, run, run, "--concurrency=1"))
    line = (run / "accuracy.md").read_text().splitlines()[2]
    assert r"| 100.0 ± 0.0\*† |" in line and line.count(r"\*") == 1
    rows = csv.DictReader((run / "comparison.csv").read_text().splitlines())
    assert {row["group"] for row in rows if row["metric"] == "frames_encoded"} == {"all"}


def test_q_frames_many_frames_are_marked_and_keep_the_budgets_pixels(store):
    run, printed = sweep(store, "--method=qframe", "--method=topk", "--budget=8")
    assert "§ Q-Frame has up to 12 frames at K=8." in printed
    table = (run / "metrics_by_budget.md").read_text()
    assert "| Q-Frame | 100.0§ |" in table and "| Top-k | **91.7** |" in table
    assert set(means(run / "metrics.csv", "frames_encoded")) == {"topk"}
    shares = json.loads((run / "keyframes/qframe_k8.json").read_text())[0]["keyframe_shares"]
    assert max(shares) == 1 and np.square(shares).sum() == pytest.approx(8)


def test_published_files_keep_apart_and_inside_their_videos(store, tmp_path, caplog, capsys):
    rows = [q.row | {"keyframe_indices": [0]} for q in fs.Store(store).questions]
    rows[0]["keyframe_indices"] = [99_999]
    theirs = write_jsonl(tmp_path / "topk.jsonl", rows)
    run, _ = sweep(store, "--method=topk", f"--method={theirs}")
    counts = {name: row["questions"] for name, row in means(run / "metrics.csv", "recall").items()}
    assert counts == {"topk": "12", str(theirs): "11"}
    with chat_server(looks) as (url, _):
        assert call(*answer(url, tmp_path / "out", theirs))[0] == 1
    said = warned(caplog, capsys)
    assert "outside the video for 1 questions" in said and "run this again" not in said


def test_inspect_leaves_out_replies_to_other_frames(store, tmp_path, caplog, capsys):
    flags = "--method=mmr", "--method=centred", "--grid=mmr_lambda=0.9"
    run, _ = sweep(store, *flags, "--budget=1")
    with chat_server(lambda _: "A") as (url, _):
        call(*answer(url, tmp_path / "out", run))
    sweep(store, *flags, "--budget=1", "--limit=5")
    call("inspect", tmp_path / "out", "--setting=mmr", f"--out={tmp_path}/page")
    assert "answered wrongly" not in (tmp_path / "page/failures.csv").read_text()
    assert "about other frames" in warned(caplog, capsys)


def test_replay_names_a_file_that_has_changed(store, tmp_path, capsys):
    (mine := tmp_path / "mine.py").write_text("from framesel_jax import Centred\n")
    run, _ = sweep(store, f"--method={mine}:Centred", "--budget=1")
    mine.write_text("from framesel_jax import Uniform as Centred\n")
    call("replay", run, "--trust", f"--out={tmp_path}/again")
    assert "mine.py has changed" in capsys.readouterr().err


def test_batch_keeps_an_output_that_was_edited(manifest, tiny, tmp_path):
    command = ["batch", manifest, f"--scorer={tiny}", f"--out={tmp_path}/b.jsonl"]
    call(*command)
    edited = write_jsonl(tmp_path / "b.jsonl", read_jsonl(tmp_path / "b.jsonl")[:2])
    with pytest.raises(fs.FrameselError, match="was edited"):
        call(*command)
    assert len(read_jsonl(edited)) == 2
