"""Makes the tables that describe a file, and brings those of an earlier format up to date."""

import sqlite3

from cliquescope.core.graph.schema import Written
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.stores.ownership import records_for_format_2
from cliquescope.stores.sqlite.catalog import CATALOG_TABLES, FORMAT_VERSION, WRITTEN_TABLE, Catalog
from cliquescope.stores.sqlite.origins import ORIGIN_TABLES


def create_catalog(connection: sqlite3.Connection) -> None:
    for statement in (*CATALOG_TABLES, WRITTEN_TABLE, *ORIGIN_TABLES):
        connection.execute(statement)
    connection.execute("INSERT INTO cliquescope_state VALUES (?, NULL)", [FORMAT_VERSION])


def save_written(catalog: Catalog, name: str, record: Written) -> None:
    """Store which values of a property are ours, in place of what was known of its table."""
    assert record.digests is not None
    place = [catalog.tables[record.label].name, name]
    execute = catalog.connection.execute
    execute("DELETE FROM cliquescope_written WHERE table_name = ? AND property = ?", place)
    if len(record.digests):
        content = record.digests.astype("<i8").tobytes()
        execute("INSERT INTO cliquescope_written VALUES (?, ?, ?)", [*place, content])


def migrate_format_1(catalog: Catalog, snapshot: Snapshot) -> None:
    """Bring a file to format 2, inside its first write's transaction. Only our own tables change.

    Format 1 marks whole columns as written, so every value in such a column stays ours.
    """
    records = list(records_for_format_2(snapshot))
    for statement in (
        WRITTEN_TABLE,
        *ORIGIN_TABLES,
        "ALTER TABLE cliquescope_columns ADD COLUMN mixed INTEGER NOT NULL DEFAULT 0",
        "UPDATE cliquescope_columns SET role = 'attribute' WHERE role = 'written'",
        "UPDATE cliquescope_state SET format = 2",
    ):
        catalog.connection.execute(statement)
    for name, record in records:
        save_written(catalog, name, record)
