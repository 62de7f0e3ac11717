"""A few questions in each data set's own form, on the bundled example."""

from tests.helpers import write_jsonl

OPTIONS = ["red", "green", "blue", "grey"]
LABELLED = [f"{letter}. {text}" for letter, text in zip("ABCD", OPTIONS, strict=True)]
MLVU_TASKS = [
    "plotQA",
    "plotQA",
    "findNeedle",
    "ego",
    "count",
    "order",
    "anomaly_reco",
    "topic_reasoning",
]
STRUCTURES = ["[1, [2, 3], 4]", "[[1, 2], 3, 4]"]
# Right for the questions 0, 2, 3, 5 and 7 under most readings, where the answer is B.
REPLIES = ["B", "A.", "The answer is B.", "(B) green", "C. blue", "B. green", "D", "**B**"]


def row(form, n):
    question, listed = f"Question {n}?", "".join(f"({o[0]}) {o[3:]}\n" for o in LABELLED)
    return {"question": question} | {
        "custom": {"video": "gallery.mp4", "options": OPTIONS, "answer": 1},
        "videomme": {
            "videoID": "gallery",
            "video_id": "001",
            "question_id": f"001-{n}",
            "duration": "short",
            "domain": "Knowledge",
            "sub_category": "Astronomy",
            "task_type": "Counting Problem",
            "options": LABELLED,
            "answer": "B",
        },
        "videomme_v2": {
            "video_id": ["gallery", "gallery.mp4"][n // 4],
            "question_id": f"00{n // 4}-{n % 4 + 1}",
            "options": "\n".join(LABELLED),
            "answer": "B",
            "group_type": "logic",
            "group_structure": STRUCTURES[n // 4],
            "level": "1",
            "second_head": "x",
            "third_head": "y",
        },
        "longvideobench": {
            "id": f"a_{n}",
            "video_path": "gallery.mp4",
            "duration_group": 600,
            "question_category": "S2E",
            "candidates": [*OPTIONS[:3], "N/A"],
            "correct_choice": 1,
        },
        "mlvu": {
            "video": "gallery.mp4",
            "candidates": OPTIONS,
            "answer": "green ",
            "question_type": MLVU_TASKS[n],
        },
        "mlvu_repackaged": {
            "video_name": "gallery.mp4",
            "question": f"{question}\n{listed}",
            "candidates": OPTIONS,
            "answer": "B",
            "task_type": MLVU_TASKS[n].replace("findNeedle", "needle"),
        },
    }[form]


FORMS = ["custom", "videomme", "videomme_v2", "longvideobench", "mlvu", "mlvu_repackaged"]


def keyframe_file(folder, form):
    rows = [row(form, n) | {"keyframe_indices": [100 * n, 1199]} for n in range(8)]
    return write_jsonl(folder / f"{form}.jsonl", rows)


def reply(content):
    return REPLIES[int(content[-1]["text"].partition("?")[0][-1])]
