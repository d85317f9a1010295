"""Keeps a network's decisions and its last audit, in any database that SQLAlchemy can reach.

Each decision is a row of its own, under a random id, however many findings it is about. So
reviewers never overwrite each other, and two ledgers merge by taking the rows that they lack. The
last audit is a row that holds Parquet.
"""

import datetime as dt
import io
import json
import secrets
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sql
from sqlalchemy.exc import IntegrityError, ProgrammingError, SQLAlchemyError
from sqlalchemy.schema import CreateTable

from cliquescope.core.decisions import Decision, KeptAudit
from cliquescope.core.errors import StoreError

_BUSY_SECONDS = 120
_TABLES = sql.MetaData()
_DECISIONS = sql.Table(
    "cliquescope_decisions",
    _TABLES,
    sql.Column("id", sql.String(32), primary_key=True),
    sql.Column("finding", sql.String(64), nullable=False),  # If empty, `detail` lists them.
    sql.Column("decision", sql.String(16), nullable=False),
    sql.Column("who", sql.Text, nullable=False),
    sql.Column("at", sql.String(32), nullable=False),  # ISO 8601 in UTC, which sorts as text.
    sql.Column("note", sql.Text),
    sql.Column("detail", sql.Text().with_variant(sql.Text(2**32 - 1), "mysql", "mariadb")),
)
_AUDITS = sql.Table(
    "cliquescope_audits",
    _TABLES,
    sql.Column("id", sql.String(32), primary_key=True),
    sql.Column("at", sql.String(32), nullable=False),
    sql.Column("findings", sql.LargeBinary(2**32 - 1), nullable=False),
)

Create = Callable[[list[str]], None]
"""Runs the statements that make tables."""


