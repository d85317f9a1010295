"""Reads the sources that a manifest, or one call of the client, describes."""

import glob
import os
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from cliquescope.graph import tasks
from cliquescope.graph.errors import LoadError, file_errors
from cliquescope.graph.paths import expanded
from cliquescope.graph.tables import Load, PathTable
from cliquescope.ingest import roles
from cliquescope.ingest.edge_lists import edge_list, matrix_parts
from cliquescope.ingest.files import read_file
from cliquescope.ingest.graph_parts import add_parts, with_name
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.shaping import shaped
from cliquescope.ingest.sheet import Sheet
from cliquescope.ingest.sources import is_url, read_graphs, read_sheet
from cliquescope.ingest.specs import (
    EdgeSpec,
    GraphSpec,
    Manifest,
    NodeSpec,
    PathSpec,
    SourceSpec,
    WideSpec,
    validated,
)
from cliquescope.ingest.text import decode

_ROW_NUMBER = "\0row"
_MAX_MANIFEST_BYTES = 10 << 20

Specs = list[SourceSpec | PathSpec]


def specs_of(call: str, settings: dict[str, Any]) -> Specs:
    """The sources that one of the client's load methods, or a manifest, describes."""
    if call == "manifest":
        return _read_manifest(**settings)
    models: dict[str, type[SourceSpec]] = {
        "load": GraphSpec,
        "load_nodes": NodeSpec,
        "load_edges": EdgeSpec,
    }
    return [validated(models[call], settings, call)]


def _read_manifest(path: Path, data: Path | None = None) -> Specs:
    """The manifest's sources, with their files under `data` or else beside the manifest."""
    if len((file := read_file(path)).data) > _MAX_MANIFEST_BYTES:
        raise LoadError(f"{path} is too large for a manifest; the limit is 10 MiB")
    try:
        settings = tomllib.loads(decode(file, None))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LoadError(f"{path} is not valid TOML: {error}") from None
    manifest = validated(Manifest, settings, str(path))
    specs: Specs = []
    for spec in (*manifest.graphs, *manifest.nodes, *manifest.tables, *manifest.edges):
        files = [
            each for name in _listed(spec.file) for each in _found(str(name), data or path.parent)
        ]
        specs += [
            spec.model_copy(update={"file": each} | _default_name(spec, each, data or path.parent))
            for each in ([files] if isinstance(spec, GraphSpec) else files)
        ]
    if not specs and not manifest.paths:
        raise LoadError(
            f"{path} names nothing to load", "add [[nodes]], [[edges]], [[tables]] or [[graphs]]."
        )
    return [*specs, *manifest.paths]


def _default_name(spec: SourceSpec, file: Any, folder: Path) -> dict[str, str]:
    """Rows of different files or sheets must not share a key."""
    if not isinstance(spec, WideSpec):
        return {}
    place = [] if is_url(file) else [Path(os.path.relpath(file, folder)).as_posix()]
    parts = [spec.name, *place, *map(spec.options.get, ("sheet", "table", "query"))]
    return {"name": ":".join(map(str, filter(None, parts)))}


def _listed(source: Any) -> list[Any]:
    return list(source) if isinstance(source, list | tuple) else [source]


def _found(name: str, folder: Path) -> list[Any]:
    """A name that is no file's may be a pattern."""
    if is_url(name):
        scheme, _, rest = name.partition(":///")
        return [f"{scheme}:///{folder / rest}" if scheme.startswith("sqlite") and rest else name]
    path = folder / expanded(name)
    with file_errors(f"read {path}", LoadError):
        if path.exists():
            return [path]
    matches = sorted(glob.glob(str(expanded(name)), root_dir=folder))  # noqa: PTH207
    return [folder / each for each in matches] or [path]


def _sheet(spec: SourceSpec | PathSpec) -> Sheet | None:
    keys: list[Any]
    if isinstance(spec, WideSpec):
        keys = [entity.key for entity in spec.entities.values() if entity.key]
        kinds = {name: kind for each in spec.entities.values() for name, kind in each.kinds.items()}
    elif isinstance(spec, NodeSpec | EdgeSpec):
        keys, kinds = (
            [spec.key] if isinstance(spec, NodeSpec) else [spec.source[1], spec.target[1]],
            spec.kinds,
        )
    else:
        return None
    names = [name for key in keys for name in _listed(key)]
    names += [
        each
        for name, how in spec.derive.items()
        if not how.each
        for each in how.join or [how.column or name]
    ]
    made = {
        name
        for name, how in spec.derive.items()
        if how.column not in (None, name) or how.join or how.each
    }
    wanted = [name for name in dict.fromkeys(names) if name not in made]
    options: ReadOptions = {"header": "columns" not in spec.options, **spec.options}
    return shaped(read_sheet(spec.file, options, wanted), spec.derive, spec.where, kinds)


def read_sources(specs: Specs, stored: roles.StoredKinds) -> Load:
    load, parts = Load(), []
    listed = {spec.label for spec in specs if isinstance(spec, NodeSpec)}
    for spec, sheet in zip(specs, tasks.run(_sheet, specs), strict=True):
        sheets, settings = (
            [sheet] if sheet else [],
            spec.model_dump(exclude={"file", "options", "derive", "where"}),
        )
        match spec:
            case NodeSpec():
                load.nodes.append(roles.node_table(sheets[0], stored, **settings))
            case EdgeSpec():
                load.edges.append(roles.edge_table(sheets[0], stored, **settings))
            case WideSpec():
                _add_wide_table(load, sheets[0], spec, stored, listed)
            case GraphSpec():
                for each in read_graphs(_listed(spec.file), spec.options):
                    if isinstance(each, Sheet) and not each.is_matrix:
                        sheets.append(each)
                        load.edges.append(edge_list(each, stored, spec))
                    else:
                        found = matrix_parts(each) if isinstance(each, Sheet) else [each]
                        parts += [with_name(part, spec) for part in found]
            case PathSpec():
                load.paths.append(PathTable(**settings))
        load.notes += [note for sheet in sheets for note in sheet.notes]
    add_parts(load, parts, stored)
    load.notes = list(dict.fromkeys(load.notes))
    return load


def _add_wide_table(
    load: Load, sheet: Sheet, spec: WideSpec, stored: roles.StoredKinds, listed: set[str]
) -> None:
    """A row's entities become nodes, unless the manifest lists their label under [[nodes]]."""
    if any(each.row for each in spec.entities.values()):
        rows = f"{spec.name}:" + sheet.origin.numbers.cast(pl.String)
        sheet = replace(sheet, columns=sheet.columns | {_ROW_NUMBER: rows})
    ends = {
        name: (each.label, each.key or _ROW_NUMBER, each.by) for name, each in spec.entities.items()
    }
    for name, entity in spec.entities.items():
        if entity.by or (entity.label in listed and not entity.attributes):
            continue
        table = roles.node_table(
            sheet,
            stored,
            label=entity.label,
            key=ends[name][1],
            key_name=entity.key_name or ("row" if entity.row else None),
            unscored=entity.unscored,
            attributes=entity.attributes,
            kinds=entity.kinds,
            on_conflict=spec.on_conflict,
            on_invalid=spec.on_invalid,
            optional=True,
        )
        load.nodes.append(replace(table, numbered=bool(entity.row)))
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
            on_ambiguous=spec.on_ambiguous,
            optional=True,
        )
        load.edges.append(replace(edges, distinct=True))
