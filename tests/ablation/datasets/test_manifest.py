import csv
import json

import pyarrow
import pyarrow.parquet
import pytest

import framesel_jax as fs
from framesel_jax.ablation.datasets.manifest import BENCHMARKS, keys, read_manifest
from framesel_jax.ablation.datasets.question import VideoFolder
from framesel_jax.ablation.datasets.rows import write_csv

CLEAN = 'id,video,question,evidence\n001,a.mp4,"Who, or what?",3-9\n002,b.mp4,Où?,\n'
VIDEOMME = {
    "video_id": "001",
    "videoID": "abc",
    "question_id": "001-2",
    "duration": "short",
    "task_type": "Counting",
    "question": "How many?",
    "options": ["A. One.", "B. Two."],
    "answer": "B",
}
LONGVIDEOBENCH = {
    "id": "x_0",
    "video_id": "x",
    "video_path": "@y-x.mp4",
    "question": "Why?",
    "duration_group": 600,
}


def read(tmp_path, text, name="list.csv"):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_manifest(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\nid;video;question;evidence\n001;a.mp4;Who, or what?;3-9\n002;b.mp4;Où?;\n",
        "ID\tVideo\tQuery\tEvidence\n001\ta.mp4\tWho, or what?\t[[3, 9]]\n002\tb.mp4\tOù?\n",
        "My questions,,\n\nid, VIDEO , Question,evidence,\n\n"
        '001, a.mp4 , "Who, or what?",0:03-0:09,\n,,,\n002,b.mp4,Où?,,\n',
    ],
)
def test_a_list_as_people_save_it(tmp_path, text):
    questions = read(tmp_path, text)
    assert [(q.field("id"), q.video, q.query, q.evidence) for q in questions] == [
        ("001", "a.mp4", "Who, or what?", [[3, 9]]),
        ("002", "b.mp4", "Où?", []),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "video,question\na.mp4,Who, or what?\n", "line 2: 3 cells under 2 columns"),
        ("a.csv", "video,question\na.mp4,Who?\nb.mp4,\n", "line 3: no question"),
        ("a.csv", 'video,question\na.mp4,"Who?\nb.mp4,Why?\n', "bad quoting"),
        ("a.csv", "video,Video,question\na,b,c\n", "two columns named 'video'"),
        ("a.csv", "film,question\na.mp4,Who?\n", "no header line"),
        ("a.csv", "video,question\na.mp4,Où?\n".encode("cp1252"), "line 2: the text is not UTF-8"),
        ("a.csv", "video;question;evidence\na.mp4;Who?;1,5-3\n", "line 2: '1,5' is not a time"),
        ("a.jsonl", '{"video": "a", "question": "b"}\n\n{"video": "a"\n', "not valid JSON"),
        ("a.jsonl", '{"video": "a", "question": "b"}\n\n{"question": "b"}\n', "line 3: no video"),
        ("a.json", "[]", "has no rows"),
        ("a.json", "[1]", "row 1: expected an object"),
        ("a.parquet", "text", "not valid parquet"),
        ("a.xlsx", "text", "not a valid spreadsheet"),
        ("a.doc", "text", "must be a .json"),
        ("a.csv", "video,question,evidence\na,b,00:00:10:12-00:00:12:00\n", "counts frames"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(fs.FrameselError, match=cause):
        read(tmp_path, text, name)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (VIDEOMME, ("videomme", "abc", "How many? A. One. B. Two.", "short", "Counting", [])),
        (
            LONGVIDEOBENCH | {"candidates": ["p", "q", "r"], "position": [2400, 24]},
            ("longvideobench", "@y-x.mp4", "Why? p q r", "600", "", [[0, 3], [98, 102]]),
        ),
        (
            LONGVIDEOBENCH
            | {"option0": "p", "option1": "q", "option2": "N/A", "question_category": "S2E"},
            ("longvideobench", "@y-x.mp4", "Why? p q", "600", "S2E", []),
        ),
        (
            {
                "video_name": "m.mp4",
                "question": "What?\n(A) p\n(B) q",
                "task_type": "ego",
                "question_id": "Q0",
            },
            ("mlvu", "m.mp4", "What?\n(A) p\n(B) q", "", "ego", []),
        ),
        (
            {
                "video": "m.mp4",
                "question": "What?",
                "candidates": ["p", "q"],
                "question_type": "count",
            },
            ("mlvu", "m.mp4", "What?\n(A) p\n(B) q", "", "count", []),
        ),
    ],
)
def test_benchmark_annotations_in_json_and_parquet(tmp_path, row, expected):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "rows.parquet")
    for (q,) in (
        read(tmp_path, json.dumps([row], indent=1), "rows.json"),
        read_manifest(tmp_path / "rows.parquet"),
    ):
        assert (q.benchmark, q.video, q.query, q.duration_group, q.task, q.evidence) == expected
        assert q.row == row


