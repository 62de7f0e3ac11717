import json
import runpy

import jax.numpy as jnp
import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.ablation import settings
from tests.helpers import GALLERY, ROOT, call, read_jsonl, write_jsonl

FILE = ROOT / "tests" / "data" / "plugins.py"
OWN = runpy.run_path(str(FILE))
FLAGS = [f"--decoder={FILE}:Ramp", f"--scorer={FILE}:Red", f"--evidence={FILE}:Green", "--budget=1"]
# Neighbours on the ramp differ too little to count as new pictures.
FLAGS.append("--sampling=dense")


@pytest.mark.parametrize("name", ["Mix", "mix_in_numpy"])
def test_one_of_each_plug_in_goes_through_every_command(name, tmp_path):
    for count in (20, 30):
        (tmp_path / f"{count}.ramp").write_text(str(count))
    asked = [("20.ramp", "bright"), ("30.ramp", "bright"), ("20.ramp", "dull")]
    manifest = write_jsonl(tmp_path / "q.jsonl", [{"video": v, "question": q} for v, q in asked])
    method, out = f"--method={FILE}:{name}", tmp_path / "selected"

    select = ["select", tmp_path / "20.ramp", "--query=bright", method, *FLAGS, "--json"]
    assert json.loads(call(*select)[1])["frames"][0]["index"] == 19
    assert json.loads(call(*select, "--param=gain=9", f"--out={out}")[1])["frames"][0]["index"] == 7
    assert ("How green" in (out / "report.html").read_text()) == (name == "Mix")

    call("batch", manifest, method, *FLAGS, f"--out={tmp_path}/b.jsonl")
    rows = read_jsonl(tmp_path / "b.jsonl")
    assert [row["keyframe_indices"] for row in rows] == [[19], [29], [0]]

    call("extract", manifest, *FLAGS, f"--out={tmp_path}/store")
    call(
        "sweep", tmp_path / "store", method, "--grid=gain=0,9", "--budget=1", f"--out={tmp_path}/s"
    )
    written = [json.loads(p.read_text()) for p in sorted(tmp_path.glob("s/keyframes/*_k1.json"))]
    assert written[0] == rows and [row["keyframe_indices"] for row in written[1]] == [[7]] * 3


