"""Suspicions from wrong values and broken rules."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.graph.schema import EdgeSchema, NodeSchema
from cliquescope.core.values.spelling import texts_of
from cliquescope.features.audit.stored import StoredRecords, Table, title_of
from cliquescope.features.audit.suspicions import (
    PROBABLE,
    REMEMBERED,
    Cause,
    Subject,
    Suspicion,
    ids_for,
)
from cliquescope.outliers.finding_ids import id_of
from cliquescope.procedures.cleaning import Checked, value_ids

_HEADINGS = {
    "spelling": "{} is misspelt",
    "contradiction": "{} is at odds with like records",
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
    witness_at: tuple[Table, int]
    witness: Subject
    """The record that breaks a rule. The value that takes the blame may be a neighbor's."""


def suspect_values(stored: StoredRecords, checked: Checked) -> Iterator[SuspectValue]:
    snapshot = stored.snapshot
    found = checked.suspect_values(snapshot).filter(pl.col("probability") >= REMEMBERED * PROBABLE)
    found = found.with_columns(id=value_ids(snapshot, found))
    for (label, number), part in found.group_by("label", "seen_in", maintain_order=True):
        seen_in = snapshot.table(label) if number is None else snapshot.edge_tables[number]
        table = seen_in if label is None else snapshot.table(label)
        subjects = stored.subjects(table, part["row"].to_list())
        rows = (
            part.select(pl.when(pl.col("witness") >= 0).then("witness").otherwise("row"))
            .to_series()
            .to_list()
        )
        witnesses = subjects if table is seen_in else stored.subjects(seen_in, rows)
        for cell, subject, row, witness in zip(
            part.iter_rows(named=True), subjects, rows, witnesses, strict=True
        ):
            suspicion = _suspicion(cell, subject, table, seen_in)
            if cell["witness"] >= 0:  # The blame for one breach may pass to another of its values.
                breach = cell["rule"], cell["reason"].partition(". Here ")[2]
                assert witness.record
                plain = id_of(repr((witness.record[:2], breach)))
                suspicion.ids += ids_for(plain, witness.record, breach)
                if witness is not subject:
                    suspicion.related = [witness.record]
            yield SuspectValue(suspicion, table, cell["row"], (seen_in, row), witness)


def rule_cause(records: str, rule: str) -> Cause:
    return Cause(("rule", records, rule), f"{records} breaks the rule {rule}")


def _suspicion(cell: dict[str, Any], subject: Subject, table: Table, seen_in: Table) -> Suspicion:
    name, kind, finding = cell["property"], cell["kind"], cell["id"]
    if cell["rule"]:
        cause = rule_cause(title_of(seen_in), cell["rule"])
    else:
        family = "contradiction" if kind == "spelling" else kind  # One check may say either.
        heading = _HEADINGS[kind].format(f"{title_of(table)}.{name}")
        cause = Cause((family, title_of(table), name), heading)
    is_key = isinstance(table, NodeSchema) and name == table.key
    return Suspicion(
        ids_for(finding, subject.record, name),
        cause,
        kind,
        subject,
        cell["probability"],
        cell["reason"],
        name,
        cell["value"],
        cell["suggestion"],
        changes=None if is_key else name,
        out_of_order=cell["out_of_order"],
        grounds=cell["grounds"],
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
