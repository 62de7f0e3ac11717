"""`--dry_run` counts what a run would do, and leaves nothing behind."""

import re

import pytest

from tests.helpers import call, chat_server, scenes, write_jsonl, write_video


@pytest.fixture
def manifest(tmp_path):
    """Two videos of 20 and 60 seconds, one that is damaged and one that is absent."""
    for name, frames in {"short": 100, "long": 300}.items():
        write_video(tmp_path / f"{name}.mp4", scenes(frames, frames))
    (tmp_path / "damaged.mp4").write_bytes(b"not a video")
    names = ["short", "short", "long", "damaged", "absent", "absent"]
    rows = [
        {"video": f"{name}.mp4", "question": f"cat {n}?", "options": ["a", "b"], "answer": "A"}
        for n, name in enumerate(names)
    ]
    return write_jsonl(tmp_path / "questions.jsonl", rows)


def dry_run(folder, *arguments):
    """Returns the status and the report's numbers by name, once `folder` is found untouched."""

    def state():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before = state()
    status, report = call(*arguments, "--dry_run")
    assert state() == before
    assert re.search(r"^time: \d+:\d\d:\d\d$", report, re.M)
    found = re.findall(r"^([a-z ]+): ([\d.,]+)(?: MB)?$", report, re.M)
    return status, {name: float(number.replace(",", "")) for name, number in found}


@pytest.mark.parametrize(("command", "out"), [("extract", "store"), ("batch", "picks.jsonl")])
def test_extract_and_batch(manifest, tiny, tmp_path, command, out):
    arguments = command, manifest, f"--scorer={tiny}", f"--out={tmp_path / out}"
    status, numbers = dry_run(tmp_path, *arguments)
    assert status == 1
    expected = {"questions": 6, "videos": 4, "videos to do": 2, "candidate frames": 80}
    assert numbers.items() >= (expected | {"known to fail": 3}).items()

    call(*arguments)
    assert dry_run(tmp_path, *arguments)[1]["videos to do"] == 0


@pytest.mark.parametrize("sampling", ["auto", "adaptive"])
def test_the_disk_of_a_store_is_scaled_up_from_excerpts(tiny, tmp_path, sampling):
    write_video(tmp_path / "long.mp4", scenes(0, 3000, 1), fps=1)
    manifest = write_jsonl(tmp_path / "q.jsonl", [{"video": "long.mp4", "question": "a cat"}])
    arguments = "extract", manifest, f"--scorer={tiny}", f"--out={tmp_path}/store"
    arguments += f"--sampling={sampling}", "--batch_size=4"
    estimated = 1e6 * dry_run(tmp_path, *arguments)[1]["disk for the output"]
    call(*arguments)
    real = sum(path.stat().st_size for path in (tmp_path / "store").rglob("*") if path.is_file())
    assert estimated == pytest.approx(real, rel=0.2)


def test_answer_makes_only_a_batch_of_requests(manifest, tmp_path):
    rows = [
        {"video": video, "question": f"{n}?", "options": ["a", "b"], "answer": "A"}
        | {"keyframe_indices": [0, 50]}
        for n, video in enumerate(["short.mp4", "long.mp4"] * 15 + ["absent.mp4", "damaged.mp4"])
    ]
    with chat_server(lambda content: "A") as (url, received):
        arguments = ["answer", write_jsonl(tmp_path / "picks.jsonl", rows), "--model=m"]
        arguments += [f"--server={url}", f"--video_dir={tmp_path}", f"--out={tmp_path}/answers"]
        numbers = dry_run(tmp_path, *arguments)[1]
        expected = {"requests to make": 30, "frames to send": 60, "known to fail": 2}
        assert numbers.items() >= expected.items()
        assert len(received) == 1 + 8

        call(*arguments)
        assert dry_run(tmp_path, *arguments)[1]["requests to make"] == 0
