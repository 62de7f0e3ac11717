"""Reads a manifest: a benchmark's annotations, or a user's own list of questions."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.egoschema import EgoSchema
from framesel_jax.ablation.datasets.longvideobench import LongVideoBench
from framesel_jax.ablation.datasets.lvbench import LVBench
from framesel_jax.ablation.datasets.mlvu import MLVU
from framesel_jax.ablation.datasets.mvbench import MVBench
from framesel_jax.ablation.datasets.nextqa import NExTQA
from framesel_jax.ablation.datasets.question import Question, by_key
from framesel_jax.ablation.datasets.rows import Row, read_rows
from framesel_jax.ablation.datasets.videomme import VideoMME
from framesel_jax.ablation.datasets.videomme_v2 import VideoMMEv2
from framesel_jax.support import plugins
from framesel_jax.support.arrays import as_list
from framesel_jax.support.errors import InputError
from framesel_jax.support.json_stream import column_key

# The order matters: a row belongs to the first benchmark that recognises it.
_KINDS = (
    LVBench,
    VideoMME,
    VideoMMEv2,
    LongVideoBench,
    MLVU,
    NExTQA,
    EgoSchema,
    MVBench,
    Benchmark,
)
BENCHMARKS = {kind.name: kind() for kind in _KINDS}


@dataclasses.dataclass(frozen=True)
class Subset:
    """A filter that says which questions of a manifest to use.

    Attributes:
      wanted: the accepted values of some fields, by name. A question must match in every field.
      limit: the most questions to keep, counted from the first that matches.
      benchmark: a user's `Benchmark`, which reads the rows in place of the built-in ones.
    """

    wanted: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    limit: int | None = None
    benchmark: Benchmark | None = None

    @classmethod
    def of(
        cls,
        subset: Mapping[str, Any] | None = None,
        limit: int | None = None,
        benchmark: Benchmark | str | None = None,
    ) -> "Subset":
        """Checks a user's arguments, and returns the filter of questions that they describe.

        `subset` maps a field's name to the value or values that a row must have there. `limit` is
        the most questions to keep. `benchmark` is the user's own reader of rows, as a `Benchmark`
        or as the text FILE.py:NAME.
        """
        own = plugins.instance(benchmark)
        if not isinstance(own, Benchmark | None):
            raise InputError(f"--benchmark must be FILE.py:NAME of a Benchmark, got {benchmark}")
        if limit is not None and not (isinstance(limit, int) and limit >= 1):
            raise InputError(f"limit must be a whole number from 1, got {limit!r}")
        if not isinstance(subset, Mapping | None):
            raise InputError(f"a subset is a mapping such as {{'split': 'val'}}, got {subset!r}")
        wanted = {name: [*map(str, as_list(values))] for name, values in (subset or {}).items()}
        return cls(wanted, limit, own)

    @property
    def is_everything(self) -> bool:
        """Whether this filter keeps every question, as it has no required values and no limit."""
        return not self.wanted and self.limit is None

    def positions(self, questions: Sequence[Question]) -> list[int]:
        """Returns the indices of the `questions` in the subset. Refuses an empty subset."""
        kept = [place for place, question in enumerate(questions) if self._includes(question)]
        if not kept:
            raise InputError(f"no question is in the subset {dict(self.wanted)}")
        return kept[: self.limit]

    def _includes(self, question: Question) -> bool:
        common = {"task": question.task, "video": question.video}
        common["duration"] = question.duration_group
        return all(
            {str(question.field(key := column_key(name))), common.get(key)} & set(values)
            for name, values in self.wanted.items()
        )


def benchmark_of(question: Question, own: Benchmark | None = None) -> Benchmark:
    """Returns the benchmark whose rules apply to `question`.

    That is the user's benchmark `own` if it is given, or else the built-in one that read the
    question, or else the base class.
    """
    return own or BENCHMARKS.get(question.benchmark, BENCHMARKS["custom"])


def read_manifest(path: Path, own: Benchmark | None = None) -> list[Question]:
    """Returns every question in a file, or in a folder's JSON files.

    `own` is a user's benchmark that reads all rows. Without it, each row's benchmark is recognised
    by its fields. The error for a bad row says where that row is.
    """
    questions = []
    for file in (path.is_dir() and sorted(path.glob("*.json"))) or [path]:
        for where, row in read_rows(file, own.is_header if own else BENCHMARKS["custom"].is_header):
            fields = _fields(row)
            benchmark = own or next(b for b in BENCHMARKS.values() if b.recognises(fields))
            # One of MLVU's published rows has a task but a blank question, and is skipped.
            nothing_asked = "question_type" in fields and "question" in row.keys() - fields.keys()
            if not fields or nothing_asked:
                continue
            try:
                for each in benchmark.rows(row, file.stem):
                    questions.append(benchmark.read(each, fields if each is row else _fields(each)))
            except InputError as error:
                raise InputError(f"{file}, {where}: {error}") from None
    if not questions:
        raise InputError(f"{path} has no rows")
    return questions


def _fields(row: Row) -> Row:
    return {name: value for name, value in by_key(row).items() if value != []}


def keys(
    questions: Sequence[Question], source: object, own: Benchmark | None = None
) -> list[str | None]:
    """Returns each question's right answer, usually a letter, or None where its data set has none.

    `source` names the file in error messages, and `own` is a user's benchmark, if any.
    """
    found = []
    for number, question in enumerate(questions, 1):
        try:
            found.append(benchmark_of(question, own).key(question))
        except InputError as error:
            raise InputError(f"{source}, question {number}: {error}") from None
    return found
