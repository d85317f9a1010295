"""Turns a file's bytes into text with plain line ends and composed accents."""

import io
import unicodedata
from collections.abc import Generator
from typing import IO

from bs4 import UnicodeDammit

from cliquescope.core.errors import LoadError
from cliquescope.ingest.files import File

_PIECE_CHARACTERS = 2 << 20
MAX_LINE_CHARACTERS = 16 << 20


def encoding_of(file: File) -> str:
    """Detect a file's encoding, with UTF-8 and Windows-1252 as the first guesses."""
    found = UnicodeDammit(file.data, user_encodings=["utf-8", "windows-1252"])
    return found.original_encoding or "utf-8"


def decode(file: File, encoding: str | None) -> str:
    """Decode the whole text, for formats that cannot be read in pieces."""
    return "".join(pieces(io.BytesIO(file.data), file.name, encoding or encoding_of(file), -1))


def pieces(
    stream: IO[bytes],
    name: str,
    encoding: str,
    size: int | None = None,
    errors: str = "strict",
) -> Generator[str]:
    """Yield the text in pieces of whole lines, so that it is never held beside its bytes."""
    try:
        reader = io.TextIOWrapper(stream, encoding, errors)
    except LookupError as error:
        raise LoadError(f"Cannot read {name} as {encoding}: {error}") from None
    line = 1
    try:
        while text := reader.read(size or _PIECE_CHARACTERS):
            rest = reader.readline(MAX_LINE_CHARACTERS)
            if len(rest) == MAX_LINE_CHARACTERS:
                raise LoadError(f"{name} has a line of over {MAX_LINE_CHARACTERS:,} characters")
            yield (text := plain_text(text + rest, name, line))
            line += text.count("\n")
    except UnicodeError as error:
        raise LoadError(f"Cannot read {name} as {encoding}: {error}") from None
    finally:
        reader.detach()  # The stream is the caller's to close.


def plain_text(text: str, name: str, first_line: int = 1) -> str:
    """Compose accents and drop a byte order mark. Text with a NUL character is refused."""
    if (nul := text.find("\0")) >= 0:
        line = first_line + text.count("\n", 0, nul)
        raise LoadError(
            f"{name}, line {line}: the file holds a NUL character",
            "save it as CSV or Parquet. If it is UTF-16 text, set `encoding`.",
        )
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
