"""CSV whose header gives the columns their roles: that of neo4j-admin, Gremlin and APOC."""

import datetime as dt
import io
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.values.columns import Kind, column_of, objects
from cliquescope.core.values.object_text import read_each
from cliquescope.core.values.objects import Point
from cliquescope.ingest import parsers
from cliquescope.ingest.delimited import text_table
from cliquescope.ingest.files import File
from cliquescope.ingest.graph_parts import KINDS, Field, GraphPart, Links, Nodes
from cliquescope.ingest.kinds import Misfits, key_column, refusal
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.records import find_separator, leading_rows, split_records
from cliquescope.ingest.text import encoding_of, pieces

_MARK = re.compile(r'(?i):(START_)?ID\b|(^|\W)~(id|from)\b|^"?_id"?\W"?_labels\b')
_ADMIN_HEADER = re.compile(r"(?m)^[^#%\n]*:(START_)?ID(\(\w*\))?[,;\t].*:(LABEL|END_ID)\b")
_CELL = re.compile(
    r"(?P<name>.*?)(:(?P<type>\w+)(?P<list>\[\])?(\((?P<space>[^)]*)\))?(?P<list2>\[\])?"
    r"(?P<options>\{[^{}]*\})?)?",
    re.DOTALL,
)
_TYPED_ID = re.compile(r"(?i)(.*:(?:START_|END_)?ID(?:\([^)]*\))?):(int|long)")
_ROLES = {"~id": "id", "~label": "label", "~from": "start_id", "~to": "end_id"}
_APOC_ROLES = {
    "_id": "id",
    "_labels": "label",
    "_start": "start_id",
    "_end": "end_id",
    "_type": "type",
}
_NEO4J_KINDS = {"localdatetime": Kind.DATETIME, "localtime": Kind.TIME}
_APOC_TYPES = (*KINDS, *_NEO4J_KINDS, "date", "datetime", "time", "point", "duration")
_HAS_ZONE = r":\d\d[\d.]*([Z\[]|[+-]\d)"
_HEAD_CHARACTERS = 1 << 12


class Header(NamedTuple):
    cells: list[str]
    separator: str
    is_alone: bool
    """Whether the file has no rows, which are then in the files after it."""


def find_header(file: File, options: ReadOptions) -> Header | None:
    """Give a file's header if it assigns roles, as `:ID` or `~from` do, and otherwise None."""
    encoding = options.get("encoding") or encoding_of(file)
    head = next(pieces(io.BytesIO(file.data), file.name, encoding, _HEAD_CHARACTERS), "")
    line, _, rest = head.lstrip().partition("\n")
    if not _MARK.search(line) or line.startswith(("#", "%")):
        if below := _ADMIN_HEADER.search(rest):
            number = head.count("\n") - rest.count("\n", below.start()) + 1
            raise LoadError(
                f"{file.name}, line {number}: this header is not the file's first line",
                "remove the lines above it.",
            )
        return None
    separator = find_separator(line, ".csv", options)
    (cells,) = leading_rows(next(split_records([line], separator, file.name)), 1)
    return Header(cells, separator, not rest.strip() and len(head) < _HEAD_CHARACTERS)


class _Column(NamedTuple):
    """A cell of the header, such as `code:ID(Airport){label:Hub}`."""

    cell: str
    name: str
    role: str
    """A type, such as `int`, or a role, such as `start_id`."""
    is_list: bool
    space: str | None
    options: dict[str, str]

    @classmethod
    def of(cls, cell: str, is_apoc: bool) -> _Column:
        found = _CELL.fullmatch(_TYPED_ID.sub(r"\1{id-type:\2}", cell.rstrip("\0")))
        assert found
        default_role = "" if is_apoc else "string"
        name, role = found["name"], (found["type"] or default_role).lower()
        if special := (_APOC_ROLES if is_apoc else _ROLES).get(name):
            name, role = "", special
        elif is_apoc and role not in _APOC_TYPES:
            name, role = found[0], ""
        pairs = (option.partition(":") for option in (found["options"] or "{}")[1:-1].split(","))
        options = {key.strip().lower(): value.strip(" '\"") for key, _, value in pairs if value}
        is_list = bool(found["list"] or found["list2"]) or found["space"] == "set"
        return cls(cell, name, role, is_list, found["space"], options)

    def ids(self, raw: RawTable) -> pl.Series:
        is_whole = self.options.get("id-type", "").lower() in ("int", "long")
        return key_column(raw, self.cell, Kind.INTEGER if is_whole else None)


