"""Works out which decisions and fixes hold now, from all that were ever made.

A fix is kept as a change to its record as the source has it. What the record looks like at any
other time follows from the other fixes of that record, which form a *group* with it.
"""

import json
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

    def to_json(self) -> str:
        return json.dumps(self.finding | {"change": self.change.to_json(), "group": self.group})

    @classmethod
    def of(cls, decision: Decision) -> Fix:
        finding = json.loads(str(decision.detail))
        return cls(finding, Change.from_json(finding["change"]), finding["group"], decision)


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
        self._groups: dict[str, dict[str | int, Fix]] = {}
        """The fixes of each record by their fields, the earliest first."""
        self._seen_as: dict[object, list[Fix]] = {}
        """For each state that a fixed record was ever in, fixes of that record."""
        for decision in decisions:
            self._replay(decision)

    def _replay(self, decision: Decision) -> None:
        finding, action = decision.finding, decision.decision
        if action == "fixed":
            self._add(Fix.of(decision))
            self.verdicts[finding] = "confirmed"
        elif action == "undone":
            self.remove(finding)
            self.verdicts[finding] = "open"
        elif action not in ("resolved", "returned"):
            self.verdicts[finding] = action
        elif fix := self.fixes.get(finding):
            self.fixes[finding] = fix._replace(is_taken_over=action == "resolved")

    def _add(self, fix: Fix) -> None:
        """Add a fix, in place of any other of the same cell."""
        group = self._groups.setdefault(fix.group, {})
        if earlier := group.get(fix.change.field):
            self.remove(earlier.id)
        self.remove(fix.id)
        self.fixes[fix.id] = group[fix.change.field] = fix
        for record in (fix.change.record, _after(fix.change.record, group.values())):
            self._seen_as.setdefault(_state(record), []).append(fix)

    def remove(self, finding: str) -> None:
        if fix := self.fixes.pop(finding, None):
            del self._groups[fix.group][fix.change.field]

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
