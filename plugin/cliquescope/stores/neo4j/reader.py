"""Reads a snapshot's data from Neo4j, through a transport."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from cliquescope.core.arrays import Bools, Int64s
from cliquescope.core.cache.memory import Derived
from cliquescope.core.errors import StoreError, suggest
from cliquescope.core.graph.schema import Detail, Edges, EdgeSchema, NodeSchema, Property, Written
from cliquescope.core.loads.origins import NoOrigins, OriginLog
from cliquescope.core.values.digests import among, digests_of
from cliquescope.stores.neo4j.layout import Layout, Tables, read_layout, unique_properties
from cliquescope.stores.neo4j.records import Record, read_digests
from cliquescope.stores.neo4j.transport import EdgeRequest, NodeTableRef, Transport


def open_reader(
    transport: Transport, stamp: str, cache: Derived, keys: Mapping[str, str]
) -> Neo4jReader:
    """Find out how a database is laid out at one revision, and make its reader.

    `keys` come before those of constraints, which one transaction cannot list beside its data.
    """

    def find_layout() -> Layout:
        unique = [] if transport.is_one_transaction else unique_properties(transport.run)
        return read_layout(transport.run, unique, keys)

    layout = cache.remember(
        "parsed layout",
        frozenset([stamp]),
        lambda: Layout.from_json(_noted(cache, stamp, "layout", find_layout)),
    )
    named = () if transport.is_one_transaction else keys
    return Neo4jReader(transport, layout, layout.tables(stamp), stamp, cache, named)


def _noted(cache: Derived, stamp: str, name: str, find: Callable[[], Any]) -> Any:
    """Keep a small fact about a revision between calls and processes."""
    entry = name, frozenset([stamp])
    kept = cache.get(*entry)
    if kept is None:
        kept = (pl.Series([json.dumps(find())]),)
        cache.put(*entry, kept)
    return json.loads(kept[0][0])


class Neo4jReader:
    """A `Reader` over one revision of a database.

    A node's handle is its internal id, which holds for as long as the revision does.
    """

    links_by_key = False
    rewrites_tables = False

    def __init__(
        self,
        transport: Transport,
        layout: Layout,
        tables: Tables,
        stamp: str,
        cache: Derived,
        keyed_by_user: Collection[str] = (),
    ) -> None:
        self.transport, self.layout, self.stamp = transport, layout, stamp
        self.node_tables, self.edge_tables = tables
        self._cache, self._keyed_by_user = cache, keyed_by_user
        self.columns_read: dict[NodeSchema, set[str]] = {}
        self.origins: OriginLog = NoOrigins()
        self._digests: dict[tuple[str | None, ...], Int64s] = {}

    def written(self, table: NodeSchema) -> set[str]:
        return {
            name
            for record in self.layout.records
            if (name := record.written or record.writing or record.property)
            and _applies_to(record, table)
        }

    def unscored(self, table: NodeSchema) -> set[str]:
        records = self.layout.records
        return {
            record.unscored for record in records if record.unscored and record.label == table.label
        }

    def written_records(self, name: str, table: NodeSchema) -> list[Written]:
        found = []
        for record in self.layout.records:
            if name in (record.written, record.property) and _applies_to(record, table):
                digests = None
                if record.written:
                    digests = self.digests(label=record.label, written=name, key=record.key)
                found.append(Written(str(record.label), record.key, digests))
        return found

    def digests(self, **fields: str | None) -> Int64s:
        """Read the digests of the records that have these values, at most once."""
        if (entry := (*fields, *fields.values())) not in self._digests:
            self._digests[entry] = read_digests(self.transport.run, **fields)
        return self._digests[entry]

    def was_loaded(self, table: NodeSchema, keys: pl.Series) -> Bools:
        return among(digests_of(keys), self.digests(loaded=table.label, key=table.key))

    def unfinished(self) -> list[str]:
        writes_first = sorted(
            (record.label is None, record.unfinished)
            for record in self.layout.records
            if record.unfinished
        )
        return list(dict.fromkeys(work for _, work in writes_first))

    def properties(self, table: NodeSchema | EdgeSchema) -> Mapping[str, Property]:
        match = self.layout.match(table.label if isinstance(table, NodeSchema) else table.name)
        names = _noted(
            self._cache, self.stamp, match.text, lambda: self.transport.property_names(match)
        )
        key = [table.key] if isinstance(table, NodeSchema) and table.key else []
        return dict.fromkeys([*key, *names], Property(None, self.stamp))

    def _nodes(self, table: NodeSchema) -> NodeTableRef:
        label = table.label
        return NodeTableRef(label, self.layout.match(label), self.layout.sizes.get(label, 0))

    def id_prefix(self, of: str) -> str | None:
        pattern = "(x)" if of == "node" else "()-[x]->()"
        rows = self.transport.run(f"MATCH {pattern} RETURN elementId(x) LIMIT 1")
        return next((element_id.rstrip("0123456789") for (element_id,) in rows), None)

    def read_keys(self, table: NodeSchema) -> tuple[pl.Series, pl.Series]:
        if table.key is None:
            ids = self.transport.node_ids(self._nodes(table))
            return ids, ids
        ids, (keys,) = self.transport.node_values(self._nodes(table), [table.key])
        if len(keys) and keys.null_count() == len(keys) and table.label in self._keyed_by_user:
            hint = suggest(table.key, self.properties(table).keys() - {table.key}, "properties")
            raise StoreError(f"No {table.label} has the key `{table.key}`", hint)
        return ids, keys

    def read_columns(
        self, table: NodeSchema, names: Sequence[str]
    ) -> tuple[pl.Series, list[pl.Series]]:
        self.columns_read.setdefault(table, set()).update(names)
        return self.transport.node_values(self._nodes(table), names)

    def read_members(self, table: NodeSchema, label: str) -> pl.Series:
        return self.transport.labelled_ids(label)

    def read_edges(
        self, tables: Sequence[EdgeSchema], handles: Callable[[str], pl.Series], detail: Detail
    ) -> Iterator[Edges]:
        properties = {
            table: list(self.properties(table)) if detail >= Detail.PROPERTIES else []
            for table in tables
        }
        return self.transport.edges(EdgeRequest(properties, detail, handles, self.edge_tables))

    def read_edges_from(
        self, table: EdgeSchema, handles: Callable[[str], pl.Series], sources: pl.Series
    ) -> Edges:
        properties = {table: list(self.properties(table))}
        request = EdgeRequest(properties, Detail.HANDLES, handles, self.edge_tables, sources)
        return next(self.transport.edges(request))


def _applies_to(record: Record, table: NodeSchema) -> bool:
    """Whether a record may cover some of a table's nodes.

    Keys are unique only within a table, while an id follows its node to another.
    """
    by_id = record.key is None and record.label in table.further_labels
    return record.label == table.label or by_id
