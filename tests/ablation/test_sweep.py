import csv
import functools
import json
import runpy

import jax
import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.ablation import settings
from framesel_jax.selectors.parameters import parameters_of
from tests.helpers import MANIFEST, ROOT, call, write_jsonl

CONFIGS = sorted((ROOT / "configs").glob("*.py"))


@pytest.fixture
def store(manifest, tiny, tmp_path):
    flags = [f"--scorer={tiny}", "--sampling=dense", f"--out={tmp_path / 'store'}"]
    assert call("extract", manifest, *flags)[0] == 0
    return fs.Store(tmp_path / "store")


def test_each_grid_point_equals_its_selector_alone(store, tiny, tmp_path):
    selectors = {"wfs": fs.WFS(), "sym": fs.WFS("sym4"), "mec": fs.MEC(), "topk": "topk"}
    result = fs.sweep(
        store, selectors, 6, grid={"mmr_lambda": [0.1, 0.9], "drift": [3, 4], "horizon": [2, 9]}
    )
    assert len(result.settings) == 4 + 4 + 2 + 1
    for name, selector in result.settings.items():
        for question, frames in zip(store.questions, result.frames(name, 6), strict=True):
            alone = fs.select_frames(
                tmp_path / question.video, question.query, 6, selector, tiny, sampling="dense"
            )
            assert frames.tolist() == alone.indices[np.argsort(alone.ranks)].tolist()


def test_new_numeric_values_are_not_traced_again(store):
    traces = []

    def signal(scores, length):
        traces.append(1)
        return scores

    counts = []
    for values in ([0.2, 0.4, 0.6], [0, 0.5, 1]):
        fs.sweep(store, fs.WFS(signal=signal), 6, {"mmr_lambda": values, "height_factor": values})
        counts.append(len(traces))
    assert counts[0] == counts[1] < 9


def test_the_command_writes_keyframes_a_table_and_a_plot(store, manifest, tiny, tmp_path):
    out, config = tmp_path / "sweep", f"--config={ROOT}/configs/wfs_table8_peaks.py"
    overrides = ["--config.budgets=(6,)", "--config.settings.full.mmr_lambda=0.9"]
    _, summary = call("sweep", config, *overrides, f"--store={store.folder}", f"--out={out}")
    call(
        "batch",
        manifest,
        f"--scorer={tiny}",
        "--budget=6",
        "--method=wfs",
        "--param=mmr_lambda=0.9",
        "--sampling=dense",
        f"--out={tmp_path}/b.json",
    )
    rows = json.loads((out / "keyframes" / "full_k6.json").read_text())
    assert rows == json.loads((tmp_path / "b.json").read_text())
    table = [
        row
        for row in csv.DictReader((out / "metrics.csv").read_text().splitlines())
        if row["setting"] == "full"
    ]
    assert {(row["breakdown"], row["group"]) for row in table} == {
        ("all", "all"),
        ("duration", "short"),
        ("task", "'=t"),
    }
    recall = np.mean(
        [any(n <= time <= n + 5 for time in row["keyframe_times"]) for n, row in enumerate(rows)]
    )
    assert table[0]["metric"] == "recall" and float(table[0]["mean"]) == recall
    assert all(float(row["low"]) <= float(row["mean"]) <= float(row["high"]) for row in table)
    assert "height_0" in summary and (out / "metrics.png").stat().st_size


def test_intervals_of_imported_scores_resample_videos(tmp_path):
    hits = np.random.default_rng(0).random(200) < 0.5
    rows = [
        {"video": f"v{number}", "scores": [hit, 1 - hit], "times": [0, 5 + n], "evidence": [[0, 1]]}
        for number, hit in enumerate(hits.astype(float))
        for n in range(4)
    ]
    table = fs.sweep(fs.write_store(tmp_path, rows), ["uniform", "topk"], 1).table()
    row = next(r for r in table if (r["setting"], r["metric"]) == ("topk", "recall"))
    assert (row["questions"], row["mean"], row["difference"]) == pytest.approx(
        (800, hits.mean(), hits.mean() - 1)
    )
    width = 2 * 1.96 * hits.std() / 200**0.5
    assert row["high"] - row["low"] == pytest.approx(width, rel=0.15)
    assert row["difference_high"] - row["difference_low"] == pytest.approx(width, rel=0.15)


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_every_config_gives_distinct_selectors(path):
    selectors = settings.selectors_of(runpy.run_path(str(path))["get_config"]())
    assert len({repr(selector) for selector in selectors.values()}) == len(selectors) > 0
    timeline = functools.partial(fs.Timeline, channels={"labelled": np.zeros(16)})
    jax.eval_shape(lambda x: [s(timeline(x), 4) for s in selectors.values()], np.zeros(16))


