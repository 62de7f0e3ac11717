"""From facets to frames, on a video of plain colours with a scorer that knows their names."""

import json

import jax
import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.core import relations
from tests.helpers import GALLERY, call, chat_server, read_jsonl, write_jsonl

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "pink": (255, 0, 255)}
SHOTS = {3: "red", 9: "green", 14: "blue", 20: "pink", 26: "pink", 33: "pink"}
SECONDS = 6
ORDER = "Which comes first: a red wall, a green wall or a blue wall?"


def shot(number):
    picture = np.random.default_rng(number).integers(0, 200, (6, 8, 1), np.uint8).repeat(3, 2)
    if number in SHOTS:
        picture[:3] = COLOURS[SHOTS[number]]
    return picture.repeat(8, 0).repeat(8, 1)


FRAMES = np.stack([shot(number) for number in range(40)]).repeat(SECONDS, axis=0)


class Colour:
    def score(self, images, queries):
        def match(query):
            named = [colour for name, colour in COLOURS.items() if name in query][:1]
            return (images[:, 0, 0] == named).all(axis=1) if named else np.zeros(len(images))

        return [match(query) for query in queries]

    def embed(self, images):
        return images[:, ::8, ::8].reshape(len(images), -1) - 100.0


def select(query, budget, method="auto", **settings):
    return fs.select_frames(FRAMES, query, budget, method, Colour(), **settings)


