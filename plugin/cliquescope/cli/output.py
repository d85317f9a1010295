"""Prints results as a table, CSV or JSON. Stored text stays text in terminals and spreadsheets."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from itertools import chain, islice
from typing import Any, Literal

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cliquescope.core.errors import spell_controls
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.values.columns import column_of
from cliquescope.core.values.spelling import to_text
from cliquescope.export.cells import FORMULA, SIGNED_NUMBER
from cliquescope.results.display import shown
from cliquescope.results.entities import Node, Path, Relationship
from cliquescope.results.procedure import ProcedureResult
from cliquescope.results.result import Result

Format = Literal["table", "csv", "json"]

_ROWS_PER_TABLE = 500
_PIPE_WIDTH = 200
# Python's own writer quotes only the line end that it writes, so a bare \r would start a row.
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_NEEDS_CARE = re.compile(rf"{_NEEDS_QUOTES.pattern}|\0{FORMULA.removeprefix('^')}")
"""In cells that each follow a NUL."""


def write(text: str) -> None:
    """Print a line of text that is made safe for the terminal."""
    print(printable(text))


def printable(text: str) -> str:
    """Spell out what a terminal would obey, or what its encoding lacks."""
    text = spell_controls(text)
    return text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def _jsonable(value: Any) -> Any:
    if isinstance(value, Node):
        return {"labels": list(value.labels), "properties": _jsonable(dict(value))}
    if isinstance(value, Relationship):
        return {"type": value.type, "properties": _jsonable(dict(value))}
    if isinstance(value, Path):
        return _jsonable(vars(value))
    if isinstance(value, dict):
        return {name: _jsonable(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_jsonable, value))
    plain = (
        value is None
        or isinstance(value, str | int)
        or (isinstance(value, float) and math.isfinite(value))
    )
    return value if plain else to_text(value)


def to_json(value: Any) -> str:
    return json.dumps(_jsonable(value))


def _csv_cell(value: Any) -> str:
    """Write a value as a cell. Text that a spreadsheet would run as a formula gets a `'`."""
    if isinstance(value, str):
        formula = re.match(FORMULA, value) and not re.fullmatch(SIGNED_NUMBER, value)
        return "'" + value if formula else value
    if isinstance(value, list | dict | Path):
        return json.dumps(_jsonable(value), ensure_ascii=False)
    return "" if value is None else to_text(value)


def _csv_cells(values: Sequence[Any]) -> list[str]:
    """Write a column's cells. Whole numbers and plain text need no look at each."""
    types = set(map(type, values))
    if types == {int}:
        return list(map(str, values))
    if types == {str} and not _NEEDS_CARE.search("\0".join(["", *values])):
        return list(values)
    return [
        '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
        for cell in map(_csv_cell, values)
    ]


def _csv_lines(columns: Sequence[Sequence[Any]]) -> str:
    lines = map(",".join, zip(*map(_csv_cells, columns), strict=True))
    return "".join([(line or '""') + "\n" for line in lines])


def _json_cells(values: Sequence[Any]) -> Iterable[str]:
    types = set(map(type, values))
    if types == {int}:
        return map(str, values)
    return map(json.encoder.encode_basestring_ascii if types == {str} else to_json, values)


def _json_lines(names: Sequence[str], columns: Sequence[Sequence[Any]]) -> str:
    entries = ", ".join(json.dumps(name).replace("%", "%%") + ": %s" for name in names)
    return ",\n".join(map(f"{{{entries}}}".__mod__, zip(*map(_json_cells, columns), strict=True)))


def print_table(names: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    remaining = iter(rows)
    # Rich lays a table out whole, so long results go out a page at a time.
    pages = iter(lambda: list(islice(remaining, _ROWS_PER_TABLE)), [])
    for page in chain([next(pages, [])], pages):
        columns = (Column(Text(printable(name)), overflow="fold") for name in names)
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in page:
            table.add_row(*(Text(printable(shown(value))) for value in row))
        console.print(table)


def warn(summary: dict[str, Any]) -> None:
    """Say on standard error if the rows were cut short, and what was not checked."""
    if summary.get("truncated"):
        print("Note: the list was cut short at its limit.", file=sys.stderr)
    for note in summary.get("notChecked", ()):
        print(f"Not checked. {spell_controls(note)}.", file=sys.stderr)


def print_result(result: Result, format: Format, most: int | None = None) -> None:
    """Print the rows, and then any warning and plan. `most` limits the rows only of a table."""
    parts = result.flat_batches() if isinstance(result, ProcedureResult) else iter([result])
    first = next(parts)
    chunks = (chunk for part in chain([first], parts) for chunk in part.chunks())
    if format == "table":
        rows = (row for chunk in chunks for row in zip(*chunk, strict=True))
        print_table(first.columns, islice(rows, most))
    elif format == "json":
        sys.stdout.write("[")
        for number, chunk in enumerate(chunks):
            separator = ",\n" if number else ""
            sys.stdout.write(separator + _json_lines(first.columns, chunk))
        sys.stdout.write("]\n")
    else:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        lines = map(_csv_lines, chain([[[name] for name in first.columns]], chunks))
        sys.stdout.writelines(map(spell_controls, lines) if sys.stdout.isatty() else lines)
    warn(result.remarks())
    if result.plan is not None:
        with redirect_stdout(sys.stdout if format == "table" else sys.stderr):
            print()
            print_result(result.plan, "table")


def print_row(row: dict[str, Any], format: Format, remarks: dict[str, Any]) -> None:
    print_result(Result({name: column_of([value]) for name, value in row.items()}, remarks), format)


def print_report(report: LoadReport, format: str) -> None:
    write(to_json(report.to_dict()) if format == "json" else str(report))


def print_info(described: dict[str, Any]) -> None:
    """Print what `Database.info` gives, as a table of labels and one of relationships."""

    def properties(table: dict[str, Any]) -> str:
        roles = {
            name: f", {role}" for role in ("written", "unscored") for name in table.get(role, ())
        }
        return ", ".join(
            f"{name} ({kind}{roles.get(name, '')})" for name, kind in table["properties"].items()
        )

    def label_row(table: dict[str, Any]) -> list[Any]:
        labels = ", ".join([table["label"], *table["furtherLabels"]])
        return [labels, f"{table['count']:,}", table["key"], properties(table)]

    def relationship_row(table: dict[str, Any]) -> list[Any]:
        count = f"{table['count']:,}"
        return [table["type"], table["source"], table["target"], count, properties(table)]

    print_table(["label", "nodes", "key", "properties"], map(label_row, described["labels"]))
    print()
    print_table(
        ["type", "from", "to", "relationships", "properties"],
        map(relationship_row, described["relationships"]),
    )
    print(f"\nDerived data on disk: {described['derivedBytes'] / 1e6:.1f} MB")
    print(f"Shared-neighbors indexes, one per kind of clique asked for: {described['indexes']}")
    for work in described["unfinished"]:
        write(f"Unfinished: {work}")
