"""Works out which decisions and fixes hold now, from all that were ever made."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from cliquescope.core.decisions import Decision
from cliquescope.features.review.changes import Change


class Fix(NamedTuple):
    decision: Decision
    change: Change
    finding: dict[str, Any]
    """As the audit listed it."""
    is_taken_over: bool = False
    """Whether the source has the right value itself by now."""


def fix_detail(change: Change, finding: dict[str, Any]) -> str:
    return json.dumps(finding | {"change": change.to_json()})


def _cell(change: Change) -> object:
    return change.record.table, change.record.keys, change.field


class Standing:
    """The latest verdict on each finding, and each fix that was not undone."""

    def __init__(self, decisions: Iterable[Decision]) -> None:
        self.verdicts: dict[str, str] = {}
        self.fixes: dict[str, Fix] = {}
        self.fixed_properties: dict[object, set[str | int]] = {}
        """What fixes ever changed in each table and at each keys."""
        for decision in decisions:
            self._add(decision)

    def _add(self, decision: Decision) -> None:
        finding, action = decision.finding, decision.decision
        if action == "fixed":
            listed = json.loads(str(decision.detail))
            change = Change.from_json(listed["change"])
            self.fixes.pop(finding, None)  # The order is that of the latest.
            self.fixes[finding] = Fix(decision, change, listed)
            self.verdicts[finding] = "confirmed"
            self.note_change(change)
        elif action == "undone":
            self.fixes.pop(finding, None)
            self.verdicts[finding] = "open"
        elif action in ("resolved", "returned"):
            if finding in self.fixes:
                self.fixes[finding] = self.fixes[finding]._replace(
                    is_taken_over=action == "resolved"
                )
        else:
            self.verdicts[finding] = action

    def note_change(self, change: Change) -> None:
        place = change.record.table, change.record.keys
        self.fixed_properties.setdefault(place, set()).add(change.field)

    def loosened(self, change: Change) -> Change:
        """Keep a change from knowing its record by values that other fixes changed."""
        record = change.record
        fixed = self.fixed_properties.get((record.table, record.keys), set())
        values = {name: text for name, text in record.values.items() if name not in fixed}
        return change._replace(record=record._replace(values=values))

    def cleared(self, change: Change | None) -> bool:
        """Say whether a change would fill a gap that a fix left on purpose."""
        return change is not None and change.old is None and _cell(change) in self._cleared

    @cached_property
    def _cleared(self) -> set[object]:
        return {_cell(fix.change) for fix in self.fixes.values() if fix.change.new is None}

    @property
    def dismissed(self) -> set[str]:
        return {finding for finding, verdict in self.verdicts.items() if verdict == "dismissed"}
