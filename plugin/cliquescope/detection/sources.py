"""Judges tables in which several sources report on the same subjects, and often disagree.

A vote among the sources is misled by those that copy each other. So sources that nearly always
say the same share one vote, and each vote is weighed by how often its source is right. Who is right
and what is true are estimated in turns (after Dong, Berti-Équille and Srivastava, 2009).
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from cliquescope.core.arrays import Floats, Int32s, Int64s, run_starts
from cliquescope.core.values.columns import Kind
from cliquescope.detection.dependencies import Dependency
from cliquescope.detection.placeholders import says_no_value
from cliquescope.detection.records import Field, Records
from cliquescope.detection.screening import Screen, chance_of_agreeing, joint_codes
from cliquescope.detection.suspects import LEAST_PROBABILITY, Suspect, Suspects, quoted

_LEAST_AGREEMENT, _MOST_CHANCE = 0.25, 0.1
_MOST_SUBJECTS, _MOST_SOURCES = 6, 300
_FEWEST_REPORTS = 3
"""For each subject, on average."""
_LEAST_EXPLAINED = 0.02
"""The share of the variation in who disagrees that the source has to explain."""
_LEAST_DISPUTED, _MOST_DISPUTED = 0.05, 0.6
_LEAST_RETURNS = 0.2
_ROUNDS = 15
_COPY_EXPONENT = 8
"""Two sources that agree 92% of the time are half copies."""
_WRONG_VALUES = 4
"""Among about how many values a wrong source chooses."""
_PRIOR_REPORTS = 100
"""A source's record over all properties counts as this many reports about each."""


class Reports(NamedTuple):
    """Which fields say what a record is about, who says so, and what they say."""

    subject: Field
    source: Field
    reported: list[Field]


def likely_subjects(screen: Screen, field: Field, agreement: Floats) -> list[int]:
    """Find the places of the fields that go far to fix the value of one with many values."""
    agreement = np.nan_to_num(agreement[:-1])
    best = np.argsort(-agreement, kind="stable")[:_MOST_SUBJECTS]
    best = best[agreement[best] >= _LEAST_AGREEMENT]
    if not len(best) or chance_of_agreeing(screen.codes[field]) > _MOST_CHANCE:
        return []
    return [int(place) for place in best]


def _is_name(field: Field) -> bool:
    return field.is_identity or (field.column.kind is Kind.TEXT and not field.column.is_dated)


def find_reports(records: Records, subjects: dict[Field, list[Field]]) -> Reports | None:
    """Recognize reports: a source has one record per subject, and some are wrong far more often.

    `subjects` has the likely subjects of each field.
    """
    named = Counter(subject for likely in subjects.values() for subject in likely)
    sources = [field for field in records.fields if named and _may_be_source(records, field)]
    found = []
    for subject, _ in named.most_common(_MOST_SUBJECTS):
        about = [field for field, likely in subjects.items() if subject in likely]
        for source in sources:
            if source is not subject and _reports_once(source, subject):
                reported = _disputed(subject, source, about)
                found += [Reports(subject, source, reported)] if reported else []
                break
    return max(found, key=lambda one: (len(one.reported), _is_name(one.subject)), default=None)


def _disputed(subject: Field, source: Field, fields: list[Field]) -> list[Field]:
    """Choose the fields that are about the subject, if some sources often differ on them."""
    about = [
        votes
        for votes in (Dependency((subject,), field) for field in fields if field is not source)
        if votes.trials >= (_FEWEST_REPORTS - 1) * np.count_nonzero(votes.sizes) > 0
        and votes.exception_count <= _MOST_DISPUTED * votes.trials
    ]
    disputed = [votes for votes in about if votes.unexplained > _LEAST_DISPUTED * votes.trials]
    if not any(_explains(source, votes) and not _is_history(source, votes) for votes in disputed):
        return []
    return [votes.dependent for votes in about if votes in disputed or _explains(source, votes)]


