"""What cliquescope notes in a database about its own work, as nodes with the reserved label.

| Fields | Says |
| --- | --- |
| `identity` | Which filling of the database this is, so that a local file can belong to it |
| `loaded`, `key`, `digests` | The keys of the nodes that loads made under a label |
| `placed`, `key`, `digests` | The keys of the nodes that format 1 had under a label |
| `label`, `written`, `key`, `digests` | The values of a property that procedures wrote |
| `label`, `unscored` | An attribute that scores leave out |
| `unfinished`, and for a write `label` and `writing` | Work that was begun |

Each has the `format` 2, and digests may be spread over several. Format 1 has no such field, and
in place of `written` and its digests a `property`, which claims all values on the label.
"""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import StoreError
from cliquescope.core.graph.schema import Written
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL, Run

FORMAT_VERSION = 2
_DIGESTS_PER_RECORD = 50_000
_RECORDS = f"MATCH (r:{RESERVED_LABEL})"


class Record(NamedTuple):
    """A record without its digests."""

    format: int | None = None
    identity: str | None = None
    loaded: str | None = None
    placed: str | None = None
    label: str | None = None
    key: str | None = None
    written: str | None = None
    unscored: str | None = None
    unfinished: str | None = None
    writing: str | None = None
    property: str | None = None


def read_records(run: Run) -> list[Record]:
    """Read the records without their digests, and refuse those of an unknown format."""
    fields = ", ".join(f"r.{name}" for name in Record._fields)
    rows = run(f"{_RECORDS} WHERE r.writer IS NULL RETURN DISTINCT {fields}")
    records = sorted(map(Record._make, rows), key=repr)
    for record in records:
        if record.format not in (None, FORMAT_VERSION):
            raise StoreError(
                f"The database has records of format {record.format}, "
                f"but this cliquescope reads up to {FORMAT_VERSION}",
                "upgrade cliquescope.",
            )
    return records


def _matching(fields: Mapping[str, Any]) -> str:
    """Write a clause that finds the records with these values. None is for a field they lack."""
    tests = (
        f"r.{name} IS NULL" if value is None else f"r.{name} = ${name}"
        for name, value in fields.items()
    )
    return f"{_RECORDS} WHERE {' AND '.join(tests)}"


def read_digests(run: Run, **fields: str | None) -> Int64s:
    """Read and join the digests of the records that have these values."""
    rows = run(f"{_matching(fields)} RETURN r.digests ORDER BY r.generation, r.part", **fields)
    return np.concatenate([np.empty(0, np.int64), *(np.array(part, np.int64) for (part,) in rows)])


class Staged(NamedTuple):
    """Digests that are on record beside those that they are to replace."""

    fields: Mapping[str, str]
    generation: str
    parts: int


class RecordWriter:
    """Adds, replaces and deletes records.

    Each statement may be a transaction of its own, and any may be the last before a crash.
    """

    def __init__(self, run: Run, is_one_transaction: bool = False) -> None:
        self._run = run
        # In one transaction, records can be reused. The jar then meets the same nodes again.
        self._generation = "" if is_one_transaction else secrets.token_hex(8)

    def add(self, **fields: str) -> None:
        self.add_all([fields])

    def add_all(self, records: Sequence[Mapping[str, str]]) -> None:
        """Add those of some records that are not there yet. They all have the same fields."""
        if records:
            pattern = ", ".join(f"{name}: each.{name}" for name in records[0])
            self._run(
                f"UNWIND $records AS each MERGE (r:{RESERVED_LABEL} {{{pattern}}}) "
                f"SET r.format = {FORMAT_VERSION}",
                records=list(map(dict, records)),
            )

    def delete(self, **fields: str | Sequence[str]) -> None:
        """Delete the records that have these values, or one of a list."""
        lists = {
            name: [wanted] if isinstance(wanted, str) else list(wanted)
            for name, wanted in fields.items()
        }
        tests = " AND ".join(f"r.{name} IN ${name}" for name in lists)
        self._run(f"{_RECORDS} WHERE {tests} DELETE r", **lists)

    def stage(self, fields: Mapping[str, str], key: str | None, digests: Int64s) -> Staged:
        """Record digests before their values are stored. Until `settle`, the old ones hold too."""
        pattern = ", ".join(f"{name}: ${name}" for name in (*fields, "generation", "part"))
        # A label that was loaded is on record even without nodes, for the sake of its key.
        at_least = 1 if "loaded" in fields else 0
        starts = range(0, max(len(digests), at_least), _DIGESTS_PER_RECORD)
        for part, start in enumerate(starts):
            self._run(
                f"MERGE (r:{RESERVED_LABEL} {{{pattern}}}) "
                f"SET r.format = {FORMAT_VERSION}, r.key = $key, r.digests = $digests",
                **fields,
                generation=self._generation,
                part=part,
                key=key,
                digests=digests[start : start + _DIGESTS_PER_RECORD].tolist(),
            )
        return Staged(fields, self._generation, len(starts))

    def stage_written(self, name: str, record: Written) -> Staged:
        assert record.digests is not None
        return self.stage({"label": record.label, "written": name}, record.key, record.digests)

    def settle(self, staged: Sequence[Staged]) -> None:
        """Delete the digests that the staged ones replace."""
        for fields, generation, parts in staged:
            outdated = "r.generation <> $generation OR r.part >= $parts"
            self._run(
                f"{_matching(fields)} AND ({outdated}) DELETE r",
                **fields,
                generation=generation,
                parts=parts,
            )

    def migrate_format_1(
        self, records: Sequence[tuple[str, Written]], tables: Sequence[tuple[str, str, Int64s]]
    ) -> None:
        """Put digests in the place of the claims on whole labels. It needs one transaction.

        `tables` has each label with its key and the digests of its nodes' keys.
        """
        for label, key, digests in tables:
            self.stage({"placed": label}, key, digests)
        self.settle([self.stage_written(name, record) for name, record in records])
        old = f"{_RECORDS} WHERE r.writer IS NULL AND r.format IS NULL"
        self._run(f"{old} AND r.property IS NOT NULL AND r.unfinished IS NULL DELETE r")
        self._run(
            f"{old} SET r.format = {FORMAT_VERSION}, r.writing = r.property REMOVE r.property"
        )
