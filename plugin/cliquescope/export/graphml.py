"""GraphML, with labels and types as TinkerPop writes them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from cliquescope.core.loads.tables import EdgeTable, Load, NodeTable
from cliquescope.core.values.columns import Kind
from cliquescope.export.cells import spelt, unused, with_java_floats

_TYPES = {Kind.INTEGER: "long", Kind.FLOAT: "double", Kind.BOOLEAN: "boolean"}
_ESCAPES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "\r": "&#13;",
    "\n": "&#10;",
    "\t": "&#9;",
}
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_LABELS = "\0labels"
_LABEL_KEYS = {"node": "labelV", "edge": "labelE"}
_ROWS_PER_WRITE = 50_000


class _Key(NamedTuple):
    """What a `<key>` element declares."""

    domain: str
    """Either `node` or `edge`."""
    name: str
    type: str


def _escaped(column: pl.Series) -> pl.Series:
    text = with_java_floats(spelt(column)) if column.dtype == pl.Float64 else spelt(column)
    return text.str.replace_many(_ESCAPES).str.replace_all(_NOT_IN_XML, "\ufffd")


def _ids(label: str, keys: pl.Series) -> pl.Series:
    return _escaped(label.replace("\\", "\\\\").replace(":", "\\:") + ":" + keys.cast(pl.String))


def _data(table: NodeTable | EdgeTable) -> Iterator[tuple[_Key, pl.Series]]:
    """Give each of a table's columns with its key, starting with the labels or the type."""
    if isinstance(table, NodeTable):
        labels = pl.repeat(table.label, len(table.keys), eager=True)
        if table.labels is not None:
            labels = (labels + "::" + table.labels.list.join("::")).str.strip_suffix("::")
        domain, columns = "node", {_LABELS: labels, table.key: table.keys, **table.attributes}
    else:
        types = pl.repeat(table.type, len(table.source.keys), eager=True)
        domain, columns = "edge", {_LABELS: types, **table.properties}
    return (
        (_Key(domain, name, _TYPES.get(Kind.of(column), "string")), column)
        for name, column in columns.items()
    )


def write_graphml(load: Load, path: Path) -> None:
    tables: list[NodeTable | EdgeTable] = [*load.nodes, *load.edges]
    keys = dict.fromkeys(key for table in tables for key, _ in _data(table))
    # Gephi takes the ids d3 and d7 for display labels. TinkerPop knows its own keys by their ids.
    ids = {
        key: _LABEL_KEYS[key.domain] if key.name == _LABELS else f"k{at}"
        for at, key in enumerate(keys)
    }
    with path.open("w", encoding="utf-8") as file:
        file.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
        )
        for (domain, name, kind), id in ids.items():
            if name == _LABELS:  # NetworkX goes by names, so no property's may be taken.
                name = unused(id, (key.name for key in keys))
            about = f'attr.name="{_escaped(pl.Series([name]))[0]}" attr.type="{kind}"'
            file.write(f'<key id="{id}" for="{domain}" {about}/>\n')
        file.write('<graph edgedefault="directed">\n')
        for table in tables:
            if isinstance(table, NodeTable):
                start, end = '<node id="' + _ids(table.label, table.keys) + '">', "</node>\n"
            else:
                source = _ids(table.source.label, table.source.keys)
                target = _ids(table.target.label, table.target.keys)
                start, end = '<edge source="' + source + '" target="' + target + '">', "</edge>\n"
            for first in range(0, len(start), _ROWS_PER_WRITE):
                rows = slice(first, first + _ROWS_PER_WRITE)
                data = (
                    f'<data key="{ids[key]}">' + _escaped(column[rows]) + "</data>"
                    for key, column in _data(table)
                )
                elements = pl.concat_str(start[rows], *data, pl.lit(end), ignore_nulls=True)
                file.write(pl.select(elements.str.join()).item())
        file.write("</graph>\n</graphml>\n")
