"""Drafts a manifest from files, by looking for their keys and for columns that refer to them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import tomlkit

from cliquescope.core.errors import LoadError
from cliquescope.ingest.files import File, read_file
from cliquescope.ingest.formats import json_files
from cliquescope.ingest.formats.graph_csv import find_header
from cliquescope.ingest.formats.workbooks import sheet_names
from cliquescope.ingest.header import SOURCE_NAMES, TARGET_NAMES, squash
from cliquescope.ingest.kinds import attribute_column, key_column
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.sources import GRAPHS, JSON, NOT_DELIMITED, WORKBOOKS, read_table

_REFERS = 0.8
"""The share of a column's values that must be another table's keys."""
_MOST_ENTITIES = 5
_ID_NAME = re.compile(r"(?i)(^|[\W_])(id|key|code)$|[a-z]I[dD]$")
_NUMBER = r"^[+-]?\d+([.,]\d+)?$"


class _Reference(NamedTuple):
    """The table whose keys a column holds."""

    table: _Table
    share: float
    """How many of the column's distinct values are among those keys, from 0 to 1."""


@dataclass
class _Table:
    """A raw table, and what has been found out about it."""

    entry: dict[str, Any]
    name: str
    raw: RawTable
    label: str = ""
    references: dict[str, _Reference] = field(default_factory=dict)
    key: str | None = None

    @cached_property
    def size(self) -> int:
        return len(self.raw.origin.numbers)

    @cached_property
    def texts(self) -> dict[str, pl.Series]:
        """The columns that could hold keys."""
        found = {}
        for name in self.raw.columns:
            try:
                text = key_column(self.raw, name).cast(pl.String)
            except LoadError:
                continue
            if text.count() and not text.str.contains(r"^[+-]?\d*[.,]\d+$").all():
                found[name] = text
        return found

    @cached_property
    def distinct(self) -> dict[str, pl.Series]:
        return {name: text.drop_nulls().unique() for name, text in self.texts.items()}

    @cached_property
    def longest(self) -> dict[str, int]:
        return {
            name: int(values.str.len_chars().to_numpy().max())
            for name, values in self.distinct.items()
        }

    @cached_property
    def numeric(self) -> set[str]:
        return {
            name for name, values in self.distinct.items() if values.str.contains(_NUMBER).all()
        }


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) or ["item"]


def _label(name: str) -> str:
    """Make a label in the singular from a name, such as `Company` from `companies`."""
    telling = [word for word in _words(name) if word.lower() not in ("id", "name", "key", "code")]
    label = "".join(word.capitalize() for word in telling or _words(name))
    return re.sub(r"(?<![su])s$", "", re.sub(r"(?<!Mov)(?<!Ser)ies$", "y", label))


def _type(name: str) -> str:
    return "_".join(_words(name)).upper()


def _looks_like_data(raw: RawTable) -> bool:
    """Whether the header seems to be a row: column names are no numbers, and do not recur below."""
    return any(
        re.match(_NUMBER, name) or (column.dtype == pl.String and name in column)
        for name, column in raw.columns.items()
    )


def _tables(file: File, entry: dict[str, Any], options: ReadOptions) -> Iterator[_Table]:
    """Read a file's table, or one for each sheet of a workbook."""
    stem = Path(entry["file"]).name.split(".")[0]
    sheets = sheet_names(file) if file.suffix in WORKBOOKS and "sheet" not in options else []
    choices: Sequence[str | None] = sheets if len(sheets) > 1 else [None]
    for name in choices:
        own: Any = options | ({"sheet": name} if name else {})
        try:
            raw = read_table(file, own if "header" in own else own | {"header": True})
        except LoadError as error:
            if "two columns are named" not in error.problem:
                raise
            raw = read_table(file, own | {"header": False})
            first = [str(column[0]) for column in raw.columns.values()]
            numbered = [
                cell if first.count(cell) == 1 else f"{cell} {at}"
                for at, cell in enumerate(first, 1)
            ]
            own |= {"header": True, "columns": numbered}
            raw = read_table(file, own)
        if raw.separator and "header" not in options and _looks_like_data(raw):
            raw = read_table(file, options | ({"sheet": name} if name else {}) | {"header": False})
            own = own | {"columns": list(raw.layout), "header": False}
        yield _Table(entry | own, name or stem, raw)


def _best_key(table: _Table) -> str | None:
    ends = {*SOURCE_NAMES, *TARGET_NAMES}
    unique = [
        name
        for name, values in table.distinct.items()
        if len(values) == table.size and squash(name) not in ends
    ]
    first = next(iter(table.raw.columns))
    # Measurements and long text are often unique by chance.
    likely = [name for name in unique if _ID_NAME.search(name) or name == first]
    likely = likely or [
        name for name in unique if name not in table.numeric and table.longest[name] < 80
    ]
    return next(iter(likely), None)


def _reference(table: _Table, column: str, tables: list[_Table]) -> _Reference | None:
    """Find the table whose keys a column holds, if there is one.

    Small numbers are somebody's keys by chance, so for numbers the names must agree too.
    """
    found: dict[tuple[bool, float, int, int], _Reference] = {}
    name = squash(column)
    for other in tables:
        if other.key is None or (other is table and column == table.key):
            continue
        values = table.distinct[column]
        share = int(values.is_in(other.distinct[other.key].implode()).sum()) / len(values)
        named = squash(other.label) in name or (name == squash(other.key) and name != "id")
        is_end = name in {*SOURCE_NAMES, *TARGET_NAMES}
        large = len(values) > 50 and (values.str.len_chars() > 3).all()
        is_varied_text = column not in table.numeric and len(values) > 1
        if share >= _REFERS and (named or is_end or is_varied_text or large):
            rank = (named, share, -other.size, -len(found))
            found[rank] = _Reference(other, share)
    return found[max(found)] if found else None


