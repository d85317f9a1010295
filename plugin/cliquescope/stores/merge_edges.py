"""Works out which relationships of a load are not stored yet."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int32s
from cliquescope.graph.columns import Kind, locate, nulls, stack
from cliquescope.graph.errors import LoadError
from cliquescope.graph.schema import Edges
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import EdgeTable, TableReport
from cliquescope.stores.conform import as_kind, common_kind, comparable, conform_keys
from cliquescope.stores.merge_nodes import NodeChanges


@dataclass
class EdgeChanges:
    """The changes to the relationships of one type between two labels."""

    name: tuple[str, str, str]
    added: Edges
    """Their ends are positions in `NodeChanges.keys`."""
    clear: bool
    """Whether the stored ones go first."""
    widened: list[str]
    report: TableReport
    rejects: list[pl.DataFrame]


def create_missing(table: EdgeTable, labels: Mapping[str, NodeChanges]) -> None:
    for end in (each for each in (table.source, table.target) if each.by is None):
        nodes = labels[end.label]
        keys = conform_keys(end.keys, nodes.stored_keys.dtype, end.label, table.origin)
        keys = keys.unique(maintain_order=True)
        nodes.add_bare(keys.filter(locate(keys, nodes.keys) < 0))


def find_ends(table: EdgeTable, labels: Mapping[str, NodeChanges]) -> list[Int32s]:
    """The positions of each row's ends in `NodeChanges.keys`, or -1."""
    return [
        locate(
            conform_keys(end.keys, labels[end.label].stored_keys.dtype, end.label, None),
            labels[end.label].keys,
        )
        for end in (table.source, table.target)
    ]


def _resolve(
    table: EdgeTable,
    ends: list[Int32s],
    labels: Mapping[str, NodeChanges],
    rejects: list[pl.DataFrame],
) -> pl.DataFrame:
    """The rows of the table that are to be stored, with their ends as positions."""
    missing = (ends[0] < 0) | (ends[1] < 0)
    if table.on_missing == "error" and missing.any():
        row = int(missing.argmax())
        end = table.source if ends[0][row] < 0 else table.target
        others = f" ({missing.sum():,} rows name unknown nodes)" if missing.sum() > 1 else ""
        if labels[end.label].keys.is_empty():
            raise LoadError(
                f"{table.origin.place(row)}: there are no {end.label} nodes",
                "check the label's spelling, load the nodes first, or set on_missing to 'create'.",
            )
        raise LoadError(
            f"{table.origin.place(row)}: there is no {end.label} {end.keys[row]!r}{others}",
            "load the nodes first, or set on_missing to 'create' or 'skip'.",
        )
    rows = (
        pl.DataFrame({"source": ends[0], "target": ends[1]}).with_row_index("row").filter(~missing)
    )
    rejects += table.rejects
    for end, unknown in ((table.source, ends[0] < 0), (table.target, missing & (ends[0] >= 0))):
        if unknown.any():
            reasons = f"there is no {end.label} " + end.keys.filter(unknown).cast(pl.String)
            rejects.append(table.origin.rejects(pl.Series(unknown), reasons))
    return rows


def merge_edges(
    snapshot: Snapshot,
    found: list[tuple[EdgeTable, list[Int32s]]],
    labels: Mapping[str, NodeChanges],
    replace: bool,
) -> EdgeChanges:
    """A row that the load has n times is stored n times, counting the copies already there."""
    parts = [part for part, _ in found]
    name = (parts[0].type, parts[0].source.label, parts[0].target.label)
    report = TableReport(f"({name[1]})-[{name[0]}]->({name[2]})")
    rejects: list[pl.DataFrame] = []
    resolved = [_resolve(part, ends, labels, rejects) for part, ends in found]
    report.skipped = sum(map(len, rejects))
    report.read = report.skipped + sum(map(len, resolved))
    ends = pl.concat(resolved).select("source", "target")
    names = list(dict.fromkeys(each for part in parts for each in part.properties))
    tables = [table for table in snapshot.edge_tables if table.name == name]
    none = np.empty(0, np.int32)
    stored = next(iter(snapshot.edges(tables, properties=bool(names))), Edges(none, none, {}))
    properties, compared, widened = {}, [], []
    for each in names:
        old = stored.properties.get(each, nulls(len(stored.source)))
        given = [(part.properties[each], part.origin) for part in parts if each in part.properties]
        kind = common_kind(each, nulls(0) if replace else old, given)
        if kind is None:
            continue
        columns = [part.properties.get(each, nulls(len(part.source.keys))) for part in parts]
        chosen = [
            as_kind(column, kind).gather(rows["row"])
            for column, rows in zip(columns, resolved, strict=True)
        ]
        properties[each] = as_kind(stack(chosen), kind)
        if not replace:
            compared.append(comparable(properties[each], as_kind(old, kind)))
            widened += [each] * (kind is Kind.FLOAT and old.dtype == pl.Int64)
    incoming = ends.with_columns(new.alias(str(at)) for at, (new, _) in enumerate(compared))
    incoming = incoming.with_row_index("row")
    if any(part.distinct for part in parts):
        distinct = pl.Series(
            np.repeat([part.distinct for part in parts], [len(each) for each in resolved])
        )
        incoming = incoming.filter(~distinct | pl.struct("source", "target").is_first_distinct())
        report.merged = len(ends) - len(incoming)
    if replace:
        report.deleted = len(stored.source)
    elif len(stored.source):
        existing = pl.DataFrame({"source": stored.source, "target": stored.target})
        existing = existing.with_columns(old.alias(str(at)) for at, (_, old) in enumerate(compared))
        unstored = _unmatched(incoming, existing)
        report.unchanged = len(incoming) - len(unstored)
        report.absent = len(existing) - report.unchanged
        incoming = unstored
    report.added = len(incoming)
    added = Edges(
        incoming["source"].to_numpy(),
        incoming["target"].to_numpy(),
        {each: column.gather(incoming["row"]) for each, column in properties.items()},
    )
    return EdgeChanges(name, added, replace, widened, report, rejects)


def _unmatched(incoming: pl.DataFrame, existing: pl.DataFrame) -> pl.DataFrame:
    """Multiset difference: the nth copy of a row matches the nth stored copy."""
    copy = pl.col("source").cum_count().over(existing.columns).alias("copy")
    return incoming.with_columns(copy).join(
        existing.with_columns(copy),
        [*existing.columns, "copy"],
        how="anti",
        nulls_equal=True,
        maintain_order="left",
    )
