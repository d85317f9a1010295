"""The files for `neo4j-admin database import full`, whose arguments are in `import.args`."""

import json
import re
from pathlib import Path

import polars as pl
import tomlkit

from cliquescope.export.cells import spelt, with_java_floats, write_table
from cliquescope.export.folders import Columns, file_names
from cliquescope.graph.columns import Kind
from cliquescope.graph.errors import StoreError
from cliquescope.graph.tables import MANIFEST, Load

_TYPES = {
    Kind.INTEGER: "long",
    Kind.FLOAT: "double",
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.DATETIME: "localdatetime",
    Kind.INSTANT: "datetime",
    Kind.ZONED_DATETIME: "datetime",
    Kind.TIME: "localtime",
    Kind.ZONED_TIME: "time",
    Kind.DURATION: "duration",
    Kind.POINT: "point",
    Kind.SET: "string[]",
}
_DELIMITERS = ";|\x1f\x1e"


def _delimiter(load: Load) -> str:
    """A character for between the members of a list that no label or member holds."""
    columns = [column for each in load.nodes for column in (each.labels, *each.attributes.values())]
    columns += [column for each in load.edges for column in each.properties.values()]
    members = [
        each.explode() for each in columns if each is not None and each.dtype == Kind.SET.dtype
    ]
    members.append(pl.Series([each.label for each in load.nodes], dtype=pl.String))
    for delimiter in _DELIMITERS:
        if not any(each.str.contains(delimiter, literal=True).any() for each in members):
            return delimiter
    raise StoreError(f"The sets hold each of {_DELIMITERS!r}, so none can stand between members")


def _heading(name: str, type: str, group: str = "", options: str = "") -> str:
    """The importer takes the last (...) for a group and the last {...} for options.

    So a name with such brackets needs a group and options after it, which change nothing.
    """
    if re.search(r"[\r\n]", name):
        raise StoreError(
            f"neo4j-admin cannot read the line break in the name {name!r}", "use `copy`."
        )
    if re.search(r"[(){}]", name):
        group = group or "none"
        options = options or ("crs:cartesian" if type == "point" else "timezone:UTC")
    return (
        f"{name}:{type}" + (f"({group})" if group else "") + (f"{{{options}}}" if options else "")
    )


def _properties(values: Columns, delimiter: str) -> Columns:
    columns = {}
    for name, column in values.items():
        kind = Kind.of(column)
        type, text = _TYPES.get(kind, "string"), spelt(column)
        if kind is Kind.NUMBERS:
            is_whole = all(isinstance(number, int) for each in column for number in each or ())
            type = "long[]" if is_whole else "double[]"
            joined = [delimiter.join(map(json.dumps, each)) if each else None for each in column]
            text = pl.Series(joined, dtype=pl.String)
        elif kind is Kind.SET:
            text = column.list.join(delimiter).replace("", None)
        elif kind is Kind.FLOAT:
            text = with_java_floats(text)
        elif kind is Kind.POINT:
            text = text.str.strip_prefix("point(").str.strip_suffix(")")
        columns[_heading(name, type)] = text
    return columns


def write_for_neo4j_admin(load: Load, folder: Path) -> None:
    folder.mkdir()
    names, delimiter = file_names(load, ".csv"), _delimiter(load)
    arguments = [
        "--multiline-fields=true",
        "--legacy-style-quoting=false",  # Or a backslash before a quote would escape it.
        f"--array-delimiter=U+{ord(delimiter):04X}",
    ]
    spaces = {
        each.label: name.removesuffix(".csv") for each, name in zip(load.nodes, names, strict=False)
    }
    for nodes, name in zip(load.nodes, names, strict=False):
        labels = pl.repeat(nodes.label, len(nodes.keys), eager=True)
        if nodes.labels is not None:
            labels = (labels + delimiter + nodes.labels.list.join(delimiter)).str.strip_suffix(
                delimiter
            )
        id_type = "id-type:long" if nodes.keys.dtype == pl.Int64 else "id-type:string"
        columns = {
            _heading(nodes.key, "ID", spaces[nodes.label], id_type): nodes.keys,
            ":LABEL": labels,
        }
        write_table(folder / name, columns | _properties(nodes.attributes, delimiter), False)
        arguments.append(f"--nodes={name}")
    for edges, name in zip(load.edges, names[len(load.nodes) :], strict=True):
        columns = {
            f":START_ID({spaces[edges.source.label]})": edges.source.keys,
            f":END_ID({spaces[edges.target.label]})": edges.target.keys,
            ":TYPE": pl.repeat(edges.type, len(edges.source.keys), eager=True),
        }
        write_table(folder / name, columns | _properties(edges.properties, delimiter), False)
        arguments.append(f"--relationships={name}")
    (folder / "import.args").write_text("\n".join(arguments) + "\n", "utf-8")
    manifest = {"graphs": [{"file": names, "separator": ",", "set_separator": delimiter}]}
    (folder / MANIFEST).write_text(tomlkit.dumps(manifest), "utf-8")
