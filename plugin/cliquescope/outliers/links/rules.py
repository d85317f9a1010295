"""Evidence from the learned rules that a link breaks, such as a salary long after a last game."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from cliquescope.core.arrays import Floats, Int32s
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.detection.columns import Column
from cliquescope.detection.comparisons import Comparison, comparisons_of
from cliquescope.detection.records import Field, Neighbor, Records, own_field, property_fields
from cliquescope.outliers.links.evidence import Evidence, Examples, Remark
from cliquescope.outliers.links.typed import Trials, TypedLinks
from cliquescope.outliers.regression import Features
from cliquescope.outliers.wording import Wording, label_of

_ALIKE = 1.5
"""Two breaches of a rule are alike within this factor."""


@derived("coded column")
def coded_column(snapshot: Snapshot, nodes: NodeSet, name: str) -> Column:
    return Column(name, snapshot.set_values(nodes, [name])[0])


class _Scale(NamedTuple):
    """The log odds of a wrong link for some sizes of breach of one rule, both ascending."""

    sizes: Floats
    log_odds: Floats

    @classmethod
    def of(cls, real: Comparison, wrong: Comparison) -> Self:
        sizes = np.unique(np.hstack([_breaches(real), _breaches(wrong), np.inf]))
        log_odds = np.log(_share_near(wrong, sizes) / _share_near(real, sizes))
        return cls(sizes, np.maximum.accumulate(log_odds))


def _share_near(rule: Comparison, sizes: Floats) -> Floats:
    """Give the share of records that break a rule by about each size, as if at least one did."""
    breaches = np.sort(_breaches(rule))
    alike = np.searchsorted(breaches, sizes * _ALIKE, "right")
    alike -= np.searchsorted(breaches, sizes / _ALIKE)
    return np.maximum(alike, 1) / (rule.support + 1)


class BrokenRules(Evidence):
    """How much oftener wrong links than real ones break a comparison by about as much."""

    reads_properties = True

    def __init__(self, typed: TypedLinks, columns: list[list[Column]], examples: Examples) -> None:
        """`columns` has the properties of the first end, and those of the second."""
        super().__init__(typed, 1)
        own = [own_field(column, "link") for column in typed.properties]
        records = Records(typed.type, len(typed.link_of), "", "link", own)
        self._end_of: dict[Neighbor | None, int] = {}
        for end, of_end in enumerate(columns):
            role = "source" if typed.step(end)[1] else "target"
            label = label_of(typed.nodes[end])
            title = role if typed.is_one_label or not label else label
            neighbor = Neighbor(label, role, title, int(role == "target"))
            self._end_of[neighbor] = end
            records.context += property_fields(neighbor, typed.ends[end][typed.link_of], of_end)
        self._rules = [rule for rule in comparisons_of(records) if _involves_an_end(rule)]
        self._scales = [
            _Scale.of(rule, self._applied(rule, examples.wrong)) for rule in self._rules
        ]

    def _rows(self, field: Field, trials: Trials) -> Int32s:
        if field.is_own:
            return trials.relationship.astype(np.int32)
        return trials.pairs[self._end_of[field.neighbor]]

    def _applied(self, rule: Comparison, trials: Trials) -> Comparison:
        """Make the same comparison with a record for each trial."""
        *left, right = (
            replace(term, field=replace(term.field, rows=self._rows(term.field, trials)))
            for term in rule.terms
        )
        return replace(rule, left=tuple(left), right=right)

    def _log_odds(self, trials: Trials) -> Floats:
        """Give a row for each rule, with 0 for the trials that keep it."""
        log_odds = np.zeros((len(self._rules), len(trials.first)))
        for row, rule, scale in zip(log_odds, self._rules, self._scales, strict=True):
            applied = self._applied(rule, trials)
            places = np.searchsorted(scale.sizes, _breaches(applied))
            row[applied.exceptions] = scale.log_odds[places]
        return log_odds

    def features(self, trials: Trials) -> Features:
        return self._log_odds(trials).max(axis=0, initial=0).astype(np.float32)[:, None]

    def remark(self, trial: Trials, column: int, wording: Wording) -> Remark:
        rule = self._rules[int(self._log_odds(trial).argmax())]
        fields = (term.field for term in self._applied(rule, trial).terms)
        here = ", ".join(
            f"{field.title} is {field.column.text(field.codes()[0])}" for field in fields
        )
        broken = len(rule.exceptions)
        text = f"{rule.title} holds for {rule.support - broken:,} of {rule.support:,} "
        return Remark(f"{text}{self.typed.type} relationships. Here {here}", broken, 0.0)


def _involves_an_end(rule: Comparison) -> bool:
    """Say whether a rule involves an end. Otherwise no other end could mend it."""
    return any(term.field.neighbor for term in rule.terms)


def _breaches(rule: Comparison) -> Floats:
    """Say how far each exception is from the bound. Unequal texts are all as far."""
    sizes: Floats = np.abs(rule.margins[rule.exceptions])
    return np.sign(sizes) if rule.family == "text" else sizes
