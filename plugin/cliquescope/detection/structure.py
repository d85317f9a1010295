"""Rules about what occurs only once, and about the links that a node has."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Ints
from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.core.names import as_name
from cliquescope.core.values.columns import Kind
from cliquescope.detection.comparisons import FEWEST_RECORDS
from cliquescope.detection.reading import Links
from cliquescope.detection.records import Field, Records
from cliquescope.detection.suspects import FaultKind, Suspect, Suspects, rarity

_MOST_EXCEPTIONS = 0.005
_BY_CHANCE = 10
"""Chance must break a rule this many times more often than the records do."""


class Constraint(NamedTuple):
    """A rule that each record either keeps or breaks."""

    title: str
    support: int
    exceptions: Ints
    query: str
    kind: FaultKind = "rule"
    field: Field | None = None
    """The property to blame. Without one, it is the record as a whole."""
    belief: float = 0.8

    def suspects(self) -> Suspects:
        count, support = len(self.exceptions), self.support
        reason = f"This breaks a rule that {support - count:,} of {support:,} records keep: "
        probability = self.belief * rarity(count, support, _MOST_EXCEPTIONS + 2 / support)
        suspect = Suspect(probability, self.kind, reason + self.title, rule=self.title)
        return dict.fromkeys(self.exceptions.tolist(), suspect)


def _is_kept(exceptions: int, support: int) -> bool:
    return support >= FEWEST_RECORDS and exceptions <= _MOST_EXCEPTIONS * support + 1


def unique_properties(records: Records) -> Iterator[Constraint]:
    """Find the codes and numbers that no two records share, although many are nearly the same."""
    for field in records.own:
        column = field.column
        repeats = column.present - len(column.counts)
        if not _is_kept(repeats, column.present):
            continue
        if column.kind is Kind.INTEGER:
            near = int((column.values.diff() == 1).sum())
        elif column.kind is Kind.TEXT:
            stems = column.values.filter(~column.values.str.contains(" ", literal=True)).str.head(
                -1
            )
            near = len(stems) - stems.n_unique()
        else:
            continue
        if near >= 2 * _BY_CHANCE * (repeats + 1):
            read, record = field.expression, records.variable
            query = records.query(
                [],
                f"WITH {read} AS value, collect({record}) AS records",
                f"WHERE value IS NOT NULL AND size(records) > 1 UNWIND records AS {record}",
                records.returned,
            )
            rows = np.flatnonzero(np.append(column.counts, 0)[column.codes] > 1)
            title = f"{field.title} is unique"
            yield Constraint(title, column.present, rows, query, "repeat", field, belief=0.6)


def link_counts(records: Records, links: Links) -> Iterator[Constraint]:
    """Find whether each node has just one link of a type, or at most one."""
    degrees = np.bincount(links.near, minlength=records.size)
    several, mean = int((degrees > 1).sum()), degrees.mean()
    by_chance = records.size * (1 - np.exp(-mean) * (1 + mean))
    linked = int((degrees > 0).sum())
    if not _is_kept(several, linked) or by_chance < _BY_CHANCE * (several + 1):
        return
    pattern, count = links.pattern(""), links.counted
    has_roots = links.table.source == links.table.target
    if not has_roots and _is_kept(several + records.size - linked, records.size):
        title, broken, is_odd = f"each has one link {pattern}", f"{count} <> 1", degrees != 1
    else:
        title, broken, is_odd = f"none has two links {pattern}", f"{count} > 1", degrees > 1
    query = records.query([], f"WITH node WHERE {broken}", records.returned)
    yield Constraint(title, records.size, np.flatnonzero(is_odd), query)


def relationship_constraints(
    records: Records, table: EdgeSchema, sources: Int32s, targets: Int32s
) -> Iterator[Constraint]:
    """Find whether relationships of a type always go both ways, and the few that are repeated."""
    ends = sources.astype(np.int64) << 32 | targets  # They come in this order.
    if table.source == table.target:
        back = targets.astype(np.int64) << 32 | sources
        probed = back[records.sample[:FEWEST_RECORDS]]
        if (ends.take(np.searchsorted(ends, probed), mode="clip") == probed).mean() > 0.5:
            rows = np.flatnonzero(~np.isin(back, ends))
            if _is_kept(len(rows), records.size):
                broken = f"WITH * WHERE NOT (target)-[:{as_name(table.type)}]->(source)"
                query = records.query([], broken, records.returned)
                yield Constraint("each link has one back", records.size, rows, query)
    if (ends[1:] == ends[:-1]).any():
        yield from _repeats(records, ends)


def _repeats(records: Records, ends: Ints) -> Iterator[Constraint]:
    codes = [ends, *(field.codes() for field in records.own)]
    frame = pl.DataFrame({str(number): values for number, values in enumerate(codes)})
    rows = np.flatnonzero(~frame.to_struct().is_first_distinct().to_numpy())
    if len(rows) and _is_kept(len(rows), records.size):
        values = "".join(
            f"{field.expression} AS value{at}, " for at, field in enumerate(records.own)
        )
        query = records.query(
            [],
            f"WITH source, target, {values}collect(link) AS links UNWIND tail(links) AS link",
            records.returned,
        )
        title = "no link repeats another's ends and values"
        yield Constraint(title, records.size, rows, query, "repeat")