def test_a_config_with_several_stores_runs_on_the_example(tiny, tmp_path):
    config = f"--config={ROOT}/configs/wfs_table10_rates.py"
    call("extract", MANIFEST, config, f"--scorer={tiny}", f"--out={tmp_path}/stores")
    made = fs.Store(tmp_path / "stores" / "mild").made
    assert (made["scorer"], made["rates"], made["calibration"]) == (tiny, [1, 0.75, 0.5], "paper")
    call("sweep", config, "--budget=6", f"--store={tmp_path}/stores", f"--out={tmp_path}/out")
    assert sorted(path.parent.name for path in tmp_path.glob("out/keyframes/*/wfs_k6.json")) == [
        "mild",
        "one_fps",
        "steep",
    ]


def test_a_store_refuses_other_settings_and_a_newer_format(store, manifest, tiny):
    with pytest.raises(fs.FrameselError, match="fps was 1"):
        call("extract", manifest, f"--scorer={tiny}", f"--out={store.folder}", "--fps=2")
    index = store.folder / "store.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"version": 9}))
    with pytest.raises(fs.FrameselError, match="format version 9"):
        fs.Store(store.folder)


def test_scores_from_aks_wfs_and_curve_files_are_imported(manifest, tmp_path):
    def imported(name, *arguments):
        call("extract", *arguments, f"--out={tmp_path / name}")
        return fs.sweep(tmp_path / name, "topk", 1)

    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))

    scores, frames = np.eye(8).tolist(), list(range(0, 24, 3))
    write("aks/scores.json", scores)
    write("aks/frames.json", [frames] * 8)
    picks = imported("a", manifest, f"--scores={tmp_path}/aks", f"--video_dir={tmp_path}")
    assert (
        picks.frames("topk", 1).ravel().tolist()
        == picks.times("topk", 1).ravel().tolist()
        == frames
    )

    rows = [
        {"video_id": "001", "videoID": "x", "question_id": f"001-{n}", "question": "?"}
        for n in (3, 1)
    ]
    entries = [{"question_index": n, "blip2_similarities": scores[n]} for n in range(3)]
    write("wfs/001/similarity_scores.json", {"frame_indices": frames, "questions": entries})
    videomme = write_jsonl(tmp_path / "videomme.jsonl", rows)
    picks = imported("b", videomme, f"--scores={tmp_path}/wfs")
    assert picks.frames("topk", 1).ravel().tolist() == [6, 0]
    with pytest.raises(fs.FrameselError, match="no 'clip_similarities'"):
        imported("c", videomme, f"--scores={tmp_path}/wfs", "--scores_model=clip")

    curves = write_jsonl(tmp_path / "curves.jsonl", [{"fps": 0.5, "scores": row} for row in scores])
    assert imported("d", f"--curves={curves}").times("topk", 1).ravel().tolist() == list(
        range(0, 16, 2)
    )


def test_every_parameter_of_wfs_reaches_a_step_of_a_sweep():
    changes = {"wavelet": "haar", "weights": (1, 0, 0, 0), "signal": "minima", "filtering": False}
    changes |= {"allocation": "equal", "picker": "topk", "variant": "paper"}

    def steps(selector):
        return repr(selector.steps())

    for name, value in parameters_of(fs.WFS()).items():
        changed = fs.WFS(**{name: changes[name] if name in changes else value + 0.25})
        assert steps(changed) != steps(fs.WFS()), name
