"""`framesel inspect`: shows the questions on which two settings of a sweep differ, and why."""

import logging
import sys
from pathlib import Path

from absl import flags

from framesel_jax.ablation import inspection, records
from framesel_jax.ablation.setting import choose_baseline
from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.datasets.question import VideoFolder
from framesel_jax.ablation.datasets.rows import Row, read_rows, write_csv
from framesel_jax.ablation.runs import Run
from framesel_jax.ablation.runs import read_runs
from framesel_jax.ablation.store import Store
from framesel_jax.cli import options
from framesel_jax.support import files
from framesel_jax.support.errors import InputError, check_choice
from framesel_jax.support.outputs import OutputFolder

PAGE, CAUSES = "inspect.html", "failures.csv"
_log = logging.getLogger(__name__)


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Writes a web page that compares the two settings, and prints their failures by cause."""
    folder = Path(options.one_argument(arguments, "RUN")).expanduser()
    out = options.required_path(values, "out")
    output = OutputFolder(out, "inspect", [PAGE, CAUSES])
    sweep = _sweep_of(folder)
    runs = _two_runs(values, read_runs(sweep, Subset(benchmark=options.benchmark(values))))
    store = _store(values, sweep, runs[0])
    found = inspection.cases(store, runs, _answers(values, folder, runs))
    names = [f"{run.setting} (K={run.budget})" for run in runs]
    page = inspection.render(found, names, _videos(values, folder, store), values.limit)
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
    """Returns `folder` itself, or if it holds only answers, the sweep that they are about."""
    for record in [] if records.read(folder, "sweep") else records.read(folder, "answer"):
        for path in record.get("keyframes", ()):
            swept = [p for p in records.located(record, path).parents if records.read(p, "sweep")]
            if swept:
                return swept[0]
    return folder


def _two_runs(values: flags.FlagValues, runs: list[Run]) -> list[Run]:
    """Returns the runs of --setting and --against, at --budget or the smallest that both have."""
    settings = list(dict.fromkeys(run.setting for run in runs))
    if not values.setting:
        raise InputError(f"--setting is required; choose from {', '.join(settings)}")
    against = values.against or choose_baseline(None, settings)
    names = [_setting(name, settings) for name in (values.setting, against)]
    found = {(run.setting, run.budget): run for run in runs}
    shared = [k for k in sorted({k for _, k in found}) if all((name, k) in found for name in names)]
    if (budget := values.budget or next(iter(shared), 0)) not in shared:
        raise InputError(f"the budgets that both settings have are {shared}")
    return [found[name, budget] for name in names]


def _setting(name: str, settings: list[str]) -> str:
    """Returns the setting that `name` means.

    A method's name is enough if the sweep kept only one point of that method's grid of parameters.
    """
    points = [each for each in settings if each.startswith(f"{name},")]
    if name not in settings and len(points) == 1:
        return points[0]
    check_choice("setting", name, settings)
    return name


def _store(values: flags.FlagValues, sweep: Path, run: Run) -> Store:
    if values.store:
        return Store(values.store)
    for record in records.read(sweep, "sweep"):
        stores = record["stores"]
        return Store(stores.get(run.path.parent.name, next(iter(stores.values())))["folder"])
    raise InputError(f"{sweep} has no record of its store; give --store")


def _answers(values: flags.FlagValues, folder: Path, runs: list[Run]) -> list[Row]:
    """Returns one model's rows of answers.jsonl, or none if they were asked with other frames."""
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
    folders = [records.located(each, each["video_dir"]) for each in made if "video_dir" in each]
    return next((VideoFolder(each) for each in folders if each.is_dir()), None)
