"""Reads the sources that a manifest, or one call of the client, describes."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from cliquescope.graph.errors import LoadError
from cliquescope.graph.paths import expanded
from cliquescope.graph.tables import Load
from cliquescope.ingest import roles
from cliquescope.ingest.files import read_file
from cliquescope.ingest.records import decode
from cliquescope.ingest.sheet import Sheet, read_sheet
from cliquescope.ingest.specs import (
    EdgeListSpec,
    EdgeSpec,
    Manifest,
    NodeSpec,
    SourceSpec,
    WideSpec,
    validated,
)

_ROW_NUMBER = "\0row"


def specs_of(call: str, settings: dict[str, Any]) -> list[SourceSpec]:
    """The sources that one of the client's load methods, or a manifest, describes."""
    if call == "manifest":
        return _read_manifest(**settings)
    models: dict[str, type[SourceSpec]] = {
        "load": EdgeListSpec,
        "load_nodes": NodeSpec,
        "load_edges": EdgeSpec,
    }
    return [validated(models[call], settings, call)]


def _read_manifest(path: Path, data: Path | None) -> list[SourceSpec]:
    """The manifest's sources, with their files under `data` or else beside the manifest."""
    try:
        settings = tomllib.loads(decode(read_file(path), None)[0])
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LoadError(f"{path} is not valid TOML: {error}") from None
    manifest = validated(Manifest, settings, str(path))
    specs: list[SourceSpec] = [*manifest.nodes, *manifest.tables, *manifest.edges]
    if not specs:
        raise LoadError(f"{path} names nothing to load", "add [[nodes]], [[edges]] or [[tables]].")
    folder = data or path.parent
    return [spec.model_copy(update={"file": folder / expanded(str(spec.file))}) for spec in specs]


def read_sources(specs: list[SourceSpec], stored: roles.StoredKinds) -> Load:
    load = Load()
    listed = {spec.label for spec in specs if isinstance(spec, NodeSpec)}
    for spec in specs:
        match spec:
            case NodeSpec():
                sheet = read_sheet(spec.file, spec.options, [spec.key])
                settings = spec.model_dump(exclude={"file", "options"})
                load.nodes.append(roles.node_table(sheet, stored, **settings))
            case EdgeSpec():
                sheet = read_sheet(spec.file, spec.options, [spec.source[1], spec.target[1]])
                settings = spec.model_dump(exclude={"file", "options"})
                load.edges.append(roles.edge_table(sheet, stored, **settings))
            case WideSpec():
                keys = [entity.key for entity in spec.entities.values() if entity.key]
                sheet = read_sheet(
                    spec.file, {"header": "columns" not in spec.options} | spec.options, keys
                )
                _add_wide_table(load, sheet, spec, stored, listed)
            case EdgeListSpec():
                sheet = read_sheet(spec.file, spec.options)
                load.edges.append(roles.edge_list(sheet, stored))
        load.notes += [note for note in dict.fromkeys(sheet.notes) if note not in load.notes]
    return load


def _add_wide_table(
    load: Load, sheet: Sheet, spec: WideSpec, stored: roles.StoredKinds, listed: set[str]
) -> None:
    """A row's entities become nodes, unless the manifest lists their label under [[nodes]]."""
    rows = pl.int_range(1, len(sheet.origin.numbers) + 1, eager=True)
    sheet = replace(sheet, columns=sheet.columns | {_ROW_NUMBER: rows})
    ends = {name: (each.label, each.key or _ROW_NUMBER) for name, each in spec.entities.items()}
    for name, entity in spec.entities.items():
        if entity.label in listed and not entity.attributes:
            continue
        table = roles.node_table(
            sheet,
            stored,
            label=entity.label,
            key=ends[name][1],
            key_name=entity.key_name or entity.key or "row",
            attributes=entity.attributes,
            kinds=entity.kinds,
            on_conflict=spec.on_conflict,
            optional=True,
        )
        load.nodes.append(table)
    for link in spec.links:
        edges = roles.edge_table(
            sheet,
            stored,
            type=link.type,
            source=ends[link.source],
            target=ends[link.target],
            properties=[],
            kinds={},
            on_missing=spec.on_missing,
            optional=True,
        )
        load.edges.append(replace(edges, distinct=True))
