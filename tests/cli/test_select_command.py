import json
import signal
import socket

import numpy as np
import pytest
from PIL import Image

import framesel_jax as fs
from framesel_jax.cli.main import COMMANDS
from tests.helpers import GALLERY, SLOWED, call, finish, start, wait_for


def test_json_is_one_line_for_each_query_and_nothing_else(tiny):
    flags = [
        "--query=a cat",
        "--query=猫",
        f"--scorer={tiny}",
        "--method=mec",
        "--param=horizon=4",
        "--budget=3",
    ]
    lines = [
        json.loads(line)
        for line in finish(start("select", GALLERY, *flags, "--json"))[0].splitlines()
    ]
    assert [line["query"] for line in lines] == ["a cat", "猫"]
    assert set(lines[0]) >= {"video", "query", "method", "scorer", "frames_encoded", "frames"}
    assert (
        lines[1]["frames"]
        == fs.select_frames(GALLERY, "猫", 3, fs.MEC(horizon=4), tiny).to_dict()["frames"]
    )


def test_out_holds_full_size_frames_and_replaces_only_an_earlier_selection(tiny, tmp_path):
    out = tmp_path / "new" / "out"
    for budget in (5, 3):
        _, table = call(
            "select",
            GALLERY,
            "--query=$x_$",
            f"--scorer={tiny}",
            f"--out={out}",
            f"--budget={budget}",
            "--nocache",
        )
        (out / "notes.txt").touch()
    indices = [
        frame["index"] for frame in json.loads((out / "selection.json").read_text())["frames"]
    ]
    assert [int(line.split()[1]) for line in table.splitlines()[2:]] == indices
    saved = [np.asarray(Image.open(path)) for path in sorted(out.glob("frame_*.png"))]
    np.testing.assert_array_equal(saved, fs.Video(GALLERY).read(indices))
    assert {"overview.png", "report.html", "notes.txt"} < {path.name for path in out.iterdir()}
    assert not fs.Cache().folder.exists()
    (out / "report.html").write_text("My notes")
    with pytest.raises(fs.FrameselError, match="was edited"):
        call("select", GALLERY, f"--out={out}")


def test_joint_gives_one_frame_set(tiny):
    _, output = call(
        "select", GALLERY, "--query=a", "--query=b", "--joint", "--json", f"--scorer={tiny}"
    )
    assert json.loads(output)["query"] == ["a", "b"]


def test_help_shows_only_the_subcommands_flags():
    helps = {name: call(name, "--help")[1] for name in COMMANDS}
    assert all(
        f"usage: framesel {name}" in text and "logtostderr" not in text
        for name, text in helps.items()
    )
    assert (
        "--query" in helps["select"]
        and "--query" not in helps["learn"]
        and "--steps" not in helps["select"]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["select", "absent.mp4", "--query=a"], "absent.mp4 does not exist"),
        (["select", GALLERY, "--query="], "query is empty"),
        (["select", GALLERY, "--query=a", "cat"], "put quotes"),
        (["select", GALLERY, "--method=wfs", "--param=wavelet=db0"], "unknown wavelet"),
        (["select", GALLERY, "--param=size=3"], "no parameter 'size'"),
        (["select", GALLERY, "--bugdet=3"], "bugdet"),
        (["sweep", "--config=absent.py"], "absent.py"),
        (["choose"], "unknown command"),
    ],
)
def test_a_mistake_is_one_line_and_no_traceback(arguments, cause):
    process = start(*arguments)
    stdout, stderr = process.communicate()
    assert process.returncode and not stdout
    assert stderr.count("\n") == 1 and cause in stderr


def test_an_unreachable_model_is_one_line(tmp_path):
    with socket.socket() as closed:  # Bound but not listening, so connections are refused.
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        _, stderr = finish(
            start("select", GALLERY, "--query=a", HF_ENDPOINT=endpoint, HF_HOME=str(tmp_path)), 1
        )
    assert stderr.count("\n") == 1 and "cannot download the model google/siglip2" in stderr


def test_ctrl_c_stops_the_run(tiny):
    flags = [f"--scorer={tiny}", "--fps=10", "--sampling=dense"]
    process = start("select", GALLERY, "--query=a", *flags, program=SLOWED)
    wait_for(lambda: any(fs.Cache().folder.rglob("frames.*.safetensors")), process)
    process.send_signal(signal.SIGINT)
    assert finish(process, 130) == ("", "framesel: interrupted\n")
    assert fs.Cache().listings()[0].size < 600_000  # Far short of all 1,200 frames.


def test_a_parameter_of_another_method_names_that_method():
    with pytest.raises(fs.FrameselError, match="--method=wfs"):
        call("select", GALLERY, "--param=wavelet=haar")
