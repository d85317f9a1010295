"""Finds values that the record's other values or its neighbors contradict, and fills gaps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Floats, Int64s
from cliquescope.detection.customs import follow_a_custom
from cliquescope.detection.dependencies import Dependency
from cliquescope.detection.extremes import FEWEST_VALUES, detached
from cliquescope.detection.grounds import peers_by
from cliquescope.detection.records import Field
from cliquescope.detection.screening import Screen
from cliquescope.detection.suspects import (
    LEAST_PROBABILITY,
    FaultKind,
    Suspect,
    Suspects,
    quoted,
    rarity,
)

_EXCEPTION_SHARE = 0.015
"""With this share of exceptions, a lone dependency is as likely a tendency as a rule."""
_MOST_WITNESSES = 4
_GAP_SHARE = 0.1
"""With this share of gaps that a dependency could fill, they are as likely meant as lost."""
_IN_A_SUBGROUP = 0.15
_IF_CONFIRMED = 0.15
"""What is left of a contradiction when another dependency bears the value out."""
_LEAST_DISTANCE = 4
"""From the median of a group, in units of how far its values usually are."""
_FEWEST_IN_GROUP = 5


class Objection(NamedTuple):
    """What one dependency says against the rows of a property."""

    determinants: tuple[int, ...]
    """Their places among the table's fields."""
    suspects: Suspects
    broken: Int64s
    """The rows whose value is another one than their group's, and no misspelling of it."""


def objections(screen: Screen, dependencies: list[Dependency], confirmed: Bools) -> list[Objection]:
    """Judge the rows of one property by all that determines it."""
    # Several fields that agree on a value describe one thing, whose value should not vary.
    witnesses = {
        field.neighbor or field
        for field, *more in (dependency.determinants for dependency in dependencies)
        if not more and not field.echoes
    }
    half = _EXCEPTION_SHARE * np.clip(len(witnesses), 0.5, _MOST_WITNESSES)
    found = []
    for dependency in dependencies:
        rows, entries = dependency.exceptions()
        probabilities = _probabilities(dependency, half)[entries]
        if probabilities.max(initial=0) >= LEAST_PROBABILITY:
            involved = *dependency.determinants, dependency.dependent
            is_custom = follow_a_custom(screen.records, rows, involved)
            probabilities[confirmed[rows] | is_custom] *= _IF_CONFIRMED
        is_misspelt = dependency.is_misspelt[entries]
        suspects = _gaps(dependency, half)
        suspects |= _described(dependency, rows, probabilities * is_misspelt, "spelling")
        suspects |= _described(dependency, rows, probabilities * ~is_misspelt, "contradiction")
        places = tuple(map(screen.fields.index, dependency.determinants))
        found.append(Objection(places, suspects, rows[~is_misspelt]))
    return found


def _belief(dependency: Dependency, half: float) -> float:
    """Estimate the probability that a lone exception is an error."""
    subgroups = int(dependency.is_subgroup.sum())
    scattered = int((~dependency.is_subgroup & ~dependency.is_misspelt).sum())
    # For each true subgroup that shows, about three more are too small to.
    not_subgroups = max(1 - 3 * subgroups / (scattered + 1), 0.2)
    return float(0.96 * rarity(dependency.unexplained, dependency.trials, half) * not_subgroups)


def _belief_in_misspellings(dependency: Dependency) -> float:
    """Estimate the same for an exception that is close to its leader.

    Right values in one group are often close too, as old and new names are. There may be as many
    of those as there are exceptions that are not close.
    """
    close = int(dependency.is_misspelt.sum())
    return 0.99 - (len(dependency.is_misspelt) - close + 0.05) / max(close, 1)


def _probabilities(dependency: Dependency, half: float) -> Floats:
    """Give each value that a group has beside its leader the probability that it is wrong."""
    groups, counts = dependency.other_groups, dependency.other_counts
    leading, frequencies = dependency.leading[groups], dependency.dependent.column.counts
    belief = _belief(dependency, half)
    probabilities = np.full(len(groups), belief)
    probabilities[dependency.is_subgroup] *= _IN_A_SUBGROUP
    probabilities[dependency.is_misspelt] = max(belief, _belief_in_misspellings(dependency))
    # The leader has to be clear. In a tie, the value that is rarer elsewhere is likelier wrong.
    probabilities *= np.sqrt(leading / (dependency.sizes[groups] - counts))
    ours = frequencies[dependency.other_values] - counts + 0.25
    theirs = frequencies[dependency.leaders[groups]] - leading + 0.25
    probabilities *= np.where(leading > counts, 1, theirs / (ours + theirs))
    return probabilities


