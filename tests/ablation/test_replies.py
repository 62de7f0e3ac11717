"""What a server sends is read rightly, and nothing that was paid for is lost."""

import shutil
import signal
import threading

import pytest

import framesel_jax as fs
from framesel_jax.ablation import journal
from framesel_jax.ablation.datasets.choices import stated_letter
from framesel_jax.chat import models
from framesel_jax.chat.dropped_images import ImageCounter, ImagePart
from tests.ablation.datasets.rows import OPTIONS, keyframe_file, row
from tests.ablation.test_answer import answer, overall
from tests.helpers import (
    GALLERY,
    SLOWED,
    call,
    chat_server,
    completion,
    finish,
    images_in,
    read_jsonl,
    start,
    wait_for,
    write_jsonl,
)

pytest.importorskip("openai")


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("A man is visible. So the answer is (B).", "B"),
        ("The answer is B. Cars pass by.", "B"),
        ("A is wrong, and so is D. Final answer: **C**", "C"),
        ("The answer is A. No, wait: the answer is D.", "D"),
        ("Answer: A man in green", "B"),
        ("\\boxed{C}", "C"),
        ("b", "B"),
        ("The answer is A as B never appears.", "A"),
        ("Answer: A given that option C is not shown", "A"),
        ("A. Team B is the best", "A"),
        ("A, B and C are not shown, so it must be D.", "D"),
        ("The correct answer is B. A common wrong answer is A.", "B"),
        ("The answer is not A. It is B.", "B"),
        ("It is not C.", ""),
        ("A, B, C, D", ""),
        ("Answer: A or B", ""),
        ("A man walks by.", ""),
        ("Either A or B.", ""),
        ("The answer is A as B never appears.", "A"),
        ("The answer is A based on the frames.", "A"),
        ("Answer: A given that option C is not shown", "A"),
        ("The answer is A considering that B never appears.", "A"),
        ("A. Team B is the best", "A"),
        ("A, B and C are not shown, so it must be D.", "D"),
        ("It is not C.", ""),
        ("It is not green.", ""),
        ("A, B, C, D", ""),
        ("Answer: A or B", ""),
        ("The answer is B, A is wrong.", "B"),
        ("A. Blue is wrong. B. Green is right.", ""),
        ("The correct answer is B. A common wrong answer is A.", "B"),
        ("The answer is not A. It is B.", "B"),
        ("The answer is B. If he left, the answer would be C.", "B"),
        ("A is wrong, so option C is correct.", "C"),
    ],
)
def test_a_stated_answer_wins(reply, letter):
    assert stated_letter(reply, OPTIONS) == letter


def test_lmms_evals_reading_is_given_where_it_differs(tmp_path):
    with chat_server(lambda _: "The answer is B. Cars pass by.") as (url, _):
        call(*answer(url, tmp_path, keyframe_file(tmp_path, "videomme")))
    (found,) = overall(tmp_path)
    assert (found["accuracy"], found["lmms_eval_accuracy"]) == ("1.0", "0.0")


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (completion("<think>Let me see. A man"), "cut off"),
        (completion("A man", "length"), "cut off"),
        (completion(None, refusal="I cannot help"), "refused: I cannot help"),
        (completion(""), "empty"),
    ],
)
def test_a_broken_reply_is_a_failure(sent, cause, tmp_path, tiny):
    with chat_server(lambda _: sent) as (url, _):
        assert call(*answer(url, tmp_path, keyframe_file(tmp_path, "custom")))[0] == 1
        with pytest.raises(fs.FrameselError, match=cause):
            fs.ask(GALLERY, "What?", "any", url, scorer=tiny, budget=1)
    rows = read_jsonl(tmp_path / "answers.jsonl")
    assert all(each["correct"] is None and cause in each["error"] for each in rows)


def test_a_reasoning_model_that_replies_in_parts():
    parts = [{"type": "thinking", "thinking": "A?"}, {"type": "text", "text": "B"}]
    with chat_server(lambda _: completion(parts), ["max_tokens", "temperature"]) as (url, received):
        model = models.Server("any", url)
        assert model.reply(["Which?"], 99).text == "B"
        count = len(received)
        assert model.reply(["Which?"], 99).text == "B" and len(received) == count + 1