def read_graph_csv(
    file: File, header: Header, has_header: bool, options: ReadOptions
) -> list[GraphPart]:
    """Read a file's nodes or links, or both if APOC wrote it.

    Without `has_header`, the header came from an earlier file.
    """
    names = [cell + "\0" * header.cells[:at].count(cell) for at, cell in enumerate(header.cells)]
    fixed: ReadOptions = {"columns": names, "header": has_header, "separator": header.separator}
    raw = text_table(file, {"decimal": ".", **options, **fixed, "verbatim": True}, names[:1])
    is_apoc = any(name in ("_labels", "_labels:label") for name in names)
    is_gremlin = bool({"~id", "~from"} & {*names})
    roles: dict[str, list[_Column]] = {}
    fields = []
    for column in (_Column.of(name, is_apoc) for name in raw.columns):
        if column.role in ("id", "start_id", "end_id", "label", "type"):
            roles.setdefault(column.role, []).append(column)
            if len(roles[column.role]) > 1 and column.role != "label":
                raise LoadError(
                    f"{file.name} has several {column.role.upper()} columns",
                    "use a manifest, with a composite `key`.",
                )
        elif column.role != "ignore":
            values, kind = _read_typed(raw, column, is_apoc, is_gremlin)
            raw = replace(raw, columns=raw.columns | {column.cell: values})
            fields.append(Field(column.name, column.cell, kind))
    parts: list[GraphPart] = []
    if "start_id" in roles and "end_id" in roles:
        (start,), (end,) = roles["start_id"], roles["end_id"]
        is_link = raw.columns[start.cell].is_not_null() | (not is_apoc)
        own, named = raw.filter(is_link), roles.get("type") or roles.get("label")
        types = own.columns[named[0].cell] if named else None
        parts.append(
            Links(own, fields, start.ids(own), end.ids(own), types, start.space, end.space)
        )
        if not is_apoc:
            return parts
        raw = raw.filter(~is_link)
    if "id" not in roles:
        raise LoadError(f"{file.name} has neither an id column nor a start and an end")
    (key,) = roles["id"]
    separator = ":" if is_apoc else options.get("set_separator", ";")
    cells = [raw.columns[column.cell].fill_null("") for column in roles.get("label", ())]
    if "label" in key.options:
        cells.insert(0, pl.repeat(key.options["label"], len(raw.origin.numbers), eager=True))
    labels = pl.select(pl.concat_str(cells, separator=separator)).to_series() if cells else None
    lists = None if labels is None else labels.str.split(separator)
    main = key.options.get("label")
    return [Nodes(raw, fields, key.ids(raw), lists, key.space, key.name, main), *parts]


def _read_typed(
    raw: RawTable, column: _Column, is_apoc: bool, is_gremlin: bool
) -> tuple[pl.Series, Kind | None]:
    """A property's cells, read as far as the header's type and options say, and their kind."""
    cells, kind = raw.columns[column.cell], KINDS.get(column.role)
    if is_apoc and (column.is_list or kind is None):  # It writes lists and points as JSON.
        return cells, None
    separator = raw.options.get("set_separator", ";")
    read: Callable[[str], Any]
    if column.is_list and kind in (Kind.INTEGER, Kind.FLOAT):
        number = int if kind is Kind.INTEGER else float
        read, kind = (
            lambda cell: list(map(number, cell.strip(separator).split(separator))),
            Kind.NUMBERS,
        )
    elif column.is_list:
        return parsers.sets(cells, separator, escaped=is_gremlin), Kind.SET
    elif column.role == "point":
        system = {name: value for name, value in column.options.items() if name in ("crs", "srid")}
        read, kind = partial(Point.parse, system=system), Kind.POINT
    elif column.role in ("datetime", "time") and not is_gremlin:
        if "timezone" not in column.options and not cells.str.contains(_HAS_ZONE).any():
            return cells, None
        kind = Kind.INSTANT if column.role == "datetime" else Kind.ZONED_TIME
        zone = _zone(column.options.get("timezone", "Z"), raw)
        zoned = read_each(cells, partial(_with_offset, kind=kind, zone=zone))
        return pl.Series(zoned, dtype=pl.String).fill_null(cells), kind
    else:
        return cells, kind or _NEO4J_KINDS.get(column.role)
    values = read_each(cells, read)
    is_unread = pl.Series([value is None for value in values], dtype=pl.Boolean)
    misfits = cells.is_not_null() & is_unread
    if misfits.any():
        raise refusal(raw, [Misfits(column.cell, misfits, kind)], may_skip=False)
    return (objects(values) if kind is Kind.NUMBERS else column_of(values)), None


def _zone(name: str, raw: RawTable) -> dt.tzinfo:
    try:
        is_offset = name.startswith(("+", "-")) or name == "Z"
        zone = dt.time.fromisoformat(f"00:00{name}").tzinfo if is_offset else ZoneInfo(name)
    except ValueError, OSError, ZoneInfoNotFoundError:
        raise LoadError(f"{raw.origin.source}: there is no time zone {name!r}") from None
    assert zone
    return zone


def _with_offset(cell: str, kind: Kind, zone: dt.tzinfo) -> str:
    """Spell a cell with its offset. Its own, or its `[Region/City]`, comes before the header's."""
    text, _, region = cell.removesuffix("]").partition("[")
    if kind is Kind.ZONED_TIME:
        moment = dt.datetime.combine(dt.date.today(), dt.time.fromisoformat(text))
    else:
        moment = dt.datetime.fromisoformat(text)
    if moment.tzinfo:
        return text
    try:
        offset = moment.replace(tzinfo=ZoneInfo(region) if region else zone).strftime("%z")
    except OSError, ZoneInfoNotFoundError:
        raise ValueError(cell) from None
    return text + offset if ":" in text else moment.isoformat() + offset
