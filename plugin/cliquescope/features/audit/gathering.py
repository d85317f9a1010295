"""Runs every check on one state of a network, and keeps one suspicion for each fault."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.core.runtime.tasks import meanwhile
from cliquescope.detection import reading
from cliquescope.detection.unchecked import unchecked_duplicates, unchecked_values
from cliquescope.features.audit.checks import values
from cliquescope.features.audit.checks.cliques import odd_cliques
from cliquescope.features.audit.checks.duplicates import suspect_duplicates
from cliquescope.features.audit.checks.links import MOST_EXPLAINED, Links
from cliquescope.features.audit.checks.own_rules import OwnRule, broken_rules
from cliquescope.features.audit.checks.skipped import SkippedRows
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.audit.suspicions import Cause, Suspicion
from cliquescope.features.findings import Finder
from cliquescope.features.review.editing import mirrored_columns
from cliquescope.procedures.cleaning import Checked
from cliquescope.stores import Writable


class Step(StrEnum):
    """The parts of an audit, in order."""

    READING = "Reading the data and the skipped rows"
    VALUES = "Checking values, rules and links"
    DUPLICATES = "Looking for duplicates and likelier links"
    CLIQUES = "Scoring cliques"
    COMPARING = "Comparing with the last audit"


Begin = Callable[[Step], None]
"""Hears of each step as it begins."""


class Gathered(NamedTuple):
    suspicions: list[Suspicion]
    not_checked: list[str]


def gather(
    stored: StoredRecords, store: Writable, rules: Sequence[OwnRule], begin: Begin
) -> Gathered:
    """List all suspicions, and say what was not checked."""
    snapshot = stored.snapshot
    begin(Step.READING)
    own = [suspicion for rule in rules for suspicion in broken_rules(stored, rule)]

    made = _made_of_properties(stored)
    filled = [table for table in snapshot.edge_tables if len(stored.edges(table).source)]
    types = {table.type for table in filled if made.isdisjoint(table.ends)}
    via = tuple(sorted(types)) if made else None
    checked = _checked(snapshot, via, made)
    skipped = SkippedRows(stored, made)
    found = list(skipped.suspicions())
    snapshot.read_everything()  # So that the two threads do not both read it.
    begin(Step.VALUES)
    with meanwhile(lambda: Links(stored, types)) as judged:
        suspect_values = [
            value
            for value in values.suspect_values(stored, checked)
            if not _follows_from_a_skip(value.suspicion, skipped)
        ]
        links = judged()
    own = _without_learned(own, suspect_values)
    begin(Step.DUPLICATES)
    with meanwhile(lambda: list(suspect_duplicates(stored, checked))) as duplicates:
        suspect_links, suspect_values = links.suspicions(suspect_values)
        found += duplicates()
    found += suspect_links
    found += [one for value in suspect_values for one in values.as_wrong_ends(stored, value)]
    _join_gaps(found)
    begin(Step.CLIQUES)
    if any(table.source and table.target and table.type in types for table in filled):
        found += odd_cliques(stored, Finder(snapshot, store, {}, via), links)

    everything = Checked.of(snapshot, None, None, None)
    scope, tables = everything.scope, everything.tables
    not_checked = [
        *skipped.not_checked,
        *([f"The links of {', '.join(sorted(made))}, other than as properties"] if made else []),
        *unchecked_values(snapshot, scope, tables),
        *unchecked_duplicates(snapshot, scope, tables),
        *(
            f"All but the {MOST_EXPLAINED} likeliest wrong {type} links"
            for type in sorted(links.cut_short)
        ),
    ]
    return Gathered([*own, *found], list(dict.fromkeys(not_checked)))


def _made_of_properties(stored: StoredRecords) -> set[str]:
    """Find the bare labels that only repeat properties, as which their links are judged."""
    mirrors = set(mirrored_columns(stored.snapshot).values())
    made = {table.target for table in mirrors if stored.is_bare(table.target)}
    others = (table for table in stored.snapshot.edge_tables if table not in mirrors)
    return made.difference(*(table.ends for table in others if not made.issuperset(table.ends)))


def _checked(snapshot: Snapshot, via: Types, left_out: set[str]) -> Checked:
    scope, everyone = reading.scope_of(snapshot, via, ()), snapshot.nodes(None)
    tables = reading.tables_of(snapshot, scope, everyone)
    nodes = [table for table in tables.nodes if table.label not in left_out]
    return Checked(scope, everyone, tables._replace(nodes=nodes))


def _join_gaps(suspicions: list[Suspicion]) -> None:
    """Give one cause to the properties that just the same records lack."""
    by_cause: dict[Cause, list[Suspicion]] = {}
    for suspicion in suspicions:
        if suspicion.cause.key[0] == "missing":
            by_cause.setdefault(suspicion.cause, []).append(suspicion)
    alike: dict[frozenset[str], list[Cause]] = {}
    for cause, members in by_cause.items():
        alike.setdefault(frozenset(one.subject.caption for one in members), []).append(cause)
    for first, *others in map(sorted, alike.values()):
        if others:
            names = ", ".join(str(cause.key[-1]) for cause in others)
            joined = first._replace(heading=f"{first.heading}, and so is {names}")
            for cause in (first, *others):
                for suspicion in by_cause[cause]:
                    suspicion.cause = joined


def _follows_from_a_skip(suspicion: Suspicion, skipped: SkippedRows) -> bool:
    """Say whether a record lacks a link or a value only because a load left that out."""
    place = suspicion.subject.file, suspicion.subject.line
    if suspicion.kind == "missing":
        return (*place, suspicion.property) in skipped.cleared
    is_about_links = suspicion.kind == "rule" and suspicion.property is None
    return is_about_links and place in skipped.lines


def _without_learned(own: list[Suspicion], learned: list[values.SuspectValue]) -> list[Suspicion]:
    """Join each finding of a saved rule with that of the learned rule, which says more."""
    twins = {
        (value.suspicion.cause.heading, repr(value.witness.record)): value.suspicion
        for value in (learned if own else ())
    }
    kept = []
    for suspicion in own:
        if twin := twins.pop((suspicion.cause.heading, repr(suspicion.subject.record)), None):
            twin.ids += suspicion.ids
            twin.bar = 0
        else:
            kept.append(suspicion)
    return kept
