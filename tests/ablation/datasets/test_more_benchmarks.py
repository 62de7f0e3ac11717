"""MVBench, LVBench, NExT-QA, EgoSchema and unquoted TSV files load as they are published."""

import json

import pytest

from framesel_jax.ablation.datasets.choices import stated_letter
from framesel_jax.ablation.datasets.manifest import keys, read_manifest
from tests.helpers import ROOT, call, read_jsonl

ASKED, OPTIONS = "Which animal?", ["Dog", "Cat", "Hen", "Cow", "Pig"]
INLINE = ASKED + "".join(f"\n({a}) {b}" for a, b in zip("ABCD", OPTIONS, strict=False))
LETTERED = [f"{a}. {b}" for a, b in zip("ABCDE", OPTIONS, strict=True)]
CLIP = {"video": "gallery.mp4", "question": ASKED, "candidates": OPTIONS[:4], "answer": "Cat"}
QUESTION = {"uid": "1", "question": INLINE, "answer": "B", "time_reference": "01:11-01:16"}
FILES = {
    "mvbench.json": json.dumps([CLIP | {"start": 71, "end": 76}]),
    "lvbench.jsonl": json.dumps({"key": "gallery", "qa": [QUESTION]}),
    "egoschema.jsonl": json.dumps(
        {"video_idx": "gallery", "question": ASKED, "option": LETTERED, "answer": "1"}
    ),
    "nextqa.csv": "video,question,answer,qid,type,a0,a1,a2,a3,a4\n"
    f"gallery,{ASKED},1,1,DO,{','.join(OPTIONS)}\n",
}


@pytest.mark.parametrize("name", FILES)
def test_a_row_has_its_options_and_its_answer(name, tmp_path):
    (path := tmp_path / name).write_text(FILES[name])
    (question,) = read_manifest(path)
    assert question.benchmark == path.stem and keys([question], path) == ["B"]
    assert len(question.options) in (4, 5) and question.options[1].endswith("Cat")
    assert [list(span) for span in question.evidence] == [[71, 76]] * (path.stem == "lvbench")


def test_frames_are_picked_between_a_rows_start_and_end(tmp_path):
    (path := tmp_path / "mvbench.json").write_text(FILES["mvbench.json"])
    flags = [f"--video_dir={ROOT}/examples", f"--out={tmp_path}/out.jsonl", "--budget=4"]
    call("batch", path, "--method=centred", *flags)
    times = read_jsonl(tmp_path / "out.jsonl")[0]["keyframe_times"]
    assert len(times) == 4 and 71 <= min(times) <= max(times) <= 76


def test_a_tsv_file_that_is_never_quoted(tmp_path):
    quoted = '"Stop" in red'
    header = "video_name\tquestion\tcandidates\tanswer"
    (path := tmp_path / "q.tsv").write_text(f"{header}\nv.mp4\tWhat?\t{['No', quoted]}\t{quoted}\n")
    assert keys(read_manifest(path), path) == ["B"]


@pytest.mark.parametrize(
    "reply",
    [
        "One might think the answer is A, but it is B",
        "One might think the answer is A, but it is B because it purrs.",
        "The answer is B. It may seem like C, but C never appears.",
        "It appears the answer is B, but A is also possible.",
        "B. At first it looks like a hen, but the dog chases it.",
    ],
)
def test_a_rejected_answer_is_not_the_answer(reply):
    assert stated_letter(reply, OPTIONS) == "B"
