"""Makes a recorded call again, and says what has changed since it was recorded."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from framesel_jax.ablation import records, staleness
from framesel_jax.ablation.answer import answer
from framesel_jax.ablation.arguments import from_json, texts_in
from framesel_jax.ablation.batch import batch
from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.extract import extract_stores
from framesel_jax.ablation.importing import import_scores
from framesel_jax.ablation.learn import learn
from framesel_jax.ablation.runs import read_run, sweep_files
from framesel_jax.ablation.sources import sources_in
from framesel_jax.ablation.store import VIDEOS
from framesel_jax.ablation.sweep import sweep
from framesel_jax.support import files

# These match a Python file, and a reference such as FILE.py:NAME or MODULE:NAME.
_CODE = re.compile(r"\.py$|[\w.]:[^\W\d][\w.]*(,|$)")
_FLAGS_NEEDING_TRUST = re.compile(r"--?(config|server|flagfile|coordinator)\b")


def needing_trust(run: records.Run) -> list[str]:
    """Returns the Python code, config files and servers that the record of a `run` names.

    Replaying the run would execute that code or contact those servers, so the user must trust them
    first.
    """
    if "command" in run:
        typed = run["command"]
        return [each for each in typed if _FLAGS_NEEDING_TRUST.match(each) or _CODE.search(each)]
    arguments = run["arguments"]
    return [*_configs_and_servers(arguments), *filter(_CODE.search, texts_in(arguments))]


def _configs_and_servers(value: Any) -> Iterator[str]:
    """Yields every config file and server that recorded arguments name, at any depth."""
    if isinstance(value, dict):
        yield from filter(None, texts_in([value.get("server"), value.get("file")]))
        if not isinstance(value.get("config"), dict):
            yield from texts_in(value.get("config"))
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _configs_and_servers(item)


def changes_since(run: records.Run, folder: Path) -> Iterator[str]:
    """Yields a sentence for each thing that has changed since a `run` was recorded in `folder`.

    It checks the versions of libraries, the user's Python files and the videos. If the run was a
    sweep and its store's scores have changed, that is logged as a warning instead.
    """
    now = records.versions()
    for name, then in run["versions"].items():
        if now.get(name) != then:
            yield f"{name} was {then}, and is {now.get(name)}"
    code = records.code(run.get("command", run["arguments"]))
    for file, digest in run.get("code", {}).items():
        if code.get(file) != digest:
            yield f"{file} has changed since the record"
    videos = sources_in(folder / VIDEOS if run["call"] == "extract" else folder)
    if run["call"] == "sweep":
        one_of_each_store = {path.parent: each for path, each in sweep_files(folder).items()}
        runs = [read_run(each, Subset()) for each in one_of_each_store.values()]
        staleness.warn_of_changed_stores(runs)
        videos = {name: source for each in runs for name, source in each.videos.items()}
    for name, source in videos.items():
        if Path(source.path).is_file() and not files.matches(Path(source.path), source.stamp):
            yield f"the video {name} has changed since the record"


def call_again(run: records.Run, folder: Path, out: Path) -> list[str]:
    """Repeats a recorded `run` of a function, such as `sweep`, writing the new output to `out`.

    `folder` is where the record lies. It returns the error message of each question that failed.
    This imports any code that the record names.
    """
    arguments: dict[str, Any] = from_json(run["arguments"])
    earlier = Path(arguments.pop("out", folder)).resolve()
    if run["call"] == "answer":
        # The frames come from the replayed sweep, if they came from the same folder before.
        is_swept = records.read(folder, "sweep")
        picks = arguments.pop("picks", ())
        picks = [out if is_swept and Path(each).resolve() == earlier else each for each in picks]
        return answer(picks, out=out, **arguments).errors
    if run["call"] == "sweep":
        result = sweep(**arguments, progress=True)
        result.save(out)
        return result.errors
    if run["call"] == "learn":
        learn(out=out, **arguments)
        return []
    if run["call"] == "batch":
        outcomes = [batch(out=out, **arguments)]
    elif "source" in arguments:
        outcomes = [import_scores(out=out, **arguments)]
    else:
        manifest, video_dir, config = (
            arguments.pop(n, None) for n in ("manifest", "video_dir", "config")
        )
        scope = {name: arguments.pop(name, None) for name in ("subset", "limit", "benchmark")}
        outcomes = [
            *extract_stores(
                manifest, out, video_dir, None, config, scope, False, arguments
            ).values()
        ]
    return [at.error for each in outcomes if isinstance(each, list) for at in each if at.error]
