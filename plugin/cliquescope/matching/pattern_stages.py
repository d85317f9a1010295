"""Chooses how each slot of a pattern is filled, and when each check runs."""

from collections.abc import Sequence
from typing import NamedTuple

from cliquescope.matching.pattern_count import countable
from cliquescope.matching.pattern_plan import Check, Join, Pattern, Seek


class Reads(NamedTuple):
    """What the caller will read of each match."""

    slots: frozenset[int]
    links: frozenset[int]
    takes_copies: bool
    """Whether one match may stand for several that it cannot tell apart."""


class Stage(NamedTuple):
    """How one slot is filled."""

    slot: int
    links: list[int]
    """The single relationships to filled slots, the slot itself included."""
    onward: list[int]
    """Those of them that lead here from another slot."""
    trails: list[int]
    walked: int | None
    """The trail whose ends fill the slot, if one does."""
    seek: tuple[Check, Seek] | None
    join: Join | None
    checks: list[Check]
    """Those that have all that they read once this slot is filled."""
    needed: set[int] | None
    """The slots that this stage or a later one reads. None keeps all."""


class SearchPlan:
    """The stages of a search for the matches of a pattern that pass some checks."""

    def __init__(self, pattern: Pattern, checks: Sequence[Check], reads: Reads) -> None:
        self.pattern, self.checks = pattern, checks
        self._read_slots = set(reads.slots)
        self._read_links = {link for check in checks for link in check.links} | reads.links
        self.counts_only = reads.takes_copies and not (reads.slots or reads.links)
        self.counted = None
        """A slot at the end of one link that nothing reads. Its nodes are counted, not listed."""
        if reads.takes_copies:
            self.counted = countable(pattern, checks, self._read_slots, self._read_links)
        self.order = pattern.order(checks, self.counted)
        self.stages = list(map(self._stage, range(len(self.order))))

    def _stage(self, step: int) -> Stage:
        pattern, slot, filled = self.pattern, self.order[step], set(self.order[: step + 1])
        closed = [n for n in pattern.links_at(slot) if pattern.links[n].other(slot) in filled]
        trails = [number for number in closed if pattern.links[number].repeats]
        links = [number for number in closed if number not in trails]
        onward = [number for number in links if pattern.links[number].other(slot) != slot]
        usable = [check for check in self.checks if check.slots <= filled and not check.links]
        seeks = [(check, seek) for check in usable for seek in check.seeks if seek.slot == slot]
        seek = max(seeks, key=lambda pair: pair[1].is_single, default=None)
        join = next((join for check in usable for join in check.joins if join.slot == slot), None)
        walked = next((n for n in trails if pattern.links[n].other(slot) != slot), None)
        if onward or slot in pattern.given:
            seek = walked = None
        elif (seek and seek[1].is_single) or pattern.sizes[slot] == 1:
            walked = None  # Trails are found faster if both their ends are known.
        elif walked is not None:
            seek = None
        due = self._due(slot, closed, filled)
        return Stage(slot, links, onward, trails, walked, seek, join, due, self._needed(step))

    def _due(self, slot: int, links: list[int], filled: set[int]) -> list[Check]:
        """List the checks that filling a slot and its links completes."""
        done = {
            number
            for number, link in enumerate(self.pattern.links)
            if {link.first, link.second} <= filled
        }
        return [
            check
            for check in self.checks
            if check.slots <= filled
            and check.links <= done
            and (
                slot in check.slots
                or check.links & set(links)
                or not (check.slots or check.links or len(filled) > 1)
            )
        ]

    def _needed(self, step: int) -> set[int] | None:
        if self.counted is not None or any(check.links for check in self.checks):
            return None
        ahead = set(self.order[step:])
        needed = self._read_slots | ahead
        needed |= {
            link.other(slot)
            for link in self.pattern.links
            for slot in ahead & {link.first, link.second}
        }
        return needed | {
            slot for check in self.checks if check.slots & ahead for slot in check.slots
        }

    def only_reaches(self, number: int) -> bool:
        """Say whether a link's trails need not be listed, but only their ends."""
        repeats = self.pattern.links[number].repeats
        is_searchable = bool(repeats and repeats.only_ends and repeats.allows_search)
        return is_searchable and not self.needs_relationships(number)

    def operators(self) -> list[str]:
        """Name the way in which each slot is filled, in order."""
        names: list[str] = []
        for stage in self.stages:
            if stage.slot in self.pattern.given:
                name = "ExpandInto" if stage.links else "Argument"
            elif stage.slot == self.counted:
                name = "CountDegrees"
            elif stage.onward:
                name = "Expand" if len(stage.onward) == 1 else "Intersect"
            elif stage.seek:
                name = "KeySeek" if stage.seek[1].by_key else "NodeSeek"
            else:
                name = "HashJoin" if stage.join and names else "Scan"
            walks = ["Reach" if self.only_reaches(n) else "VarExpand" for n in stage.trails]
            names.append(", ".join(walks if stage.walked is not None else [name, *walks]))
        return names

    def needs_relationships(self, number: int) -> bool:
        """Say whether a link's relationships are read, or must differ from another link's."""
        return number in self._read_links or bool(self.pattern.rivals[number])
