"""Chooses the one picture that makes a finding's case, from the data as it is now."""

import json

import polars as pl

from cliquescope.detection.grounds import Grounds
from cliquescope.features.audit.evidence import neighborhoods, peers, rules
from cliquescope.features.audit.evidence.pictures import Picture
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.review.changes import Change, Record
from cliquescope.features.review.standing import Finding, Standing


def subject_of(finding: Finding) -> Record | None:
    """Give the record that a finding is about. Most rows that were not loaded are none."""
    if finding["change"]:
        return Change.from_json(finding["change"]).record
    return Record.from_list(json.loads(finding["subject"])) if finding["subject"] else None


def related_to(finding: Finding) -> list[Record]:
    return list(map(Record.from_list, json.loads(finding["related"] or "[]")))


def picture_of(
    stored: StoredRecords, standing: Standing, finding: Finding, findings: pl.DataFrame
) -> Picture | None:
    """Picture one of an audit's `findings`, unless its record is gone."""
    subject = subject_of(finding)
    change = finding["change"] and Change.from_json(finding["change"])._replace(
        new=finding["suggestion"]
    )
    if subject is None or (change and change.is_skipped and change.new is None):
        of_cause = findings.select("cause", "value").filter(cause=finding["cause"])
        if subject is None or of_cause["value"].n_unique() > 1:
            return peers.among_findings(finding, of_cause)
    if change and isinstance(change.field, int):
        return neighborhoods.around_link(stored, subject, change)

    related = related_to(finding)
    if finding["kind"] == "duplicate":
        return neighborhoods.side_by_side(stored, related[0], subject)
    if finding["kind"] == "rare" and related:
        return neighborhoods.around_nodes(stored, related, subject)

    grounds = Grounds.from_json(finding["grounds"]) if finding["grounds"] else None
    if grounds and grounds.relation != "peers":
        witness = stored.locate(related[0] if related else subject, finding, standing)
        return witness and rules.with_exceptions(stored, *witness, grounds)
    place = stored.locate(subject, finding, standing)
    if place is None:
        return None
    if finding["property"]:
        return peers.among_peers(stored, *place, finding, grounds)
    if isinstance(subject.table, str):
        return neighborhoods.around_nodes(stored, [subject], subject)
    return neighborhoods.around_link(stored, subject, None)
