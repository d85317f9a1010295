"""The files for `neo4j-admin database import full`, whose arguments are in `import.args`."""

import json
import re
from pathlib import Path

import polars as pl
import tomlkit

from cliquescope.core.errors import StoreError
from cliquescope.core.loads.tables import MANIFEST, Load
from cliquescope.core.names import in_backticks, unused_name
from cliquescope.core.values.columns import Kind
from cliquescope.export.cells import spelt, with_java_floats, write_table
from cliquescope.export.folders import Columns, file_names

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
_MISREAD = re.compile(r"[(){}\r\n]|^\s|\s$")
_SCRIPT = "restore-names.cypher"
_DELIMITERS = ";|\x1f\x1e"


def _delimiter(load: Load) -> str:
    """Choose a character that no label or member holds, to put between the members of a list."""
    columns = [
        column for nodes in load.nodes for column in (nodes.labels, *nodes.attributes.values())
    ]
    columns += [column for edges in load.edges for column in edges.properties.values()]
    members = [
        column.explode()
        for column in columns
        if column is not None and column.dtype == Kind.SET.dtype
    ]
    members.append(pl.Series([nodes.label for nodes in load.nodes], dtype=pl.String))
    for delimiter in _DELIMITERS:
        if not any(texts.str.contains(delimiter, literal=True).any() for texts in members):
            return delimiter
    raise StoreError(f"The sets hold each of {_DELIMITERS!r}, so none can stand between members")


def _stand_ins(load: Load) -> dict[str, str]:
    """Choose another name for each property that the importer would misread.

    It takes brackets in a heading for a group or for options, and has no way to escape them.
    """
    names = {name for nodes in load.nodes for name in (nodes.key, *nodes.attributes)}
    names |= {name for edges in load.edges for name in edges.properties}
    stand_ins: dict[str, str] = {}
    for name in sorted(names):
        if _MISREAD.search(name):
            stand_ins[name] = unused_name(_MISREAD.sub("_", name), [*names, *stand_ins.values()])
    return stand_ins


def _restoring_script(stand_ins: dict[str, str]) -> str:
    """Write the Cypher that gives the imported properties their own names again."""
    statements = []
    for name, stand_in in stand_ins.items():
        own, imported = f"n.{in_backticks(name)}", f"n.{in_backticks(stand_in)}"
        for pattern in ("(n)", "()-[n]->()"):
            statements.append(
                f"MATCH {pattern} WHERE {imported} IS NOT NULL\n"
                f"CALL (n) {{ SET {own} = {imported} REMOVE {imported} }} IN TRANSACTIONS;\n"
            )
    return "".join(statements)


def _properties(values: Columns, delimiter: str, stand_ins: dict[str, str]) -> Columns:
    """Write each property as text that the importer reads, under a heading with its type."""
    columns = {}
    for name, column in values.items():
        kind = Kind.of(column)
        type, text = _TYPES.get(kind, "string"), spelt(column)
        if kind is Kind.NUMBERS:
            is_whole = all(
                isinstance(number, int) for numbers in column for number in numbers or ()
            )
            type = "long[]" if is_whole else "double[]"
            joined = [
                delimiter.join(map(json.dumps, numbers)) if numbers else None for numbers in column
            ]
            text = pl.Series(joined, dtype=pl.String)
        elif kind is Kind.SET:
            text = column.list.join(delimiter).replace("", None)
        elif kind is Kind.FLOAT:
            text = with_java_floats(text)
        elif kind is Kind.POINT:
            text = text.str.strip_prefix("point(").str.strip_suffix(")")
        columns[f"{stand_ins.get(name, name)}:{type}"] = text
    return columns


def write_for_neo4j_admin(load: Load, folder: Path) -> None:
    folder.mkdir()
    names, delimiter = file_names(load, ".csv"), _delimiter(load)
    stand_ins = _stand_ins(load)
    arguments = [
        "--multiline-fields=true",
        "--legacy-style-quoting=false",  # Or a backslash before a quote would escape it.
        f"--array-delimiter=U+{ord(delimiter):04X}",
    ]
    spaces = {
        nodes.label: name.removesuffix(".csv")
        for nodes, name in zip(load.nodes, names, strict=False)
    }
    for nodes, name in zip(load.nodes, names, strict=False):
        labels = pl.repeat(nodes.label, len(nodes.keys), eager=True)
        if nodes.labels is not None:
            joined = labels + delimiter + nodes.labels.list.join(delimiter)
            labels = joined.str.strip_suffix(delimiter)
        key = stand_ins.get(nodes.key, nodes.key)
        id_type = "id-type:long" if nodes.keys.dtype == pl.Int64 else "id-type:string"
        columns = {
            f"{key}:ID({spaces[nodes.label]}){{{id_type}}}": nodes.keys,
            ":LABEL": labels,
        }
        columns |= _properties(nodes.attributes, delimiter, stand_ins)
        write_table(folder / name, columns, for_spreadsheets=False)
        arguments.append(f"--nodes={name}")
    for edges, name in zip(load.edges, names[len(load.nodes) :], strict=True):
        columns = {
            f":START_ID({spaces[edges.source.label]})": edges.source.keys,
            f":END_ID({spaces[edges.target.label]})": edges.target.keys,
            ":TYPE": pl.repeat(edges.type, len(edges.source.keys), eager=True),
        }
        columns |= _properties(edges.properties, delimiter, stand_ins)
        write_table(folder / name, columns, for_spreadsheets=False)
        arguments.append(f"--relationships={name}")
    (folder / "import.args").write_text("\n".join(arguments) + "\n", "utf-8")
    graph: dict[str, object] = {"file": names, "separator": ",", "set_separator": delimiter}
    if stand_ins:
        graph["rename"] = {stand_in: name for name, stand_in in stand_ins.items()}
        (folder / _SCRIPT).write_text(_restoring_script(stand_ins), "utf-8")
        load.notes.append(
            f"neo4j-admin cannot read the names {', '.join(map(repr, stand_ins))}, so they have "
            f"stand-ins. After the import, run {_SCRIPT}."
        )
    (folder / MANIFEST).write_text(tomlkit.dumps({"graphs": [graph]}), "utf-8")
