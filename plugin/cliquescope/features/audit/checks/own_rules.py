"""The user's own rules: a folder of queries, each of whose rows is a finding."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from cliquescope.core.errors import CliquescopeError, LoadError, QueryError, file_errors
from cliquescope.core.graph.schema import NodeSchema
from cliquescope.core.paths import is_folder
from cliquescope.core.values.spelling import written
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.audit.suspicions import Cause, Subject, Suspicion, ids_for
from cliquescope.features.review.changes import Record
from cliquescope.features.review.values import as_text
from cliquescope.outliers.finding_ids import id_of
from cliquescope.query.context import Context
from cliquescope.query.engine import run_query
from cliquescope.query.parsing.parser import parse
from cliquescope.query.syntax import Query
from cliquescope.results.display import shown
from cliquescope.results.entities import Node, Relationship

SUFFIXES = (".cypher", ".cql", ".cyp")
_MOST_ROWS = 1_000_000
_ENDS = "source", "target"
_RESERVED = ("property", "suggestion", "reason", "probability")


class OwnRule(NamedTuple):
    path: Path
    title: str
    """The first line of its opening comment, or else its file's name."""
    query: Query

    @property
    def name(self) -> str:
        return self.path.stem


def read_rules(folder: Path) -> list[OwnRule]:
    """Read and parse a folder's rules, so that a mistake shows before any work is done."""
    from cliquescope.ingest.files import read_file  # Queries start faster without.
    from cliquescope.ingest.text import decode

    with file_errors(f"read {folder}", LoadError):
        if not is_folder(folder):
            raise LoadError(f"There is no folder {folder}")
        paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise LoadError(
            f"{folder} holds no rules", "save each query as a file that ends in .cypher."
        )
    rules = []
    for path in paths:
        if path.name.startswith("."):  # An editor's or a file system's own.
            continue
        text = decode(read_file(path), None)
        comment = re.match(r"\s*//(.*)", text)
        try:
            rules.append(OwnRule(path, (comment and comment[1].strip()) or path.stem, parse(text)))
        except QueryError as error:
            raise _in_file(path, error) from None
    return rules


def _in_file(path: Path, error: CliquescopeError) -> CliquescopeError:
    error.problem = f"{path}: {error.problem}"
    return error


class _ReadOnly:
    def write(self, _: object) -> NoReturn:
        raise QueryError("A rule cannot write")


def broken_rules(stored: StoredRecords, rule: OwnRule) -> Iterator[Suspicion]:
    """Run a rule, and give a suspicion for each row."""
    try:
        result = run_query(rule.query, Context(_ReadOnly(), stored.snapshot, {}, strict=True))
        if len(result) > _MOST_ROWS:
            raise QueryError(
                f"It has {len(result):,} rows; the limit is {_MOST_ROWS:,}",
                "return only the records that break the rule.",
            )
        rows = list(result)
        entities = list(map(_entity_in, rows))
        subjects = _subjects(stored, [entity for entity in entities if entity is not None])
        for row, entity in zip(rows, entities, strict=True):
            subject = None if entity is None else next(subjects)
            suspicion = _suspicion(rule, row, entity, subject)
            table = stored.table(subject.record.table) if subject and subject.record else None
            if isinstance(table, NodeSchema) and suspicion.changes == table.key:
                suspicion.changes = None
            yield suspicion
    except QueryError as error:
        raise _in_file(rule.path, error) from None


def _is_entity(value: Any) -> bool:
    return isinstance(value, Node | Relationship)


def _entity_in(row: dict[str, Any]) -> Node | Relationship | None:
    """Find the record that a row is about: its first relationship, or else its first node."""
    entities: list[Node | Relationship] = list(filter(_is_entity, row.values()))
    return min(entities, key=lambda entity: isinstance(entity, Node), default=None)


def _subjects(stored: StoredRecords, entities: list[Node | Relationship]) -> Iterator[Subject]:
    found = stored.look_up(map(record_of, entities))
    rows: dict[Any, list[int]] = {}
    for table, row in filter(None, found):
        rows.setdefault(table, []).append(row)
    subjects = {table: iter(stored.subjects(table, own)) for table, own in rows.items()}
    for entity, place in zip(entities, found, strict=True):
        yield next(subjects[place[0]]) if place else Subject(shown(entity))


def record_of(entity: Node | Relationship) -> Record:
    """Describe a node or a relationship that a query returned."""
    if isinstance(entity, Node):
        return Record("".join(entity.labels[:1]), (written(entity.key),), {})
    source, target = record_of(entity.start), record_of(entity.end)
    values = {name: as_text(value) for name, value in entity.items()}
    name = entity.type, str(source.table), str(target.table)
    return Record(name, (*source.keys, *target.keys), values, is_alone=False)


def _evidence(value: Any) -> Any:
    """Reduce a value to what identifies a finding: a record to its keys."""
    if isinstance(value, Relationship | Node):
        return record_of(value)[:2]
    return list(map(_evidence, value)) if isinstance(value, list) else as_text(value)


def _field(entity: Node | Relationship, name: str) -> tuple[str | int | None, str | None]:
    """Give what a fix would change, and the value that it has."""
    if isinstance(entity, Relationship) and name in _ENDS and name not in entity:
        end = _ENDS.index(name)
        return end, record_of(entity).keys[end]
    return name, as_text(entity.get(name))


def _suspicion(
    rule: OwnRule, row: dict[str, Any], entity: Any, subject: Subject | None
) -> Suspicion:
    others = {
        name: value for name, value in row.items() if name not in _RESERVED and value is not entity
    }
    described = ", ".join(
        f"{name} is {shown(value)}" for name, value in others.items() if not _is_entity(value)
    )
    name, probability = as_text(row.get("property")), row.get("probability", 1.0)
    if type(probability) not in (int, float) or not 0 <= probability <= 1:
        raise QueryError(
            f"`probability` has to be a number from 0 to 1, and not {shown(probability)}"
        )
    field, value = (
        _field(entity, name) if entity is not None and name else (None, as_text(row.get("value")))
    )
    record = subject and subject.record
    evidence = rule.name, name, value, list(map(_evidence, others.values()))
    finding = id_of(repr((_evidence(entity), evidence)))
    return Suspicion(
        ids_for(finding, record, evidence),
        Cause(("own rule", rule.name), rule.title),
        "rule",
        subject or Subject(described),
        float(probability),
        as_text(row.get("reason")) or ". Here ".join(filter(None, [rule.title, described])),
        subject.column_of(field) if subject and isinstance(field, int) else name,
        value,
        as_text(row.get("suggestion")),
        changes=field,
        check=rule.name,
        bar=0,
    )
