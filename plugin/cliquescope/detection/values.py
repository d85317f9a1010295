"""Gathers the suspect values of a whole network in one frame."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Int64s
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.runtime.progress import progress
from cliquescope.core.values.columns import Kind
from cliquescope.detection import reading, structure
from cliquescope.detection.blame import blamed_values
from cliquescope.detection.columns import Column
from cliquescope.detection.comparisons import comparisons_of
from cliquescope.detection.judging import by_row, judge_texts, judge_values
from cliquescope.detection.placeholders import placeholders
from cliquescope.detection.reading import Scope
from cliquescope.detection.records import Records
from cliquescope.detection.structure import Constraint
from cliquescope.detection.suspects import Suspects, strongest

_SCHEMA = pl.Schema(
    {
        "label": pl.String,  # The primary label of a node. Null for the table's relationships.
        "row": pl.Int32,
        "property": pl.String,
        "value": pl.String,
        "probability": pl.Float64,
        "kind": pl.String,
        "reason": pl.String,
        "suggestion": pl.String,
        "rule": pl.String,
        "out_of_order": pl.Int64,
        "witness": pl.Int32,
        "grounds": pl.String,
    }
)
_DIGITS = 4


def suspect_values(snapshot: Snapshot, scope: Scope, tables: reading.Tables) -> pl.DataFrame:
    """List the suspect cells of some tables, each once, and the likeliest first.

    `node`, `source` and `target` are node ids, or -1. `row` tells parallel relationships apart.
    `seen_in` is the number of the relationship table whose checks found it, or null for a node's.
    """
    found = [
        pl.DataFrame(schema=_SCHEMA).with_columns(source=-1, target=-1, type=None, seen_in=None)
    ]
    with progress("Suspect values", len(tables.nodes) + len(tables.relationships)) as report:
        for table in tables.nodes:
            found.append(pl.DataFrame(list(_of_nodes(snapshot, scope, table.label))))
            report(len(found) - 1)
        for edge_table in tables.relationships:
            frame = pl.DataFrame(list(_of_relationships(snapshot, scope, edge_table.name)))
            (edges,) = snapshot.edges([edge_table], properties=True)
            is_own = frame["label"].is_null().to_numpy()
            rows = frame["row"].to_numpy()[is_own]
            ends = np.full((2, len(frame)), -1, np.int64)
            for end, label, nodes in zip(ends, edge_table.ends, edges[:2], strict=True):
                end[is_own] = (snapshot.table_number[label] << 32) + nodes[rows].astype(np.int64)
            type = pl.when(pl.col("label").is_null()).then(pl.lit(edge_table.type))
            number = snapshot.edge_number[edge_table]
            found.append(
                frame.with_columns(source=ends[0], target=ends[1], type=type, seen_in=number)
            )
            report(len(found) - 1)
    tables_of = pl.col("label").replace_strict(
        snapshot.table_number, default=None, return_dtype=pl.Int64
    )
    cell = ["node", "source", "type", "target", "row", "property"]
    return (
        pl.concat(found, how="diagonal_relaxed")
        .with_columns(
            pl.col("source", "target").fill_null(-1).cast(pl.Int64),
            pl.col("type").cast(pl.String),
            pl.col("probability").round(_DIGITS),
            node=(tables_of * 2**32 + pl.col("row")).fill_null(-1),
        )
        .sort(pl.col("probability").neg(), *cell, "reason")
        .with_columns(pl.col("suggestion").drop_nulls().first().over(cell))
        .unique(cell, keep="first", maintain_order=True)
    )


@derived("node values", on_disk=True)
def _of_nodes(snapshot: Snapshot, scope: Scope, label: str) -> tuple[pl.Series, ...]:
    table = snapshot.table(label)
    records = reading.node_records(snapshot, scope, table)
    constraints: list[Constraint] = []
    degrees = np.zeros(records.size, np.int64)
    for links in reading.links_of(snapshot, scope, label):
        constraints += structure.link_counts(records, links)
        degrees += np.bincount(links.near, minlength=records.size)
    frames = _of_records(snapshot, records, label, constraints)
    if table.key and table.key not in reading.unqualified(scope.ignored, label):
        keys = reading.coded_keys(snapshot, label)
        frames.append(_frame(label, keys, _judge_keys(keys, degrees)))
    return tuple(pl.concat(frames).get_columns())


def _judge_keys(keys: Column, degrees: Int64s) -> Suspects:
    """Judge text keys. Each occurs once, so the number of its links tells how usual a name is."""
    if keys.kind is not Kind.TEXT or not keys.present or reading.has_made_keys(keys.values):
        return {}
    uses = keys.counts
    if keys.holds_names:
        uses = np.bincount(keys.codes + 1, np.maximum(degrees, 1))[1:].astype(np.int64)
    words = placeholders(keys) if keys.numbers is None else {}
    return by_row(keys.codes, strongest([words, judge_texts(keys, uses)]))


@derived("relationship values", on_disk=True)
def _of_relationships(
    snapshot: Snapshot, scope: Scope, name: tuple[str, str, str]
) -> tuple[pl.Series, ...]:
    table = snapshot.edge_table_named[name]
    records = reading.relationship_records(snapshot, scope, table)
    (edges,) = snapshot.edges([table], properties=True)
    constraints = structure.relationship_constraints(records, table, edges.source, edges.target)
    return tuple(pl.concat(_of_records(snapshot, records, None, constraints)).get_columns())


def _of_records(
    snapshot: Snapshot, records: Records, label: str | None, constraints: Iterable[Constraint]
) -> list[pl.DataFrame]:
    """Judge a table's values, and add the exceptions to its rules."""
    frames = [pl.DataFrame(schema=_SCHEMA)]
    if not records.size:
        return frames
    for field, suspects in judge_values(records, snapshot.runner).items():
        frames.append(_frame(label, field.column, suspects))
    for constraint in [*constraints, *structure.unique_properties(records)]:
        column = constraint.field.column if constraint.field else None
        frames.append(_frame(label, column, constraint.suspects()))
    blamed: dict[tuple[str | None, Column], list[Suspects]] = {}
    for field, row, suspect in blamed_values(records, list(comparisons_of(records))):
        if field.neighbor and field.rows is not None:
            owner, row = field.neighbor.label, int(field.rows[row])
            blamed.setdefault((owner, field.column), []).append({row: suspect})
        else:
            blamed.setdefault((label, field.column), []).append({row: suspect})
    return frames + [
        _frame(owner, column, strongest(findings)) for (owner, column), findings in blamed.items()
    ]


def _frame(label: str | None, column: Column | None, suspects: Suspects) -> pl.DataFrame:
    """Make rows of what was found in one property, or in records as a whole."""
    rows: Int32s = np.array(list(suspects), np.int32)
    values = column.texts(column.codes[rows]) if column else [None] * len(rows)
    name = column.name if column else None
    cells = [
        (label, row, name, value, *suspect)
        for (row, suspect), value in zip(suspects.items(), values, strict=True)
    ]
    return pl.DataFrame(cells, _SCHEMA, orient="row")
