"""NetworkX graphs and scipy matrices, and the GML and Matrix Market files that those read."""

import io
import re
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from cliquescope.graph.errors import LoadError
from cliquescope.graph.tables import Origin
from cliquescope.ingest.files import File
from cliquescope.ingest.graph_parts import Field, Links, Nodes, Part, loose_links, loose_nodes
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.records import decode
from cliquescope.ingest.sheet import Sheet

_MAX_NODES = 50_000_000
_LOOSE_REALS = re.compile(r'(?P<text>"[^"]*")|(?<=\s)[+-]?(\d+[eE][+-]?\d+|Inf|NaN)(?=[\s\]])')


def from_networkx(graph: Any, name: str, options: ReadOptions, as_text: bool = False) -> list[Part]:
    ids = {
        node: node if not as_text and isinstance(node, int | str | np.integer) else str(node)
        for node in graph
    }
    for spelling, count in Counter(map(str, ids.values())).most_common(1):
        if count > 1:
            raise LoadError(f"{name} has several nodes that are spelt {spelling}", "relabel them.")
    edges = list(graph.edges(data=True))
    ends = [[ids[each[end]] for each in edges] for end in (0, 1)]
    node_origin, link_origin = (
        Origin.numbered(name, len(ids), "node"),
        Origin.numbered(name, len(edges), "edge"),
    )
    return [
        loose_nodes(list(ids.values()), None, list(graph.nodes.values()), node_origin, options),
        loose_links(ends[0], ends[1], None, [each[2] for each in edges], link_origin, options),
    ]


def _strict_real(found: re.Match[str]) -> str:
    """igraph writes 1e-05 and Inf, where the format has 1.e-05 and INF."""
    return found["text"] or re.sub(r"(?<=\d)E", ".E", found[0].upper())


def read_gml(file: File, options: ReadOptions) -> list[Part]:
    import networkx as nx

    text = decode(file, options.get("encoding"))[0].encode("ascii", "xmlcharrefreplace").decode()
    # So that every edge is kept as it is written.
    text = re.sub(r"\bgraph\s*\[", r"\g<0> directed 1 multigraph 1 ", text, count=1)
    text = _LOOSE_REALS.sub(_strict_real, text)
    try:
        graph = nx.parse_gml(text, label=None)
    except RecursionError:
        raise LoadError(f"{file.name} nests too deep") from None
    except (nx.NetworkXError, TypeError, ValueError, AttributeError, IndexError) as error:
        cause = re.sub(r"at \((\d+), \d+\)", r"in line \1", str(error))
        raise LoadError(f"{file.name} is not valid GML: {cause[-300:]}") from None
    return from_networkx(graph, file.name, options, as_text=True)


def from_matrix(
    matrix: Any, name: str, once: bool | None = None, from_file: bool = False, weighted: bool = True
) -> list[Part]:
    """`once` keeps one triangle, which by default a symmetric matrix does."""
    from scipy.sparse import coo_array

    entries: Any = coo_array(matrix)
    if entries.ndim != 2 or entries.dtype.kind == "c":
        raise LoadError(f"{name} is no matrix of real numbers")
    _require_nodes(name, *entries.shape)
    square = entries.shape[0] == entries.shape[1]
    if once is None:
        once = square and not (entries != entries.T).count_nonzero()
    kept = entries.row >= entries.col if once else slice(None)

    def ids(numbers: Any) -> pl.Series:
        return (
            pl.Series(numbers + 1).cast(pl.String)
            if from_file
            else pl.Series(numbers, dtype=pl.Int64)
        )

    labels = ["Node", "Node"] if square else ["Row", "Column"]
    parts: list[Part] = [
        Nodes(
            Sheet({}, Origin.numbered(name, size, "row"), {}), [], ids(np.arange(size)), None, label
        )
        for label, size in dict(zip(labels, entries.shape, strict=True)).items()
    ]
    values = pl.Series(entries.data[kept])
    sheet = Sheet({"weight": values}, Origin.numbered(name, len(values), "entry"), {})
    fields = [Field("weight", "weight")] * (weighted and values.dtype != pl.Boolean)
    return [
        *parts,
        Links(
            sheet,
            fields,
            ids(entries.row[kept]),
            ids(entries.col[kept]),
            None,
            labels[0],
            labels[1],
        ),
    ]


def _require_nodes(name: str, *sizes: int) -> None:
    if max(sizes) > _MAX_NODES:
        raise LoadError(f"{name} has {max(sizes):,} rows or columns; the limit is {_MAX_NODES:,}")


def read_matrix_market(file: File, options: ReadOptions) -> list[Part]:
    from scipy.io import mminfo, mmread

    text = decode(file, options.get("encoding"))[0].strip()
    data = ("%%" + text.lstrip("%") + "\n").encode()  # Some collections write one % only.
    try:
        rows, columns, entries, _, field, symmetry = mminfo(io.BytesIO(data))
        _require_nodes(file.name, rows, columns)
        if entries > len(data):
            raise ValueError(f"it is too short for the {entries:,} entries that it announces")
        matrix = mmread(io.BytesIO(data), spmatrix=False)
    except (ValueError, OverflowError, RuntimeError) as error:
        raise LoadError(f"{file.name} is not valid Matrix Market: {error}") from None
    return from_matrix(matrix, file.name, symmetry != "general", True, field != "pattern")
