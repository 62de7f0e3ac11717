"""Opens the stores, progress and replies that earlier releases wrote."""

import argparse
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from framesel_jax.ablation.datasets.manifest import read_manifest
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.ablation.journal import Journal, Request, Showing
from framesel_jax.ablation.setting_data import Setting
from framesel_jax.ablation.store import INDEX, Location, Store
from framesel_jax.chat.models import check_complete
from framesel_jax.chat.sizing import PIXELS_PER_TOKEN
from framesel_jax.support import files
from framesel_jax.support.errors import UnusableReply
from framesel_jax.video.readers import open_video

# The file in which earlier releases listed the hashes of a batch's output.
_BATCH_HASHES = "written.hash"
# The general settings of version 1. Any other name in its settings is a parameter of the method.
_SETTINGS_1 = (
    "budget joint calibration decoder method mode fps rates share stride scorer model truncate "
    "rerank shortlist imported times plugins"
)


def progress_settings(content: dict[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings of a resumable run, converted from any older format to the current one.

    `content` is the run's parsed settings.json. `now` holds the settings of the present call, which
    stand in for the plug-ins where the older format did not record them.
    """
    settings = dict(content["settings"])
    if content["version"] < 4 and "plugins" in now:
        settings.setdefault("plugins", now["plugins"])
    if content["version"] == 1:
        parameters = {n: settings.pop(n) for n in list(settings) if n not in _SETTINGS_1.split()}
        if "method" in settings:
            settings["parameters"] = parameters
        # In version 1, the mode `auto` encoded every candidate, except for MEC.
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
    """Returns the defaults with which an earlier run began, so that the same command resumes it.

    `record` is that run's settings.json. The result is empty if there is no such file.
    """
    if not record.exists():
        return {}
    content = files.read_json(record)
    found = {}
    settings = progress_settings(content, {})
    if content["version"] == 1 and settings.get("mode") == "dense":
        found["sampling"] = "dense"
    if content["version"] == 1 and settings.get("method") == "wfs":
        found["method"] = "wfs"
    if content["version"] < 3 and "method" not in settings and "share" in settings:
        found["share"] = settings["share"]
    if content["version"] < 3:
        found["planner"] = found["sentences"] = "none"
    # The default precision depends on the machine, so the run's own is read from the end of a
    # built-in model's identity.
    precision = re.search(r"\) (float32|bfloat16|float16|int8|float8)", settings.get("model", ""))
    if precision and not settings.get("rerank"):
        found["dtype"] = precision[1]
    return found


def part_name(video: str, path: Path, queries: Iterable[str]) -> str:
    """Returns the stem of a video's result file in version 1 of the progress format.

    That name depends on the size and the modification time of the video at `path`.

    `video` is the video's name in the manifest, and `queries` are the texts of its questions.
    """
    status = path.stat()
    return files.fingerprint(video, status.st_size, status.st_mtime_ns, list(queries))


def asked(question: Question) -> tuple[Any, ...]:
    """Returns all that decides a question's result: its video, its query and its time span."""
    return question.video, question.query, question.start, question.end


def finished_rows(out: Path) -> dict[tuple[Any, ...], Row]:
    """Returns the rows that have keyframes in a batch's existing output `out`, by `asked`.

    They preserve the results of a video that has since been deleted. An older release named its
    result file after the video's size and modification time, so that file can no longer be found.
    """
    questions = read_manifest(out) if out.exists() else []
    return {asked(q): q.row for q in questions if q.field("keyframe_indices")}


def finished_curves(out: Path) -> dict[tuple[Any, ...], Location]:
    """Returns the file and row of each curve in the existing store `out`, by `asked`.

    They preserve the scores of a video that has since been deleted. An older release named its file
    in the store after the video's size and modification time, so that name cannot be derived again.
    """
    if not (out / INDEX).exists():
        return {}
    store = Store(out)
    pairs = zip(store.questions, store.locations, strict=True)
    return {asked(question): at for question, at in pairs if at.part}


def trained_on(record: dict[str, Any], store: Store) -> list[Question]:
    """Returns the store's questions that a selector was trained on, given an old training `record`.

    Such a record names only its source, of which all but the test split was used.
    """
    same = record.get("source") in (store.folder.name, store.made.get("imported"))
    return [question for question in store.questions if same and question.split != "test"]


# Earlier releases kept no list of some outputs, so the functions below recognise them by content.


def training_outputs(folder: Path) -> list[Path]:
    """Returns the files in `folder` that an earlier release's `learn` wrote."""
    paths = [folder / name for name in ("training.json", "selector.json", "kernel.png")]
    return (
        paths if all(map(Path.is_file, paths)) and b'"validation"' in paths[0].read_bytes() else []
    )


def task_outputs(name: str, folder: Path) -> list[Path]:
    """Returns the files in `folder` that an earlier release's `tasks` wrote for the task `name`."""
    paths = [folder / f"{name}.yaml", folder / f"{name}.docs.jsonl"]
    return (
        paths if paths[0].is_file() and b"framesel_jax.lmms.hooks" in paths[0].read_bytes() else []
    )


def batch_outputs(out: Path, progress: Path, folder: Path) -> list[Path]:
    """Returns [out] if that keyframe file is an older release's output that may be overwritten.

    That is so if the batch's folder `progress` exists, and either lists the file's hash or has no
    list of hashes. Otherwise the result is []. `folder` is not used.
    """
    if not (out.is_file() and progress.exists()):
        return []
    hashes = progress / _BATCH_HASHES
    return [out] if not hashes.exists() or files.digest(out) in files.read_json(hashes) else []


def keep_unchecked_batch(out: Path, progress: Path) -> None:
    """Backs up a batch's keyframe file `out` before it is overwritten, if it might hold user edits.

    The copy goes into the batch's folder `progress`. It is made only if that folder has no saved
    hash by which edits could be detected.
    """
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
    """Returns the model's reply to `request` from a version 1 file of replies, or None.

    That version saved a reply under a key that included the data set's limit on its tokens, so each
    limit is tried. Two kinds of saved reply are no longer right, and give None: one that the limit
    cut off, and one about frames with their own `scales` that were shrunk to the token limit. That
    happened if another setting had frames without `scales` on the same video (`beside_unscaled`).

    `journal` is that file, `showing` names the model and how frames are shown to it, and `video` is
    the path of the request's video, if it is found.
    """
    if request.frames.shares or request.lead or journal.has(showing, request):
        return None
    sent = request.video, request.frames[:4], request.prompt
    limits = (16, 32, 64, request.max_tokens)
    replies = (journal.find(files.fingerprint(showing, (*sent, n)), video) for n in limits)
    reply = next((each for each in replies if each and _was_whole(each)), None)
    if reply and video and request.frames.scales and beside_unscaled:
        sizes = showing.sized(open_video(video, salvage=True), request.frames)
        largest = max(width * height for _, (width, height) in sizes)
        return None if 0 < showing.tokens * PIXELS_PER_TOKEN < largest else reply
    return reply


def _was_whole(reply: str) -> bool:
    """Guesses from its text whether a reply was complete, and not cut off by the token limit."""
    try:
        reply = check_complete(reply)
    except UnusableReply:
        return False
    is_short = len(reply.split()) < 9
    has_an_end = reply.rstrip()[-1] in ".!?)*\"'"
    return is_short or has_an_end or bool(re.match(r"\W*[A-H][.):]", reply))


def sweep_outputs(folder: Path, keyframes: Sequence[Path]) -> list[Path]:
    """Returns the paths of all that an older release's `sweep` wrote in `folder`.

    They are its keyframe files, given as `keyframes`, the settings.json beside each, and its table
    and plot of metrics. Without keyframe files the list is empty.
    """
    tables = [folder / "metrics.csv", folder / "metrics.png"] if keyframes else []
    return [*keyframes, *(path.with_name("settings.json") for path in keyframes), *tables]


def setting_of(entry: dict[str, Any]) -> Setting:
    """Builds a `Setting` from its `entry` in the settings.json of an older release's sweep.

    Such an entry has only the setting's name, its method and its parameters, so the values that a
    grid set are parsed from the name.
    """
    method, *axes = re.split(r",(?=\w+=)", entry["setting"])
    facts = ("setting", "method", "file", "frames_encoded")
    return Setting.named(
        method,
        point=dict(axis.split("=", 1) for axis in axes),
        parameters={name: value for name, value in entry.items() if name not in facts},
        selector=entry.get("method", ""),
        is_oracle=entry.get("method") == "oracle",
    )


def recorded_run(run: dict[str, Any]) -> dict[str, Any]:
    """Converts the record of one `run` to the current format, which has `call` and `arguments`.

    These are the name of the function that was called and its arguments. Version 1 recorded a
    `command` line in their place, which is kept so that it can be replayed. Arguments are recovered
    from it only for a call of `answer`, as far as they are needed to score its replies again.
    """
    if "call" in run:
        return run
    call, *typed = run["command"]
    arguments: dict[str, Any] = {}
    if call == "answer":
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        for flag in ("samples", "subset"):
            parser.add_argument(f"--{flag}", f"-{flag}", action="append", default=[])
        parser.add_argument("--limit", "-limit", type=int)
        parser.add_argument("--benchmark", "-benchmark")
        parser.add_argument("--blind", "-blind", action="store_true")
        arguments = vars(parser.parse_known_args(typed)[0])
        pairs = (text.partition("=") for text in arguments["subset"])
        arguments["subset"] = {name: [listed, *listed.split(",")] for name, _, listed in pairs}
        shown = {n: v for n, v in run.get("settings", {}).items() if n != "temperature"}
        # The keyframe files of a sweep are known by the folder that holds their settings.
        paths = map(Path, run.get("keyframes", ()))
        picks = [_sweep_folder(path) or path for path in paths]
        arguments |= {**shown, "video_dir": run.get("video_dir")}
        arguments["picks"] = [str(path) for path in dict.fromkeys(picks)]
    return run | {"call": call, "arguments": arguments}


def _sweep_folder(keyframes: Path) -> Path | None:
    return next((each.parent for each in keyframes.parents[:2] if each.name == "keyframes"), None)


def redirected(command: list[str], out: Path) -> list[str]:
    """Returns the `command` line of a version 1 record, changed to write into `out`.

    What it read from its own output folder, it now reads from `out` too.
    """
    earlier, rest, arguments = [], [], iter(command[1:])
    for argument in arguments:
        flag, joined, value = argument.partition("=")
        if flag in ("-out", "--out"):
            earlier.append(Path(value if joined else next(arguments, "")))
        else:
            rest.append(argument)
    rest = [str(out) if Path(argument) in earlier else argument for argument in rest]
    return [command[0], *rest, f"--out={out}"]
