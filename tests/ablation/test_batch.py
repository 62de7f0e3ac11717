import json
import signal
import socket

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.video import pyav
from tests.helpers import (
    ROOT,
    SLOWED,
    call,
    finish,
    read_jsonl,
    scenes,
    start,
    wait_for,
    write_jsonl,
    write_video,
)


@pytest.fixture
def batch(manifest, tiny):
    return lambda out, *more: [
        "batch",
        manifest,
        f"--out={out}",
        f"--scorer={tiny}",
        "--nocache",
        "--sampling=dense",
        *more,
    ]


@pytest.fixture
def decoded(monkeypatch):
    """Grows by one with each frame that is decoded for a model."""
    seen, decode = [], pyav.Video._decode

    def counted(*arguments):
        for image in decode(*arguments):
            seen.append(1)
            yield image

    monkeypatch.setattr(pyav.Video, "_decode", counted)
    return seen


def test_rows_keep_their_order_and_fields_and_each_video_is_read_once(
    batch, manifest, tiny, tmp_path, decoded
):
    assert call(*batch(tmp_path / "out.jsonl"))[0] == 0
    assert len(decoded) == 30 + 35 + 40 + 45
    for row, written in zip(read_jsonl(manifest), read_jsonl(tmp_path / "out.jsonl"), strict=True):
        alone = fs.select_frames(
            tmp_path / row["video"], row["question"], scorer=tiny, sampling="dense"
        )
        assert written == row | {
            "keyframe_indices": alone.indices.tolist(),
            "keyframe_times": alone.times.tolist(),
        }
    call(*batch(tmp_path / "out.json"))
    assert json.loads((tmp_path / "out.json").read_text()) == read_jsonl(tmp_path / "out.jsonl")


def test_bad_videos_fail_alone_and_are_retried(batch, tmp_path, capsys, decoded):
    (tmp_path / "v1.mp4").unlink()
    (tmp_path / "v2.mp4").write_text("not a video")
    assert call(*batch(tmp_path / "out.jsonl"))[0] == 1
    assert "4 of them failed" in capsys.readouterr().err
    rows = read_jsonl(tmp_path / "out.jsonl")
    assert [("error" in row, len(row["keyframe_indices"])) for row in rows[:4]] == [
        (0, 8),
        (1, 0),
        (1, 0),
        (0, 8),
    ]
    for number in (1, 2):
        write_video(tmp_path / f"v{number}.mp4", scenes(number, 10), fps=1)
    decoded.clear()
    assert call(*batch(tmp_path / "out.jsonl"))[0] == 0
    assert len(decoded) == 20 and not any(
        "error" in row for row in read_jsonl(tmp_path / "out.jsonl")
    )


def test_other_settings_and_other_files_are_not_overwritten(batch, manifest, tmp_path):
    out, mine = tmp_path / "out.jsonl", tmp_path / "mine.json"
    call(*batch(out))
    mine.write_text("{}")
    before = [path.read_bytes() for path in (out, mine, manifest)]
    for arguments, cause in (
        (batch(out, "--budget=4"), "budget was 8"),
        (batch(out, "--param=held_weight=1"), "held_weight was 0.1"),
        (batch(out, "--method=wfs"), "method was"),
        (batch(mine), "not from an earlier run"),
        (batch(manifest), "overwrite the input"),
    ):
        with pytest.raises(fs.FrameselError, match=cause):
            call(*arguments)
    assert [path.read_bytes() for path in (out, mine, manifest)] == before


def two_hosts(arguments, **options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        flags = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--num_processes=2"]
    return [start(*arguments, *flags, f"--process_id={number}", **options) for number in range(2)]


def test_two_hosts_complete_a_job_after_one_is_killed(batch, tmp_path):
    call(*batch(tmp_path / "one.jsonl"))
    progress = tmp_path / "two.jsonl.progress"
    first, second = two_hosts(batch(tmp_path / "two.jsonl"), program=SLOWED)
    wait_for(lambda: any(progress.glob("*.source")), second)
    for process in (second, first):  # As a scheduler does when one task dies.
        process.kill()
        process.communicate()
    done = {path: path.stat().st_mtime_ns for path in progress.glob("*.source")}
    assert len(done) < 4
    for process in two_hosts(batch(tmp_path / "two.jsonl")):
        finish(process)
    assert (tmp_path / "two.jsonl").read_bytes() == (tmp_path / "one.jsonl").read_bytes()
    assert {path: path.stat().st_mtime_ns for path in done} == done


def test_two_hosts_extract_and_sweep_as_one_does(manifest, tiny, tmp_path):
    def commands(folder):
        yield ["extract", manifest, f"--scorer={tiny}", f"--out={folder}/store"]
        yield [
            "sweep",
            f"--config={ROOT}/configs/wfs_table8_peaks.py",
            f"--store={folder}/store",
            f"--out={folder}",
        ]

    for alone, shared in zip(commands(tmp_path / "one"), commands(tmp_path / "two"), strict=True):
        processes = two_hosts(shared)
        call(*alone)
        for process in processes:
            finish(process)
    one, two = (
        {
            path.relative_to(folder): path.read_bytes()
            for path in folder.rglob("*")
            if path.is_file() and not path.name.startswith(("record.", ".framesel"))
        }
        for folder in (tmp_path / "one", tmp_path / "two")
    )
    assert one == two and len(one) > 10


def test_a_distributed_run_ends_on_sigterm(batch, tmp_path):
    processes = two_hosts(batch(tmp_path / "out.jsonl"), program=SLOWED)
    wait_for(lambda: len(list(tmp_path.glob("out.jsonl.progress/*"))) > 0, processes[0])
    processes[0].terminate()
    processes[0].communicate(timeout=60)
    processes[1].kill()
    processes[1].communicate()
    assert processes[0].returncode == -signal.SIGTERM


def test_each_row_has_its_own_subtitles_and_offset(tiny, tmp_path):
    for name, second in (("early", 10), ("late", 50)):
        text = f"1\n00:00:{second},000 --> 00:00:{second + 1},000\nThree zebras cross.\n"
        (tmp_path / f"{name}.srt").write_text(text)
    write_video(tmp_path / "v.mp4", scenes(0, 60), fps=1)

    def picks(offset):
        asked = {"video": "v.mp4", "question": "three zebras cross"}
        late = {"subtitles": "late.srt", "starting_timestamp_for_subtitles": offset}
        manifest = write_jsonl(
            tmp_path / "q.jsonl", [asked | {"subtitles": "early.srt"}, asked | late]
        )
        flags = [
            f"--scorer={tiny}",
            "--subtitles=auto",
            "--budget=1",
            f"--out={tmp_path}/out.jsonl",
        ]
        call("batch", manifest, *flags)
        return [row["keyframe_times"][0] for row in read_jsonl(tmp_path / "out.jsonl")]

    np.testing.assert_allclose(picks(0), [10.5, 50.5], atol=1)
    np.testing.assert_allclose(picks(20), [10.5, 30.5], atol=1)
