"""Opens the stores, progress and replies that earlier releases wrote."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from framesel_jax.ablation.datasets.manifest import read_manifest
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.ablation.datasets.runs import KEYFRAMES, SETTINGS, sweep_files
from framesel_jax.ablation.journal import Journal, Request, Showing
from framesel_jax.ablation.store import INDEX, Location, Store
from framesel_jax.chat.models import check_whole
from framesel_jax.chat.sizing import PIXELS_PER_TOKEN
from framesel_jax.support import files
from framesel_jax.support.errors import UnusableReply
from framesel_jax.video.readers import open_video

# Where a batch once listed the hashes of its output.
_BATCH_HASHES = "written.hash"
# Version 1 listed a method's parameters among these.
_SETTINGS_1 = (
    "budget joint calibration decoder method mode fps rates share stride scorer model truncate "
    "rerank shortlist imported times"
)


def progress_settings(content: dict[str, Any]) -> dict[str, Any]:
    """The settings in the `content` of a run's record, in today's form."""
    settings = dict(content["settings"])
    if content["version"] == 1:
        parameters = {n: settings.pop(n) for n in list(settings) if n not in _SETTINGS_1.split()}
        if "method" in settings:
            settings["parameters"] = parameters
        # Its `auto` encoded every candidate, except for MEC.
        if settings.get("mode") == "auto" and settings.get("method") not in ("mec", "uniform"):
            settings["mode"] = "dense"
        if scorer := settings.pop("scorer", None):
            settings.setdefault("model", scorer)
    if content["version"] < 3 and settings.get("mode") == "auto" and "method" not in settings:
        settings["share"] = 1.0  # `extract` encoded every distinct picture, whatever it recorded.
    if content["version"] < 3 and settings.get("method") == "auto":
        added = {"recurrence_weight": 1.0, "scene_weight": 0.1}
        settings["parameters"] = added | settings["parameters"]
    return settings


def resumed_defaults(record: Path) -> dict[str, Any]:
    """What the defaults meant when a run began, so that the same command resumes it."""
    if not record.exists():
        return {}
    content, found = files.read_json(record), {}
    settings = progress_settings(content)
    if content["version"] == 1 and settings.get("mode") == "dense":
        found["sampling"] = "dense"
    if content["version"] == 1 and settings.get("method") == "wfs":
        found["method"] = "wfs"
    if content["version"] < 3 and "method" not in settings and "share" in settings:
        found["share"] = settings["share"]
    if content["version"] < 3:
        found["planner"] = found["sentences"] = "none"
    # The precision ends a built-in model's identity, and `auto` follows the machine.
    precision = re.search(r"\) (float32|bfloat16|float16|int8|float8)", settings.get("model", ""))
    if precision and not settings.get("rerank"):
        found["dtype"] = precision[1]
    return found


def part_name(video: str, path: Path, queries: Iterable[str]) -> str:
    """Version 1 of the progress named a part for its video's size and time."""
    status = path.stat()
    return files.fingerprint(video, status.st_size, status.st_mtime_ns, list(queries))


def finished_rows(out: Path) -> dict[tuple[str, str], Row]:
    """A batch's rows by video and query. Once the video is gone, `part_name` cannot find them."""
    questions = read_manifest(out) if out.exists() else []
    return {(q.video, q.query): q.row for q in questions if q.field("keyframe_indices")}


def finished_curves(out: Path) -> dict[tuple[str, str], Location]:
    """The same for a store."""
    if not (out / INDEX).exists():
        return {}
    store = Store(out)
    pairs = zip(store.questions, store.locations, strict=True)
    return {(question.video, question.query): at for question, at in pairs if at.part}


def trained_on(record: dict[str, Any], store: Store) -> list[Question]:
    """A record of training once named only its source, of which all but the test split was used."""
    same = record.get("source") in (store.folder.name, store.made.get("imported"))
    return [question for question in store.questions if same and question.split != "test"]


# Earlier releases kept no list of some outputs, so these know them by their content.


def sweep_outputs(folder: Path) -> list[Path]:
    """Those of `sweep`."""
    found = list(sweep_files(folder)) if (folder / KEYFRAMES).is_dir() else []
    tables = [folder / "metrics.csv", folder / "metrics.png"] if found else []
    return [*found, *(path.with_name(SETTINGS) for path in found), *tables]


def training_outputs(folder: Path) -> list[Path]:
    """Those of `learn`."""
    paths = [folder / name for name in ("training.json", "selector.json", "kernel.png")]
    return (
        paths if all(map(Path.is_file, paths)) and b'"validation"' in paths[0].read_bytes() else []
    )


def task_outputs(name: str, folder: Path) -> list[Path]:
    """Those of `tasks`."""
    paths = [folder / f"{name}.yaml", folder / f"{name}.docs.jsonl"]
    return (
        paths if paths[0].is_file() and b"framesel_jax.lmms.hooks" in paths[0].read_bytes() else []
    )


def batch_outputs(out: Path, progress: Path, folder: Path) -> list[Path]:
    """Returns the output `out` of a `batch`, unless its `progress` shows that it was edited."""
    if not (out.is_file() and progress.exists()):
        return []
    hashes = progress / _BATCH_HASHES
    return [out] if not hashes.exists() or files.digest(out) in files.read_json(hashes) else []


def keep_unchecked_batch(out: Path, progress: Path) -> None:
    """Copies an output into its `progress` if nothing there can tell whether it was edited."""
    records = (progress / name for name in (_BATCH_HASHES, ".framesel-batch.json"))
    if out.exists() and not any(map(Path.exists, records)):
        files.write_bytes(progress / f"earlier{out.suffix}", out.read_bytes())


def earlier_reply(
    journal: Journal,
    showing: Showing,
    request: Request,
    video: Path | None,
    beside_unscaled: bool,
) -> str | None:
    """Returns the reply that version 1 of the replies holds for `request`, if it is still right.

    That version also had the data set's limit of tokens in a request's key. It kept replies that
    this limit had cut off. And where other settings had frames with no size of their own on the
    same video (`beside_unscaled`), it also shrank the frames that had one.
    """
    if request.frames.shares or request.lead or journal.has(showing, request):
        return None
    asked = request.video, request.frames[:4], request.prompt
    limits = (16, 32, 64, request.max_tokens)
    replies = (journal.find(files.fingerprint(showing, (*asked, n)), video) for n in limits)
    reply = next((each for each in replies if each and _was_whole(each)), None)
    if reply and video and request.frames.scales and beside_unscaled:
        sizes = showing.sized(open_video(video, salvage=True), request.frames)
        largest = max(width * height for _, (width, height) in sizes)
        return None if 0 < showing.tokens * PIXELS_PER_TOKEN < largest else reply
    return reply


def _was_whole(reply: str) -> bool:
    try:
        reply = check_whole(reply)
    except UnusableReply:
        return False
    is_short, has_an_end = len(reply.split()) < 9, reply.rstrip()[-1] in ".!?)*\"'"
    return is_short or has_an_end or bool(re.match(r"\W*[A-H][.):]", reply))
