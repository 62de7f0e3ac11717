"""A comparison as the papers lay it out: a row for each setting, in Markdown, LaTeX or text."""

import re
from collections.abc import Sequence
from pathlib import Path

from framesel_jax.datasets.rows import Row

Grid = list[list[str]]
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


def label(row: Row, table: Sequence[Row]) -> str:
    """The setting's name, after its store's if the table has several."""
    several = table[0].get("store") != table[-1].get("store")
    return f"{row['store']}: {row['setting']}" if several else str(row["setting"])


def grid(table: Sequence[Row], columns: dict[str, tuple[str, str]], scale: int) -> Grid:
    """The cells. `columns` gives each title's (metric, group); the first also gets a change."""
    cells = {(label(r, table), r["budget"], r["metric"], r["group"]): r for r in reversed(table)}
    runs = dict.fromkeys((label(row, table), row["budget"]) for row in table)
    columns = {t: c for t, c in columns.items() if any((*run, *c) in cells for run in runs)}
    digits, (first, *_) = 1 if scale == 100 else 3, columns.values()
    rows = [
        ["Configuration", "K", *columns, f"{next(iter(columns))} vs {table[0]['baseline']} (95%)"]
    ]
    for run in runs:
        found = [cells.get((*run, *column)) for column in columns.values()]
        means = [f"{scale * row['mean']:.{digits}f}" if row else "-" for row in found]
        means = [f"{m}*" if r and r.get("failed") else m for m, r in zip(means, found, strict=True)]
        lead, change = cells.get((*run, *first)), "-"
        if lead and lead["difference"] != "" and lead["setting"] != lead["baseline"]:
            numbers = (scale * lead[f"difference{end}"] for end in ("", "_low", "_high"))
            change = "{} ({} to {})".format(*(f"{number:+.{digits}f}" for number in numbers))
        rows.append([run[0], str(run[1] or "-"), *means, change])
    return rows


def text(rows: Grid) -> str:
    """For a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    )


def write(rows: Grid, stem: Path) -> None:
    """Writes `stem`.md and `stem`.tex, which needs the booktabs package. Names stay text."""
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    lines = [[re.sub(r"[\\`*_|<>\[\]&$~]", r"\\\g<0>", cell) for cell in row] for row in rows]
    lines.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
    markdown = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    header, *body = (
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in rows
    )
    opening = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    latex = [opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    for suffix, content in ((".md", markdown), (".tex", "\n".join(latex))):
        stem.with_suffix(suffix).write_text(content, encoding="utf-8", errors="replace")