class Ledger:
    """The tables are made when something is first stored."""

    def __init__(self, engine: sql.Engine, place: str, create: Create | None = None) -> None:
        self._engine, self.place, self._create = engine, place, create
        self._has_tables = False

    @classmethod
    def in_file(cls, path: Path, mode: str = "mode=rw", create: Create | None = None) -> Ledger:
        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?{mode}", timeout=_BUSY_SECONDS, uri=True
            )
            connection.execute("PRAGMA secure_delete = ON")
            return connection

        engine = sql.create_engine("sqlite://", creator=connect, poolclass=sql.NullPool)
        return cls(engine, str(path), create)

    @classmethod
    def at(cls, text: str) -> Ledger:
        """Open the database at a URL. Messages leave its password out."""
        try:
            url = sql.make_url(text)
            place = url.set(query={}).render_as_string(hide_password=True)
            return cls(sql.create_engine(url, poolclass=sql.NullPool), place)
        except ImportError as error:
            raise StoreError(f"`decisions` needs the package {error.name}", "install it.") from None
        except SQLAlchemyError, ValueError:
            raise StoreError(
                "The URL in `decisions` is not valid", "write it like postgresql://user@host/name."
            ) from None

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except SQLAlchemyError as error:
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            raise StoreError(f"Cannot use the decisions in {self.place}: {cause}") from error

    def exists(self) -> bool:
        if not self._has_tables:
            with self._transaction() as connection:
                self._has_tables = all(map(sql.inspect(connection).has_table, _TABLES.tables))
        return self._has_tables

    def _rows(self, select: sql.Executable) -> Sequence[Any]:
        if not self.exists():
            return []
        with self._transaction() as connection:
            return connection.execute(select).all()

    def _make_tables(self) -> None:
        if self.exists():
            return
        statements = [CreateTable(table, if_not_exists=True) for table in _TABLES.sorted_tables]
        if self._create:
            self._create([str(statement.compile(self._engine)) for statement in statements])
            return
        try:
            with self._transaction() as connection:
                for statement in statements:
                    connection.execute(statement)
        except (
            StoreError
        ) as error:  # PostgreSQL refuses the later of two that make a table at once.
            if (
                not isinstance(error.__cause__, IntegrityError | ProgrammingError)
                or not self.exists()
            ):
                raise

    # Decisions

    def decisions(self, known: Sequence[Decision] = ()) -> list[Decision]:
        """List all decisions, the earliest first. `known` spares reading an earlier list again."""
        select = sql.select(_DECISIONS).order_by(_DECISIONS.c.at, _DECISIONS.c.id)
        ids = [id for (id,) in self._rows(select.with_only_columns(_DECISIONS.c.id))]
        if not known or ids[: len(known)] != [decision.id for decision in known]:
            return list(map(_decision_in, self._rows(select)))
        if len(ids) == len(known):
            return list(known)
        later = self._rows(select.offset(len(known)))
        return [*known, *map(_decision_in, later)]

    def add(self, decision: Decision) -> Decision:
        """Store a new decision, and give it with its id and its time."""
        self._make_tables()
        with self._transaction() as connection:
            at = _next_moment(connection, _DECISIONS)
            stamped = decision._replace(id=secrets.token_hex(16), at=at)
            connection.execute(_DECISIONS.insert(), _row_of(stamped))
        return stamped

    def withdraw(self, decision: Decision) -> None:
        """Remove a decision that could not be carried out."""
        with self._transaction() as connection:
            connection.execute(_DECISIONS.delete().where(_DECISIONS.c.id == decision.id))

    # The last audit

    def last_audit(self, known: KeptAudit | None = None) -> KeptAudit | None:
        """Read the last audit, unless it is still the `known` one."""
        select = sql.select(_AUDITS).order_by(_AUDITS.c.at.desc()).limit(1)
        if known and (known.id,) in self._rows(sql.select(_AUDITS.c.id)):
            return known
        try:
            return next(map(_audit_in, self._rows(select)), None)
        except TypeError, pl.exceptions.PolarsError:
            raise StoreError(
                f"The table cliquescope_audits in {self.place} is damaged",
                "delete its rows, which forgets only which findings are new.",
            ) from None

    def keep_audit(self, audit: KeptAudit) -> None:
        """Store an audit in place of the last one."""
        self._make_tables()
        content = io.BytesIO()
        audit.findings.write_parquet(
            content, metadata={"notChecked": json.dumps(audit.not_checked)}
        )
        with self._transaction() as connection:
            at = _next_moment(connection, _AUDITS)
            connection.execute(_AUDITS.delete().where(_AUDITS.c.at < at))
            row = {
                "id": secrets.token_hex(16),
                "at": audit.at or at,
                "findings": content.getvalue(),
            }
            connection.execute(_AUDITS.insert(), row)

    # Copies

    def take_from(self, other: Ledger) -> None:
        """Add the decisions that only another ledger has, and its last audit if there is none."""
        known = {id for (id,) in self._rows(sql.select(_DECISIONS.c.id))}
        lacking = [
            _row_of(decision)
            for decision in other.decisions()
            if decision.id not in known and decision.decision != "moved"
        ]
        if lacking:
            self._make_tables()
            with self._transaction() as connection:
                connection.execute(_DECISIONS.insert(), lacking)
        if not self._rows(sql.select(_AUDITS.c.id)) and (audit := other.last_audit()):
            self.keep_audit(audit)


def _row_of(decision: Decision) -> dict[str, Any]:
    row = decision._asdict()
    findings = row.pop("findings")
    return row | {"finding": findings[0] if len(findings) == 1 else ""}


def _decision_in(row: Any) -> Decision:
    findings = [row.finding] if row.finding else []
    if not findings and row.detail:
        lines = pl.read_ndjson(row.detail.encode(), schema={"finding": pl.String})
        findings = lines["finding"].to_list()
    return Decision(row.id, findings, row.decision, row.who, row.at, row.note, row.detail)


def _audit_in(row: Any) -> KeptAudit:
    not_checked = pl.read_parquet_metadata(io.BytesIO(row.findings)).get("notChecked", "null")
    findings = pl.read_parquet(io.BytesIO(row.findings))
    return KeptAudit(findings, json.loads(not_checked), row.id, row.at)


def _next_moment(connection: sql.Connection, table: sql.Table) -> str:
    """Give the time now, or just after the latest row's if another machine's clock is ahead."""
    moment, latest = dt.datetime.now(dt.UTC), connection.scalar(sql.func.max(table.c.at).select())
    if latest:
        moment = max(moment, dt.datetime.fromisoformat(latest) + dt.timedelta.resolution)
    return moment.isoformat(timespec="microseconds")
