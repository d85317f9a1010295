"""Opens the SQLite file, one connection per transaction, and words what goes wrong."""

import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn, cast

from cliquescope.core.errors import NotRememberedError, StoreError, file_errors
from cliquescope.core.paths import exists
from cliquescope.stores.sqlite.catalog import FORMAT_VERSION
from cliquescope.stores.sqlite.formats import create_catalog

_BUSY_SECONDS = 120
_FINE_TICK, _COARSE_TICK = 10**8, 3 * 10**9
_HINTS = {
    sqlite3.SQLITE_CORRUPT: "the file is damaged, and was left as it is. Restore a backup.",
    sqlite3.SQLITE_NOTADB: "it is no SQLite file, and was left as it is. Check the path.",
    sqlite3.SQLITE_FULL: "nothing was changed. Free some space, and run this again.",
    sqlite3.SQLITE_IOERR: "nothing was changed. The disk may be full or failing.",
}


def is_sqlite(path: Path) -> bool:
    """Whether a file starts with SQLite's header.

    Do not ask while this process has it open: closing any handle of a file drops SQLite's locks.
    """
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def holds_network(connection: sqlite3.Connection, path: Path) -> bool:
    """Whether a database holds a network, and is not empty.

    One that is not ours, or is newer than us, is refused.
    """
    has_schema, is_ours = connection.execute(
        "SELECT EXISTS (SELECT 1 FROM sqlite_master), "
        "EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'cliquescope_state')"
    ).fetchone()
    _require_whole_pages(connection, path)
    if not has_schema:
        return False
    if not is_ours:
        raise StoreError(
            f"{path} is an SQLite database, but not a cliquescope one", "choose another file."
        )
    (version,) = connection.execute("SELECT max(format) FROM cliquescope_state").fetchone()
    if version not in range(1, FORMAT_VERSION + 1):
        raise StoreError(
            f"{path} has format {version}, but this cliquescope reads up to {FORMAT_VERSION}",
            "upgrade cliquescope.",
        )
    return True


@contextmanager
def connection_to(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    """Connect to the file until the block ends, and turn SQLite's errors into a `StoreError`.

    Nothing stays open between calls, so the file may be copied or replaced at any such time.
    """
    try:
        with closing(
            sqlite3.connect(
                f"{path.as_uri()}?{mode}",
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                uri=True,
                check_same_thread=False,
            )
        ) as connection:
            yield connection
    except sqlite3.Error as error:
        hint = _HINTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
        raise StoreError(f"Cannot use {path}: {error}", hint) from None


def file_exists(path: Path) -> bool:
    with file_errors(f"use {path}"):
        return exists(path)


def _log_size(path: Path) -> int | None:
    """Give the bytes in the write-ahead log, or None if there is no log."""
    try:
        return os.stat(f"{path}-wal").st_size  # noqa: PTH116  A `Path` costs more than the call.
    except OSError:
        return None


def _require_whole_pages(connection: sqlite3.Connection, path: Path) -> None:
    """Refuse a file that ends in the middle of a page.

    SQLite reads the missing end of a last page as zeros. A log may still hold that page.
    """
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    with file_errors(f"use {path}"):
        is_cut = path.stat().st_size % page_size != 0
    if is_cut and not _log_size(path):
        raise StoreError(f"Cannot use {path}: it is cut short", _HINTS[sqlite3.SQLITE_CORRUPT])


class FileState(NamedTuple):
    """What the file system says of the file. Any change alters it, once it has settled."""

    inode: int
    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, path: Path) -> FileState:
        with file_errors(f"use {path}"):
            file = path.stat()
        return cls(file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns)

    def seconds_until_settled(self) -> float:
        """How long until the file system's clock has moved on from the last change."""
        tick = _FINE_TICK if self.modified % 10**9 else _COARSE_TICK
        age = time.time_ns() - max(self.modified, self.changed)
        return min(tick, max(0, tick - age)) / 10**9


def may_write(path: Path) -> bool:
    """Whether this user may write a file, and make SQLite's logs beside it."""
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def is_read_without_locks(path: Path) -> bool:
    return not may_write(path) and _log_size(path) is None


class FileReading(NamedTuple):
    connection: sqlite3.Connection
    verify: Callable[[], None]
    """Refuses if what the connection has read may mix two states."""


@contextmanager
def reading(path: Path) -> Iterator[FileReading]:
    """Open one read transaction.

    SQLite's locks are in files beside the database. Whoever may not write either cannot make those
    or would leave them read-only, and so reads without locks and checks that nothing changed.
    """
    before = None if may_write(path) else FileState.of(path)
    if before is None or _log_size(path) is not None:
        with connection_to(path, "mode=rw") as connection:
            connection.execute("BEGIN")
            yield FileReading(connection, lambda: None)
        return

    def verify() -> None:
        if FileState.of(path) != before:
            raise StoreError(
                f"Another client changed {path} while it was read",
                "run this again. Only who may write the file and its folder can hold one state.",
            )

    time.sleep(before.seconds_until_settled())
    with connection_to(path, "immutable=1") as connection:
        try:
            yield FileReading(connection, verify)
        except sqlite3.Error:
            verify()  # A change looks like damage.
            raise


def signature(path: Path, connection: sqlite3.Connection) -> FileState | None:
    """Begin to read, and describe the file if any later change is sure to alter that description.

    That takes an empty log, so that the file is the whole state.
    """
    connection.execute("PRAGMA user_version").fetchone()
    if _log_size(path) != 0:
        return None
    state = FileState.of(path)
    return None if state.seconds_until_settled() else state


def is_still(path: Path, signed: FileState) -> bool:
    """Say whether a file is as `signature` described it, without opening it.

    The log comes first, since a commit leaves that only once it is in the file.
    """
    try:
        return not _log_size(path) and FileState.of(path) == signed
    except StoreError:
        return False


class _NoConnection:
    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else NotRememberedError


NO_CONNECTION = cast(sqlite3.Connection, _NoConnection())
"""Stands in for the connection of a reader that may use only what it has read."""


def _make_logs_writable(path: Path) -> None:
    """Give read-only logs the file's mode, since a reader of a read-only file may leave such."""
    for log in (Path(f"{path}-wal"), Path(f"{path}-shm")):
        with suppress(OSError):
            if log.exists() and not os.access(log, os.W_OK):
                shutil.copymode(path, log)


@contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """Open one write transaction, which is committed only if the block ends without an error."""
    if file_exists(path) and not os.access(path, os.W_OK):
        raise StoreError(f"Cannot write {path}: it is read-only")
    _make_logs_writable(path)
    with connection_to(path, "mode=rwc") as connection:
        if not holds_network(connection, path):
            connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA cache_size = -40000")
        with erasing_transaction(connection):
            if not holds_network(connection, path):
                create_catalog(connection)
            yield connection


@contextmanager
def erasing_transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Open a write transaction after which deleted values are in neither the file nor its log."""
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("BEGIN IMMEDIATE")
    yield
    connection.execute("COMMIT")
    # What another client still reads has to stay, until a later write or the last client's exit.
    connection.execute("PRAGMA busy_timeout = 0")
    with suppress(sqlite3.Error):
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def empty_network() -> Iterator[sqlite3.Connection]:
    """Make a database in memory that has only the catalog."""
    with closing(sqlite3.connect(":memory:")) as connection:
        create_catalog(connection)
        yield connection
