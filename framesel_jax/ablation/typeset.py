"""Lays out a comparison as the papers do, in Markdown, LaTeX or text. Fractions are in per cent."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from framesel_jax.ablation.comparison import COSTS, OF_FRAMES
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.ablation.setting_data import Setting

# The metrics for which higher is not better, so that no best value is marked.
UNRANKED = (*COSTS, "redundancy")
TITLES = {"auto": "Auto", "wfs": "WFS-SB", "wfs-paper": "WFS-SB (paper)", "topk": "Top-k"}
TITLES |= {"qframe": "Q-Frame", "blind": "No frames"}
TITLES |= {
    name: name.upper() for name in ["mec", "mmr", "aks", "bolt", "omp", "lddr", "mdp3", "focus"]
}
TITLES |= {name: name.capitalize() for name in ("uniform", "centred", "random", "oracle")}
MARKS = {
    "*": "Some requests failed, and are not scored.",
    "†": "Not over the same questions as the other rows.",
    "‡": "Scored on questions that it was trained on.",
    "±": "The standard deviation over seeds.",
}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}
_LATEX |= {"†": r"$^\dagger$", "‡": r"$^\ddagger$", "±": r"$\pm$", "§": r"$^\S$"}
# A longer title takes several lines in LaTeX.
TITLE_WIDTH = 12


class Cell(NamedTuple):
    """One cell of a table: its `text`, and whether it is a `best` value, which is set in bold."""

    text: str
    best: bool = False


class Grid(NamedTuple):
    """A table that is ready to be written out.

    Attributes:
      rows: the cells, of which the first row is the header.
      notes: the footnotes to go below the table.
      wide: whether LaTeX should shrink the table if it exceeds the line width.
    """

    rows: list[list[Cell]]
    notes: list[str]
    wide: bool = False


class Layout:
    """A builder of printable tables from the rows of `Comparison.table`.

    `names` maps settings, methods, stores and models to the names to display, and `notes` go below
    every table.

    Attributes:
      table: the rows that are shown. Where there is a mean over seeds, it replaces the rows of the
        single seeds.
    """

    def __init__(
        self, table: Sequence[Row], names: Mapping[str, str], notes: Sequence[str]
    ) -> None:
        means = {row["setting"] for row in table if row["seeds"] > 1}
        self.table = [r for r in table if r["seeds"] > 1 or r["setting"].over_seeds not in means]
        self._names, self._notes = names, list(notes)
        self._several_sources = len({_source(row) for row in table} - {""}) > 1
        self._cells = {(_run(r), r["metric"], r["group"]): r for r in reversed(self.table)}
        baseline = table[0]["baseline"]
        settings = {row["setting"].name: row["setting"] for row in table}
        self._baseline = self._title(settings.get(baseline, Setting(baseline)), False)
        self._best: dict[tuple[object, ...], float] = {}
        for row in filter(_competes, self.table):
            self._best[_ranking_key(row)] = max(row["mean"], self._best.get(_ranking_key(row), 0))

    def label(self, row: Row, titled: bool = True) -> str:
        """Returns the display name of a row's setting.

        It follows the name of the store or model if the table has several. With `titled`, built-in
        methods are spelled as in the papers, such as "WFS-SB" for "wfs".
        """
        name, source = self._title(row["setting"], titled), _source(row)
        if self._several_sources and source:
            return f"{self._names.get(source, source)}: {name}"
        return name

    def _title(self, setting: Setting, titled: bool) -> str:
        method, store = setting.method, setting.store
        method = self._names.get(method, TITLES.get(method, method) if titled else method)
        return self._names.get(setting.name, setting.title(method, self._names.get(store, store)))

    def unused_names(self) -> list[str]:
        """Returns the names that the user asked to rename, but that occur nowhere in the table.

        These match no setting, method, store or model, and so are probably typing mistakes.
        """
        known = {_source(row) for row in self.table}
        for setting in {row["setting"] for row in self.table}:
            known |= {setting.name, setting.method, setting.store}
        return [name for name in self._names if name not in known]

    def by_setting(self, columns: Mapping[str, tuple[str, str]]) -> Grid:
        """Returns a table with a row for each setting and budget.

        `columns` maps each column's title to its (metric, group of questions). A last column gives
        the difference to the baseline in the first of these.
        """
        runs = {_run(row): row for row in self.table}
        columns = {
            t: c for t, c in columns.items() if any((run, *c) in self._cells for run in runs)
        }
        lead, first = next(iter(columns.items()))
        change = f"{lead} vs {self._baseline} (95%)"
        reported = {_run(row): row for row in self.table if "paper" in row}
        benchmarks = list(dict.fromkeys(name for row in reported.values() for name in row["paper"]))
        paper = [f"Paper's {benchmark}" for benchmark in benchmarks]
        rows = [[*map(Cell, ["Configuration", "K", *columns, *paper, "Questions", change])]]
        for run, row in runs.items():
            cells = [self._cell(self._cells.get((run, *column))) for column in columns.values()]
            theirs = reported.get(run, {}).get("paper", {})
            cells += [Cell(f"{100 * theirs[n]:.1f}" if n in theirs else "-") for n in benchmarks]
            found = self._cells.get((run, *first))
            front = [Cell(self.label(row, False)), Cell(str(row["budget"] or "-"))]
            rows.append(
                [*front, *cells, Cell(str(found["questions"]) if found else "-"), _change(found)]
            )
        grid = self._grid(rows)
        return Grid(grid.rows, [*grid.notes, *_who_answered(reported.values())], wide=True)

    def by_budget(self, metric: str) -> Grid:
        """Returns a table of `metric` with a row for each method and a column for each budget."""
        overall = [r for r in self.table if (r["metric"], r["breakdown"]) == (metric, "all")]
        budgets = sorted({row["budget"] for row in overall} - {0}) or [0]
        found: dict[str, dict[int, Row]] = {}
        for row in overall:
            found.setdefault(self.label(row), {})[row["budget"]] = row
        rows = [[*map(Cell, ["Method", *(f"K={k or '-'}" for k in budgets), "Questions"])]]
        for name, each in found.items():
            cells = [self._cell(each.get(budget, each.get(0))) for budget in budgets]
            count = min(row["questions"] for row in each.values())
            rows.append([Cell(name), *cells, Cell(str(count))])
        return self._grid(rows)

    def _cell(self, row: Row | None) -> Cell:
        if row is None:
            return Cell("-")
        if row["metric"] in COSTS:
            return Cell(f"{row['mean']:.0f}")
        text = f"{100 * row['mean']:.1f}"
        if row["seeds"] > 1:
            text += f" ± {100 * row['seed_spread']:.1f}"
        applies = (
            row.get("failed"),
            not row["all_questions"],
            row.get("trained_on"),
            _exceeds_budget(row),
        )
        text += "".join(mark for mark, holds in zip("*†‡§", applies, strict=True) if holds)
        return Cell(text, _competes(row) and row["mean"] == self._best[_ranking_key(row)])

    def _grid(self, rows: list[list[Cell]]) -> Grid:
        """Returns the `rows` of cells as a printable table with its footnotes.

        A footnote explains each symbol that the cells use, such as * for failed requests. The
        layout's general notes follow.
        """
        used = "".join(cell.text for row in rows[1:] for cell in row[1:])
        notes = [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in used]
        for row in filter(_exceeds_budget, self.table) if "§" in used else ():
            counts = f"up to {row['frames']} frames at K={row['budget']}"
            if (note := f"§ {self._title(row['setting'], True)} has {counts}.") not in notes:
                notes.append(note)
        return Grid(rows, notes + self._notes)


def _source(row: Row) -> str:
    """Returns the model or else the store that a row comes from, or "" if it names neither."""
    return str(row.get("model", row["setting"].store))


def _who_answered(reported: Iterable[Row]) -> list[str]:
    """Returns a footnote, in a list, that names the models behind a paper's quoted accuracies.

    `reported` are the table's rows that quote such accuracies. Without any, the list is empty.
    """
    budgets: dict[str, set[int]] = {}
    for row in reported:
        budgets.setdefault(row["paper_model"], set()).add(row["budget"])
    models = [f"{model} at K={', '.join(map(str, sorted(k)))}" for model, k in budgets.items()]
    note = f"The paper's figures are accuracies on whole benchmarks, with {' and '.join(models)}."
    return [note] if models else []


def _run(row: Row) -> tuple[str, Setting, int]:
    return _source(row), row["setting"], row["budget"]


def _ranking_key(row: Row) -> tuple[object, ...]:
    """Returns a key that is equal for the results among which a table sets the best value in bold.

    Those are the rows with the same model or store, budget, metric and group of questions.
    """
    return _source(row), row["budget"], row["metric"], row["group"]


def _exceeds_budget(row: Row) -> bool:
    """Returns whether a result `row` measures picked frames that outnumber its budget.

    That happens with a method such as Q-Frame, which spends the budget on many small frames. It is
    true only for metrics of the frames themselves, such as recall, which this makes unfair.
    """
    return row["metric"] in OF_FRAMES and row.get("frames", 0) > row["budget"]


def _competes(row: Row) -> bool:
    """Returns whether a result `row` is eligible to be set in bold as the best in its table.

    It is not if it is of the oracle, which is an upper bound, if it has no budget, or if higher is
    not better for its metric. Nor is it if it lacks questions that other rows have, had failed
    requests, or measures more frames than its budget.
    """
    is_oracle = row["setting"].is_oracle
    is_comparable = row["all_questions"] and not row.get("failed") and not _exceeds_budget(row)
    return is_comparable and not is_oracle and row["metric"] not in UNRANKED and row["budget"] > 0


def _change(row: Row | None) -> Cell:
    """Returns the table cell that shows how a result `row` differs from the baseline setting.

    It has the difference and its 95% interval, in percentage points. It is "-" if `row` is None, is
    the baseline itself, or has no difference.
    """
    if not row or row["difference"] is None or row["setting"].name == row["baseline"]:
        return Cell("-")
    numbers = (100 * row[f"difference{end}"] for end in ("", "_low", "_high"))
    text = "{:+.1f} ({:+.1f} to {:+.1f})".format(*numbers)
    across = row["baseline_budget"] not in (row["budget"], 0)
    return Cell(f"{text} against K={row['baseline_budget']}" if across else text)


def text(grid: Grid) -> str:
    """Returns the table as aligned plain text, for a terminal."""
    rows = [[cell.text for cell in row] for row in grid.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]
    return "\n".join([*lines, *grid.notes])


def write(grid: Grid, stem: Path) -> None:
    """Writes the table to `stem`.md and `stem`.tex.

    The LaTeX needs the package booktabs, and also graphicx if the table is wide.
    """
    for suffix, content in ((".md", _markdown(grid)), (".tex", _latex(grid))):
        stem.with_suffix(suffix).write_text(content, encoding="utf-8", errors="replace")


def _markdown(grid: Grid) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_|<>\[\]&$~]", r"\\\g<0>", " ".join(text.split()))

    rows = [[f"**{escaped(c.text)}**" if c.best else escaped(c.text) for c in r] for r in grid.rows]
    rows.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
    notes = "".join(f"\n{escaped(note)}\n" for note in grid.notes)
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + notes


def _latex(grid: Grid) -> str:
    def escaped(cell: Cell) -> str:
        text = " ".join(cell.text.split()).translate(str.maketrans(_LATEX))
        return rf"\textbf{{{text}}}" if cell.best else text

    def stacked(title: Cell) -> str:
        lines = textwrap.wrap(title.text, TITLE_WIDTH, break_long_words=False)
        joined = r" \\ ".join(escaped(Cell(line)) for line in lines)
        return rf"\shortstack[r]{{{joined}}}" if len(lines) > 1 else joined

    titles, *rows = grid.rows
    header = " & ".join(map(stacked, titles)) + r" \\"
    body = [" & ".join(map(escaped, row)) + r" \\" for row in rows]
    begin = rf"\begin{{tabular}}{{l{'r' * (len(titles) - 1)}}}"
    table = "\n".join([begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule"])
    table += "\n\\end{tabular}"
    if grid.wide:
        at_most_a_line = r"\ifdim\width>\linewidth\linewidth\else\width\fi"
        table = f"\\resizebox{{{at_most_a_line}}}{{!}}{{%\n{table}}}"
    # Below the table they wrap; inside, they would widen it.
    notes = [rf"\par\smallskip{{\footnotesize {escaped(Cell(note))}\par}}" for note in grid.notes]
    return "\n".join([table, *notes, ""])
