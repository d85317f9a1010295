"""GML. Its keys and values are read as they stand, so that every edge and property is kept."""

import html
import re
from collections import Counter
from typing import Any

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import Origin
from cliquescope.ingest.files import File
from cliquescope.ingest.graph_parts import GraphPart, links_of_objects, nodes_of_objects
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.python_values import MAX_DEPTH
from cliquescope.ingest.text import decode

_TOKEN = re.compile(r'\n|[\[\]]|"[^"]*"?|#.*|[^\s\[\]"]+')
_ENTITY = re.compile(r"&#?\w+;")
_LIST_START = "_networkx_list_start"  # NetworkX puts it before the one member of a list.


class _Block(dict[str, Any]):
    """What stands between two brackets. A key that repeats has a list."""

    __slots__ = ("line",)
    line: int


def _value(token: str) -> Any:
    if token[0] != '"':
        try:
            return int(token)
        except ValueError:
            is_float = token[0] in "+-.0123456789" or token.upper() in ("INF", "NAN")
            return float(token) if is_float else token
    if len(token) < 2 or token[-1] != '"':
        raise ValueError(token)
    if token in ('"[]"', '"()"'):
        return []
    text = token[1:-1]
    return _ENTITY.sub(_character, text) if "&" in text else text


def _character(entity: re.Match[str]) -> str:
    """Decode an entity such as `&amp;` or `&#10;`.

    HTML would drop a control character, or take it for one of Windows-1252.
    """
    number = entity[0][2:-1]
    is_control = entity[0][1] == "#" and number.isdecimal() and 0 < int(number) < 160
    return chr(int(number)) if is_control else html.unescape(entity[0])


def _parse(text: str, name: str) -> _Block:
    line, key = 1, None
    stack: list[tuple[str, dict[str, Any]]] = []
    block: dict[str, Any] = _Block()

    def refuse(problem: str) -> LoadError:
        return LoadError(f"{name} is not valid GML: {problem} in line {line}")

    for token in _TOKEN.findall(text):
        if token == "\n":
            line += 1
            continue
        if token[0] == "#":
            continue
        if key is None and token != "]":
            if not (token[0].isalpha() or token[0] == "_"):
                raise refuse(f"a key was expected, and not {token[:40]!r},")
            key = token
            continue
        if token == "[":
            if len(stack) > MAX_DEPTH:
                raise LoadError(f"{name} nests too deep; the limit is {MAX_DEPTH}")
            assert key
            stack.append((key, block))
            block, key = _Block() if len(stack) <= 2 else {}, None
            if isinstance(block, _Block):
                block.line = line
            continue
        if token == "]":
            if key is not None or not stack:
                raise refuse("a `]` comes too early")
            value: Any = block
            key, block = stack.pop()
        else:
            try:
                value = _value(token)
            except ValueError:
                raise refuse(f"{token[:40]!r} is no number, nor text in quotes,") from None
            line += token.count("\n")
        assert key
        if key not in block:
            block[key] = [] if value == _LIST_START else value
        elif type(block[key]) is list:
            block[key].append(value)
        else:
            block[key] = [block[key], value]
        key = None
    if stack or key is not None:
        raise refuse("the file ends too early")
    assert isinstance(block, _Block)
    return block


def read_gml(file: File, options: ReadOptions) -> list[GraphPart]:
    graph = _parse(decode(file, options.get("encoding")), file.name).get("graph")
    if not isinstance(graph, _Block):
        raise LoadError(f"{file.name} is not valid GML: it has to hold one `graph [ ... ]`")

    def blocks(key: str) -> tuple[list[_Block], Origin]:
        found = graph.get(key, [])
        found = found if isinstance(found, list) else [found]
        if not all(isinstance(block, _Block) for block in found):
            raise LoadError(f"{file.name} is not valid GML: a `{key}` has no brackets")
        return found, Origin(file.name, pl.Series([block.line for block in found], dtype=pl.Int64))

    def taken(found: list[_Block], key: str) -> list[str | None]:
        return [str(block.pop(key)) if key in block else None for block in found]

    (nodes, node_origin), (edges, edge_origin) = blocks("node"), blocks("edge")
    ids = taken(nodes, "id")
    if ids:
        [(id, count)] = Counter(ids).most_common(1)
        if count > 1 and id is not None:
            second = ids.index(id, ids.index(id) + 1)
            raise LoadError(f"{node_origin.place(second)}: the node id {id} is duplicated")
    if graph.get("multigraph"):  # NetworkX numbers parallel edges, unless they were given keys.
        for edge in edges:
            if type(edge.get("key")) is int:
                del edge["key"]
    sources, targets = taken(edges, "source"), taken(edges, "target")
    return [
        nodes_of_objects(ids, None, nodes, node_origin, options),
        links_of_objects(sources, targets, None, edges, edge_origin, options),
    ]
