import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import framesel_jax as fs
from framesel_jax.words.lines import Line
from framesel_jax.words.subtitles import as_srt
from tests.helpers import GALLERY, call, chat_server, images_in, write_video

SUBTITLES = "1\n00:01:01,000 --> 00:01:03,000\nThe zebras cross\n"


@pytest.fixture
def video(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/gallery.srt").write_text(SUBTITLES)
    return shutil.copy(GALLERY, tmp_path / "root")


def test_ask_shows_frames_times_and_words_and_prints_the_moments(tiny, video):
    pytest.importorskip("openai")
    with chat_server(lambda content: "<think>Hm</think>At a \x1b[2Jcrossing.") as (url, received):
        answer = fs.ask(video, "Where are the zebras?", "any", url, budget=3, scorer=tiny)
        flags = ["--query=Where are the zebras?", "--model=any", f"--server={url}", "--budget=3"]
        printed = call("ask", video, *flags, f"--scorer={tiny}")[1]
    assert received[0] == received[1]
    assert images_in(received[0])[0].shape == images_in(answer.keyframes.chat_content())[0].shape
    assert {"type": "text", "text": "The whole video lasts 02:00."} in received[0]
    assert (
        received[0][-1]["text"].endswith("Where are the zebras?")
        and len(images_in(received[0])) == 3
    )
    assert printed.startswith("At a [2Jcrossing.\n") and ".00  Said: The zebras cross" in printed


@pytest.mark.heavy
def test_ask_answers_with_a_local_model():
    model = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    assert "cat" in fs.ask(GALLERY, "What animal is in the video?", model, budget=2).text.lower()


def test_a_budget_of_tokens_buys_detail_for_the_best_and_more_small_frames(tiny):
    frames = fs.Video(GALLERY).read(range(0, 1200, 40)).repeat(3, 1).repeat(3, 2)
    found = fs.select_frames(frames, "a cat", scorer=tiny, total_tokens=2880)
    areas = np.array([np.prod(image.size) for image in found.pil_images()])[np.argsort(found.ranks)]
    assert len(found) == 16 and 0.98 < areas.sum() / (2880 * 28**2) <= 1
    np.testing.assert_allclose(areas / areas[-1], [4] * 4 + [1] * 12, rtol=0.02)
    assert not fs.select_frames(GALLERY, "a cat", 4, scorer=tiny, total_pixels=10**6).is_scaled


def test_an_image_as_the_query_finds_its_frame(tiny, checkpoint, tmp_path):
    (image,) = fs.Video(GALLERY).read([730])
    Image.fromarray(image).save(path := tmp_path / "still.png")
    options = {"budget": 1, "scorer": tiny, "sampling": "dense", "dtype": "float32"}
    for query in (image, Image.fromarray(image), path):
        assert fs.select_frames(GALLERY, query, **options).indices.tolist() == [730]
    printed = call(
        "select", GALLERY, f"--image={path}", *(f"--{k}={v}" for k, v in options.items()), "--json"
    )[1]
    assert json.loads(printed)["frames"][0]["index"] == 730
    with pytest.raises(fs.FrameselError, match="needs a dual encoder"):
        fs.select_frames(GALLERY, image, scorer=checkpoint("blip"))


def meeting(folder, minutes):
    write_video(folder / "m.mp4", [np.zeros((32, 32, 3), np.uint8)] * 60 * minutes, fps=1)
    said = [f"Item {n} was talked over at some length, as usual." for n in range(15 * minutes)]
    said[40:42] = "What is the budget for the launch?", "It is ninety thousand."
    (folder / "m.srt").write_text(as_srt(Line(4 * n, 4 * n + 4, s) for n, s in enumerate(said)))
    return folder / "m.mp4"


@pytest.mark.parametrize("limit", [24_000, 1500])
def test_the_sentence_after_the_match_reaches_the_model(tiny, tmp_path, limit):
    pytest.importorskip("openai")
    options = {"scorer": tiny, "transcript": limit, "sentences": "none"}
    with chat_server(lambda content: "Ninety.") as (url, received):
        fs.ask(meeting(tmp_path, 10), "What is the launch budget?", "any", url, **options)
    said = received[0][-2]["text"]
    assert len(images_in(received[0])) == 1 and "[02:44] It is ninety thousand." in said
    assert said.count("Item") == 148 if limit > 9000 else "[...]" in said and len(said) < 1600


def test_a_second_query_follows_up_and_both_answers_are_saved(tiny, video, tmp_path):
    pytest.importorskip("openai")
    with chat_server(lambda content: f"Reply {len(received)}") as (url, received):
        flags = ["--model=any", f"--server={url}", f"--scorer={tiny}", f"--out={tmp_path}/out"]
        printed = call("ask", video, "--query=Who crosses?", "--query=And then?", *flags)[1]
        first = fs.ask(io.BytesIO(GALLERY.read_bytes()), "Who?", "any", url, scorer=tiny)
        assert first.follow_up("Why?").text == "Reply 4"
    assert "Reply 1" in printed and "Reply 2" in printed
    assert received[1][-2]["text"] == "You were asked: Who crosses?\nYou answered: Reply 1"
    saved = json.loads((tmp_path / "out/query_2/answer.json").read_text())
    assert (saved["query"], saved["answer"]) == ("And then?", "Reply 2")


def test_the_transcript_is_srt(video):
    assert call("transcript", video)[1] == SUBTITLES + "\n"
    with pytest.raises(fs.FrameselError, match="--speech"):
        call("transcript", GALLERY)
