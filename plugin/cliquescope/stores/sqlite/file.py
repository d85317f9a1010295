"""Opens the SQLite file, one connection per transaction, and words what goes wrong."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cliquescope.graph.errors import StoreError
from cliquescope.stores.sqlite.catalog import FORMAT_VERSION
from cliquescope.stores.sqlite.writer import create_catalog

_BUSY_SECONDS = 120
_FINE_TICK, _COARSE_TICK = 10**8, 3 * 10**9
_HINTS = {
    sqlite3.SQLITE_CORRUPT: "the file is damaged, and was left as it is. Restore a backup.",
    sqlite3.SQLITE_NOTADB: "it is no SQLite file, and was left as it is. Check the path.",
    sqlite3.SQLITE_FULL: "nothing was changed. Free some space, and run this again.",
    sqlite3.SQLITE_IOERR: "nothing was changed. The disk may be full or failing.",
}


def is_sqlite(path: Path) -> bool:
    """Not while this process has it open: closing any handle of a file drops SQLite's locks."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def holds_network(connection: sqlite3.Connection, path: Path) -> bool:
    """False for an empty database. One that is not ours, or is newer than us, is refused."""
    names = connection.execute(
        "SELECT EXISTS (SELECT 1 FROM sqlite_master), "
        "EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'cliquescope_state')"
    ).fetchone()
    if not names[0]:
        return False
    if not names[1]:
        raise StoreError(
            f"{path} is an SQLite database, but not a cliquescope one", "choose another file."
        )
    (version,) = connection.execute("SELECT max(format) FROM cliquescope_state").fetchone()
    if version != FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {version}, but this cliquescope reads format {FORMAT_VERSION}",
            "upgrade cliquescope.",
        )
    return True


@contextmanager
def connection_to(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    """Nothing stays open between calls, so the file may be copied or replaced at any such time."""
    try:
        with closing(
            sqlite3.connect(
                f"{path.as_uri()}?{mode}", _BUSY_SECONDS, isolation_level=None, uri=True
            )
        ) as connection:
            yield connection
    except sqlite3.Error as error:
        hint = _HINTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
        raise StoreError(f"Cannot use {path}: {error}", hint) from None


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    # A reader of a write-ahead log makes files beside it, which a read-only folder forbids.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    with connection_to(path, "immutable=1" if frozen else "mode=rw") as connection:
        connection.execute("BEGIN")
        yield connection


def signature(path: Path, connection: sqlite3.Connection) -> tuple[int, ...] | None:
    """Begin to read, and describe the file if any later change is sure to alter that description.

    That takes an empty log, so that the file is the whole state, and a last change so long ago
    that the file system's clock has moved on.
    """
    connection.execute("PRAGMA user_version").fetchone()
    try:
        pending, file = Path(f"{path}-wal").stat().st_size, path.stat()
    except OSError:
        return None
    tick = _FINE_TICK if file.st_mtime_ns % 10**9 else _COARSE_TICK
    if pending or time.time_ns() - max(file.st_mtime_ns, file.st_ctime_ns) < tick:
        return None
    return file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns


@contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction, committed only if the block ends without an error."""
    with connection_to(path, "mode=rwc") as connection:
        if not holds_network(connection, path):
            connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA cache_size = -100000")
        connection.execute("BEGIN IMMEDIATE")
        if not holds_network(connection, path):
            create_catalog(connection)
        yield connection
        connection.execute("COMMIT")


@contextmanager
def empty_network() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:")) as connection:
        create_catalog(connection)
        yield connection
