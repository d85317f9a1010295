"""The pipes to the jar. It sends JSON and raw ids, and is sent what `Decoder.java` reads."""

import datetime as dt
import json
import struct
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from cliquescope.core.arrays import Int64s
from cliquescope.core.values.durations import Duration, duration_of, parts_of
from cliquescope.core.values.objects import Point, Unsupported
from cliquescope.results.entities import Node, Path, Relationship

_SIZE = struct.Struct(">i")
_MOMENTS: dict[str, Any] = {"date": dt.date, "time": dt.time, "datetime": dt.datetime}


@dataclass(frozen=True)
class ServerNodes:
    """Nodes by Neo4j's ids: one, a list of them, or a list of lists. -1 is null."""

    ids: Int64s


@dataclass(frozen=True)
class MapsByColumn:
    """A list of maps with the same names, as the values of each name."""

    columns: dict[str, Any]


class Channel:
    """The worker's end of the pipes. A frame is its size in four bytes, and then its content."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._sending = threading.Lock()

    def frame(self) -> bytes:
        """Read the next frame, or leave the process once the server has gone."""
        header = self._incoming.read(_SIZE.size)
        if len(header) == _SIZE.size:
            (size,) = _SIZE.unpack(header)
            if len(content := self._incoming.read(size)) == size:
                return content
        raise SystemExit

    def send(self, *message: Any) -> None:
        content = b"".join(_encoded(message))
        with self._sending:
            self._outgoing.write(_SIZE.pack(len(content)) + content)
            self._outgoing.flush()

    def run(self, statement: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
        """Run Cypher in the caller's transaction."""
        self.send("run", statement, parameters)
        return list(map(tuple, decoded(self.frame())))


def decoded(frame: bytes) -> Any:
    """Read a frame of JSON, in which each object is one value under the name of its kind."""
    return json.loads(frame, object_hook=_untagged)


def _untagged(tagged: dict[str, Any]) -> Any:
    ((kind, content),) = tagged.items()
    if kind == "map":
        return dict(content)
    if kind == "node":
        return ServerNodes(np.array(content, np.int64))
    if kind == "point":
        srid, coordinates = content
        return Point(srid, tuple(coordinates))
    if kind == "duration":
        months, days, seconds, nanoseconds = content
        return duration_of(months, days, seconds * 1_000_000 + nanoseconds // 1000)
    try:
        return _MOMENTS[kind].fromisoformat(content)
    except KeyError, ValueError:  # Bytes, or a year that Python cannot hold.
        return Unsupported(content)


def _text(tag: bytes, text: str) -> bytes:
    content = text.encode(errors="replace")
    return tag + _SIZE.pack(len(content)) + content


def _array(tag: bytes, values: Any, dtype: str) -> bytes:
    table = b"R" + _SIZE.pack(values.shape[1]) if values.ndim == 2 else b""
    return table + tag + _SIZE.pack(values.size) + bytes(values.astype(dtype).data)


def _encoded(value: Any) -> Iterator[bytes]:
    match value:
        case None:
            yield b"0"
        case bool():
            yield struct.pack(">c?", b"b", value)
        case int():
            yield struct.pack(">cq", b"i", value)
        case float():
            yield struct.pack(">cd", b"f", value)
        case np.ndarray() if value.dtype.kind == "f":
            yield _array(b"F", value, ">f8")
        case np.ndarray():
            yield _array(b"I", value, ">i8")
        case ServerNodes():
            yield _array(b"N", value.ids, ">i8")
        case MapsByColumn():
            yield b"M"
            yield from _encoded(value.columns)
        case Node():
            yield struct.pack(">cq", b"n", value.key)
        case Relationship():
            ends = {"start": value.start, "end": value.end}
            yield from _encoded({"type": value.type, **ends, "properties": dict(value)})
        case Path():
            yield from _encoded(vars(value))
        case Duration() | dt.timedelta():
            months, days, microseconds = parts_of(value)
            seconds, rest = divmod(microseconds, 1_000_000)
            yield struct.pack(">c4q", b"p", months, days, seconds, rest * 1000)
        case dict():
            yield b"m" + _SIZE.pack(len(value))
            for name, item in value.items():
                yield _text(b"s", name)
                yield from _encoded(item)
        case list() | tuple():
            yield b"l" + _SIZE.pack(len(value))
            for item in value:
                yield from _encoded(item)
        case dt.datetime():
            yield _text(b"z" if value.tzinfo else b"w", value.isoformat())
        case Point():
            yield b"g"
            coordinates = dict(zip("xyz", value.coordinates, strict=False))
            yield from _encoded({"srid": value.srid, **coordinates})
        case dt.time() if value.tzinfo:
            yield _text(b"o", value.isoformat())
        case dt.date() | dt.time():
            yield _text(b"d" if isinstance(value, dt.date) else b"t", value.isoformat())
        case _:
            yield _text(b"s", str(value))
