"""Runs every check on the properties of one table, and gives each cell one verdict."""

from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Flag, Int32s, Int64s
from cliquescope.core.runtime.tasks import Runner
from cliquescope.core.values.columns import Kind
from cliquescope.detection import sources
from cliquescope.detection.columns import Column, written
from cliquescope.detection.contradictions import contradictions, far_from_group
from cliquescope.detection.dependencies import dependencies_of
from cliquescope.detection.extremes import extremes
from cliquescope.detection.formats import odd_formats, odd_kinds
from cliquescope.detection.missing import missing_values
from cliquescope.detection.placeholders import placeholders, says_no_value
from cliquescope.detection.records import Field, Records
from cliquescope.detection.screening import Screen
from cliquescope.detection.spelling import misspellings, variants
from cliquescope.detection.suspects import Suspect, Suspects, strongest

_IF_CONFIRMED = 0.3
"""What is left of the doubt in an odd value that the other records of its group have too."""
_TIGHT_GROUPS = 0.25
"""A number is judged within groups where it varies this much less than among all records."""


class _Judged(NamedTuple):
    """The evidence about one property, by row."""

    alone: Suspects
    in_context: Suspects
    subject: int | None
    """The place among the fields of the one that this property may be a report about."""


def judge_values(records: Records, runner: Runner) -> dict[Field, Suspects]:
    """Judge the rows of each property of a table. Each property is a task."""
    if not records.own:
        return {}
    screen = Screen(records)
    outcomes = runner.sharing(screen).map(_judge_field, range(len(records.own)))
    judged = dict(zip(records.own, outcomes, strict=True))
    subjects = {
        field: screen.fields[evidence.subject]
        for field, evidence in judged.items()
        if evidence.subject is not None
    }
    reported: dict[Field, Suspects] = {}
    for reports in sources.find_reports(records, subjects):
        reported = sources.judge_reports(reports) | reported
    missing = dict(missing_values(records))
    return {
        field: _combined(
            strongest([evidence.alone, missing.get(field, {})]),
            reported.get(field, evidence.in_context),
        )
        for field, evidence in judged.items()
    }


def _judge_field(screen: Screen, number: int, _: Flag) -> _Judged:
    field = screen.fields[number]
    column, likeness = field.column, screen.likeness(field)
    dependencies = dependencies_of(screen, field, likeness.agreement)
    confirmed: Bools = np.zeros(len(column.codes), np.bool_)
    for dependency in dependencies:
        confirmed |= dependency.confirmed()
    in_context = contradictions(dependencies, confirmed)
    distances = np.nan_to_num(likeness.distance, nan=np.inf)
    closest = int(distances.argmin())
    if column.numbers is not None and distances[closest] < _TIGHT_GROUPS * likeness.distance[-1]:
        in_context = strongest([in_context, far_from_group(screen.fields[closest], field)])

    alone = judge_column(column)
    for row in np.flatnonzero(confirmed & _marked(alone, len(confirmed))).tolist():
        if alone[row].kind != "placeholder":
            alone[row] = alone[row]._replace(probability=alone[row].probability * _IF_CONFIRMED)
    subject = sources.likely_subject(screen, field, likeness.agreement)
    return _Judged(alone, in_context, subject and screen.fields.index(subject))


def _marked(suspects: Suspects, size: int) -> Bools:
    marks = np.zeros(size, np.bool_)
    marks[list(suspects)] = True
    return marks


def judge_column(column: Column) -> Suspects:
    """Judge the rows of a column by its own values alone."""
    if column.kind is Kind.SET:
        return _judge_members(column)
    stand_ins = placeholders(column)
    findings = [stand_ins, extremes(column, stand_ins.keys())]
    if column.is_text:
        findings.append(judge_texts(column, column.counts))
    return strongest([by_row(column.codes, strongest(findings)), odd_kinds(column)])


def judge_texts(column: Column, counts: Int64s) -> Suspects:
    """Judge the spelling and format of a column's distinct texts, given how much each is used."""
    texts, is_numeric = column.values, column.numbers is not None and not column.is_dated
    formats = odd_formats(texts, np.where(says_no_value(column), 0, column.counts), is_numeric)
    if counts.max(initial=0) < 2:  # No text is more usual than another.
        return formats
    return strongest([variants(texts, counts), misspellings(texts, counts), formats])


def by_row(codes: Int32s, of_values: Suspects) -> Suspects:
    """Give each row what was found about its value."""
    rows = np.flatnonzero(np.isin(codes, list(of_values)))
    return dict(zip(rows.tolist(), map(of_values.__getitem__, codes[rows].tolist()), strict=True))


def _judge_members(column: Column) -> Suspects:
    """Judge a column of lists by their members. A suggestion is the whole list, put right."""
    lists = pl.DataFrame({"member": column.stored}).with_row_index("row")
    flat = lists.filter(pl.col("member").list.len() > 0).explode("member")
    members = Column(column.name, flat["member"])
    found: Suspects = {}
    for place, suspect in judge_column(members).items():
        row, wrong = flat.row(place)
        if suspect.suggestion is not None:
            fixed = [suspect.suggestion if text == wrong else text for text in column.stored[row]]
            suspect = suspect._replace(suggestion=written(list(dict.fromkeys(fixed))))
        if row not in found or found[row].probability < suspect.probability:
            found[row] = suspect
    return found


def _combined(alone: Suspects, in_context: Suspects) -> Suspects:
    """Join two independent kinds of evidence. The context gives the better suggestion."""
    found = alone | in_context
    for row in alone.keys() & in_context.keys():
        first, second = alone[row], in_context[row]
        probability = 1 - (1 - first.probability) * (1 - second.probability)
        suggestion = second.suggestion if second.suggestion is not None else first.suggestion
        reason = f"{first.reason}. {second.reason}"
        found[row] = Suspect(min(probability, 0.99), first.kind, reason, suggestion)
    return found
