"""GraphML, with the labels and types that TinkerPop, APOC and yEd write into it."""

from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat

import polars as pl

from cliquescope.graph.columns import Kind
from cliquescope.graph.errors import LoadError
from cliquescope.graph.tables import Origin
from cliquescope.ingest.files import File
from cliquescope.ingest.graph_parts import KINDS, Field, Links, Nodes, Part
from cliquescope.ingest.loose import require_size
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.sheet import Sheet

_MAX_DEPTH = 200
_DRAWN_LABEL = "\0label"


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    line: int
    data: dict[str, str] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)
    has_children: bool = False


def _parse(file: File) -> dict[str, list[_Element]]:
    found: dict[str, list[_Element]] = {"key": [], "node": [], "edge": []}
    parser, stack = expat.ParserCreate(), [_Element("", {}, 0)]

    def refuse(problem: str) -> None:
        raise LoadError(f"{file.name}, line {parser.CurrentLineNumber}: {problem}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        element, parent = (
            _Element(tag.rpartition(":")[2], attributes, parser.CurrentLineNumber),
            stack[-1],
        )
        if len(stack) > _MAX_DEPTH:
            refuse(f"elements nest too deep; the limit is {_MAX_DEPTH}")
        if len(stack) == 1 and element.tag != "graphml":
            refuse(f"this is XML, but it starts with <{tag}> and not <graphml>")
        if element.tag == "hyperedge":
            refuse("a hyperedge cannot be loaded. Make it a node that is linked to its ends")
        if element.tag in found and parent.tag in ("graph", "graphml"):
            found[element.tag].append(element)
        parent.has_children = True
        stack.append(element)

    def end(_: str) -> None:
        element = stack.pop()
        text, element.text = "".join(element.text), []
        if element.tag in ("data", "default") and not element.has_children:
            stack[-1].data[element.attributes.get("key", "")] = text
        elif element.tag in ("NodeLabel", "EdgeLabel") and text.strip():
            owner = next((each for each in reversed(stack) if each.tag in found), stack[0])
            owner.data.setdefault(_DRAWN_LABEL, text.strip())

    parser.buffer_text, parser.StartElementHandler, parser.EndElementHandler = True, start, end
    parser.CharacterDataHandler = lambda text: stack[-1].text.append(text)
    parser.EntityDeclHandler = lambda *_: refuse("entities of its own cannot be read")
    try:
        parser.Parse(file.data.lstrip(b" \t\r\n"), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise LoadError(f"{file.name} is not valid XML: {error}") from None
    return found


def _sheet(
    file: File, elements: list[_Element], keys: list[_Element], options: ReadOptions
) -> tuple[Sheet, list[Field]]:
    tag = elements[0].tag if elements else ""
    declared = {
        each.attributes.get("id", ""): each
        for each in keys
        if each.attributes.get("for", "all") in (tag, "all")
    }
    used = dict.fromkeys(
        [
            *(key for each in elements for key in each.data),
            *(key for key in declared if declared[key].data),
        ]
    )
    require_size(file.name, len(elements), len(used))
    columns: dict[str, pl.Series] = {}
    fields: dict[str, Field] = {}
    for key in used:
        about = declared.get(key) or _Element(
            "key", {"attr.name": "label"} if key == _DRAWN_LABEL else {}, 0
        )
        name = column = about.attributes.get("attr.name") or key or "unnamed"
        kind = KINDS.get(about.attributes.get("attr.type", "string").lower())
        values = pl.Series(
            [each.data.get(key, about.data.get("")) for each in elements], dtype=pl.String
        )
        values = values if kind is Kind.TEXT else values.str.strip_chars()
        values, kind = values.replace("", None), None if "attr.list" in about.attributes else kind
        if name in columns and not (columns[name].is_not_null() & values.is_not_null()).any():
            # NetworkX declares a key for each type that an attribute's values have.
            values, kinds = values.fill_null(columns[name]), {kind, fields[name].kind}
            kind = Kind.FLOAT if kinds <= {Kind.INTEGER, Kind.FLOAT} else Kind.TEXT
        else:
            while column in columns:
                column += " "
        columns[column], fields[column] = values, Field(name, column, kind)
    origin = Origin(file.name, pl.Series([each.line for each in elements], dtype=pl.Int64))
    return Sheet(columns, origin, {"decimal": ".", **options}, ","), list(fields.values())


def read_graphml(file: File, options: ReadOptions) -> list[Part]:
    found = _parse(file)

    def attribute(tag: str, name: str) -> pl.Series:
        return pl.Series([each.attributes.get(name) for each in found[tag]], dtype=pl.String)

    def taken(sheet: Sheet, fields: list[Field], name: str) -> Any:
        own = [each for each in fields if each.name == name]
        fields[:] = [each for each in fields if each.name != name]
        return sheet.columns[own[0].column] if own else None

    nodes, node_fields = _sheet(file, found["node"], found["key"], options)
    labels = attribute("node", "labels")
    if labels.count():  # APOC gives them twice.
        taken(nodes, node_fields, "labels")
    labels = labels.str.split(":")
    if (own := taken(nodes, node_fields, "labelV")) is not None:
        labels = own.str.split("::")
    links, link_fields = _sheet(file, found["edge"], found["key"], options)
    if (types := attribute("edge", "label")).count():
        taken(links, link_fields, "label")
    if (own := taken(links, link_fields, "labelE")) is not None:
        types = own
    return [
        Nodes(nodes, node_fields, attribute("node", "id"), labels),
        Links(links, link_fields, attribute("edge", "source"), attribute("edge", "target"), types),
    ]
