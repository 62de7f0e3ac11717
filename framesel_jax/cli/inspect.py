"""`framesel inspect`: shows the questions on which two settings of a sweep differ, and why."""

import contextlib
import logging
import sys
from pathlib import Path

from absl import flags

from framesel_jax.ablation import inspection, records, staleness
from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.datasets.question import VideoFolder
from framesel_jax.ablation.datasets.rows import Row, read_rows, write_csv
from framesel_jax.ablation.runs import KEYFRAMES, Run, read_runs
from framesel_jax.ablation.setting_data import Setting, choose_baseline
from framesel_jax.ablation.store import Store
from framesel_jax.cli import options
from framesel_jax.support import files
from framesel_jax.support.errors import InputError, VideoError, check_choice
from framesel_jax.support.outputs import OutputFolder

PAGE, CAUSES = "inspect.html", "failures.csv"
_log = logging.getLogger(__name__)


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Runs `framesel inspect`, which shows the questions on which two settings of a sweep differ.

    `values` are the parsed flags, and `arguments` holds the folder of the sweep or of its answers.
    It writes a web page and a CSV file, and prints each setting's number of failures by cause.
    """
    folder = Path(options.one_argument(arguments, "RUN")).expanduser()
    out = options.required_path(values, "out")
    output = OutputFolder(out, "inspect", [PAGE, CAUSES])
    sweep = _sweep_of(folder)
    runs = _two_runs(values, read_runs(sweep, Subset.of(benchmark=values.benchmark)))
    store = _store(values, sweep, runs[0])
    if changed := staleness.changed_curves(runs[0], store):
        raise InputError(
            f"{store.folder} has other scores for {changed} questions than when it was swept, "
            "so the causes would be false; run `sweep` again"
        )
    found = inspection.cases(store, runs, _answers(values, folder, runs))
    names = [f"{run.setting.name} (K={run.budget})" for run in runs]
    page = inspection.render(
        found, names, _unchanged(_videos(values, folder, store), runs[0]), values.limit
    )
    counts = inspection.counts(found)
    with output.writing() as staging:
        (staging / PAGE).write_text(page, encoding="utf-8", errors="replace")
        rows = [
            {"id": case.question.id, "video": case.question.video, "text": case.question.text}
            | {name: side.cause or "" for name, side in zip(names, case.sides, strict=True)}
            for case in found
        ]
        write_csv(staging / CAUSES, rows)
    print(f"{'Failures':38}  {names[0]}  {names[1]}")
    for cause, (first, second) in counts.items():
        print(f"{cause:38}  {first:{len(names[0])}}  {second:{len(names[1])}}")
    print(f"Wrote {out / PAGE}", file=sys.stderr)


def _sweep_of(folder: Path) -> Path:
    """Returns the folder of the sweep to inspect, given the `folder` that the user named.

    If `framesel answer` wrote `folder` and no sweep did, that is the sweep whose keyframes were
    used for the answers. Otherwise it is `folder` itself.
    """
    for record in [] if records.read(folder, "sweep") else records.read(folder, "answer"):
        for path in record.get("keyframes", ()):
            swept = [p for p in records.located(record, path).parents if (p / KEYFRAMES).is_dir()]
            if swept:
                return swept[0]
    return folder


def _two_runs(values: flags.FlagValues, runs: list[Run]) -> list[Run]:
    """Returns the two of a sweep's `runs` that the flags --setting and --against name.

    Both are at the budget that --budget gives, or by default at the smallest that both settings
    have. Without --against, the second is the default baseline.
    """
    settings = list(dict.fromkeys(run.setting for run in runs))
    if not values.setting:
        raise InputError(
            f"--setting is required; choose from {', '.join(s.name for s in settings)}"
        )
    against = values.against or choose_baseline(None, settings)
    names = [_setting(name, settings) for name in (values.setting, against)]
    found = {(run.setting, run.budget): run for run in runs}
    shared = [k for k in sorted({k for _, k in found}) if all((name, k) in found for name in names)]
    if (budget := values.budget or next(iter(shared), 0)) not in shared:
        raise InputError(f"the budgets that both settings have are {shared}")
    return [found[name, budget] for name in names]


def _setting(name: str, settings: list[Setting]) -> Setting:
    """Returns the one of a sweep's `settings` that the user named, or raises an error.

    `name` is a setting's full name, or the name of a method that only one of the settings uses.
    """
    by_name = {each.name: each for each in settings}
    points = [each for each in settings if each.method == name]
    if name not in by_name and len(points) == 1:
        return points[0]
    check_choice("setting", name, by_name)
    return by_name[name]


def _store(values: flags.FlagValues, sweep: Path, run: Run) -> Store:
    if values.store:
        return Store(values.store)
    if run.store and Path(run.store).is_dir():
        return Store(run.store)
    for record in records.read(sweep, "sweep"):
        stores = record["stores"]
        folder = stores.get(run.path.parent.name, next(iter(stores.values())))["folder"]
        return Store(records.located(record, folder))
    raise InputError(f"{sweep} has no record of its store; give --store")


def _answers(values: flags.FlagValues, folder: Path, runs: list[Run]) -> list[Row]:
    """Returns one model's replies from the answers.jsonl in `folder`, one dict for each.

    The model is the one that --model names, or else the latest. The result is [] if there is no
    such file, or if the model was shown other frames than those that `runs` now hold.
    """
    if not (path := folder / "answers.jsonl").exists():
        return []
    rows = [row for _, row in read_rows(path, lambda names: False)]
    models = list(dict.fromkeys(row["model"] for row in rows if row.get("model")))
    if values.model:
        check_choice("--model", values.model, models)
    model = values.model or (models[-1] if models else None)
    if len(models) > 1 and not values.model:
        _log.warning("showing the replies of %s, the latest; see --model", model)
    shown = {(run.path.name, files.digest(run.path)) for run in runs}
    for record in records.read(folder, "answer"):
        asked = {(Path(file).name, digest) for file, digest in record.get("keyframes", {}).items()}
        if record["model"] == model and not shown <= asked:
            _log.warning("the replies are about other frames, and are left out; run `answer` again")
            return []
    return [row for row in rows if model in (None, row.get("model"))]


def _videos(values: flags.FlagValues, folder: Path, store: Store) -> VideoFolder | None:
    if values.video_dir:
        return VideoFolder(options.required_path(values, "video_dir"))
    made = [*records.read(folder, "answer"), *records.read(store.folder, "extract")]
    named = ((each, each.get("video_dir") or each["arguments"].get("video_dir")) for each in made)
    folders = [records.located(each, video_dir) for each, video_dir in named if video_dir]
    return next((VideoFolder(each) for each in folders if each.is_dir()), None)


def _unchanged(videos: VideoFolder | None, run: Run) -> dict[str, Path]:
    """Returns the path in the folder `videos` of each video that `run` picked from, by name.

    A video is left out if it is missing or, with a warning, if its file was replaced after the
    sweep. The result is empty if `videos` is None.
    """
    if videos is None:
        return {}
    replaced = {name for _, name in staleness.replaced_videos([run], videos)}
    for name in sorted(replaced):
        _log.warning("%s was replaced after the sweep, so the page has none of its pictures", name)
    found = {}
    for name in {question.video for question in run.questions} - replaced:
        with contextlib.suppress(VideoError):
            found[name] = videos.find(name)
    return found
