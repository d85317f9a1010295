"""Reads a plain edge list in pieces, for work that must not hold the whole file."""

import io
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import IO, Any

import polars as pl
from bs4.dammit import EncodingDetector

from cliquescope.core.errors import LoadError
from cliquescope.core.paths import expanded
from cliquescope.ingest.delimited import TableLayout, open_text
from cliquescope.ingest.edge_lists import edge_list_ends
from cliquescope.ingest.files import File, opened_file
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.roles import require_keys
from cliquescope.ingest.sources import NOT_DELIMITED
from cliquescope.ingest.text import pieces


def edge_pieces(source: Any, options: ReadOptions) -> Iterator[list[pl.Series]]:
    """Yield the source and target ids of each piece of a path or of a binary stream."""
    if isinstance(source, io.TextIOBase):
        raise LoadError("The stream gives text", "open it in binary mode, or pass its `buffer`.")
    if hasattr(source, "read"):
        yield from _read(source, File("the input", "", b""), options)
        return
    with opened_file(path := expanded(source)) as (stream, suffix):
        if suffix in NOT_DELIMITED:
            raise LoadError(
                f"{path} is no edge list in text", "load it, and estimate from the database."
            )
        yield from _read(stream, File(str(path), suffix, b""), options)


def _read(stream: IO[bytes], file: File, options: ReadOptions) -> Iterator[list[pl.Series]]:
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    try:
        if buffered.peek(2).startswith(b"\x1f\x8b"):
            raise LoadError(f"Cannot read {file.name}: it is compressed", "pipe it through zcat.")
        marked = EncodingDetector.strip_byte_order_mark(buffered.peek(4))[1]
        encoding = options.get("encoding") or marked or "utf-8"
        # With escapes for what cannot be decoded, ids stay distinct in any encoding.
        with closing(pieces(buffered, file.name, encoding, errors="backslashreplace")) as texts:
            separator, is_bipartite, records = open_text(texts, file, options)
            table = TableLayout(file, list(islice(filter(len, records), 1)), separator, options, ())
            first = table.raw(is_whole=False)
            if first.is_matrix:
                raise LoadError(
                    f"{file.name} is a matrix", "load it, and estimate from the database."
                )
            ends = edge_list_ends(first)
            for raw in chain([first], map(table.later_table, records)):
                for name in ends:
                    require_keys(raw, name, raw.columns[name], "fill it in, or remove the row.")
                sources, targets = (raw.columns[name] for name in ends)
                yield [sources, targets + "\0" if is_bipartite else targets]
    finally:
        buffered.detach()  # The stream is the caller's to close.
