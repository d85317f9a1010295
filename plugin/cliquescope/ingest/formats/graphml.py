"""GraphML, with the labels and types that TinkerPop, APOC and yEd write into it."""

from collections import defaultdict
from xml.parsers import expat

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import Origin
from cliquescope.core.values.columns import Kind
from cliquescope.ingest.files import File
from cliquescope.ingest.graph_parts import KINDS, Field, GraphPart, Links, Nodes
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable, require_size

_MAX_DEPTH = 200
_DRAWN_LABEL = "\0label"
_DRAWN = {"NodeLabel", "EdgeLabel"}
_DEFAULT = ""
_LABEL_KEYS = {"node": "labelV", "edge": "labelE"}


class _Elements:
    """All keys, all nodes or all edges of a file."""

    def __init__(self) -> None:
        self.attributes: list[dict[str, str]] = []
        self.lines: list[int] = []
        self.data: defaultdict[str, dict[int, str]] = defaultdict(dict)
        """For each key, the text that each element has for it."""

    def attribute(self, name: str) -> pl.Series:
        return pl.Series([attributes.get(name) for attributes in self.attributes], dtype=pl.String)


def _parse(file: File) -> dict[str, _Elements]:
    found = {"key": _Elements(), "node": _Elements(), "edge": _Elements()}
    parser = expat.ParserCreate()
    tags: list[str] = []
    owners: list[tuple[_Elements, int, int]] = []  # The open elements, with their row and depth.
    text: list[str] = []
    key: str | None = None  # Set inside <data>, until an element opens in it.

    def refuse(problem: str) -> None:
        raise LoadError(f"{file.name}, line {parser.CurrentLineNumber}: {problem}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal key
        if ":" in tag:
            tag = tag.rpartition(":")[2]
        key = None
        if _DRAWN.isdisjoint(tags):  # A drawn label has its layout inside it.
            text.clear()
        if not tags and tag != "graphml":
            refuse(f"this is XML, but it starts with <{tag}> and not <graphml>")
        elif tag == "data" or tag == "default":
            key = attributes.get("key", _DEFAULT)
        elif tag in found and tags[-1] in ("graph", "graphml"):
            elements = found[tag]
            owners.append((elements, len(elements.lines), len(tags)))
            elements.attributes.append(attributes)
            elements.lines.append(parser.CurrentLineNumber)
        elif tag == "hyperedge":
            refuse("a hyperedge cannot be loaded. Make it a node that is linked to its ends")
        if len(tags) >= _MAX_DEPTH:
            refuse(f"elements nest too deep; the limit is {_MAX_DEPTH}")
        tags.append(tag)

    def end(_: str) -> None:
        nonlocal key
        tag = tags.pop()
        if owners:
            elements, row, depth = owners[-1]
            if len(tags) == depth:
                owners.pop()
            elif key is not None and len(tags) == depth + 1:
                elements.data[key][row] = "".join(text)
            elif tag in _DRAWN and (drawn := "".join(text).strip()):
                elements.data[_DRAWN_LABEL].setdefault(row, drawn)
        key = None

    parser.buffer_text, parser.StartElementHandler, parser.EndElementHandler = True, start, end
    parser.CharacterDataHandler = text.append
    parser.EntityDeclHandler = lambda *_: refuse("entities of its own cannot be read")
    try:
        parser.Parse(file.data.lstrip(b" \t\r\n"), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise LoadError(f"{file.name} is not valid XML: {error}") from None
    return found


def _raw(
    file: File, tag: str, found: dict[str, _Elements], options: ReadOptions
) -> tuple[RawTable, list[Field], pl.Series | None]:
    """The properties of the nodes or the edges, and the labels or types that a key gives them."""
    elements, keys = found[tag], found["key"]
    declared = {
        about.get("id", ""): (about, keys.data[_DEFAULT].get(row))
        for row, about in enumerate(keys.attributes)
        if about.get("for", "all") in (tag, "all")
    }
    defaults = [key for key, (_, default) in declared.items() if default is not None]
    used, count = dict.fromkeys([*elements.data, *defaults]), len(elements.lines)
    require_size(file.name, count, len(used))
    columns: dict[str, pl.Series] = {}
    fields: dict[str, Field] = {}
    labels = None
    for key in used:
        undeclared = {"attr.name": "label"} if key == _DRAWN_LABEL else {}
        about, default = declared.get(key, (undeclared, None))
        name = column = about.get("attr.name") or key or "unnamed"
        given = elements.data[key]
        values = pl.Series([given.get(row, default) for row in range(count)], dtype=pl.String)
        # The key's id decides, so that a property may have the same name.
        if _LABEL_KEYS[tag] == (key if _LABEL_KEYS[tag] in declared else name):
            labels = values.replace("", None)
            continue
        kind = None if "attr.list" in about else KINDS.get(about.get("attr.type", "string").lower())
        values = (values if kind is Kind.TEXT else values.str.strip_chars()).replace("", None)
        if name in columns and not (columns[name].is_not_null() & values.is_not_null()).any():
            # NetworkX declares a key for each type that an attribute's values have.
            values, kinds = values.fill_null(columns[name]), {kind, fields[name].kind}
            kind = Kind.FLOAT if kinds <= {Kind.INTEGER, Kind.FLOAT} else Kind.TEXT
        else:
            while column in columns:
                column += " "
        columns[column], fields[column] = values, Field(name, column, kind)
    origin = Origin(file.name, pl.Series(elements.lines, dtype=pl.Int64))
    omitted = {name: column.is_null() for name, column in columns.items() if column.has_nulls()}
    raw = RawTable(columns, origin, {"decimal": ".", **options}, ",", omitted=omitted)
    return raw, list(fields.values()), labels


def read_graphml(file: File, options: ReadOptions) -> list[GraphPart]:
    found = _parse(file)
    nodes, edges = found["node"], found["edge"]
    raw_nodes, node_fields, own_labels = _raw(file, "node", found, options)
    raw_links, link_fields, own_types = _raw(file, "edge", found, options)
    labels, types = nodes.attribute("labels"), edges.attribute("label")
    # APOC gives labels and types twice.
    if labels.count():
        node_fields = [field for field in node_fields if field.name != "labels"]
    if types.count():
        link_fields = [field for field in link_fields if field.name != "label"]
    labels = labels.str.split(":") if own_labels is None else own_labels.str.split("::")
    ends = edges.attribute("source"), edges.attribute("target")
    return [
        Nodes(raw_nodes, node_fields, nodes.attribute("id"), labels),
        Links(raw_links, link_fields, *ends, types if own_types is None else own_types),
    ]
