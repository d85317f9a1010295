"""The exports that are a folder, with a file per table and a manifest that loads them again."""

import io
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import polars as pl
import tomlkit

from cliquescope.export.cells import spelt, text_of, write_table
from cliquescope.graph.columns import Kind, column_of, kind_of_value
from cliquescope.graph.tables import MANIFEST, EdgeTable, Load, NodeTable

Columns = dict[str, pl.Series]

_ADMIN_TYPES = {
    Kind.INTEGER: "long",
    Kind.FLOAT: "double",
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.DATETIME: "localdatetime",
    Kind.INSTANT: "datetime",
    Kind.TIME: "localtime",
    Kind.DURATION: "duration",
    Kind.SET: "string[]",
}


def _unused(name: str, taken: Iterable[str]) -> str:
    while name.casefold() in {each.casefold() for each in taken}:
        name += "_"
    return name


def _file_names(load: Load, suffix: str) -> list[str]:
    """Safe on any file system, also one that folds case."""
    stems: list[str] = []
    for name in [each.label for each in load.nodes] + [
        f"{each.source.label}_{each.type}_{each.target.label}" for each in load.edges
    ]:
        stems.append(_unused(re.sub(r"\W", "_", name)[:60], stems))
    return [stem + suffix for stem in stems]


def _described(table: NodeTable | EdgeTable) -> tuple[Columns, dict[str, Any]]:
    """A table's columns, and its entry in the manifest."""
    if isinstance(table, EdgeTable):
        source, target = (_unused(each, table.properties) for each in ("source", "target"))
        ends = {"source": [table.source.label, source], "target": [table.target.label, target]}
        return {source: table.source.keys, target: table.target.keys, **table.properties}, {
            "type": table.type,
            **ends,
        }
    columns, entry = (
        {table.key: table.keys, **table.attributes},
        dict[str, Any](label=table.label, key=table.key),
    )
    if table.labels is not None:
        entry["labels"] = _unused("labels", columns)
        columns[entry["labels"]] = table.labels
    if unscored := [name for name, role in table.roles.items() if role == "unscored"]:
        entry["unscored"] = unscored
    for name, marks in table.written.items():
        if marks.sum() == table.attributes[name].count():
            entry.setdefault("written", []).append(name)
        else:
            marker = entry.setdefault("partly_written", {})[name] = _unused(
                f"{name} written", columns
            )
            columns[marker] = marks
    return columns, entry


def _write_folder(
    load: Load,
    folder: Path,
    suffix: str,
    write: Callable[[Path, Columns, list[str]], dict[str, Any]],
) -> None:
    folder.mkdir()
    manifest: dict[str, list[dict[str, Any]]] = {}
    tables: list[NodeTable | EdgeTable] = [*load.nodes, *load.edges]
    for name, table in zip(_file_names(load, suffix), tables, strict=True):
        columns, entry = _described(table)
        is_node = isinstance(table, NodeTable)
        entry = {
            "file": name,
            **entry,
            **write(folder / name, columns, list(columns)[0 if is_node else 2 :]),
        }
        manifest.setdefault("nodes" if is_node else "edges", []).append(entry)
    (folder / MANIFEST).write_text(tomlkit.dumps(manifest), "utf-8")


def write_csv(load: Load, folder: Path) -> None:
    def write(path: Path, columns: Columns, declared: list[str]) -> dict[str, Any]:
        write_table(path, columns)
        kinds = {name: Kind.of(columns[name]).value.replace("other", "text") for name in declared}
        return {
            "separator": ",",
            "decimal": ".",
            "header": True,
            "columns": list(columns),
            "kinds": kinds,
        }

    _write_folder(load, folder, ".csv", write)


def write_parquet(load: Load, folder: Path) -> None:
    def write(path: Path, columns: Columns, _: list[str]) -> dict[str, Any]:
        frame = pl.DataFrame([_storable(each).alias(name) for name, each in columns.items()])
        # Polars would report a full disk as an error of its own.
        frame.write_parquet(content := io.BytesIO())
        path.write_bytes(content.getbuffer())
        return {}

    _write_folder(load, folder, ".parquet", write)


def _is_numbers(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(each) is int for each in value)


def _storable(column: pl.Series) -> pl.Series:
    """Mixed values become a struct with a field per kind, of which each row sets one."""
    if column.dtype != pl.Object:
        return column
    values = column.to_list()
    if all(each is None or _is_numbers(each) for each in values):
        return pl.Series(values, dtype=pl.List(pl.Int64))
    fields: dict[str, list[Any]] = {}
    for row, value in enumerate(values):
        if value is not None:
            kind = "numbers" if _is_numbers(value) else kind_of_value(value).value
            kind, value = ("text", text_of(value)) if kind == "other" else (kind, value)
            if kind not in fields:
                fields[kind] = [None] * len(values)
            fields[kind][row] = value
    return pl.DataFrame(
        {kind: _storable(column_of(each)) for kind, each in fields.items()}
    ).to_struct()


def _for_admin(values: Columns) -> Columns:
    columns = {}
    for name, column in values.items():
        kind = _ADMIN_TYPES.get(Kind.of(column), "string")
        if (stored := _storable(column)).dtype == pl.List(pl.Int64):
            kind, column = "long[]", stored.cast(Kind.SET.dtype)
        text = column.list.join(";").replace("", None) if kind.endswith("[]") else spelt(column)
        columns[f"{name}:{kind}"] = (
            text.replace({"inf": "Infinity", "-inf": "-Infinity"}) if kind == "double" else text
        )
    return columns


def write_for_neo4j_admin(load: Load, folder: Path) -> None:
    """`import.args` holds the arguments for `neo4j-admin database import full`."""
    folder.mkdir()
    names, arguments = _file_names(load, ".csv"), ["--multiline-fields=true"]
    spaces = {
        each.label: name.removesuffix(".csv") for each, name in zip(load.nodes, names, strict=False)
    }
    for nodes, name in zip(load.nodes, names, strict=False):
        labels = pl.repeat(nodes.label, len(nodes.keys), eager=True)
        if nodes.labels is not None:
            labels = (labels + ";" + nodes.labels.list.join(";")).str.strip_suffix(";")
        key = f"{nodes.key}:ID({spaces[nodes.label]})" + "{id-type:long}" * (
            nodes.keys.dtype == pl.Int64
        )
        write_table(
            folder / name,
            {key: nodes.keys, ":LABEL": labels, **_for_admin(nodes.attributes)},
            False,
        )
        arguments.append(f"--nodes={name}")
    for edges, name in zip(load.edges, names[len(load.nodes) :], strict=True):
        columns = {
            f":START_ID({spaces[edges.source.label]})": edges.source.keys,
            f":END_ID({spaces[edges.target.label]})": edges.target.keys,
            ":TYPE": pl.repeat(edges.type, len(edges.source.keys), eager=True),
        }
        write_table(folder / name, columns | _for_admin(edges.properties), False)
        arguments.append(f"--relationships={name}")
    (folder / "import.args").write_text("\n".join(arguments) + "\n", "utf-8")
    (folder / MANIFEST).write_text(tomlkit.dumps({"graphs": [{"file": names}]}), "utf-8")
