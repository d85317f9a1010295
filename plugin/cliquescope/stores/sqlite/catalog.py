"""The file's own description: which table and column holds what, and the tokens of their state.

SQLite folds the case of names and Neo4j does not, so names are mapped. Triggers give a table a
new random token at every edit; a counter would repeat after a restore.
"""

import hashlib
import secrets
import sqlite3
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from cliquescope.core.errors import StoreError
from cliquescope.core.graph.schema import VOLATILE
from cliquescope.core.values.columns import Kind

FORMAT_VERSION = 2
APPLICATION_ID = 0x436C5363

CATALOG_TABLES = (
    "CREATE TABLE cliquescope_state (format INTEGER NOT NULL, schema_version INTEGER)",
    """CREATE TABLE cliquescope_tables (
        name TEXT PRIMARY KEY, label TEXT, key TEXT, type TEXT, source TEXT, target TEXT,
        keys_token TEXT NOT NULL, values_token TEXT NOT NULL)""",
    """CREATE TABLE cliquescope_columns (
        table_name TEXT, name TEXT, property TEXT NOT NULL, kind TEXT NOT NULL,
        role TEXT NOT NULL, token TEXT NOT NULL, mixed INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (table_name, name))""",
)
WRITTEN_TABLE = """CREATE TABLE cliquescope_written (
    table_name TEXT, property TEXT, digests BLOB NOT NULL, PRIMARY KEY (table_name, property))"""
NEW_TOKEN = "hex(randomblob(12))"
_KIND_NAMES = {kind.value for kind in Kind}
ENDS = ("source", "target")
LABELS = ""
"""The property name of the column that lists each node's further labels."""


class CatalogTable(NamedTuple):
    """A row of `cliquescope_tables`: a label with its key, or a type between two labels."""

    name: str
    label: str | None
    key: str | None
    type: str | None = None
    source: str | None = None
    target: str | None = None
    keys_token: str = ""
    values_token: str = ""

    @property
    def holds(self) -> str | tuple[str, str, str]:
        """The label, or the relationship type with the labels of its ends."""
        if self.label is None:
            return str(self.type), str(self.source), str(self.target)
        return self.label


class Column(NamedTuple):
    name: str
    kind: Kind | None
    role: str = "attribute"
    token: str = ""
    is_mixed: bool = False
    """Whether it holds values of other kinds too, each of which keeps its own."""


class DamagedCatalogError(StoreError):
    """A client has changed one of the tables that describe the others."""


def schema_digest(connection: sqlite3.Connection) -> int:
    """Digest the schema, so as to notice each ALTER TABLE, which no trigger sees.

    SQLite's own counter changes too, but repeats once a backup is restored and altered in another
    way.
    """
    state = connection.execute(
        "SELECT schema_version, (SELECT group_concat(sql, ';') FROM sqlite_master) "
        "FROM pragma_schema_version"
    ).fetchone()
    return int.from_bytes(hashlib.sha256(repr(state).encode()).digest()[:7])


def quote(name: str) -> str:
    """Put a name in backticks, since SQLite reads an unknown double-quoted name as a string."""
    return "`" + name.replace("`", "``") + "`"


def free_name(wanted: str, taken: Iterable[str]) -> str:
    """Add a number to a name if it is taken, in upper or lower case."""
    used = {name.lower() for name in taken}
    name, number = wanted, 1
    while name.lower() in used:
        number += 1
        name = f"{wanted}_{number}"
    return name


def free_table_name(wanted: str, taken: Iterable[str]) -> str:
    """Find a free name for a table. An empty or reserved one gets a leading underscore."""
    reserved = wanted.lower().startswith(("sqlite_", "cliquescope_")) or not wanted
    return free_name(f"_{wanted}" if reserved else wanted, taken)


def trigger_names(table: CatalogTable) -> list[str]:
    events = ["insert", "delete", "update"]
    if table.label is not None:
        events.append("rekey")
    return [f"cliquescope_{event}_{table.name}" for event in events]


def create_triggers(table: CatalogTable, key_column: str | None) -> list[str]:
    """Write the statements for the triggers that renew a table's tokens at every edit."""
    literal = "'" + table.name.replace("'", "''") + "'"
    events = [("INSERT", "keys"), ("DELETE", "keys")]
    if key_column is None:
        events += [("UPDATE", "keys")]
    else:
        events += [("UPDATE", "values"), (f"UPDATE OF {quote(key_column)}", "keys")]
    return [
        f"CREATE TRIGGER {quote(name)} AFTER {event} ON {quote(table.name)} BEGIN "
        f"UPDATE cliquescope_tables SET {token}_token = {NEW_TOKEN} WHERE name = {literal}; END"
        for name, (event, token) in zip(trigger_names(table), events, strict=True)
    ]


