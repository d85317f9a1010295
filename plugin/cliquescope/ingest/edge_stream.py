"""Reads a plain edge list in pieces, for work that must not hold the whole file."""

import io
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from typing import IO, Any

import polars as pl
from bs4.dammit import EncodingDetector

from cliquescope.graph.errors import LoadError
from cliquescope.graph.paths import expanded
from cliquescope.graph.tables import Origin
from cliquescope.ingest.files import File, opened_file
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.records import plain_text, split_records
from cliquescope.ingest.roles import edge_list_ends, require_keys
from cliquescope.ingest.sheet import Sheet, cell_columns, text_sheet, without_comments
from cliquescope.ingest.sources import NOT_DELIMITED

_PIECE_CHARACTERS = 2 << 20
_MAX_LINE_CHARACTERS = 16 << 20


def edge_pieces(source: Any, options: ReadOptions) -> Iterator[list[pl.Series]]:
    """The source and target ids of each piece of a path or of a binary stream."""
    if hasattr(source, "read"):
        if isinstance(source, io.TextIOBase):
            raise LoadError(
                "The stream gives text", "open it in binary mode, or pass its `buffer`."
            )
        with closing(_texts(source, "the input", options.get("encoding"))) as texts:
            yield from _read(texts, File("the input", "", b""), options)
        return
    with opened_file(path := expanded(source)) as (stream, suffix):
        if suffix in NOT_DELIMITED:
            raise LoadError(
                f"{path} is no edge list in text", "load it, and estimate from the database."
            )
        with closing(_texts(stream, str(path), options.get("encoding"))) as texts:
            yield from _read(texts, File(str(path), suffix, b""), options)


def _texts(stream: IO[bytes], name: str, encoding: str | None) -> Generator[tuple[int, str]]:
    """Whole lines, after the number of the first. Ids stay distinct in any encoding."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    marked = EncodingDetector.strip_byte_order_mark(buffered.peek(4))[1]
    if buffered.peek(2).startswith(b"\x1f\x8b"):
        raise LoadError(f"Cannot read {name}: it is compressed", "pipe it through zcat.")
    try:
        reader = io.TextIOWrapper(buffered, encoding or marked or "utf-8", "backslashreplace")
    except LookupError as error:
        raise LoadError(f"Cannot read {name}: {error}") from None
    line = 1
    try:
        while text := reader.read(_PIECE_CHARACTERS):
            rest = reader.readline(_MAX_LINE_CHARACTERS)
            if len(rest) == _MAX_LINE_CHARACTERS:
                raise LoadError(f"{name} has a line of over {_MAX_LINE_CHARACTERS:,} characters")
            parts, quotes = [text, rest], text.count('"') + rest.count('"')
            while quotes % 2 and len(parts) < 1000 and parts[-1]:  # A cell may span lines.
                parts.append(reader.readline(_PIECE_CHARACTERS // 100))
                quotes += parts[-1].count('"')
            yield line, plain_text(text := "".join(parts), name, line)
            line += text.count("\n")
    finally:
        reader.detach().detach()  # The stream is the caller's to close.


def _read(
    texts: Iterator[tuple[int, str]], file: File, options: ReadOptions
) -> Iterator[list[pl.Series]]:
    head = file._replace(data=next(texts, (1, ""))[1].encode())
    first = text_sheet(head, {**options, "encoding": "utf-8"}, ())
    ends = edge_list_ends(first)

    def later(line: int, text: str) -> Sheet:
        records = split_records(text, first.separator or "", file.name, line)
        records = without_comments(records, file, [], False, len(first.layout))
        origin = Origin(file.name, records["line"])
        columns = cell_columns(records["cells"], len(first.layout), origin, [""])
        return Sheet(dict(zip(first.layout, columns, strict=True)), origin, options)

    for sheet in chain([first], (later(*each) for each in texts)):
        for name in ends:
            require_keys(sheet, name, sheet.columns[name], "fill it in, or remove the row.")
        sources, targets = (sheet.columns[name] for name in ends)
        yield [sources, targets + "\0" if first.is_bipartite else targets]
