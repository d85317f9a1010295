"""Drafts a manifest from files, by looking for their keys and for columns that refer to them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import tomlkit

from cliquescope.graph.errors import LoadError
from cliquescope.ingest.files import File, read_file
from cliquescope.ingest.formats import json_files
from cliquescope.ingest.formats.graph_csv import find_header
from cliquescope.ingest.formats.workbooks import sheet_names
from cliquescope.ingest.header import SOURCE_NAMES, TARGET_NAMES, squash
from cliquescope.ingest.kinds import attribute_column, key_column
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.sheet import Sheet
from cliquescope.ingest.sources import GRAPHS, JSON, NOT_DELIMITED, WORKBOOKS, read_sheet

_REFERS = 0.8
"""The share of a column's values that must be another table's keys."""
_MOST_ENTITIES = 5
_ID_NAME = re.compile(r"(?i)(^|[\W_])(id|key|code)$|[a-z]I[dD]$")
_NUMBER = r"^[+-]?\d+([.,]\d+)?$"


@dataclass
class _Table:
    entry: dict[str, Any]
    name: str
    sheet: Sheet
    label: str = ""
    references: dict[str, tuple["_Table", float]] = field(default_factory=dict)
    key: str | None = None

    @cached_property
    def size(self) -> int:
        return len(self.sheet.origin.numbers)

    @cached_property
    def texts(self) -> dict[str, pl.Series]:
        """The columns that could hold keys."""
        found = {}
        for name in self.sheet.columns:
            try:
                text = key_column(self.sheet, name).cast(pl.String)
            except LoadError:
                continue
            if text.count() and not text.str.contains(r"^[+-]?\d*[.,]\d+$").all():
                found[name] = text
        return found

    @cached_property
    def distinct(self) -> dict[str, pl.Series]:
        return {name: each.drop_nulls().unique() for name, each in self.texts.items()}

    @cached_property
    def longest(self) -> dict[str, int]:
        return {
            name: int(each.str.len_chars().to_numpy().max()) for name, each in self.distinct.items()
        }

    @cached_property
    def numeric(self) -> set[str]:
        return {name for name, each in self.distinct.items() if each.str.contains(_NUMBER).all()}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) or ["item"]


def _label(name: str) -> str:
    words = [
        each for each in _words(name) if each.lower() not in ("id", "name", "key", "code")
    ] or _words(name)
    label = "".join(each.capitalize() for each in words)
    return re.sub(r"(?<![su])s$", "", re.sub(r"(?<!Mov)(?<!Ser)ies$", "y", label))


def _type(name: str) -> str:
    return "_".join(_words(name)).upper()


def _looks_like_data(sheet: Sheet) -> bool:
    """Column names are no numbers, and do not recur below."""
    return any(
        re.match(_NUMBER, name) or (column.dtype == pl.String and name in column)
        for name, column in sheet.columns.items()
    )


def _tables(file: File, entry: dict[str, Any], options: ReadOptions) -> Iterator[_Table]:
    stem = Path(entry["file"]).name.split(".")[0]
    sheets = sheet_names(file) if file.suffix in WORKBOOKS and "sheet" not in options else []
    for name in sheets if len(sheets) > 1 else [None]:
        own: Any = options | ({"sheet": name} if name else {})
        try:
            sheet = read_sheet(file, own if "header" in own else own | {"header": True})
        except LoadError as error:
            if "two columns are named" not in error.problem:
                raise
            sheet = read_sheet(file, own | {"header": False})
            first = [str(each[0]) for each in sheet.columns.values()]
            numbered = [
                cell if first.count(cell) == 1 else f"{cell} {at}"
                for at, cell in enumerate(first, 1)
            ]
            own |= {"header": True, "columns": numbered}
            sheet = read_sheet(file, own)
        if sheet.separator and "header" not in options and _looks_like_data(sheet):
            sheet = read_sheet(
                file, options | ({"sheet": name} if name else {}) | {"header": False}
            )
            own = own | {"columns": list(sheet.layout), "header": False}
        yield _Table(entry | own, name or stem, sheet)


def _best_key(table: _Table) -> str | None:
    ends = {*SOURCE_NAMES, *TARGET_NAMES}
    unique = [
        name
        for name, each in table.distinct.items()
        if len(each) == table.size and squash(name) not in ends
    ]
    first = next(iter(table.sheet.columns))
    # Measurements and long text are often unique by chance.
    likely = [name for name in unique if _ID_NAME.search(name) or name == first]
    likely = likely or [
        name for name in unique if name not in table.numeric and table.longest[name] < 80
    ]
    return next(iter(likely), None)


def _reference(table: _Table, column: str, tables: list[_Table]) -> tuple[_Table, float] | None:
    """Small numbers are somebody's keys by chance, so for numbers the names must agree too."""
    found: list[tuple[bool, float, int, int, _Table]] = []
    name = squash(column)
    for other in tables:
        if other.key is None or (other is table and column == table.key):
            continue
        values = table.distinct[column]
        share = int(values.is_in(other.distinct[other.key].implode()).sum()) / len(values)
        named = squash(other.label) in name or (name == squash(other.key) and name != "id")
        is_end = name in {*SOURCE_NAMES, *TARGET_NAMES}
        large = len(values) > 50 and (values.str.len_chars() > 3).all()
        if share >= _REFERS and (
            named or is_end or (column not in table.numeric and len(values) > 1) or large
        ):
            found.append((named, share, -other.size, -len(found), other))
    return (max(found)[-1], max(found)[1]) if found else None


