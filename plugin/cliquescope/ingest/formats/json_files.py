"""JSON and JSON lines: tables of objects, APOC's exports, and node-link graphs."""

import json
import re
from itertools import filterfalse
from typing import Any

import polars as pl

from cliquescope.graph.errors import LoadError
from cliquescope.graph.tables import Origin
from cliquescope.ingest.files import File
from cliquescope.ingest.graph_parts import Part, loose_links, loose_nodes
from cliquescope.ingest.loose import MAX_DEPTH, loose_sheet
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.sheet import Sheet
from cliquescope.ingest.text import decode

_BLANKS = re.compile(r"\s*")
_LINK_LISTS = ("links", "edges", "rels", "relationships")
_CYTOSCAPE_FIELDS = {"data", "group", "position", "renderedPosition", "classes", "style", "css"}
_CYTOSCAPE_FIELDS |= {"scratch", "removed", "selected", "selectable", "locked"}
_CYTOSCAPE_FIELDS |= {"grabbable", "grabbed", "pannable"}
_DOCUMENT = "document"

Records = list[dict[str, Any]]


def read_values(file: File, options: ReadOptions) -> tuple[list[Any], Origin]:
    """The values that follow each other in the file, or the items of its only list."""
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
    for row, each in enumerate(values):
        if not isinstance(each, dict):
            raise LoadError(
                f"{origin.place(row)} is no JSON object", "give each row as {name: value}."
            )
    return list(values)


def table(values: list[Any], origin: Origin, options: ReadOptions) -> Sheet:
    """One object whose only list holds objects, as APIs send them, stands for that list."""
    if origin.unit == _DOCUMENT and isinstance(values[0], dict):
        parts = list(values[0].values())
        if {"columns", "data"} <= values[0].keys() or (
            len(parts) > 1 and all(type(each) is dict for each in parts)
        ):
            raise LoadError(
                f"{origin.source} does not list its rows as objects",
                'in pandas, save it with to_json(orient="records").',
            )
        lists = {
            name: each
            for name, each in values[0].items()
            if isinstance(each, list) and each and isinstance(each[0], dict)
        }
        if (name := options.get("table")) in lists or (len(lists) == 1 and name is None):
            values = lists[name or next(iter(lists))]
            origin = Origin.numbered(origin.source, len(values), "item")
        elif lists:
            raise LoadError(
                f"{origin.source} holds the lists `{'`, `'.join(lists)}`",
                "choose one with `table`.",
            )
    return loose_sheet(_objects(values, origin), origin, options)


def graph(values: list[Any], origin: Origin, options: ReadOptions) -> list[Part] | None:
    """None if the values are only a table."""
    first = values[0] if values and isinstance(values[0], dict) else {}
    if (
        first.get("type") in ("node", "relationship")
        and {"labels", "start", "properties"} & first.keys()
    ):
        is_node = pl.Series([each.get("type") == "node" for each in _objects(values, origin)])
        nodes, links = (
            [each for each, node in zip(values, is_node, strict=True) if node == kept]
            for kept in (True, False)
        )
        return _apoc(nodes, origin.filter(is_node), links, origin.filter(~is_node), options)
    whole: Any = first.get("elements", first)
    if "data" in first and first.keys() <= _CYTOSCAPE_FIELDS:
        whole = values
    if isinstance(whole, list) and all(
        isinstance(each, dict) and isinstance(each.get("data"), dict) for each in whole
    ):  # Cytoscape's one list of both.
        links = list(filter(_is_cytoscape_link, whole))
        nodes = list(filterfalse(_is_cytoscape_link, whole))
        values, whole = (values[:1], {"nodes": nodes, "edges": links}) if links else (values, first)
    whole = whole if isinstance(whole, dict) else first
    name = next((each for each in _LINK_LISTS if isinstance(whole.get(each), list)), None)
    if len(values) > 1 or name is None or not isinstance(whole.get("nodes"), list):
        return None
    node_origin = Origin.numbered(origin.source, len(whole["nodes"]), "node")
    link_origin = Origin.numbered(origin.source, len(whole[name]), "link")
    nodes, links = _objects(whole["nodes"], node_origin), _objects(whole[name], link_origin)
    if any("properties" in each or "labels" in each for each in nodes) and all(
        "start" in each for each in links
    ):
        return _apoc(nodes, node_origin, links, link_origin, options)
    if whole is not first:  # Cytoscape
        nodes, links = (
            _objects([each.get("data") for each in own], at)
            for own, at in ((nodes, node_origin), (links, link_origin))
        )
    # D3's links may give the names of nodes, or their places in the list.
    by_place = all(type(each.get("source")) is int for each in links)
    key = next(
        (
            each
            for each in ["id", "key"] + ["name"] * (not by_place)
            if any(each in node for node in nodes)
        ),
        "",
    )
    ids = [each.pop(key, None) for each in nodes] if key else list(range(len(nodes)))
    sources, targets = ([each.pop(end, None) for each in links] for end in ("source", "target"))
    are_places = bool(key) and _are_places([*sources, *targets], ids)
    if are_places:
        sources, targets = ([ids[place] for place in ends] for ends in (sources, targets))
    found = loose_links(sources, targets, None, links, link_origin, options)
    if are_places:
        text = "the links' ends were taken for places in the list of nodes, since they are no ids."
        found.sheet.guess(None, "positions", len(links), text)
    return [loose_nodes(ids, None, nodes, node_origin, options), found]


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
) -> list[Part]:
    def properties(records: Records, origin: Origin) -> Records:
        return _objects([each.get("properties") or {} for each in records], origin)

    def end(link: dict[str, Any], name: str) -> Any:
        return link[name].get("id") if isinstance(link.get(name), dict) else link.get(name)

    ids, labels = ([each.get(name) for each in nodes] for name in ("id", "labels"))
    ends = ([end(each, name) for each in links] for name in ("start", "end"))
    types = [each.get("label") for each in links]
    return [
        loose_nodes(ids, labels, properties(nodes, node_origin), node_origin, options),
        loose_links(
            next(ends), next(ends), types, properties(links, link_origin), link_origin, options
        ),
    ]