def _may_be_source(records: Records, field: Field) -> bool:
    if not _is_name(field) or field.echoes or field.is_alias:
        return False
    count = np.count_nonzero(np.bincount(field.codes(records.sample) + 1)[1:])
    return bool(_FEWEST_REPORTS <= count <= min(_MOST_SOURCES, records.size / 10))


def _reports_once(source: Field, subject: Field) -> bool:
    pairs = joint_codes(subject.codes(), source.codes())
    return pl.Series(pairs[pairs >= 0]).n_unique() >= 0.95 * len(pairs)


def _explains(source: Field, votes: Dependency) -> bool:
    """Say whether it depends on the source how many others say the same as a record."""
    codes, sources = votes.dependent.codes(), source.codes()
    is_counted = ((codes | sources) >= 0) & (votes.sizes[votes.groups] >= _FEWEST_REPORTS)
    groups, sources = votes.groups[is_counted], sources[is_counted]
    claims = joint_codes(groups, codes[is_counted])
    _, places, counts = np.unique(claims, return_inverse=True, return_counts=True)
    backing = (counts[places] - 1) / (votes.sizes[groups] - 1)
    # Some subjects are disputed more than others, whoever reports on them.
    backing -= np.bincount(groups, backing)[groups] / np.bincount(groups)[groups]
    sizes, sums = np.bincount(sources), np.bincount(sources, backing)
    between, total = (sums**2 / np.maximum(sizes, 1)).sum(), (backing**2).sum()
    by_chance = 3 * np.count_nonzero(sizes) / max(len(backing), 1)
    return bool(between > (_LEAST_EXPLAINED + by_chance) * total)


def _is_history(source: Field, votes: Dependency) -> bool:
    """Say whether the sources are periods, in whose order a value changes and seldom returns."""
    codes, periods = votes.dependent.codes(), source.codes()
    rows = np.flatnonzero((votes.groups | codes | periods) >= 0)
    rows = rows[np.lexsort((periods[rows], votes.groups[rows]))]
    runs = np.count_nonzero(run_starts(joint_codes(votes.groups[rows], codes[rows])))
    changes = runs - np.count_nonzero(votes.sizes)
    returns = changes - len(votes.other_counts)
    return bool(returns < _LEAST_RETURNS * changes)


@dataclass
class _Claims:
    """What the sources say about one property. A claim is a value for a subject."""

    field: Field
    rows: Int64s
    sources: Int32s
    claims: Int64s
    """These three have an entry per record with a value."""
    subjects: Int64s
    values: Int64s
    """These two have an entry per claim."""

    @classmethod
    def of(cls, reports: Reports, field: Field) -> _Claims:
        subjects, sources, codes = reports.subject.codes(), reports.source.codes(), field.codes()
        says_something = ~says_no_value(field.column)[codes]
        rows = np.flatnonzero(((subjects | sources | codes) >= 0) & says_something)
        width = len(field.column.counts)
        joint = subjects[rows].astype(np.int64) * width + codes[rows]
        distinct, claims = np.unique(joint, return_inverse=True)
        return cls(field, rows, sources[rows], claims, *np.divmod(distinct, width))

    def made_by(self, source_count: int, things: Int64s) -> sparse.csr_array:
        """Make a matrix with a row per source, that marks a thing for each of its records."""
        shape = source_count, int(things.max()) + 1
        return sparse.csr_array((np.ones(len(things)), (self.sources, things)), shape).sign()