def _coverage(table: _Table) -> list[str]:
    return [
        f"{share:.0%} of the values in `{name}` are keys of {other.label}."
        for name, (other, share) in table.references.items()
    ]


def _skipping(table: _Table) -> dict[str, str]:
    whole = all(
        share == 1 and not table.texts[name].has_nulls()
        for name, (_, share) in table.references.items()
    )
    return {} if whole else {"on_missing": "skip"}


def _readable(table: _Table, names: Sequence[str], notes: list[str]) -> list[str]:
    kept = []
    for name in names:
        try:
            attribute_column(table.sheet, name, None)
            kept.append(name)
        except LoadError as error:
            notes.append(f"Left out: {error.problem.split(': ', 1)[-1]}. To load it, {error.hint}")
    return kept


def _entries(table: _Table) -> Iterator[tuple[str, list[str], dict[str, Any]]]:
    """Each entry's section, comments and settings."""
    references, notes = table.references, [f"{table.name}: {table.size:,} rows."]
    if table.sheet.separator and "header" not in table.entry:
        notes.append("The first row is taken for the header. If it is data, set `columns`.")
    rest = [name for name in table.sheet.columns if name not in references and name != table.key]
    if table.key is None and len(references) == 2:
        source, target = ([other.label, name] for name, (other, _) in references.items())
        ends = {"source": source, "target": target, "properties": _readable(table, rest, notes)}
        yield (
            "edges",
            notes + _coverage(table),
            {"type": _type(table.name), **ends, **_skipping(table)},
        )
        return
    entities = {
        name: {"label": other.label, "key": name} for name, (other, _) in references.items()
    }
    repeating = sorted(
        (
            name
            for name in rest
            if name in table.distinct
            and name not in table.numeric
            and 1 < len(table.distinct[name]) < table.size
        ),
        key=lambda name: -len(table.distinct[name]),
    )
    if table.key is not None:
        notes.append(f"`{table.key}` differs in every row, so it is the key.")
        attributes = _readable(table, rest, notes)
        unscored = [
            name
            for name in attributes
            if name in table.distinct
            and name not in table.numeric
            and len(table.distinct[name]) > max(20, 0.9 * table.size)
        ]
        notes += [f"These repeat, and could be nodes of their own: {', '.join(repeating)}."] * bool(
            repeating
        )
        yield (
            "nodes",
            notes,
            {
                "label": table.label,
                "key": table.key,
                "attributes": attributes,
                **({"unscored": unscored} if unscored else {}),
            },
        )
        links = [(table.key, name) for name in entities]
        entities[table.key] = {"label": table.label, "key": table.key}
        notes = []
    else:
        notes.append("No column is a key, so each row links the things that it names.")
        for name in (
            repeating[: max(0, _MOST_ENTITIES - len(entities))] if len(entities) < 3 else ()
        ):
            entities[name] = {"label": _label(name), "key": name, "key_name": "name"}
        links = [
            (one, other) for at, one in enumerate(entities) for other in list(entities)[at + 1 :]
        ]
    if links:
        listed = [
            {"type": f"HAS_{_type(other)}", "source": one, "target": other} for one, other in links
        ]
        yield (
            "tables",
            notes + _coverage(table),
            {**_skipping(table), "links": listed, "entities": entities},
        )
    elif table.key is None:
        yield (
            "",
            [f"{table.entry['file']} has no key and refers to no other file, so it is left out."],
            {},
        )


