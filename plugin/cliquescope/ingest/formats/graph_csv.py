"""CSV whose header gives the columns their roles: that of neo4j-admin, Gremlin and APOC."""

import re
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from bs4.dammit import EncodingDetector

from cliquescope.graph.columns import Kind
from cliquescope.graph.errors import LoadError
from cliquescope.ingest.files import File
from cliquescope.ingest.graph_parts import KINDS, Field, Links, Nodes, Part
from cliquescope.ingest.kinds import key_column
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.records import decode, split_records
from cliquescope.ingest.sheet import Sheet, text_sheet

_MARK = re.compile(r'(?i):(START_)?ID\b|(^|\W)~(id|from)\b|^"?_id"?\W"?_labels\b')
_CELL = re.compile(
    r"(?P<name>.*?)(:(?P<type>\w+)(?P<list>\[\])?(\((?P<space>[^)]*)\))?(?P<list2>\[\])?(?P<options>\{.*\})?)?",
    re.DOTALL,
)
_ROLES = {"~id": "id", "~label": "label", "~from": "start_id", "~to": "end_id"}
_APOC_ROLES = {
    "_id": "id",
    "_labels": "label",
    "_start": "start_id",
    "_end": "end_id",
    "_type": "type",
}
_HEAD_BYTES = 1 << 16


class Header(NamedTuple):
    cells: list[str]
    separator: str
    is_alone: bool
    """Whether the file has no rows, which are then in the files after it."""


def find_header(file: File, options: ReadOptions) -> Header | None:
    encoding = options.get("encoding")
    encoding = encoding or EncodingDetector.strip_byte_order_mark(file.data[:4])[1]
    start = file.data[:_HEAD_BYTES]
    if not encoding and len(file.data) > _HEAD_BYTES:
        start = start.rpartition(b"\n")[0] or start
    head = decode(file._replace(data=start), encoding, cut=True)[0]
    line, _, rest = head.lstrip().partition("\n")
    if not _MARK.search(line) or line.startswith(("#", "%")):
        return None
    separator = options.get("separator", "").replace("\\t", "\t") or max(",;|\t", key=line.count)
    cells = [each.strip() for each in split_records(line, separator, file.name)["cells"][0]]
    return Header(cells, separator, not rest.strip())


def read_graph_csv(
    file: File, header: Header, has_header: bool, options: ReadOptions
) -> list[Part]:
    names = [
        cell + " " * header.cells[:place].count(cell) for place, cell in enumerate(header.cells)
    ]
    fixed: ReadOptions = {"columns": names, "header": has_header, "separator": header.separator}
    sheet = text_sheet(file, {"decimal": ".", **options, **fixed}, (), is_bare=True)
    is_apoc = "_labels" in names
    roles: dict[str, re.Match[str]] = {}
    fields = []
    for column in sheet.columns:
        cell = _CELL.fullmatch(column.strip())
        assert cell
        kind = (cell["type"] or "string").lower()
        role = (_APOC_ROLES if is_apoc else _ROLES).get(cell[0], kind)
        if role in ("id", "start_id", "end_id", "label", "type"):
            if role in roles and role != "label":
                raise LoadError(
                    f"{file.name} has several {role.upper()} columns",
                    "use a manifest, with a composite `key`.",
                )
            roles[role if role not in roles else f"label {column}"] = cell
        elif role != "ignore":
            listed = cell["list"] or cell["list2"] or cell["space"] == "set"
            known = kind in KINDS or not is_apoc
            fields.append(
                Field(
                    cell["name"] if known else cell[0],
                    column,
                    None if is_apoc else Kind.SET if listed else KINDS.get(kind),
                )
            )
    sheet = replace(
        sheet, options={"set_separator": ";", **sheet.options} if not is_apoc else sheet.options
    )
    parts: list[Part] = []
    if "start_id" in roles and "end_id" in roles:
        own = sheet.filter(sheet.columns["_start"].is_not_null()) if is_apoc else sheet
        start, end, kind_cell = (
            roles["start_id"],
            roles["end_id"],
            roles.get("type") or roles.get("label"),
        )
        types = kind_cell and own.columns[kind_cell[0]]
        parts.append(
            Links(
                own,
                fields,
                own.columns[start[0]],
                own.columns[end[0]],
                types,
                start["space"],
                end["space"],
            )
        )
        if not is_apoc:
            return parts
        sheet = sheet.filter(sheet.columns["_start"].is_null())
    if "id" not in roles:
        raise LoadError(f"{file.name} has neither an id column nor a start and an end")
    return [_nodes(sheet, fields, roles, ":" if is_apoc else ";"), *parts]


def _nodes(
    sheet: Sheet, fields: list[Field], roles: dict[str, re.Match[str]], separator: str
) -> Nodes:
    cell = roles["id"]
    whole = re.search(r"id-type\s*:\s*(int|long)", cell["options"] or "")
    ids = key_column(sheet, cell[0], Kind.INTEGER if whole else None)
    listed = [
        sheet.columns[each[0]].fill_null("")
        for role, each in roles.items()
        if role.startswith("label")
    ]
    labels = (
        pl.select(pl.concat_str(listed, separator=separator)).to_series().str.split(separator)
        if listed
        else None
    )
    return Nodes(sheet, fields, ids, labels, cell["space"], cell["name"] if cell["type"] else "")
