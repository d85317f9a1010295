"""Works out which decisions and fixes hold now, from all that were ever made.

A fix is kept as a change to its record as the source has it. What the record looks like at any
other time follows from the other fixes of that record, which form a *group* with it.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from cliquescope.core.decisions import Decision
from cliquescope.features.review.changes import Change, Record, is_same

Finding = dict[str, Any]
"""As an audit listed it."""


class Fix(NamedTuple):
    finding: Finding
    change: Change
    group: str
    decision: Decision | None = None
    is_taken_over: bool = False
    """Whether the source has the right value itself by now."""

    @property
    def id(self) -> str:
        return str(self.finding["finding"])

    def detail(self) -> dict[str, Any]:
        """Give what a decision keeps of it."""
        return self.finding | {"change": self.change.to_json(), "group": self.group}

    @classmethod
    def all_in(cls, decision: Decision) -> list[Fix]:
        return [
            cls(finding, Change.from_json(finding["change"]), finding["group"], decision)
            for finding in decision.details()
        ]


def _cell(change: Change) -> object:
    return change.record.table, change.record.keys, change.field


def _state(record: Record) -> object:
    values = frozenset(item for item in record.values.items() if item[1] is not None)
    return record.table, record.keys, values


def _after(record: Record, fixes: Iterable[Fix]) -> Record:
    for fix in fixes:
        record = fix.change._replace(record=record).changed_record
    return record


class Standing:
    """The latest verdict on each finding, and each fix that was not undone."""

    def __init__(self, decisions: Iterable[Decision]) -> None:
        self.verdicts: dict[str, str] = {}
        self.fixes: dict[str, Fix] = {}
        self.displaced: dict[str, tuple[Fix, str]] = {}
        """Each fix whose place another finding's has taken, with that finding."""
        self._groups: dict[str, dict[str | int, Fix]] = {}
        """The fixes of each record by their fields, the earliest first."""
        self._seen_as: dict[object, tuple[Fix, ...]] = {}
        """For each state that a fixed record was ever in, fixes of that record."""
        for decision in decisions:
            self.replay(decision)

    def copy(self) -> Standing:
        """Make one to try fixes on. The two can share groups, since those are only replaced."""
        other = Standing([])
        other.verdicts, other.fixes = self.verdicts.copy(), self.fixes.copy()
        other.displaced = self.displaced.copy()
        other._groups, other._seen_as = self._groups.copy(), self._seen_as.copy()
        return other

    def replay(self, decision: Decision) -> None:
        """Take in a decision that is later than all before."""
        findings, action = decision.findings, decision.decision
        if action == "fixed":
            for fix in Fix.all_in(decision):
                self._add(fix)
            self.verdicts.update(dict.fromkeys(findings, "confirmed"))
        elif action == "undone":
            for finding in findings:
                self.remove(finding)
            self.verdicts.update(dict.fromkeys(findings, "open"))
        elif action in ("resolved", "returned"):
            for finding in self.fixes.keys() & findings:
                is_taken_over = action == "resolved"
                self.fixes[finding] = self.fixes[finding]._replace(is_taken_over=is_taken_over)
        else:
            self.verdicts.update(dict.fromkeys(findings, action))

    def _add(self, fix: Fix) -> None:
        """Add a fix, in place of any other of the same cell."""
        if earlier := self._groups.get(fix.group, {}).get(fix.change.field):
            self.remove(earlier.id)
            self.displaced[earlier.id] = earlier, fix.id
        self.displaced.pop(fix.id, None)
        self.remove(fix.id)
        self.fixes[fix.id] = fix
        group = self._groups.get(fix.group, {}) | {fix.change.field: fix}
        self._groups[fix.group] = group
        for record in (fix.change.record, _after(fix.change.record, group.values())):
            state = _state(record)
            self._seen_as[state] = (*self._seen_as.get(state, ()), fix)

    def remove(self, finding: str) -> None:
        if fix := self.fixes.pop(finding, None):
            group = self._groups[fix.group].items()
            self._groups[fix.group] = {
                field: other for field, other in group if field != fix.change.field
            }

    def record_now(self, finding: Finding, record: Record) -> Record:
        """Give a record that an audit met, with all the fixes that it has by now."""
        fix = self.fixes.get(finding["finding"])
        if fix is None or fix.change.record.table != record.table:
            fix = self._fix_of_same_record(finding, record)
        return _after(fix.change.record, self._groups[fix.group].values()) if fix else record

    def _fix_of_same_record(self, finding: Finding, record: Record) -> Fix | None:
        """Find an earlier fix of a finding's record, and not one of an equal parallel record."""
        for fix in self._seen_as.get(_state(record), ()):
            now = _after(fix.change.record, self._groups[fix.group].values())
            places = {(one["file"], one["line"]) for one in (finding, fix.finding)}
            is_same_row = len(places) == 1 and finding["line"] is not None
            is_alone = record.is_alone and fix.change.record.is_alone
            if is_alone or is_same_row or _state(now) == _state(record):
                return fix
        return None

    def propose(self, finding: Finding, change: Change) -> tuple[Fix, Change]:
        """Add a new fix. Give it, and the change to make to the record as that is stored now."""
        fix = Fix(finding, change, finding["finding"])
        if known := self.fixes.get(fix.id) or self._fix_of_same_record(finding, change.record):
            earlier = self._groups[known.group].get(change.field)
            kept = change._replace(record=known.change.record)
            if earlier and is_same(earlier.change.new, change.old):
                kept = earlier.change._replace(new=change.new)
            fix = Fix(finding, kept, known.group)
        self._add(fix)
        record = self.as_made(fix).record
        if isinstance(change.field, int):
            record = change._replace(record=record, new=change.old).changed_record
        return fix, change._replace(record=record)

    def as_made(self, fix: Fix) -> Change:
        """Give a fix's change to its record with all other fixes made. Reversed, it undoes it."""
        others = (other for other in self._groups[fix.group].values() if other.id != fix.id)
        return fix.change._replace(record=_after(fix.change.record, others))

    def for_a_load(self) -> dict[str, Change]:
        """Give the changes to make to a source, each after those before it."""
        changes = {}
        for group in self._groups.values():
            fixes = list(group.values())
            for place, fix in enumerate(fixes):
                record = _after(fix.change.record, fixes[:place])
                if self.fixes[fix.id].is_taken_over:  # Only the very same row can be that error.
                    record = record._replace(is_alone=False)
                changes[fix.id] = fix.change._replace(record=record)
        return changes

    def cleared(self, change: Change | None) -> bool:
        """Say whether a change would fill a gap that a fix left on purpose."""
        return change is not None and change.old is None and _cell(change) in self._cleared

    @cached_property
    def _cleared(self) -> set[object]:
        return {_cell(self.as_made(fix)) for fix in self.fixes.values() if fix.change.new is None}

    @property
    def dismissed(self) -> set[str]:
        return {finding for finding, verdict in self.verdicts.items() if verdict == "dismissed"}
