"""Checks the database file itself, and copies it while it is in use."""

import sqlite3
import stat
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from cliquescope.core.errors import StoreError
from cliquescope.core.paths import drafting
from cliquescope.stores.checks import CheckResult
from cliquescope.stores.sqlite.catalog import Catalog

FILE = "the file"


def check_file(catalog: Catalog) -> Iterator[CheckResult]:
    """Yield the file's damage, or else the tables that are gone or have lost their triggers."""
    try:
        rows = catalog.connection.execute("PRAGMA integrity_check(5)")
        damage = [message for (message,) in rows if message != "ok"]
    except sqlite3.DatabaseError as error:
        damage = [str(error)]
    if damage:
        yield CheckResult(
            FILE, f"It is damaged, so restore a backup: {' '.join(damage[0].split())[:200]}"
        )
        return
    present = {table.name for table in catalog.tables.values()}
    for (name,) in catalog.connection.execute("SELECT name FROM cliquescope_tables").fetchall():
        if name not in present:
            yield CheckResult(name, "Another client dropped or renamed this table.")
    for table in catalog.tables.values():
        if not catalog.is_watched(table):
            yield CheckResult(
                table.name,
                "It has lost its triggers, so every call reads it again until the next load.",
                is_fault=False,
            )


def copy_file(
    connection: sqlite3.Connection, verify: Callable[[], None], source: Path, target: Path
) -> None:
    """Copy the state that the connection is reading. The copy appears only once it is whole."""
    try:
        with drafting(target) as draft:
            with closing(sqlite3.connect(draft)) as copy:
                connection.backup(copy)
                verify()
                if copy.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    raise sqlite3.DatabaseError(f"{source} is damaged")
            draft.chmod(source.stat().st_mode | stat.S_IWUSR)
    except sqlite3.Error as error:
        raise StoreError(f"Cannot write {target}: {error}") from None