class Catalog:
    """The catalog as one transaction sees it. Tables and columns that were dropped are left out."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        objects = connection.execute(
            "SELECT type, name, lower(tbl_name) FROM sqlite_master"
        ).fetchall()
        self.names = {name for _, name, _ in objects}
        present = {name.lower() for kind, name, _ in objects if kind == "table"}
        self._triggers = {name: table.lower() for kind, name, table in objects if kind == "trigger"}
        rows = map(CatalogTable._make, connection.execute("SELECT * FROM cliquescope_tables"))
        self.tables = {row.holds: row for row in rows if row.name.lower() in present}
        self.format, recorded, application = connection.execute(
            "SELECT s.format, s.schema_version, a.application_id "
            "FROM cliquescope_state s, pragma_application_id a"
        ).fetchone()
        # A file rebuilt from a dump has lost its application id.
        self.is_rebuilt = application != APPLICATION_ID
        digest = schema_digest(connection)
        self.epoch = "" if recorded == digest else f"/{digest}"
        self._columns: dict[str, dict[str, Column]] = {}
        self._nonce = VOLATILE + secrets.token_hex(12)

    def is_watched(self, table: CatalogTable) -> bool:
        """Whether all of a table's triggers are in place, so that its tokens can be trusted."""
        owners = {self._triggers.get(name) for name in trigger_names(table)}
        return owners == {table.name.lower()} and not self.is_rebuilt

    @property
    def has_foreign_triggers(self) -> bool:
        """Whether a trigger of the user's may change any table when we write to one."""
        ours = {name for table in self.tables.values() for name in trigger_names(table)}
        return not self._triggers.keys() <= ours

    def stamp(self, table: CatalogTable) -> str:
        """Give a table's stamp, which is volatile unless the table is watched."""
        return table.keys_token + self.epoch if self.is_watched(table) else self._nonce

    @cached_property
    def declared_columns(self) -> dict[str, dict[str, tuple[str, Column]]]:
        """Each column's property name and description, by table and lower-case column name."""
        declared: dict[str, dict[str, tuple[str, Column]]] = {}
        mixed = "0" if self.format == 1 else "mixed"
        for table, name, logical, kind, role, token, is_mixed in self.connection.execute(
            f"SELECT table_name, name, property, kind, role, token, {mixed} "
            "FROM cliquescope_columns"
        ):
            if kind not in _KIND_NAMES:
                raise DamagedCatalogError(
                    f"cliquescope_columns gives `{name}` of {table} the unknown kind {kind!r}",
                    f"set it to one of {', '.join(Kind)} with any SQL client, or restore a backup.",
                )
            column = Column(name, Kind(kind), role, token, bool(is_mixed))
            declared.setdefault(table, {})[name.lower()] = logical, column
        return declared

    @cached_property
    def written(self) -> set[tuple[str, str]]:
        """Each table and property to which a procedure wrote."""
        if self.format == 1:
            select = "SELECT table_name, property FROM cliquescope_columns WHERE role = 'written'"
        else:
            select = "SELECT table_name, property FROM cliquescope_written"
        return set(self.connection.execute(select))

    def forget_columns(self) -> None:
        self._columns.clear()
        vars(self).pop("declared_columns", None)

    def physical_columns(self, table: CatalogTable) -> list[str]:
        rows = self.connection.execute("SELECT name FROM pragma_table_info(?)", [table.name])
        return [name for (name,) in rows]

    def row_id(self, table: CatalogTable) -> str:
        """Find a name of SQLite's own row number that no property of the table hides."""
        taken = {name.lower() for name in self.physical_columns(table)}
        for name in ("rowid", "_rowid_", "oid"):
            if name not in taken:
                return name
        raise StoreError(f"The columns of {table.name} hide its row numbers", "rename `oid`.")

    def columns(self, table: CatalogTable) -> dict[str, Column]:
        """Give a table's columns by property name, with those that another client added."""
        if table.name not in self._columns:
            declared = self.declared_columns.get(table.name, {})
            self._columns[table.name] = dict(
                declared.get(name.lower(), (name, Column(name, None)))
                for name in self.physical_columns(table)
                if table.label is not None or name.lower() not in ENDS
            )
        return self._columns[table.name]