def _coverage(table: _Table) -> list[str]:
    return [
        f"{share:.0%} of the values in `{name}` are keys of {other.label}."
        for name, (other, share) in table.references.items()
    ]


def _skipping(table: _Table) -> dict[str, str]:
    """Give the setting that skips rows, if some refer to no known node."""
    whole = all(
        share == 1 and not table.texts[name].has_nulls()
        for name, (_, share) in table.references.items()
    )
    return {} if whole else {"on_missing": "skip"}


def _readable(table: _Table, names: Sequence[str], notes: list[str]) -> list[str]:
    """Keep the columns that can be loaded, and add a note for each of the others."""
    kept = []
    for name in names:
        try:
            attribute_column(table.raw, name, None)
            kept.append(name)
        except LoadError as error:
            notes.append(f"Left out: {error.problem.split(': ', 1)[-1]}. To load it, {error.hint}")
    return kept


def _entries(table: _Table) -> Iterator[tuple[str, list[str], dict[str, Any]]]:
    """Yield the section, comments and settings of each entry that a table gets in the manifest."""
    references, notes = table.references, [f"{table.name}: {table.size:,} rows."]
    if table.raw.separator and "header" not in table.entry:
        notes.append("The first row is taken for the header. If it is data, set `columns`.")
    settings: dict[str, Any]
    rest = [name for name in table.raw.columns if name not in references and name != table.key]
    if table.key is None and len(references) == 2:
        source, target = ([other.label, name] for name, (other, _) in references.items())
        ends = {"source": source, "target": target, "properties": _readable(table, rest, notes)}
        settings = {"type": _type(table.name), **ends, **_skipping(table)}
        yield "edges", notes + _coverage(table), settings
        return
    entities = {
        name: {"label": other.label, "key": name} for name, (other, _) in references.items()
    }
    # The number of distinct values in each other column of text.
    variety = {
        name: len(table.distinct[name])
        for name in rest
        if name in table.distinct and name not in table.numeric
    }
    repeating = [name for name, count in variety.items() if 1 < count < table.size]
    repeating.sort(key=lambda name: -variety[name])
    if table.key is not None:
        notes.append(f"`{table.key}` differs in every row, so it is the key.")
        attributes = _readable(table, rest, notes)
        unscored = [name for name in attributes if variety.get(name, 0) > max(20, 0.9 * table.size)]
        if repeating:
            notes.append(f"These repeat, and could be nodes of their own: {', '.join(repeating)}.")
        settings = {"label": table.label, "key": table.key, "attributes": attributes}
        if unscored:
            settings["unscored"] = unscored
        yield "nodes", notes, settings
        links = [(table.key, name) for name in entities]
        entities[table.key] = {"label": table.label, "key": table.key}
        notes = []
    else:
        notes.append("No column is a key, so each row links the things that it names.")
        if len(entities) < 3:
            for name in repeating[: max(0, _MOST_ENTITIES - len(entities))]:
                entities[name] = {"label": _label(name), "key": name, "key_name": "name"}
        links = list(combinations(entities, 2))
    if links:
        listed = [
            {"type": f"HAS_{_type(other)}", "source": one, "target": other} for one, other in links
        ]
        settings = {**_skipping(table), "links": listed, "entities": entities}
        yield "tables", notes + _coverage(table), settings
    elif table.key is None:
        note = f"{table.entry['file']} has no key and refers to no other file, so it is left out."
        yield "", [note], {}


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
    """Write an entry as TOML, below its notes. One without a name is only its notes."""
    entities = settings.pop("entities", {})
    text = "".join("# " + re.sub(r"[\x00-\x1f\x7f]", " ", note) + "\n" for note in notes)
    for title, entries in ((f"[[{name}]]", settings), ("\n[tables.entities]", entities)):
        if entries and name:
            text += f"{title}\n" + "".join(
                f"{tomlkit.key(key).as_string()} = {tomlkit.item(_written(value)).as_string()}\n"
                for key, value in entries.items()
            )
    return text


def draft_manifest(paths: Sequence[Path], folder: Path, options: ReadOptions) -> str:
    """Write the text of a manifest for these files. File names in it are relative to `folder`."""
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
        while any(other.label == table.label for other in tables if other is not table):
            table.label += "2"
    # A file of links may have a column that is unique by chance, and must not be taken for nodes.
    for table in sorted(tables, key=lambda table: (len(table.raw.columns), table.size)):
        found = {name: _reference(table, name, tables) for name in table.distinct}
        key_refers = table.key and found[table.key]
        if key_refers and sum(map(bool, found.values())) >= 2 and len(table.raw.columns) <= 4:
            table.key = None
    sections = [
        "# A draft: check its labels, keys and links. Then run `cliquescope load DB THIS_FILE`.\n"
    ]
    for table in tables:
        found = {
            name: _reference(table, name, tables) for name in table.distinct if name != table.key
        }
        table.references = {name: reference for name, reference in found.items() if reference}
        if not table.references and _is_edge_list(table):
            note = f"{table.name}: an edge list of {table.size:,} rows."
            sections.append(_section("graphs", [note], table.entry))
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
    names = {squash(name) for name in table.raw.columns}
    if names & {*SOURCE_NAMES} and names & {*TARGET_NAMES} and len(names) <= 4:
        return True
    ends = [table.distinct.get(name) for name in list(table.raw.columns)[:2]]
    if table.key is not None or len(names) not in (2, 3):
        return False
    sources, targets = ends
    if sources is None or targets is None:
        return False
    return bool(sources.is_in(targets.implode()).any())
