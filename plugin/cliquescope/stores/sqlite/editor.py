"""Carries out edits of single records, inside one write transaction."""

import polars as pl

from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.stores.edits import (
    AddLink,
    DeleteLink,
    Edit,
    MoveLink,
    SetValue,
    StoredLink,
    StoredNode,
)
from cliquescope.stores.sqlite.catalog import ENDS, CatalogTable
from cliquescope.stores.sqlite.rows import Cells, delete_rows, insert_rows, update_rows
from cliquescope.stores.sqlite.tables import Tables


def carry_out(edit: Edit, tables: Tables, snapshot: Snapshot) -> None:
    connection, stored = tables.connection, tables.catalog.tables

    def row_id(link: StoredLink) -> Cells:
        return Cells(tables.catalog.row_id(stored[link.table.name]), pl.Series([link.handle]))

    def end_cells(table: EdgeSchema, rows: tuple[int, int]) -> list[Cells]:
        return [
            Cells(name, snapshot.handles(label).slice(row, 1))
            for name, label, row in zip(ENDS, table.ends, rows, strict=True)
        ]

    def changing(schema: EdgeSchema) -> CatalogTable:
        tables.change_rows(stored[schema.name])
        return stored[schema.name]

    match edit:
        case SetValue(StoredNode(schema, row), name, _, value):
            table = stored[schema.label]
            key = tables.key_cells(table, snapshot.keys(schema).slice(row, 1))
            update_rows(connection, table.name, key, tables.loaded_cells(table, {name: value}))
        case SetValue(StoredLink() as link, name, _, value):
            table = changing(link.table)
            cells = tables.loaded_cells(table, {name: value})
            update_rows(connection, table.name, row_id(link), cells)
        case MoveLink(link, ends):
            cells = end_cells(link.table, ends)
            update_rows(connection, changing(link.table).name, row_id(link), cells)
        case AddLink(edge_schema, ends, properties):
            table = changing(edge_schema)
            cells = end_cells(edge_schema, ends) + tables.loaded_cells(table, properties)
            insert_rows(connection, table.name, cells)
        case DeleteLink(link):
            delete_rows(connection, changing(link.table).name, row_id(link))