def test_a_config_holds_any_selector():
    signal = OWN["gradient"]
    held = {
        "own": OWN["Mix"](2.0),
        "named": f"{FILE}:mix_in_numpy",
        "learned": fs.WFS(fs.LatticeWavelet.from_name("db2")),
        "signal": fs.WFS(signal=signal),
    }
    config = settings.experiment(held)
    config.settings.named.gain = 3.0
    found = settings.selectors_of(config)
    assert (found["own"].gain, found["named"].arguments) == (2, {"gain": 3})
    assert found["learned"].wavelet is held["learned"].wavelet
    steps = fs.Timeline(np.arange(60) // 20 / 2)
    assert fs.WFS(signal="gradient").boundaries(steps).any()
    assert not found["signal"].boundaries(steps).any()


def test_a_selector_picks_alike_alone_and_beside_others(tiny, tmp_path):
    class Clearest(fs.Selector):
        def ranks(self, timeline, count):
            merit = timeline.scores if timeline.observability is None else timeline.observability
            best = jnp.argmax(jnp.where(timeline.valid, merit, -1))
            return jnp.where(jnp.arange(timeline.size) == best, 0, -1)

    manifest = write_jsonl(tmp_path / "q.jsonl", [{"video": GALLERY.name, "question": "a cat"}])
    call(
        "extract",
        manifest,
        f"--scorer={tiny}",
        f"--video_dir={GALLERY.parent}",
        f"--out={tmp_path}/s",
    )
    curve = next(fs.Store(tmp_path / "s").curves())
    for others in ([], ["mec"]):
        found = fs.sweep(tmp_path / "s", [Clearest(), *others], 1).frames("Clearest", 1)
        assert found.item() == curve.frames[curve.timeline.observability.argmax()]


def test_code_that_reads_the_padding_still_gives_its_unpadded_picks():
    def lowest(timeline, budget):
        return fs.Selection(jnp.argsort(timeline.scores)[:budget])

    timelines = [fs.Timeline(1 + np.random.default_rng(n).random(n)) for n in (9, 40)]
    expected = [np.argsort(timeline.scores)[:3].tolist() for timeline in timelines]
    assert fs.select_batch(lowest, timelines, 3).indices.tolist() == expected


class Scores:
    def __init__(self, function):
        self.score = function


class Short(fs.VideoSource):
    times, width, height = np.arange(9.0), 4, 4

    def decode(self, indices):
        yield np.zeros((4, 4, 3), np.uint8)


class Twice(fs.Selector):
    def ranks(self, timeline, count):
        return jnp.zeros(timeline.size, int)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scorer": Scores(lambda images, queries: [0.0])}, r"Scores.score must return the shape"),
        ({"scorer": Scores(lambda i, q: np.full((1, len(i)), np.nan))}, "returned NaN"),
        ({"scorer": object()}, "must be a name or have score"),
        ({"method": Twice()}, "Twice.ranks must give the places"),
        ({"method": lambda timeline, budget: [0.5]}, "distinct positions"),
        ({"method": f"{FILE}:Absent"}, "defines no Absent"),
        ({"parameters": {"method": "mec"}}, "has no parameter 'method'"),
        ({"evidence": [object()]}, "must be an Evidence"),
        ({"video": Short()}, "ran out of frames before frame 1"),
        ({"batch_size": 10**6}, "batch_size must be"),
    ],
)
def test_a_wrong_plug_in_is_named(options, cause):
    with pytest.raises(fs.FrameselError, match=cause):
        fs.select_frames(**{"video": GALLERY, "query": "red", "scorer": OWN["Red"]()} | options)


def test_a_data_file_never_imports_code(tmp_path):
    (tmp_path / "trap.py").write_text("open(__file__ + '.ran', 'w')\ndef f(a, b): pass")
    reference = f"{tmp_path}/trap.py:f"
    for selector in ({"method": reference}, {"method": "wfs", "signal": reference}):
        content = {"format": "framesel-selector", "version": 1, "selector": selector}
        (tmp_path / "selector.json").write_text(json.dumps(content))
        with pytest.raises(fs.FrameselError):
            fs.load_selector(tmp_path)
    assert not (tmp_path / "trap.py.ran").exists()


def test_own_features_frames_and_times_reach_a_sweep(tmp_path):
    # The two best frames look alike, so only with features does MMR pass over the second.
    scores, features = np.zeros(40), np.eye(40, dtype=np.float32)
    scores[[3, 39, 4]], features[39] = [1, 0.9, 0.8], features[3]
    row = {"video": "v", "frames": 100 + 30 * np.arange(40), "times": 0.5 * np.arange(40)}
    np.save(tmp_path / "features.npy", features)
    listed = {
        name: np.asarray(value).tolist() for name, value in (row | {"scores": scores}).items()
    }
    rows = [listed | {"features": "features.npy"}, listed | {"features": features.tolist()}]
    call("extract", f"--curves={write_jsonl(tmp_path / 'c.jsonl', rows)}", f"--out={tmp_path}/a")
    fs.write_store(tmp_path / "b", [row | {"scores": scores, "features": features}] * 2)
    for name in "ab":
        picks = fs.sweep(tmp_path / name, "mmr", 2)
        assert picks.frames("mmr", 2).tolist() == [[190, 220]] * 2
        assert picks.times("mmr", 2).tolist() == [[1.5, 2]] * 2
        assert len(list((tmp_path / name).rglob("*.safetensors"))) == 1
    np.save(tmp_path / "features.npy", np.array([{}]))
    with pytest.raises(fs.FrameselError, match="line 1: cannot read"):
        call("extract", f"--curves={tmp_path}/c.jsonl", f"--out={tmp_path}/c")