def _gaps(dependency: Dependency, half: float) -> Suspects:
    """Judge the records that lack a value which their group has."""
    has_leader = dependency.leaders[dependency.groups] >= 0
    rows = np.flatnonzero((dependency.dependent.codes() < 0) & has_leader)
    groups = dependency.groups[rows]
    gaps, leading = np.bincount(groups)[groups], dependency.leading[groups]
    belief = 0.95 * rarity(len(rows), max(int(has_leader.sum()), 1), _GAP_SHARE)
    belief *= rarity(dependency.unexplained, dependency.trials, half)
    clear = leading / (dependency.sizes[groups] + gaps - 1)
    return _described(dependency, rows, belief * clear, "missing")


def _described(
    dependency: Dependency, rows: Int64s, probabilities: Floats, kind: FaultKind
) -> Suspects:
    kept = probabilities >= LEAST_PROBABILITY
    rows, probabilities = rows[kept], probabilities[kept]
    groups, dependent = dependency.groups[rows], dependency.dependent
    described = zip(
        rows.tolist(),
        probabilities.tolist(),
        _conditions(dependency.determinants, rows),
        dependent.column.texts(dependency.leaders[groups]),
        dependency.leading[groups].tolist(),
        (dependency.sizes[groups] - (kind != "missing")).tolist(),
        strict=True,
    )
    found, grounds = {}, peers_by(dependency.determinants)
    for row, probability, condition, usual, leading, others in described:
        if others == 1:
            which = f"The other record with {condition} has"
        else:
            which = f"Of the {others:,} other records with {condition}, {leading:,} have"
        reason = f"{which} {dependent.title} {quoted(usual or '')}"
        found[row] = Suspect(probability, kind, reason, usual, grounds=grounds)
    return found


def _conditions(fields: tuple[Field, ...], rows: Int64s) -> Iterator[str]:
    """Say for each record what it has in some fields."""
    for values in zip(*(field.column.texts(field.codes(rows)) for field in fields), strict=True):
        yield " and ".join(
            f"{field.title} {quoted(value or '')}"
            for field, value in zip(fields, values, strict=True)
        )


def far_from_group(grouping: Field, measured: Field) -> Suspects:
    """Judge the rows of a number that is usual in its column, but far from others of its group."""
    group, number = pl.col("group"), pl.col("number")
    frame = pl.DataFrame({"group": grouping.codes(), "number": measured.numbers()})
    frame = (
        frame.with_row_index("row")
        .filter(group >= 0, number.is_finite())
        .filter(pl.len().over(group) >= _FEWEST_IN_GROUP)
        .with_columns(offset=(number - number.median().over(group)).abs())
    )
    typical = frame["offset"].quantile(0.75)
    if len(frame) < FEWEST_VALUES or not typical:
        return {}
    spread = pl.col("offset").quantile(0.75, "lower").over(group) + typical
    frame = frame.with_columns(distance=pl.col("offset") / spread).sort("distance", "row")
    found = detached(frame["distance"].to_numpy(), np.ones(len(frame), np.int64))
    odd = frame[found.places].with_columns(probability=found.probabilities)
    odd = odd.filter(pl.col("distance") >= _LEAST_DISTANCE)
    if odd.is_empty():
        return {}
    rest = frame.join(odd, "row", how="anti").sort("number", "row")
    ends = rest.group_by(group).agg(lowest=pl.first("row"), highest=pl.last("row"))
    odd = odd.join(ends, "group")
    column, rows = measured.column, odd["row"].to_numpy().astype(np.int64)
    lowest, highest = (
        column.texts(measured.codes(odd[end].to_numpy())) for end in ("lowest", "highest")
    )
    described = zip(
        rows.tolist(),
        odd["probability"],
        _conditions((grouping,), rows),
        lowest,
        highest,
        strict=True,
    )
    grounds = peers_by((grouping,))
    return {
        row: Suspect(
            0.9 * probability,
            "contradiction",
            f"The other records with {condition} have {measured.title} from {low} to {high}",
            grounds=grounds,
        )
        for row, probability, condition, low, high in described
    }