def judge_reports(reports: Reports) -> dict[Field, Suspects]:
    """Judge the rows of each reported property."""
    all_claims = [_Claims.of(reports, field) for field in reports.reported]
    _, numbers = np.unique(reports.source.codes(), return_inverse=True)
    for claims in all_claims:
        claims.sources = numbers[claims.rows].astype(np.int32)
    count = int(numbers.max()) + 1
    shares = [_shares_of_vote(claims, count) for claims in all_claims]
    accuracy = np.full((len(all_claims), count), 0.8)
    made = np.array([np.bincount(claims.sources, minlength=count) for claims in all_claims])
    asked = np.bincount(numbers) * len(all_claims)  # A gap counts against its source too.
    for _ in range(_ROUNDS):
        beliefs = list(map(_beliefs, all_claims, shares, accuracy, strict=True))
        right = np.array(
            [
                np.bincount(claims.sources, belief[claims.claims], count)
                for claims, belief in zip(all_claims, beliefs, strict=True)
            ]
        )
        overall = (right.sum(0) + 1) / (asked + 2)
        accuracy = (right + _PRIOR_REPORTS * overall) / (made + _PRIOR_REPORTS)
    return {
        claims.field: _described(reports, claims, belief, of_field)
        for claims, belief, of_field in zip(all_claims, beliefs, accuracy, strict=True)
    }


def _shares_of_vote(claims: _Claims, count: int) -> Floats:
    """Give each record its share of the one vote that its source has with those that it copies."""
    said = claims.made_by(count, claims.claims)
    covered = claims.made_by(count, claims.subjects[claims.claims])
    agreement = (said @ said.T).toarray() / ((covered @ covered.T).toarray() + 1)
    copying = agreement**_COPY_EXPONENT
    np.fill_diagonal(copying, 1)
    backers = said.T.tocsr()[claims.claims].tocoo()
    weights = copying[claims.sources[backers.row], backers.col]
    return 1 / np.bincount(backers.row, weights)


def _beliefs(claims: _Claims, shares: Floats, accuracy: Floats) -> Floats:
    """Give the probability that each claim is the true one for its subject."""
    weights = np.log(_WRONG_VALUES * accuracy / (1 - accuracy)).clip(0.1)
    votes = np.bincount(claims.claims, weights[claims.sources] * shares)
    best = np.zeros(int(claims.subjects.max()) + 1)
    np.maximum.at(best, claims.subjects, votes)
    odds = np.exp(votes - best[claims.subjects])
    beliefs: Floats = odds / np.bincount(claims.subjects, odds)[claims.subjects]
    return beliefs


def _described(reports: Reports, claims: _Claims, beliefs: Floats, accuracy: Floats) -> Suspects:
    field, subjects = claims.field, reports.subject.codes()
    order = np.lexsort((-beliefs, claims.subjects))
    best = order[run_starts(claims.subjects[order])]
    winners = np.full(len(reports.subject.column.counts) + 1, -1)
    winners[claims.subjects[best]] = best
    backers, reporting = np.bincount(claims.claims), np.bincount(subjects[claims.rows])

    probabilities = np.where((winners[subjects] >= 0) & (reports.source.codes() >= 0), 0.92, 0)
    is_outvoted = claims.claims != winners[subjects[claims.rows]]
    probabilities[claims.rows] = 0.98 * (1 - beliefs[claims.claims]) * is_outvoted
    right = np.full(len(subjects), np.nan)
    right[claims.rows] = accuracy[claims.sources]
    rows = np.flatnonzero(probabilities >= LEAST_PROBABILITY)
    won = winners[subjects[rows]]
    described = zip(
        rows.tolist(),
        reports.subject.column.texts(subjects[rows]),
        reports.source.column.texts(reports.source.codes(rows)),
        field.column.texts(claims.values[won].astype(np.int32)),
        backers[won].tolist(),
        reporting[subjects[rows]].tolist(),
        strict=True,
    )
    found = {}
    for row, subject, source, usual, agreeing, total in described:
        reason = f"For {reports.subject.title} {quoted(subject or '')}, the most reliable sources "
        reason += f"({agreeing:,} of {total:,}) give {field.title} {quoted(usual or '')}"
        if np.isnan(right[row]):
            found[row] = Suspect(float(probabilities[row]), "missing", reason, usual)
        else:
            reason += f". {reports.source.title} {quoted(source or '')} "
            reason += f"is right about {right[row]:.0%} of the time"
            found[row] = Suspect(float(probabilities[row]), "contradiction", reason, usual)
    return found
