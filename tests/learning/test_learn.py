import json

import jax
import numpy as np
import pytest
import pywt

import framesel_jax as fs
from framesel_jax.ablation import training_data
from tests.helpers import GALLERY, call, finish, start, write_jsonl


def curves(count):
    random = np.random.default_rng(0)
    for number in range(count):
        start = int(random.integers(5, 30))
        end = start + int(random.integers(8, 25))
        scores = random.normal(0, 0.15, 60) + (np.arange(60) >= start) * (np.arange(60) < end)
        split = "test" if number % 5 == 0 else "train"
        yield {
            "id": number,
            "split": split,
            "fps": 0.5,
            "scores": scores.tolist(),
            "evidence": [[2 * start, 2 * end]],
        }


def test_learning_improves_f1_and_its_result_works_wherever_wfs_does(tmp_path, tiny):
    rows, out = list(curves(100)), tmp_path / "learned"
    flags = ["--steps=40", "--batch_size=32", "--wavelet=db2", "--objective=boundaries"]
    _, table = call("learn", write_jsonl(tmp_path / "curves.jsonl", rows), f"--out={out}", *flags)
    figures = json.loads((out / "training.json").read_text())["validation"]
    assert figures["after"]["f1"] > max(figures["before"]["f1"], figures["paper's WFS"]["f1"], 0.8)
    assert "after" in table and (out / "kernel.png").stat().st_size

    learned = fs.load_selector(out)
    bank = pywt.Wavelet(
        filter_bank=[np.asarray(taps) for taps in vars(learned.wavelet.bank()).values()]
    )
    assert not np.allclose(bank.dec_lo, pywt.Wavelet("db2").dec_lo, atol=1e-2)
    np.testing.assert_allclose(
        pywt.waverec(pywt.wavedec(rows[0]["scores"], bank), bank), rows[0]["scores"], atol=1e-5
    )
    _, line = call("select", GALLERY, "--query=a", f"--scorer={tiny}", f"--method={out}", "--json")
    assert (
        json.loads(line)["frames"]
        == fs.select_frames(GALLERY, "a", 8, learned, tiny).to_dict()["frames"]
    )


def test_test_rows_are_never_used_and_a_store_gives_the_same_curves(tmp_path):
    rows = list(curves(30))
    path = write_jsonl(tmp_path / "curves.jsonl", rows)
    call("extract", f"--curves={path}", f"--out={tmp_path / 'store'}")
    without = write_jsonl(
        tmp_path / "train.jsonl", [row for row in rows if row["split"] == "train"]
    )
    whole, stored, train = (
        training_data.load(p).training_and_validation(0)
        for p in (path, tmp_path / "store", without)
    )
    for other in (stored, train):
        jax.tree.map(np.testing.assert_array_equal, whole, other)
    assert [len(part.spans) for part in whole] == [19, 5]


@pytest.mark.parametrize(
    "selector",
    [
        fs.WFS(fs.LatticeWavelet([0.1, 0.2]), 3.5),
        fs.WFS(fs.Wavelet.from_name("haar")),
        fs.MEC(zoom=3),
    ],
)
def test_a_saved_selector_is_versioned_json(tmp_path, selector):
    fs.save_selector(selector, tmp_path)
    jax.tree.map(np.testing.assert_array_equal, fs.load_selector(tmp_path), selector)
    path = tmp_path / "selector.json"
    content = json.loads(path.read_text())
    for change, cause in (
        ({"version": 9}, "format version 9"),
        ({"selector": {}}, "does not describe"),
    ):
        path.write_text(json.dumps(content | change))
        with pytest.raises(fs.FrameselError, match=cause):
            fs.load_selector(tmp_path)


def test_curves_without_evidence_are_refused(tmp_path):
    with pytest.raises(fs.FrameselError, match="evidence spans"):
        call(
            "learn",
            write_jsonl(tmp_path / "a.jsonl", [{"scores": [1, 2], "fps": 1}]),
            f"--out={tmp_path}",
        )


def test_training_for_frames_finds_the_channel_that_tells_on_two_devices(tmp_path):
    random, rows = np.random.default_rng(0), list(curves(60))
    for row in rows:
        told, noise = np.clip(row["scores"], 0, 1), np.repeat(random.random(10), 6)
        row |= {
            "scores": (told / 3 + noise).tolist(),
            "channels": {"pictures": noise.tolist(), "speech": (told / 3).tolist()},
        }
    path, flags = (
        write_jsonl(tmp_path / "c.jsonl", rows),
        ["--steps=40", "--wavelet=haar", "--drift=3", "--budget=4"],
    )
    finish(start("learn", path, f"--out={tmp_path}/out", *flags, JAX_NUM_CPU_DEVICES="2"))
    figures = json.loads((tmp_path / "out/training.json").read_text())["validation"]
    learned = fs.load_selector(tmp_path / "out")
    assert figures["after"]["ukss"] > figures["paper's WFS"]["ukss"] + 0.1
    assert learned.fusion.weights["speech"] > 2 * learned.fusion.weights["pictures"]
