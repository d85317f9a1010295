"""Carries out the plans of loads, write-backs and drops, inside one write transaction."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import polars as pl

from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import Kind, nulls, take
from cliquescope.stores.changes import Changes
from cliquescope.stores.dropping import Drop, Removal
from cliquescope.stores.edits import Edits
from cliquescope.stores.merge_edges import EdgeChanges
from cliquescope.stores.merge_nodes import NodeChanges
from cliquescope.stores.sqlite.catalog import ENDS, LABELS, CatalogTable, quote
from cliquescope.stores.sqlite.editor import carry_out
from cliquescope.stores.sqlite.formats import save_written
from cliquescope.stores.sqlite.origins import SqliteOrigins, encode
from cliquescope.stores.sqlite.rows import Cells, delete_rows, insert_rows, update_rows
from cliquescope.stores.sqlite.tables import Tables
from cliquescope.stores.sqlite.values import to_sql
from cliquescope.stores.write_back import WritePlan


class Writer:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._tables = connection, Tables(connection)
        self._catalog = self._tables.catalog

    def finish(self) -> None:
        self._tables.finish()

    # Loads

    def load(self, changes: Changes) -> None:
        with ThreadPoolExecutor(1) as spare_core:
            log = spare_core.map(encode, changes.log)
            changes.log.clear()  # Each step is let go once it is encoded.
            for nodes in changes.nodes.values():
                self._load_nodes(nodes)
            for edges in changes.edges:
                self._load_edges(edges, [changes.nodes[label].keys for label in edges.ends])
            for nodes in changes.nodes.values():
                if nodes.removal:
                    self._remove(nodes.removal, nodes.stored_keys)
            SqliteOrigins(self._connection).record(log)
        SqliteOrigins(self._connection).record_skipped(changes.skipped)

    def edit(self, edits: Edits, snapshot: Snapshot) -> None:
        for step in edits.steps:
            carry_out(step, self._tables, snapshot)
        origins = SqliteOrigins(self._connection)
        origins.record(map(encode, edits.log))
        origins.record_skipped(edits.skipped)

    def execute(self, statement: str) -> None:
        self._connection.execute(statement)

    def _load_nodes(self, nodes: NodeChanges) -> None:
        table = self._tables.node_table(nodes.label, nodes.key, nodes.added)
        for name in nodes.widened:
            self._tables.widen(table, name)
        if len(nodes.added[nodes.key]):
            self._tables.change_rows(table)
            insert_rows(self._connection, table.name, self._tables.loaded_cells(table, nodes.added))
        # A cell that is the same is not written again: another client may have spelt it finer.
        groups: dict[bytes, list[str]] = {}
        for name, rows in nodes.changed.items():
            if rows.any():
                groups.setdefault(rows.tobytes(), []).append(name)
        for names in groups.values():
            rows = nodes.changed[names[0]]
            columns = {name: nodes.updated[name].filter(rows) for name in (nodes.key, *names)}
            key, *cells = self._tables.loaded_cells(table, columns)
            update_rows(self._connection, table.name, key, cells)
        for label, keys in nodes.memberships.items():
            key_name, labels = quote(self._tables.key_cells(table, keys).name), self._labels(table)
            self._connection.executemany(
                f"UPDATE {quote(table.name)} SET {labels} = "
                f"json_insert(coalesce({labels}, '[]'), '$[#]', ?) WHERE {key_name} = ?",
                ((label, node_key) for node_key in keys.to_list()),
            )
        self._connection.executemany(
            "UPDATE cliquescope_columns SET role = ? WHERE table_name = ? AND property = ?",
            [(role, table.name, name) for name, role in nodes.roles.items()],
        )
        self._catalog.forget_columns()
        for name, record in nodes.written.items():
            save_written(self._catalog, name, record)

    def _labels(self, table: CatalogTable) -> str:
        """Get the column of further labels ready to be changed, and give its quoted name."""
        (cells,) = self._tables.loaded_cells(table, {LABELS: pl.Series(dtype=Kind.SET.dtype)})
        return quote(cells.name)

    def _load_edges(self, edges: EdgeChanges, keys: list[pl.Series]) -> None:
        table = self._tables.edge_table(edges.name, keys, edges.added.properties)
        added, updated, deleted = edges.added, edges.updated, edges.deleted
        if edges.widened or any(len(part.source) for part in (added, updated, deleted)):
            self._tables.change_rows(table)
        for name in edges.widened:
            self._tables.widen(table, name)
        if edges.whole and (edges.changed or len(deleted.source)):
            self._connection.execute(f"DELETE FROM {quote(table.name)}")
            added = edges.whole
            for name in self._catalog.columns(table).keys() - added.properties.keys():
                self._tables.drop_column(table, name)
        elif edges.changed:
            columns = {name: updated.properties[name] for name in edges.changed}
            cells = self._tables.loaded_cells(table, columns)
            row_ids = Cells(self._catalog.row_id(table), pl.Series(updated.handles))
            update_rows(self._connection, table.name, row_ids, cells)
        if len(added.source):
            cells = self._tables.loaded_cells(table, added.properties)
            ends = [
                Cells(name, pl.Series(rows), partial(_spell_keys, label_keys))
                for name, rows, label_keys in zip(
                    ENDS, (added.source, added.target), keys, strict=True
                )
            ]
            insert_rows(self._connection, table.name, [*ends, *cells])

    def _remove(self, removal: Removal, keys: pl.Series) -> None:
        gone, label = keys.filter(removal.deleted), removal.table.label
        for table in self._catalog.tables.values():
            if table.label == label:
                chosen = [self._tables.key_cells(table, gone)]
            else:
                ends = zip(ENDS, (table.source, table.target), strict=True)
                chosen = [Cells(end, gone) for end, own in ends if own == label]
            for cells in chosen:
                self._tables.change_rows(table)
                delete_rows(self._connection, table.name, cells)

    # Drops

    def drop(self, drop: Drop) -> None:
        gone: set[object] = {table.name for table in drop.edge_tables}
        if drop.removal:
            gone.add(drop.removal.table.label)
        for holds, table in list(self._catalog.tables.items()):
            if holds in gone:
                self._tables.drop_table(table)
            elif drop.what == "label" and table.label and LABELS in self._catalog.columns(table):
                labels = self._labels(table)
                rest = f"SELECT json_group_array(value) FROM json_each({labels}) WHERE value <> ?"
                self._connection.execute(
                    f"UPDATE {quote(table.name)} SET {labels} = nullif(({rest}), '[]') "
                    f"WHERE json_valid({labels})",
                    [drop.name],
                )

    # Write-backs

    def write_property(self, plan: WritePlan, snapshot: Snapshot) -> None:
        for steps in plan.tables:
            table, keys = self._catalog.tables[steps.table.label], snapshot.keys(steps.table)
            self._set(table, take(keys, steps.clear_rows), plan.name, nulls(len(steps.clear_rows)))
            if steps.drop:
                self._tables.drop_column(table, plan.name)
            elif steps.retype:
                self._tables.retype(table, plan.name, Kind.of(steps.values))
            elif steps.mix:
                self._tables.mix(table, plan.name)
            self._set(table, take(keys, steps.set_rows), plan.name, steps.values)
            save_written(self._catalog, plan.name, steps.record)

    def _set(self, table: CatalogTable, keys: pl.Series, name: str, values: pl.Series) -> None:
        if len(keys):
            cells = self._tables.cells(table, name, values)
            update_rows(self._connection, table.name, self._tables.key_cells(table, keys), [cells])


def _spell_keys(keys: pl.Series, rows: pl.Series) -> list[Any]:
    """Look up the keys of one chunk of ends, so that those of all are never held at once."""
    return to_sql(keys.gather(rows))