def test_videos_are_found_by_name_stem_or_subfolder(tmp_path):
    for name in ("abc.MP4", "task/m.mp4", "one/twin.mp4", "two/twin.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    folder = VideoFolder(tmp_path)
    assert folder.find("abc").name == "abc.MP4"
    assert folder.find("m.mp4") == folder.find("task\\m.mp4") == tmp_path / "task/m.mp4"
    for name, cause in (("twin.mp4", "ambiguous"), ("http://127.0.0.1/m.mp4", "does not exist")):
        with pytest.raises(fs.FrameselError, match=cause):
            folder.find(name)


def test_text_in_csv_cannot_run_as_a_formula(tmp_path):
    write_csv(
        tmp_path / "out.csv",
        [{"text": text, "number": -1.5} for text in ("=1+1", " @a", "-b", "c")],
    )
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows[1:] == [[text, "-1.5"] for text in ("'=1+1", "' @a", "'-b", "c")]


@pytest.mark.parametrize(
    ("cells", "name", "expected"),
    [
        ({"options": "['A. x' \"B. it's\"\n 'C. z']"}, "options", ["A. x", "B. it's", "C. z"]),
        ({"options": "a | b\nc"}, "options", ["a | b", "c"]),
        (
            {f"option{n}": text for n, text in enumerate([*"abcd", "N/A"], 1)},
            "options",
            [*"abcd", "N/A"],
        ),
        ({"evidence": "3s-9s"}, "evidence", [[3, 9]]),
        ({"evidence": "3-9, 12-15"}, "evidence", [[3, 9], [12, 15]]),
        ({"evidence": "1m5s to 2min"}, "evidence", [[65, 120]]),
        ({"evidence": "00:00:03,500 --> 00:00:09,000"}, "evidence", [[3.5, 9]]),
        ({"evidence": "[array([3, 9]) array([12., 15.])]"}, "evidence", [[3, 9], [12, 15]]),
        ({"scenes": [[[1, 2], [8, 9]], [[4, 5]]]}, "scenes", [0, 0, 1]),
        ({"scenes": "1-2; 8-9 | 4-5"}, "evidence", [[1, 2], [8, 9], [4, 5]]),
    ],
)
def test_cells_as_people_and_pandas_write_them(tmp_path, cells, name, expected):
    (question,) = read(tmp_path, json.dumps({"video": "a", "question": "?"} | cells), "a.json")
    assert getattr(question, name) == expected


def test_a_spreadsheet_reads_as_its_csv_does(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    sheet = book.create_sheet("second")
    for row in (["My questions"], [], ["Video", "Question", "Evidence"], [17, "Who?", "3-9"]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    (question,) = read_manifest(tmp_path / "a.xlsx")
    assert (question.video, question.text, question.evidence) == ("17", "Who?", [[3, 9]])


def test_mlvus_published_oddities(tmp_path):
    row = {"video": "a", "question": "?", "question_type": "count", "candidates": ["1 ", "2", "2"]}
    rows = [row | {"answer": answer} for answer in ("1", "2 ", "7")]
    (tmp_path / "4_count.json").write_text(json.dumps([*rows, row | {"question": ""}]))
    assert keys(read_manifest(tmp_path), "") == ["A", "B", None]


def test_a_videomme_csv_gives_lmms_eval_whole_options(tmp_path):
    text = "videoID,question_id,question,options,answer\nx,1,Why?,['A. p' 'B. q'],B\n"
    assert BENCHMARKS["videomme"].document(read(tmp_path, text)[0])["options"] == ["A. p", "B. q"]
