"""Finds a source file's bytes, inside a zip or a compressed file if need be."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from cliquescope.core.errors import LoadError, suggest

MAX_BYTES = 8 << 30
_CHUNK = 16 << 20
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class File(NamedTuple):
    name: str
    suffix: str
    """The format's extension, without that of the compression."""
    data: bytes


def read_file(path: Path) -> File:
    """Read a whole file into memory, unpacked, up to `MAX_BYTES`."""
    chunks = []
    with opened_file(path) as (stream, suffix):
        while chunk := stream.read(_CHUNK):
            chunks.append(chunk)
            if len(chunks) * _CHUNK > MAX_BYTES:
                raise LoadError(
                    f"{path} holds more than {MAX_BYTES >> 30} GiB", "load it in parts."
                )
    return File(str(path), suffix, b"".join(chunks))


@contextmanager
def opened_file(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """Open a file, and give its stream of bytes and its format's suffix.

    The path may be `edges.csv`, `edges.csv.gz`, a zip of one file, or `a.zip/b.csv`.
    """
    try:
        archive = next((place for place in (path, *path.parents) if place.is_file()), None)
        if archive and archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as opened:
                member = _member(opened, archive, path.relative_to(archive).as_posix())
                with opened.open(member) as stream:
                    yield _unpack(stream, Path(member))
        else:
            with path.open("rb") as stream:
                yield _unpack(stream, path)
    except FileNotFoundError:
        siblings = [sibling.name for sibling in path.parent.glob("*")]
        raise LoadError(f"There is no file {path}", suggest(path.name, siblings, "files")) from None
    except (
        OSError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise LoadError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


def _member(opened: zipfile.ZipFile, archive: Path, wanted: str) -> str:
    names = [
        name
        for name in opened.namelist()
        if not name.endswith("/") and not name.startswith("__MACOSX/")
    ]
    if wanted in names:
        return wanted
    if wanted != ".":
        raise LoadError(f"{archive} holds no file {wanted}", suggest(wanted, names, "files"))
    if len(names) != 1:
        example = f"name one, as in {archive}/{names[0]}" if names else ""
        raise LoadError(f"{archive} holds {len(names)} files", example)
    return names[0]


def _unpack(stream: IO[bytes], path: Path) -> tuple[IO[bytes], str]:
    if opener := _OPENERS.get(path.suffix.lower()):
        stream, path = opener(stream), path.with_suffix("")
    return stream, path.suffix.lower()
