"""Suspicions from wrong values, broken rules and duplicate nodes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.graph.nodes import row_of, table_of
from cliquescope.core.graph.schema import EdgeSchema, NodeSchema
from cliquescope.core.values.spelling import texts_of
from cliquescope.features.audit.stored import StoredRecords, Table, title_of
from cliquescope.features.audit.suspicions import PROBABLE, REMEMBERED, Cause, Subject, Suspicion
from cliquescope.outliers.finding_ids import id_of
from cliquescope.procedures.cleaning import Checked, duplicate_ids, duplicate_pairs, value_ids

_HEADINGS = {
    "contradiction": "{} is misspelt, or at odds with like records",
    "format": "{} is written in an odd way",
    "extreme": "{} is far from all other values",
    "placeholder": "{} holds a stand-in for no value",
    "missing": "{} is missing where nearly all records have it",
}
_MOST_LINKS_OF_A_TYPO = 20


class SuspectValue(NamedTuple):
    suspicion: Suspicion
    table: Table
    row: int
    rule: str | None
    witness: tuple[Table, int]
    """The record that breaks the rule. The value that takes the blame may be a neighbor's."""


def suspect_values(stored: StoredRecords, checked: Checked) -> Iterator[SuspectValue]:
    snapshot = stored.snapshot
    found = checked.suspect_values(snapshot).filter(pl.col("probability") >= REMEMBERED * PROBABLE)
    found = found.with_columns(id=value_ids(snapshot, found))
    for (label, number), part in found.group_by("label", "seen_in", maintain_order=True):
        seen_in = snapshot.table(label) if number is None else snapshot.edge_tables[number]
        table = seen_in if label is None else snapshot.table(label)
        subjects = stored.subjects(table, part["row"].to_list())
        for cell, subject in zip(part.iter_rows(named=True), subjects, strict=True):
            witness = seen_in, cell["witness"] if cell["witness"] >= 0 else cell["row"]
            suspicion = _suspicion(cell, subject, table, seen_in)
            yield SuspectValue(suspicion, table, cell["row"], cell["rule"], witness)


def rule_cause(records: str, rule: str) -> Cause:
    return Cause(("rule", records, rule), f"{records} breaks the rule {rule}")


def _suspicion(cell: dict[str, Any], subject: Subject, table: Table, seen_in: Table) -> Suspicion:
    name, kind, finding = cell["property"], cell["kind"], cell["id"]
    if cell["rule"]:
        cause = rule_cause(title_of(seen_in), cell["rule"])
    else:
        family = kind if kind in _HEADINGS else "contradiction"
        heading = _HEADINGS[family].format(f"{title_of(table)}.{name}")
        cause = Cause((family, title_of(table), name), heading)
    record = subject.record
    if record and not record.is_alone:  # Its other values tell it from the parallel ones.
        others = sorted((key, text) for key, text in record.values.items() if text is not None)
        copy = finding if kind == "repeat" else None
        finding = id_of(repr((record.table, record.keys, name, others, copy)))
    is_key = isinstance(table, NodeSchema) and name == table.key
    return Suspicion(
        [finding],
        cause,
        kind,
        subject,
        cell["probability"],
        cell["reason"],
        name,
        cell["value"],
        cell["suggestion"],
        changes=None if is_key else name,
        exceptions=cell["exceptions"],
    )


def as_wrong_ends(stored: StoredRecords, value: SuspectValue) -> list[Suspicion]:
    """Restate a misspelt key of a node without values as the links that name it, if it has few."""
    snapshot, table, suspicion = stored.snapshot, value.table, value.suspicion
    if not isinstance(table, NodeSchema) or suspicion.property != table.key:
        return [suspicion]
    if not stored.is_bare(table.label) or suspicion.suggestion not in texts_of(
        stored.keys(table.label)
    ):
        return [suspicion]
    links: list[tuple[EdgeSchema, int, int]] = [
        (edge_table, end, row)
        for edge_table in snapshot.edge_tables
        for end, rows in enumerate(stored.ends(edge_table))
        if edge_table.ends[end] == table.label
        for row in np.flatnonzero(rows == value.row).tolist()
    ]
    if len(links) > _MOST_LINKS_OF_A_TYPO:
        return [suspicion]
    by_place: dict[object, Suspicion] = {}
    for edge_table, end, row in links:
        (subject,) = stored.subjects(edge_table, [row])
        finding = id_of(repr((suspicion.ids[0], subject.record and subject.record[:2])))
        link = replace(
            suspicion, ids=[finding], subject=subject, changes=end, property=subject.column_of(end)
        )
        by_place.setdefault((subject.file, subject.line) if subject.file else finding, link)
    return list(by_place.values())


def suspect_duplicates(stored: StoredRecords, checked: Checked) -> Iterator[Suspicion]:
    snapshot = stored.snapshot
    found = duplicate_pairs(snapshot, checked).filter(
        pl.col("probability") >= REMEMBERED * PROBABLE
    )
    pairs = found.select("source", "target").to_numpy().astype(np.int64)
    found = found.with_columns(id=duplicate_ids(snapshot, pairs), table=table_of(pairs[:, 0]))
    for (number,), part in found.group_by("table", maintain_order=True):
        table = snapshot.tables[number]
        firsts, copies = (
            stored.subjects(table, row_of(part[end].to_numpy()).tolist())
            for end in ("source", "target")
        )
        cause = Cause(("duplicate", table.label), f"{title_of(table)} has one thing under two keys")
        for pair, first, copy in zip(part.iter_rows(named=True), firsts, copies, strict=True):
            place = f" (line {first.line})" if first.line and first.file == copy.file else ""
            reason = f"It seems to be {first.caption}{place} again. {pair['reason']}"
            yield Suspicion([pair["id"]], cause, "duplicate", copy, pair["probability"], reason)
