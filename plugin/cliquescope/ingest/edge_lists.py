"""Tables that say by themselves what they link: plain edge lists and adjacency matrices."""

import re
from dataclasses import replace

import polars as pl

from cliquescope.graph.columns import Kind
from cliquescope.graph.errors import LoadError
from cliquescope.graph.tables import EdgeTable
from cliquescope.ingest.formats.matrices import from_matrix
from cliquescope.ingest.graph_parts import Part
from cliquescope.ingest.header import SOURCE_NAMES, TARGET_NAMES, is_number_or_missing, squash
from cliquescope.ingest.kinds import attribute_column
from cliquescope.ingest.roles import StoredKinds, edge_table
from cliquescope.ingest.sheet import Sheet
from cliquescope.ingest.specs import GraphSpec
from cliquescope.ingest.spellings import MISSING


def matrix_parts(sheet: Sheet) -> list[Part]:
    """The nodes and links of a matrix that has the nodes' names above it and beside it."""
    first, *_ = sheet.columns
    names = sheet.columns[first]
    sheet = replace(
        sheet,
        options={"decimal": ".", **sheet.options} if sheet.separator == "," else sheet.options,
    )
    cells = pl.DataFrame(
        {str(at): attribute_column(sheet, name, Kind.FLOAT) for at, name in enumerate(names)}
    )
    weights = cells.cast(pl.Float64).fill_null(0).to_numpy()
    sheet.guess(None, "matrix", len(names), "it was taken for an adjacency matrix.")
    is_whole = (weights == weights.round()).all() and abs(weights).max() < 2**53
    parts = from_matrix(
        weights.astype(int) if is_whole else weights, sheet.origin.source, names=names
    )
    origins = (replace(part.sheet.origin, location=sheet.origin.location) for part in parts)
    return [
        part._replace(sheet=replace(part.sheet, origin=origin, notes=sheet.notes))
        for part, origin in zip(parts, origins, strict=True)
    ]


def _looks_like_matrix(columns: list[pl.Series]) -> bool:
    """Whether a table is a grid of numbers that does not say which nodes its columns are."""
    first, *others = columns
    if len(others) < 2 or len(first) < 2 or any(column.dtype != pl.String for column in columns):
        return False
    grid = columns if len(first) == len(columns) else others
    if len(grid) == len(first) > 2 and all(is_number_or_missing(column[0]) for column in grid):
        diagonal = (column[row] or "0" for row, column in enumerate(grid))
        if all(re.fullmatch(rf"0([.,]0*)?(e\+0+)?|{MISSING}", cell) for cell in diagonal):
            return True
    if not all(column[0] in ("0", "1") for column in others):
        return False
    has_names = first.is_unique().all() and not first.str.contains(r"^\d+$").any()
    has_rows = has_names or (len(first) == len(columns) and first.is_in(["0", "1"]).all())
    return has_rows and all(column.is_in(["0", "1"]).all() for column in others)


def edge_list_ends(sheet: Sheet) -> tuple[str, str]:
    """The columns that hold the sources and the targets of a plain edge list."""
    names = list(sheet.columns)
    if len(names) < 2:
        raise LoadError(
            f"{sheet.origin.source} has one column, but an edge list needs two",
            "set `separator` to the character between its cells.",
        )
    usual = [
        next((name for wanted in group for name in names if squash(name) == wanted), None)
        for group in (SOURCE_NAMES, TARGET_NAMES)
    ]
    if any(usual) and not all(usual) and any(squash(each) == "weight" for each in names[:2]):
        raise LoadError(
            f"{sheet.origin.source} has only one column of nodes, `{usual[0] or usual[1]}`"
        )
    if usual[0] and usual[1]:
        return usual[0], usual[1]
    if _looks_like_matrix(list(sheet.columns.values())):
        raise LoadError(
            f"{sheet.origin.source} looks like a matrix, and not like an edge list",
            "put the same names of nodes above it and in its first column, or save it as .mtx. "
            "If it is an edge list, head its ends `source` and `target`.",
        )
    if squash(names[0]) == "id":
        raise LoadError(
            f"{sheet.origin.source} looks like a table of nodes, and not like an edge list",
            "pass it to `load_nodes`, or draft a manifest with `cliquescope init`.",
        )
    return names[0], names[1]


def edge_list(sheet: Sheet, stored: StoredKinds, spec: GraphSpec) -> EdgeTable:
    """A plain edge list: `LINK` relationships between `Node`s, unless they are named."""
    names, label = list(sheet.columns), spec.label
    source, target = edge_list_ends(sheet)
    if sheet.separator == " " and str(next(iter(sheet.columns.get("column3", "")), ""))[:1] == "{":
        raise LoadError(
            f"{sheet.origin.place(0)}: the link's properties are a Python dict",
            "pass the NetworkX graph itself, or write it with data=False or data=['weight'].",
        )
    properties = {
        "weight" if name == "column3" or name.casefold() == "weight" else name: name
        for name in names
        if name not in (source, target)
    }
    if len(properties) < len(names) - 2:
        properties = {name: name for name in names if name not in (source, target)}
    table = edge_table(
        sheet,
        stored,
        type=spec.type or "LINK",
        source=("Left" if sheet.is_bipartite else label or "Node", source),
        target=("Right" if sheet.is_bipartite else label or "Node", target),
        properties=properties,
        kinds={},
        on_missing="create",
        key=spec.key,
        on_invalid=spec.on_invalid,
        optional=spec.on_missing == "skip",
    )
    return replace(
        table,
        lists_nodes=True,
        source=replace(table.source, key="id"),
        target=replace(table.target, key="id"),
    )