@pytest.mark.parametrize("kept", [5, 99])
def test_a_server_that_drops_images_stops_the_run(kept, tmp_path):
    def reply(content):
        return completion("B", tokens=40 + 250 * min(len(images_in(content)), kept))

    rows = [[row("custom", 0) | {"keyframe_indices": [*range(k)]}] for k in (2, 16)]
    paths = [write_jsonl(tmp_path / f"k{n}.jsonl", each) for n, each in enumerate(rows)]
    with chat_server(reply) as (url, _):
        if kept == 99:
            assert call(*answer(url, tmp_path / "out", *paths))[0] == 0
            return
        for _ in range(2):
            with pytest.raises(fs.FrameselError, match="drops images"):
                call(*answer(url, tmp_path / "out", *paths))
    assert not (tmp_path / "out/accuracy.csv").exists()


def test_a_long_text_is_not_taken_for_dropped_images():
    measured = []

    def tokens(parts):
        return 30 + sum(len(part) // 5 if isinstance(part, str) else 250 for part in parts)

    counter = ImageCounter(lambda parts: measured.append(parts) or tokens(parts))
    image = ImagePart()
    image.size = (588, 336)
    for length in (25_000, 26_000, 27_000):
        counter.check(parts := [*[image] * 8, "x" * length], tokens(parts))
    assert len(measured) == 3
    with pytest.raises(fs.FrameselError, match="8 of them cost 750 tokens"):
        counter.check(parts, tokens(parts[5:]))


def test_a_video_that_is_always_refused_stops_no_other(tmp_path):
    for name in ("bad.mp4", "good.mp4"):
        shutil.copy(GALLERY, tmp_path / name)
    rows = [
        row("custom", 0)
        | {"video": "bad.mp4" if n < 40 else "good.mp4"}
        | {"question": f"Question {n}?", "keyframe_indices": [0]}
        for n in range(42)
    ]

    def reply(content):
        if int(content[-1]["text"].partition("?")[0].split()[1]) < 40:
            raise ValueError("not this one")
        return "B"

    with chat_server(reply) as (url, _):
        arguments = answer(url, tmp_path / "out", write_jsonl(tmp_path / "k.jsonl", rows))
        assert call(*arguments, f"--video_dir={tmp_path}")[0] == 1
    assert [(r["questions"], r["failed"]) for r in overall(tmp_path / "out")] == [("2", "40")]


def test_a_full_disk_stops_the_asking(tmp_path, monkeypatch, capsys):
    def full(self, entry):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(journal.Journal, "_append", full)
    with (
        chat_server(lambda _: "B, surely") as (url, received),
        pytest.raises(OSError, match="space"),
    ):
        call(*answer(url, tmp_path, keyframe_file(tmp_path, "custom"), "--concurrency=1"))
    assert len(received) == 1 and "B, surely" in capsys.readouterr().err


def test_two_runs_on_one_folder_pay_once(tmp_path):
    with chat_server(lambda _: "B") as (url, received):
        arguments = answer(url, tmp_path / "out", keyframe_file(tmp_path, "custom"))
        for process in [start(*arguments) for _ in range(2)]:
            finish(process)
    assert len(received) == 8


def test_ctrl_c_ends_a_run_whose_server_hangs(tmp_path):
    release = threading.Event()
    with chat_server(lambda _: release.wait(120) and "B") as (url, received):
        process = start(*answer(url, tmp_path, keyframe_file(tmp_path, "custom")), program=SLOWED)
        wait_for(lambda: received, process)
        process.send_signal(signal.SIGINT)
        finish(process, 130, timeout=60)
        release.set()


def test_video_mme_has_the_subtitles_of_its_frames_in_the_prompt(tmp_path):
    shutil.copy(GALLERY, tmp_path)
    cues = "1\n00:00:09,000 --> 00:00:11,000\nShown\n\n2\n00:00:30,000 --> 00:00:31,000\nNot\n"
    (tmp_path / "gallery.srt").write_text(cues)
    path = write_jsonl(tmp_path / "k.jsonl", [row("videomme", 0) | {"keyframe_indices": [100]}])
    with chat_server(lambda _: "B") as (url, received):
        call(*answer(url, tmp_path / "out", path), f"--video_dir={tmp_path}", "--subtitles=auto")
    prompt = received[0][-1]["text"]
    assert prompt.startswith("This video's subtitles are listed below: \nShown\nSelect the best")
