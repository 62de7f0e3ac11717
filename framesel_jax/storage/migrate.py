"""Opening what earlier releases wrote. No other module knows their formats."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from framesel_jax import files
from framesel_jax.core.pytree import Arrays
from framesel_jax.datasets.manifest import read_manifest
from framesel_jax.datasets.question import Question
from framesel_jax.datasets.rows import Row
from framesel_jax.datasets.runs import KEYFRAMES, SETTINGS, sweep_files
from framesel_jax.storage.store import INDEX, Location, Store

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


def reply_keys(showing: Sequence[Any], request: Any) -> list[str]:
    """Version 1 of the replies also had the data set's limit of tokens in a request's key."""
    if request.frames.shares or request.lead:
        return []
    asked = request.video, request.frames[:4], request.prompt
    return [
        files.fingerprint(showing, (*asked, limit)) for limit in (16, 32, 64, request.max_tokens)
    ]


def reply_is_broken_off(reply: str) -> bool:
    """Version 1 kept replies that its 16 tokens had cut off, and did not note it."""
    return (
        len(reply.split()) >= 9
        and reply.rstrip()[-1] not in ".!?)*\"'"
        and not re.match(r"\W*[A-H][.):]", reply)
    )


def reply_is_skewed(pixels: int, max_pixels: int) -> bool:
    """Beside frames with no size of their own, version 1 also shrank those that had one."""
    return 0 < max_pixels < pixels


def trained_on(record: dict[str, Any], store: Store) -> list[Question]:
    """A record of training once named only its source, of which all but the test split was used."""
    same = record.get("source") in (store.folder.name, store.made.get("imported"))
    return [question for question in store.questions if same and question.split != "test"]


def selector_outline(outline: dict[str, Any]) -> tuple[dict[str, Any], Callable[[Arrays], Arrays]]:
    """A saved outline and the names of its leaves. In version 2, weights wrapped the selector."""
    if outline["kind"] != "Weighted":
        return outline, dict

    def renamed(leaf: str) -> str:
        if leaf.startswith(".selector."):
            return leaf.removeprefix(".selector")
        return f".fusion.weights['{leaf[1:].removesuffix('_weight')}']"

    def migrated(leaves: Arrays) -> Arrays:
        return {renamed(name): leaf for name, leaf in leaves.items()}

    return outline["selector"] | {"fusion": {"kind": "Fusion"}}, migrated


# Earlier releases kept no list of some outputs, so these know them by their content.


def selection_outputs(folder: Path) -> Iterable[Path]:
    """Those of `select`."""
    for record in [*folder.glob("selection.json"), *folder.glob("query_[0-9]*/selection.json")]:
        frames = files.read_versioned(record, "framesel-selection", 1)["frames"]
        names = [f"frame_{int(frame['index']):07d}.png" for frame in frames]
        yield from map(record.with_name, [record.name, "overview.png", "report.html", *names])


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
