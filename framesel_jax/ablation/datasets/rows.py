"""Reads rows from JSON, JSONL, CSV, TSV, Excel and parquet files, and writes JSON(L) and CSV."""

import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from framesel_jax.support import files, plugins
from framesel_jax.support.errors import InputError, first_line
from framesel_jax.support.json_stream import Invalid, column_key, json_values

Row = dict[str, Any]
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')
DELIMITERS = ",;\t"
# A header may follow this many title lines.
MAX_TITLE_LINES = 20


def read_rows(path: Path, is_header: Callable[[set[str]], bool]) -> list[tuple[str, Row]]:
    """Returns every non-blank row of a file as (place, row), where a place is such as "line 3".

    `is_header` is given the cells of a line of a CSV file or a spreadsheet, normalised by
    `column_key`, and says whether that line is the header.
    """
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        rows = _numbered(_parquet(path))
    elif suffix in (".json", ".jsonl", ".ndjson"):
        rows = _json(path, read_text(path))
    elif suffix in (".csv", ".tsv", ".txt"):
        rows = list(_delimited(path, read_text(path), is_header))
    elif suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        rows = _spreadsheet(path, is_header)
    else:
        raise InputError(f"{path} must be a .json, .jsonl, .csv, .tsv, .xlsx or .parquet file")
    for where, row in rows:
        if not isinstance(row, dict):
            raise InputError(f"{path}, {where}: expected an object with named fields")
    if not rows:
        raise InputError(f"{path} has no rows")
    return rows


def read_text(path: Path) -> str:
    """Returns the text of a UTF-8 file. Refuses any other file, naming its first invalid line."""
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: the text is not UTF-8; save it as UTF-8") from None


def _numbered(rows: list[Any]) -> list[tuple[str, Any]]:
    return [(f"row {number}", row) for number, row in enumerate(rows, 1)]


def _parquet(path: Path) -> list[Row]:
    pyarrow, parquet = (plugins.extra(name, "parquet") for name in ("pyarrow", "pyarrow.parquet"))
    try:
        return list(parquet.read_table(path).to_pylist())
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not valid parquet: {first_line(error)}") from None


def _json(path: Path, text: str) -> list[tuple[str, Any]]:
    """Parses one JSON array or a sequence of JSON objects, whatever the file's extension."""
    rows: list[tuple[str, Any]] = []
    for line, row in json_values(text):
        if isinstance(row, Invalid):
            raise InputError(f"{path}, line {line}: not valid JSON: {row.reason}")
        rows.append((f"line {line}", row))
    is_one_array = len(rows) == 1 and isinstance(rows[0][1], list)
    return _numbered(rows[0][1]) if is_one_array else rows


def _delimited(
    path: Path, text: str, is_header: Callable[[set[str]], bool]
) -> Iterator[tuple[str, Row]]:
    """Yields the rows of a CSV or TSV text, after finding its header line and its delimiter."""
    lines = io.StringIO(text, newline="").readlines()
    starts = (
        (number, delimiter)
        for number, line in enumerate(lines[: MAX_TITLE_LINES + 1])
        for delimiter in DELIMITERS
        if is_header({column_key(cell.strip().strip('"')) for cell in line.split(delimiter)})
    )
    skipped, delimiter = next(starts, (None, ","))
    if skipped is None:
        raise InputError(f"{path} has no header line with a video column and a question column")
    lines = lines[skipped:]
    quoting: Any = csv.QUOTE_MINIMAL
    if delimiter == "\t" and _is_never_quoted(lines):
        quoting = csv.QUOTE_NONE
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    try:
        numbered = ((f"line {skipped + reader.line_num}", cells) for cells in reader)
        advice = f"; put quotes around text that holds {delimiter!r}"
        yield from _under_header(path, numbered, advice)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {skipped + reader.line_num}: bad quoting: {error}"
        ) from None


def _is_never_quoted(lines: list[str]) -> bool:
    """Returns whether the lines of a TSV file were joined with tabs, with no regard for quotes.

    Then each line is a whole row, and some cell holds a quotation mark in a way that a writer who
    quotes would not have left.
    """
    rows = [line.rstrip("\r\n").split("\t") for line in lines if line.strip()]
    if any(len(row) != len(rows[0]) for row in rows):
        return False
    with_marks = (cell.strip() for row in rows for cell in row if '"' in cell)
    return any(not _QUOTED_CELL.fullmatch(cell) for cell in with_marks)


def _spreadsheet(path: Path, is_header: Callable[[set[str]], bool]) -> list[tuple[str, Row]]:
    """Reads the first sheet that has a header. Cells become the text that a CSV file would hold."""
    from python_calamine import CalamineError, CalamineWorkbook

    def text(cell: object) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    try:
        book = CalamineWorkbook.from_path(path)
        sheets = [book.get_sheet_by_name(name).to_python(False) for name in book.sheet_names]
    except CalamineError as error:
        raise InputError(f"{path} is not a valid spreadsheet: {first_line(error)}") from None
    for sheet in sheets:
        lines = [(f"row {number}", [*map(text, cells)]) for number, cells in enumerate(sheet, 1)]
        for start, (_, cells) in enumerate(lines[: MAX_TITLE_LINES + 1]):
            if is_header(set(map(column_key, cells))):
                return list(_under_header(path, iter(lines[start:])))
    raise InputError(f"{path} has no header row with a video column and a question column")


def _under_header(
    path: Path, lines: Iterator[tuple[str, list[str]]], advice: str = ""
) -> Iterator[tuple[str, Row]]:
    """Yields the rows of a table as dicts, whose keys come from the first of the `lines`.

    `advice` is added to the error for a row with the wrong number of cells.
    """
    _, header = next(lines)
    names = [column_key(name) for name in header if name.strip()]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}")
    for where, cells in lines:
        if not any(map(str.strip, cells)) or cells == header:
            continue
        if any(map(str.strip, cells[len(header) :])) or len(cells) < min(2, len(header)):
            raise InputError(
                f"{path}, {where}: {len(cells)} cells under {len(header)} columns{advice}"
            )
        row = {}
        for column, name in enumerate(header):
            cell = cells[column] if column < len(cells) else ""
            if name.strip() or cell.strip():
                row[name.strip() or f"column_{column + 1}"] = cell
        yield where, row


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """Writes the rows as one JSON array if `path` ends in .json, and otherwise as JSON Lines."""
    lines = [json.dumps(row, default=str) for row in rows]
    text = "[\n" + ",\n".join(lines) + "\n]" if path.suffix.lower() == ".json" else "\n".join(lines)
    files.write_bytes(path, f"{text}\n".encode())


def write_csv(path: Path, rows: list[Row]) -> None:
    """Writes the rows as CSV, escaping any text that a spreadsheet would run as a formula."""

    def inert(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    buffer = io.StringIO()
    columns = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
    writer = csv.DictWriter(buffer, columns, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows({name: inert(value) for name, value in row.items()} for row in rows)
    files.write_bytes(path, buffer.getvalue().encode(errors="replace"))