def _is_graph(file: File, options: ReadOptions) -> bool:
    if file.suffix in JSON:
        return json_files.graph(*json_files.read_values(file, options), options) is not None
    return file.suffix in GRAPHS


def _written(value: Any) -> Any:
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update(value)
        return inline
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_written, value))
        return array.multiline(len(array.as_string()) > 80)
    return value


def _section(name: str, notes: list[str], settings: dict[str, Any]) -> str:
    entities = settings.pop("entities", {})
    text = "".join("# " + re.sub(r"[\x00-\x1f\x7f]", " ", note) + "\n" for note in notes)
    for title, entries in ((f"[[{name}]]", settings), ("\n[tables.entities]", entities)):
        if entries and name:
            text += f"{title}\n" + "".join(
                f"{tomlkit.key(key).as_string()} = {tomlkit.item(_written(each)).as_string()}\n"
                for key, each in entries.items()
            )
    return text


def draft_manifest(paths: Sequence[Path], folder: Path, options: ReadOptions) -> str:
    """File names in it are relative to `folder`."""
    tables: list[_Table] = []
    graphs: list[str] = []
    has_parts = False
    for path in paths:
        file, name = read_file(path), Path(os.path.relpath(path, folder)).as_posix()
        header = None if file.suffix in NOT_DELIMITED else find_header(file, options)
        has_parts = header.is_alone if header else has_parts and file.suffix not in NOT_DELIMITED
        if header or has_parts or _is_graph(file, options):
            graphs.append(name)
        else:
            tables += _tables(file, {"file": name}, options)
    for table in tables:
        table.label, table.key = _label(table.name), _best_key(table)
        while any(each.label == table.label for each in tables if each is not table):
            table.label += "2"
    # A file of links may have a column that is unique by chance, and must not be taken for nodes.
    for table in sorted(tables, key=lambda each: (len(each.sheet.columns), each.size)):
        found = {name: _reference(table, name, tables) for name in table.distinct}
        if (
            table.key
            and found[table.key]
            and sum(map(bool, found.values())) >= 2
            and len(table.sheet.columns) <= 4
        ):
            table.key = None
    sections = [
        "# A draft: check its labels, keys and links. Then run `cliquescope load DB THIS_FILE`.\n"
    ]
    for table in tables:
        found = {
            name: _reference(table, name, tables) for name in table.distinct if name != table.key
        }
        table.references = {name: each for name, each in found.items() if each}
        if not table.references and _is_edge_list(table):
            sections.append(
                _section(
                    "graphs", [f"{table.name}: an edge list of {table.size:,} rows."], table.entry
                )
            )
        else:
            sections += [
                _section(name, notes, table.entry | settings)
                for name, notes, settings in _entries(table)
            ]
    if graphs:
        sections.append(
            _section("graphs", ["These say themselves what they hold."], {"file": graphs})
        )
    return "\n".join(sections)


def _is_edge_list(table: _Table) -> bool:
    names = {squash(each) for each in table.sheet.columns}
    if names & {*SOURCE_NAMES} and names & {*TARGET_NAMES} and len(names) <= 4:
        return True
    ends = [table.distinct.get(each) for each in list(table.sheet.columns)[:2]]
    return (
        table.key is None
        and len(names) in (2, 3)
        and ends[0] is not None
        and ends[1] is not None
        and bool(ends[0].is_in(ends[1].implode()).any())
    )
