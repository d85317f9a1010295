"""JSON and JSON lines: tables of objects, APOC's exports, and node-link graphs."""

import json
import re
from itertools import filterfalse
from typing import Any

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import Origin
from cliquescope.ingest.files import File
from cliquescope.ingest.graph_parts import GraphPart, links_of_objects, nodes_of_objects
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.python_values import MAX_DEPTH, table_of_objects
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.text import decode

_BLANKS = re.compile(r"\s*")
_LINK_LISTS = ("links", "edges", "rels", "relationships")
_CYTOSCAPE_FIELDS = {"data", "group", "position", "renderedPosition", "classes", "style", "css"}
_CYTOSCAPE_FIELDS |= {"scratch", "removed", "selected", "selectable", "locked"}
_CYTOSCAPE_FIELDS |= {"grabbable", "grabbed", "pannable"}
_DOCUMENT = "document"

Records = list[dict[str, Any]]


def read_values(file: File, options: ReadOptions) -> tuple[list[Any], Origin]:
    """Read the values that follow each other in the file, or the items of its only list."""
    text, decoder = decode(file, options.get("encoding")), json.JSONDecoder()
    values: list[Any] = []
    lines, place, line = [], 0, 1
    while (start := _BLANKS.match(text, place).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", place, start)
        try:
            value, place = decoder.raw_decode(text, start)
        except RecursionError:
            raise LoadError(
                f"{file.name}, line {line} nests too deep; the limit is {MAX_DEPTH}"
            ) from None
        except ValueError as error:
            at = line if values else getattr(error, "lineno", line)
            raise LoadError(
                f"{file.name}, line {at} is not valid JSON: {getattr(error, 'msg', error)}"
            ) from None
        values.append(value)
        lines.append(line)
        line += text.count("\n", start, place)
    if not values:
        raise LoadError(f"{file.name} is empty")
    if len(values) == 1 and isinstance(values[0], list):
        return values[0], Origin.numbered(file.name, len(values[0]), "item")
    if len(values) == 1 and file.suffix not in (".jsonl", ".ndjson"):
        return values, Origin.numbered(file.name, 1, _DOCUMENT)
    return values, Origin(file.name, pl.Series(lines))


def _objects(values: Any, origin: Origin) -> Records:
    """Give the values as a list of records, and refuse any that is no JSON object."""
    for row, value in enumerate(values):
        if not isinstance(value, dict):
            raise LoadError(
                f"{origin.place(row)} is no JSON object", "give each row as {name: value}."
            )
    return list(values)


def table(values: list[Any], origin: Origin, options: ReadOptions) -> RawTable:
    """Make a raw table with a row per object.

    One object whose only list holds objects, as APIs send them, stands for that list.
    """
    if origin.unit == _DOCUMENT and isinstance(values[0], dict):
        document = values[0]
        parts = list(document.values())
        is_map_of_maps = len(parts) > 1 and all(type(part) is dict for part in parts)
        if {"columns", "data"} <= document.keys() or is_map_of_maps:
            raise LoadError(
                f"{origin.source} does not list its rows as objects",
                'in pandas, save it with to_json(orient="records").',
            )
        lists = {
            name: part
            for name, part in document.items()
            if isinstance(part, list) and part and isinstance(part[0], dict)
        }
        if (name := options.get("table")) in lists or (len(lists) == 1 and name is None):
            values = lists[name or next(iter(lists))]
            origin = Origin.numbered(origin.source, len(values), "item")
        elif lists:
            raise LoadError(
                f"{origin.source} holds the lists `{'`, `'.join(lists)}`",
                "choose one with `table`.",
            )
    return table_of_objects(_objects(values, origin), origin, options)


def graph(values: list[Any], origin: Origin, options: ReadOptions) -> list[GraphPart] | None:
    """Read the values as a graph of APOC, Cytoscape or the node-link format.

    Give None if they are only a table.
    """
    first = values[0] if values and isinstance(values[0], dict) else {}
    has_apoc_type = first.get("type") in ("node", "relationship")
    if has_apoc_type and {"labels", "start", "properties"} & first.keys():
        is_node = pl.Series([record.get("type") == "node" for record in _objects(values, origin)])
        nodes = [record for record, node in zip(values, is_node, strict=True) if node]
        links = [record for record, node in zip(values, is_node, strict=True) if not node]
        return _apoc(nodes, origin.filter(is_node), links, origin.filter(~is_node), options)
    whole: Any = first.get("elements", first)
    if "data" in first and first.keys() <= _CYTOSCAPE_FIELDS:
        whole = values
    # Cytoscape may have one list of both nodes and links.
    if isinstance(whole, list) and all(map(_is_cytoscape_element, whole)):
        links = list(filter(_is_cytoscape_link, whole))
        nodes = list(filterfalse(_is_cytoscape_link, whole))
        if links:
            values, whole = values[:1], {"nodes": nodes, "edges": links}
        else:
            whole = first
    whole = whole if isinstance(whole, dict) else first
    name = next((field for field in _LINK_LISTS if isinstance(whole.get(field), list)), None)
    if len(values) > 1 or name is None or not isinstance(whole.get("nodes"), list):
        return None
    node_origin = Origin.numbered(origin.source, len(whole["nodes"]), "node")
    link_origin = Origin.numbered(origin.source, len(whole[name]), "link")
    nodes, links = _objects(whole["nodes"], node_origin), _objects(whole[name], link_origin)
    has_apoc_nodes = any("properties" in node or "labels" in node for node in nodes)
    if has_apoc_nodes and all("start" in link for link in links):
        return _apoc(nodes, node_origin, links, link_origin, options)
    if whole is not first:  # Cytoscape
        nodes = _objects([node.get("data") for node in nodes], node_origin)
        links = _objects([link.get("data") for link in links], link_origin)
    # D3's links may give the names of nodes, or their places in the list.
    by_place = all(type(link.get("source")) is int for link in links)
    id_fields = ["id", "key"] if by_place else ["id", "key", "name"]
    key = next((field for field in id_fields if any(field in node for node in nodes)), "")
    ids = [node.pop(key, None) for node in nodes] if key else list(range(len(nodes)))
    sources, targets = ([link.pop(end, None) for link in links] for end in ("source", "target"))
    are_places = bool(key) and _are_places([*sources, *targets], ids)
    if are_places:
        sources, targets = ([ids[place] for place in ends] for ends in (sources, targets))
    found = links_of_objects(sources, targets, None, links, link_origin, options)
    if are_places:
        text = "the links' ends were taken for places in the list of nodes, since they are no ids."
        found.raw.guess(None, "positions", len(links), text)
    return [nodes_of_objects(ids, None, nodes, node_origin, options), found]


def _is_cytoscape_element(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("data"), dict)


def _is_cytoscape_link(element: dict[str, Any]) -> bool:
    if "group" in element:
        return bool(element["group"] == "edges")
    return "source" in element["data"] and "target" in element["data"]


def _are_places(ends: list[Any], ids: list[Any]) -> bool:
    """Whether links count their ends from 0, as D3 and early NetworkX do, and do not name them."""
    if not all(type(end) is int and 0 <= end < len(ids) for end in ends):
        return False
    return not {*map(str, ends)} <= {*map(str, ids)}


def _apoc(
    nodes: Records, node_origin: Origin, links: Records, link_origin: Origin, options: ReadOptions
) -> list[GraphPart]:
    def properties(records: Records, origin: Origin) -> Records:
        return _objects([record.get("properties") or {} for record in records], origin)

    def end(link: dict[str, Any], name: str) -> Any:
        return link[name].get("id") if isinstance(link.get(name), dict) else link.get(name)

    ids, labels = ([node.get(name) for node in nodes] for name in ("id", "labels"))
    sources = [end(link, "start") for link in links]
    targets = [end(link, "end") for link in links]
    types = [link.get("label") for link in links]
    return [
        nodes_of_objects(ids, labels, properties(nodes, node_origin), node_origin, options),
        links_of_objects(
            sources, targets, types, properties(links, link_origin), link_origin, options
        ),
    ]
