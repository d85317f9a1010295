"""Runs every check on the properties of one table, and gives each cell one verdict."""

from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Flag, Int32s, Int64s
from cliquescope.core.runtime.tasks import Runner
from cliquescope.core.values.columns import Kind
from cliquescope.core.values.spelling import written
from cliquescope.detection import sources
from cliquescope.detection.columns import Column
from cliquescope.detection.contradictions import Objection, far_from_group, objections
from cliquescope.detection.dependencies import dependencies_of
from cliquescope.detection.extremes import extremes
from cliquescope.detection.formats import impossible_dates, odd_formats, odd_kinds
from cliquescope.detection.missing import missing_values
from cliquescope.detection.placeholders import placeholders, says_no_value
from cliquescope.detection.records import Field, Records
from cliquescope.detection.screening import Screen
from cliquescope.detection.series import dragged_series
from cliquescope.detection.spelling import misspellings, mistyped_codes, variants
from cliquescope.detection.suspects import Suspect, Suspects, strongest

_IF_CONFIRMED = 0.3
"""What is left of the doubt in an odd value that the other records of its group have too."""
_IF_UNSURE = 0.3
"""What is left of a contradiction by a value that is in doubt itself."""
_TIGHT_GROUPS = 0.25
"""A number is judged within groups where it varies this much less than among all records."""


class _Judged(NamedTuple):
    """The evidence about one property, by row."""

    alone: Suspects
    objections: list[Objection]
    far_from_group: Suspects
    confirmed: Bools
    """The rows whose value a dependency bears out."""
    subjects: list[int]
    """The places of the fields that this property may be a report about."""


def judge_values(records: Records, runner: Runner) -> dict[Field, Suspects]:
    """Judge the rows of each property of a table. Each property is a task."""
    if not records.own:
        return {}
    screen = Screen(records)
    judged = list(runner.sharing(screen).map(_judge_field, range(len(records.own))))
    subjects = {
        field: [screen.fields[place] for place in evidence.subjects]
        for field, evidence in zip(records.own, judged, strict=True)
    }
    reports = sources.find_reports(records, subjects)
    reported = sources.judge_reports(reports) if reports else {}
    missing = dict(missing_values(records))
    verdicts = {}
    for field, evidence, contradicted in zip(
        records.own, judged, _contradicted(records, judged), strict=True
    ):
        alone = strongest([evidence.alone, missing.get(field, {})])
        in_context = reported.get(field) or strongest([contradicted, evidence.far_from_group])
        verdicts[field] = _combined(alone, in_context)
    return verdicts


def _judge_field(screen: Screen, number: int, _: Flag) -> _Judged:
    field = screen.fields[number]
    column, likeness = field.column, screen.likeness(field)
    dependencies = dependencies_of(screen, field, likeness.agreement)
    confirmed: Bools = np.zeros(len(column.codes), np.bool_)
    for dependency in dependencies:
        confirmed |= dependency.confirmed()

    alone = judge_column(column)
    for row, suspect in alone.items():
        if confirmed[row] and suspect.kind != "placeholder":
            alone[row] = suspect.scaled(_IF_CONFIRMED)
    distances = np.nan_to_num(likeness.distance, nan=np.inf)
    closest, far = int(distances.argmin()), {}
    if column.numbers is not None and distances[closest] < _TIGHT_GROUPS * likeness.distance[-1]:
        far = far_from_group(screen.fields[closest], field)
    subjects = sources.likely_subjects(screen, field, likeness.agreement)
    return _Judged(alone, objections(screen, dependencies, confirmed), far, confirmed, subjects)


def _contradicted(records: Records, judged: list[_Judged]) -> list[Suspects]:
    """Settle for each property what the dependencies say against it.

    A wrong postcode makes the town and the region look wrong. So where most of what a field
    determines is at odds with it, or it is suspect on its own, that field takes the blame.
    """
    dependents: dict[int, dict[str, Objection]] = {}
    for field, evidence in zip(records.own, judged, strict=True):
        for objection in evidence.objections:
            if len(objection.determinants) == 1:
                dependents.setdefault(objection.determinants[0], {})[field.title] = objection
    at_odds = {place: _at_odds(of_field) for place, of_field in dependents.items()}
    doubtful = {place: set(rows) for place, rows in at_odds.items()}
    for place, evidence in enumerate(judged):
        odd = (row for row, suspect in evidence.alone.items() if suspect.probability >= 0.5)
        doubtful.setdefault(place, set()).update(odd)

    settled = []
    for place, evidence in enumerate(judged):
        findings = []
        for determinants, suspects, _ in evidence.objections:
            unsure = set().union(*(doubtful.get(other, ()) for other in determinants))
            weakened = {row: suspects[row].scaled(_IF_UNSURE) for row in unsure & suspects.keys()}
            findings.append(suspects | weakened)
        blamed = at_odds.get(place, {}).items()
        findings.append({row: suspect for row, suspect in blamed if not evidence.confirmed[row]})
        settled.append(strongest(findings))
    return settled


def _at_odds(dependents: dict[str, Objection]) -> Suspects:
    """Judge a field by the rows in which several of the properties that it determines differ."""
    broken = np.concatenate([objection.broken for objection in dependents.values()])
    rows, counts = np.unique(broken, return_counts=True)
    found = {}
    for row in rows[counts >= max(2, len(dependents) / 2)].tolist():
        against = {
            name: objection.suspects[row].probability
            for name, objection in dependents.items()
            if row in objection.suspects
        }
        reason = f"The other records with this value have another {' and '.join(against)}"
        found[row] = Suspect(0.9 * max(against.values(), default=0), "contradiction", reason)
    return found


def judge_column(column: Column) -> Suspects:
    """Judge the rows of a column by its own values alone."""
    if column.kind is Kind.SET:
        return _judge_members(column)
    with np.errstate(all="ignore"):  # The gap between the largest floats is infinite.
        stand_ins = placeholders(column)
        findings = [stand_ins, extremes(column, stand_ins.keys()), dragged_series(column)]
    if column.is_text:
        findings += [judge_texts(column, column.counts), impossible_dates(column)]
    return strongest([by_row(column.codes, strongest(findings)), odd_kinds(column)])


def judge_texts(column: Column, counts: Int64s) -> Suspects:
    """Judge the spelling and format of a column's distinct texts, given how much each is used."""
    texts, is_numeric = column.values, column.numbers is not None and not column.is_dated
    formats = odd_formats(texts, np.where(says_no_value(column), 0, column.counts), is_numeric)
    checks = variants, misspellings, mistyped_codes
    return strongest([*(check(texts, counts) for check in checks), formats])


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
        found[row] = Suspect(
            min(probability, 0.99), first.kind, reason, suggestion, grounds=second.grounds
        )
    return found
