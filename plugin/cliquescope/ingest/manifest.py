"""Reads the sources that a manifest, or one call of the client, describes.

    specs = specs_of("load_nodes", {"file": "people.csv", "label": "Person", "key": "id"})
    load = read_sources(specs, lambda _: {})  # No kinds are stored yet.
    load.nodes[0].keys                        # The column `id`.
    load.notes                                # What had to be guessed.

`specs_of` checks the settings, and `read_sources` reads the files into a `Load` of typed tables.
"""

import glob
import os
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from cliquescope.core.errors import LoadError, file_errors
from cliquescope.core.loads.tables import Load, PathTable
from cliquescope.core.paths import exists, expanded
from cliquescope.core.runtime import tasks
from cliquescope.ingest import roles
from cliquescope.ingest.edge_lists import edge_list, matrix_parts
from cliquescope.ingest.files import read_file
from cliquescope.ingest.graph_parts import add_parts, with_name
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.shaping import shaped
from cliquescope.ingest.sources import is_url, read_graphs, read_table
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
    """Read a manifest's sources, with their files under `data` or else beside the manifest."""
    if len((file := read_file(path)).data) > _MAX_MANIFEST_BYTES:
        raise LoadError(f"{path} is too large for a manifest; the limit is 10 MiB")
    try:
        settings = tomllib.loads(decode(file, None))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LoadError(f"{path} is not valid TOML: {error}") from None
    manifest = validated(Manifest, settings, str(path))
    specs: Specs = []
    folder = data or path.parent
    for spec in (*manifest.graphs, *manifest.nodes, *manifest.tables, *manifest.edges):
        files = [found for name in _listed(spec.file) for found in _found(str(name), folder)]
        # The files of a graph are read together, and those of a table one by one.
        sources = [files] if isinstance(spec, GraphSpec) else files
        specs += [
            spec.model_copy(update={"file": source} | _default_name(spec, source, folder))
            for source in sources
        ]
    if not specs and not manifest.paths:
        raise LoadError(
            f"{path} names nothing to load", "add [[nodes]], [[edges]], [[tables]] or [[graphs]]."
        )
    return [*specs, *manifest.paths]


def _default_name(spec: SourceSpec, file: Any, folder: Path) -> dict[str, str]:
    """Name a wide table by its source, since rows of two files or sheets must not share a key."""
    if not isinstance(spec, WideSpec):
        return {}
    place = [] if is_url(file) else [Path(os.path.relpath(file, folder)).as_posix()]
    parts = [spec.name, *place, *map(spec.options.get, ("sheet", "table", "query"))]
    return {"name": ":".join(map(str, filter(None, parts)))}


def _listed(source: Any) -> list[Any]:
    return list(source) if isinstance(source, list | tuple) else [source]


def _found(name: str, folder: Path) -> list[Any]:
    """Find the files or the URL that a name means. A name that is no file's may be a pattern."""
    if is_url(name):
        scheme, _, rest = name.partition(":///")
        return [f"{scheme}:///{folder / rest}" if scheme.startswith("sqlite") and rest else name]
    path = folder / expanded(name)
    with file_errors(f"read {path}", LoadError):
        if exists(path):
            return [path]
    matches = sorted(glob.glob(str(expanded(name)), root_dir=folder))  # noqa: PTH207
    return [folder / match for match in matches] or [path]


def _raw(spec: SourceSpec | PathSpec) -> RawTable | None:
    """Read and shape a spec's raw table. Graphs and paths have none."""
    keys: list[Any]
    if isinstance(spec, WideSpec):
        keys = [entity.key for entity in spec.entities.values() if entity.key]
        kinds = {
            name: kind for entity in spec.entities.values() for name, kind in entity.kinds.items()
        }
    elif isinstance(spec, NodeSpec):
        keys, kinds = [spec.key], spec.kinds
    elif isinstance(spec, EdgeSpec):
        keys, kinds = [key for _, key, *_ in (spec.source, spec.target)], spec.kinds
    else:
        return None
    names = [name for key in keys for name in _listed(key)]
    made = set()
    for name, how in spec.derive.items():
        if not how.each:
            names += how.join or how.digest or [how.column or name]
        if how.column not in (None, name) or how.join or how.each or how.digest:
            made.add(name)
    wanted = [name for name in dict.fromkeys(names) if name not in made]
    options: ReadOptions = {"header": "columns" not in spec.options, **spec.options}
    return shaped(read_table(spec.file, options, wanted), spec.derive, spec.where, kinds)


def read_sources(specs: Specs, stored: roles.StoredKinds) -> Load:
    """Read all sources into one load. Their values have to fit the `stored` kinds."""
    load, parts = Load(), []
    listed = {spec.label for spec in specs if isinstance(spec, NodeSpec)}
    for spec, raw in zip(specs, tasks.run(_raw, specs), strict=True):
        raw_tables = [raw] if raw else []
        settings = spec.model_dump(exclude={"file", "options", "derive", "where"})
        match spec:
            case NodeSpec():
                load.nodes.append(roles.node_table(raw_tables[0], stored, **settings))
            case EdgeSpec():
                load.edges.append(roles.edge_table(raw_tables[0], stored, **settings))
            case WideSpec():
                _add_wide_table(load, raw_tables[0], spec, stored, listed)
            case GraphSpec():
                for content in read_graphs(_listed(spec.file), spec.options):
                    if not isinstance(content, RawTable):
                        parts.append(with_name(content, spec))
                    elif content.is_matrix:
                        parts += [with_name(part, spec) for part in matrix_parts(content)]
                    else:
                        raw_tables.append(content)
                        load.edges.append(edge_list(content, stored, spec))
            case PathSpec():
                load.paths.append(PathTable(**settings))
        load.notes += [note for raw in raw_tables for note in raw.notes]
    add_parts(load, parts, stored)
    load.notes = list(dict.fromkeys(load.notes))
    return load


def _add_wide_table(
    load: Load, raw: RawTable, spec: WideSpec, stored: roles.StoredKinds, listed: set[str]
) -> None:
    """Add the nodes and links that each row of a wide table names.

    A row's entities become nodes, unless the manifest lists their label under [[nodes]].
    """
    if any(entity.row for entity in spec.entities.values()):
        rows = f"{spec.name}:" + raw.origin.numbers.cast(pl.String)
        raw = replace(raw, columns=raw.columns | {_ROW_NUMBER: rows})
    keys = {name: entity.key or _ROW_NUMBER for name, entity in spec.entities.items()}
    ends = {name: (entity.label, keys[name], entity.by) for name, entity in spec.entities.items()}
    for name, entity in spec.entities.items():
        if entity.by or (entity.label in listed and not entity.attributes):
            continue
        table = roles.node_table(
            raw,
            stored,
            label=entity.label,
            key=keys[name],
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
            raw,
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
