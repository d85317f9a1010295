"""Tables that say by themselves what they link: plain edge lists and adjacency matrices."""

import re
from dataclasses import replace

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import EdgeTable
from cliquescope.core.values.columns import Kind
from cliquescope.ingest.formats.matrices import from_matrix
from cliquescope.ingest.graph_parts import GraphPart
from cliquescope.ingest.header import SOURCE_NAMES, TARGET_NAMES, is_number_or_missing, squash
from cliquescope.ingest.kinds import attribute_column
from cliquescope.ingest.parsers import MISSING
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.roles import StoredKinds, edge_table
from cliquescope.ingest.specs import GraphSpec


def matrix_parts(raw: RawTable) -> list[GraphPart]:
    """The nodes and links of a matrix that has the nodes' names above it and beside it."""
    first, *_ = raw.columns
    names = raw.columns[first]
    raw = replace(
        raw,
        options={"decimal": ".", **raw.options} if raw.separator == "," else raw.options,
    )
    cells = pl.DataFrame(
        {str(at): attribute_column(raw, name, Kind.FLOAT) for at, name in enumerate(names)}
    )
    weights = cells.cast(pl.Float64).fill_null(0).to_numpy()
    raw.guess(None, "matrix", len(names), "it was taken for an adjacency matrix.")
    is_whole = (weights == weights.round()).all() and abs(weights).max() < 2**53
    parts = from_matrix(
        weights.astype(int) if is_whole else weights, raw.origin.source, names=names
    )
    origins = (replace(part.raw.origin, location=raw.origin.location) for part in parts)
    return [
        part._replace(raw=replace(part.raw, origin=origin, notes=raw.notes))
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


def edge_list_ends(raw: RawTable) -> tuple[str, str]:
    """The columns that hold the sources and the targets of a plain edge list."""
    names = list(raw.columns)
    if len(names) < 2:
        raise LoadError(
            f"{raw.origin.source} has one column, but an edge list needs two",
            "set `separator` to the character between its cells.",
        )
    source, target = (
        next((name for wanted in usual for name in names if squash(name) == wanted), None)
        for usual in (SOURCE_NAMES, TARGET_NAMES)
    )
    if source and target:
        return source, target
    if (source or target) and any(squash(name) == "weight" for name in names[:2]):
        raise LoadError(f"{raw.origin.source} has only one column of nodes, `{source or target}`")
    if _looks_like_matrix(list(raw.columns.values())):
        raise LoadError(
            f"{raw.origin.source} looks like a matrix, and not like an edge list",
            "put the same names of nodes above it and in its first column, or save it as .mtx. "
            "If it is an edge list, head its ends `source` and `target`.",
        )
    if squash(names[0]) == "id":
        raise LoadError(
            f"{raw.origin.source} looks like a table of nodes, and not like an edge list",
            "pass it to `load_nodes`, or draft a manifest with `cliquescope init`.",
        )
    return names[0], names[1]


def edge_list(raw: RawTable, stored: StoredKinds, spec: GraphSpec) -> EdgeTable:
    """Read a plain edge list, as `LINK` relationships between `Node`s unless they are named."""
    names, label = list(raw.columns), spec.label
    source, target = edge_list_ends(raw)
    if raw.separator == " ":
        third_cell = next(iter(raw.columns.get("column3", "")), "")
        if str(third_cell).startswith("{"):
            raise LoadError(
                f"{raw.origin.place(0)}: the link's properties are a Python dict",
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
        raw,
        stored,
        type=spec.type or "LINK",
        source=("Left" if raw.is_bipartite else label or "Node", source),
        target=("Right" if raw.is_bipartite else label or "Node", target),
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
        source=replace(table.source, key="id").compact(),
        target=replace(table.target, key="id").compact(),
    )