def shots(keyframes):
    return (keyframes.indices // SECONDS).tolist()


def test_every_facet_has_its_turn_and_says_so():
    found = select(ORDER, 3)
    assert shots(found) == [3, 9, 14]
    assert found.reasons.tolist() == ["a red wall", "a green wall", "a blue wall"]
    assert select(ORDER, 9).top(3).indices.tolist() == found.indices.tolist()
    assert set(select(ORDER, 9).reasons) == {*found.reasons, "context"}
    page = found._repr_html_()
    assert "Facet 3: a blue wall" in page
    texts = [part.get("text") for part in found.chat_content()]
    assert 'Picked for "a red wall".' in texts and texts[-1] == "The whole video lasts 04:00."


@pytest.mark.parametrize("sampling", ["auto", "dense", "sparse"])
def test_relations_and_times(sampling):
    def picked(query, budget):
        return select(query, budget, sampling=sampling)

    assert shots(picked("What comes after the green wall?", 2)) == [9, 10]
    before = picked("What comes before the green wall?", 2)
    assert shots(before) == [8, 9] and before.reasons[0] == "before: the green wall"
    assert picked("What is shown at 1:13?", 1).times.tolist() == [73]
    assert picked("How does it end?", 1).times.tolist() == [239]
    assert (
        np.histogram(picked("Show 1:00 to 1:30", 3).times, [60, 70, 80, 90])[0].tolist() == [1] * 3
    )


def test_a_time_past_the_end_costs_no_frame():
    assert shots(select("At 59:00, what is beside the red wall?", 1)) == [3]


def test_a_count_finds_each_recurrence_and_an_overview_covers_the_video():
    assert shots(select("How many times does the pink wall appear?", 3)) == [20, 26, 33]
    times = select("What is this video about?", 8).times
    assert np.diff([0, *times, 240]).max() <= 61


def test_what_is_not_there_is_weak():
    found = select(fs.Query("Which?", ["a red wall", "a white wall"]), 2)
    assert dict(zip(found.reasons, found.weak, strict=True)) == {
        "a red wall": False,
        "a white wall": True,
    }


def test_other_methods_take_the_combined_curve_only_if_asked():
    assert set(shots(select(ORDER, 18, "topk"))) >= {3} and 9 not in shots(select(ORDER, 6, "topk"))
    assert set(shots(select(ORDER, 18, "topk", parameters={"facets": True}))) == {3, 9, 14}


def test_a_store_keeps_the_facets_and_a_sweep_switches_the_rules(tmp_path):
    np.save(tmp_path / "v.npy", FRAMES)
    rows = [
        {"video": "v.npy", "question": "What comes after the green wall?"},
        {"video": "v.npy", "question": "Welche?", "facets": ["red", "blue"]},
    ]
    flags = [write_jsonl(tmp_path / "q.jsonl", rows), f"--scorer={__file__}:Colour", "--budget=2"]
    call("extract", *flags, f"--out={tmp_path}/store")
    call("batch", *flags, f"--out={tmp_path}/batch.jsonl")
    result = fs.sweep(tmp_path / "store", "auto", 2, {"relations": [True, False]})
    on, off = (np.sort(result.frames(name, 2)) for name in result.settings)
    assert on.tolist() == [row["keyframe_indices"] for row in read_jsonl(tmp_path / "batch.jsonl")]
    assert (on // SECONDS).tolist() == [[9, 10], [3, 14]] and 10 not in off[0] // SECONDS


def test_facets_run_under_jit_and_vmap_with_gradients():
    timelines = [select(query, 4).timeline for query in (ORDER, "What follows the red wall?")]
    alone = [fs.Auto()(timeline, 4).indices.tolist() for timeline in timelines]
    mapped = jax.jit(jax.vmap(lambda timeline: fs.Auto()(timeline, 4).indices))
    assert mapped(fs.stack(timelines)).tolist() == alone

    timeline = timelines[1]
    noise = np.random.default_rng(0).random(timeline.facets.curves.shape, np.float32) / 10

    def weights(curves, temperature):
        noisy = timeline.unchecked(facets=timeline.facets.replace(curves=curves + noise))
        return fs.soft_select(fs.Auto(), noisy, 3, temperature), fs.Auto()(noisy, 3).indices

    soft, hard = weights(timeline.facets.curves, 1e-4)
    assert sorted(np.argsort(-soft)[:3].tolist()) == sorted(hard.tolist())
    gradient = jax.grad(lambda curves: weights(curves, 0.1)[0][24:30].sum())(timeline.facets.curves)
    assert np.isfinite(gradient).all() and np.abs(gradient[:, 0]).max() > 0


def test_after_and_before_by_hand():
    curve, times = jax.numpy.array([0, 1, 0, 0, np.nan]), jax.numpy.arange(5.0)
    arguments = (curve, times, times < 4, 0.25, 0.5)
    np.testing.assert_allclose(relations.after(*arguments), [0, -0.5, 0.75, 0.5, 0])
    np.testing.assert_allclose(relations.before(*arguments), [0.75, -0.5, 0, 0, 0])


def test_nothing_precedes_the_first_frame_with_or_without_padding():
    curve, times = jax.numpy.array([0.6, 1, 0.8, 0.9]), jax.numpy.arange(4.0)
    assert relations.after(curve, times, times < 4, 0.0, 0.5)[0] == pytest.approx(-0.3)
    assert relations.before(curve, times, times < 4, 0.0, 0.5)[3] == pytest.approx(-0.45)


def test_a_function_or_nobody_can_plan():
    assert shots(select("Welche?", 2, planner=lambda text: ["red", {"text": "blue"}])) == [3, 14]
    assert select(ORDER, 3, planner="none").asked[0].facets == ()
    with pytest.raises(fs.FrameselError, match="--server"):
        select(ORDER, 3, planner="some-model")


def test_a_model_plans_once_and_its_reply_is_checked(caplog):
    plan = {
        "facets": [{"text": "a green wall", "quoted": False, "relation": "after", "span": None}]
    }

    def reply(content):
        return "I cannot." if "first" in content[0]["text"][-80:] else f"```{json.dumps(plan)}```"

    with chat_server(reply) as (url, received):
        for _ in range(2):
            assert shots(select("Was kommt danach?", 2, planner="m", server=url)) == [9, 10]
        assert len(received) == 1
        assert shots(select(ORDER, 3, planner="m", server=url)) == [3, 9, 14]
    assert "using the rules" in caplog.text


@pytest.mark.parametrize("family", ["siglip", "blip2"])
def test_facets_share_one_pass_over_the_frames(checkpoint, family):
    settings = {"scorer": checkpoint(family), "sampling": "dense", "fps": 0.1}
    assert fs.select_frames(GALLERY, ORDER, **settings).frames_encoded == 12


def test_a_spoken_hit_has_the_best_score(tiny, tmp_path):
    (subtitles := tmp_path / "a.srt").write_text(
        "1\n00:01:00,000 --> 00:01:02,000\nZebras cross here"
    )
    found = fs.select_frames(GALLERY, "zebras cross here", scorer=tiny, subtitles=subtitles)
    best = found.scores.argmax()
    assert 60 <= found.times[best] <= 62 and not found.weak[best]


def test_learn_trains_autos_weights(tmp_path):
    random = np.random.default_rng(0)
    bump = np.exp(-np.square(np.arange(60) - 30) / 50)
    rows = [
        {"scores": bump + random.random(60) / 5, "fps": 1, "evidence": [[27, 33]]}
        for _ in range(12)
    ]
    store = fs.write_store(tmp_path / "store", rows)
    call("learn", store.folder, "--method=auto", "--steps=30", "--budget=4", f"--out={tmp_path}/l")
    assert fs.load_selector(tmp_path / "l").nearness_weight < fs.Auto().nearness_weight


class Brightness:
    def score(self, images, queries):
        return np.tile(images.mean(axis=(1, 2, 3)), (len(queries), 1))


def test_a_thing_with_a_span_is_looked_for_within_it():
    frames = np.zeros((100, 8, 8, 3), np.uint8)
    frames[17], frames[80] = 150, 250
    query = fs.Query("Where?", [{"text": "a lamp", "span": (0, 50)}])
    assert fs.select_frames(frames, query, 1, scorer=Brightness()).indices.tolist() == [17]
    with pytest.raises(fs.FrameselError, match="must be a list"):
        fs.Query("Where?", {"text": "a lamp"})
