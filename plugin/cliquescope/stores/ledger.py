"""Keeps a network's decisions and its last audit, in any database that SQLAlchemy can reach.

Each decision is a row of its own, under a random id. So reviewers never overwrite each other, and
two ledgers merge by taking the rows that they lack. The last audit is a row that holds Parquet.
"""

import datetime as dt
import io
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

from cliquescope.core.decisions import Decision
from cliquescope.core.errors import StoreError

_BUSY_SECONDS = 120
_TABLES = sql.MetaData()
_DECISIONS = sql.Table(
    "cliquescope_decisions",
    _TABLES,
    sql.Column("id", sql.String(32), primary_key=True),
    sql.Column("finding", sql.String(64), nullable=False),
    sql.Column("decision", sql.String(16), nullable=False),
    sql.Column("who", sql.Text, nullable=False),
    sql.Column("at", sql.String(32), nullable=False),  # ISO 8601 in UTC, which sorts as text.
    sql.Column("note", sql.Text),
    sql.Column("detail", sql.Text),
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
        with self._transaction() as connection:
            return all(map(sql.inspect(connection).has_table, _TABLES.tables))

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

    def decisions(self) -> list[Decision]:
        """List all decisions, the earliest first."""
        select = sql.select(_DECISIONS).order_by(_DECISIONS.c.at, _DECISIONS.c.id)
        return [Decision(*row) for row in self._rows(select)]

    def add(self, decisions: Sequence[Decision]) -> list[Decision]:
        """Store new decisions, all or none, and give them with their ids and times."""
        if not decisions:
            return []
        self._make_tables()
        with self._transaction() as connection:
            start = _next_moment(connection, _DECISIONS)
            stamped = [
                decision._replace(id=secrets.token_hex(16), at=_spelt(start, place))
                for place, decision in enumerate(decisions)
            ]
            connection.execute(_DECISIONS.insert(), [one._asdict() for one in stamped])
        return stamped

    def withdraw(self, decisions: Sequence[Decision]) -> None:
        """Remove decisions that could not be carried out."""
        with self._transaction() as connection:
            delete = _DECISIONS.delete().where(_DECISIONS.c.id == sql.bindparam("withdrawn"))
            connection.execute(delete, [{"withdrawn": decision.id} for decision in decisions])

    # The last audit

    def last_audit(self) -> pl.DataFrame | None:
        select = sql.select(_AUDITS.c.findings).order_by(_AUDITS.c.at.desc()).limit(1)
        try:
            return next((pl.read_parquet(io.BytesIO(row[0])) for row in self._rows(select)), None)
        except TypeError, pl.exceptions.PolarsError:
            raise StoreError(
                f"The table cliquescope_audits in {self.place} is damaged",
                "delete its rows, which forgets only which findings are new.",
            ) from None

    def keep_audit(self, findings: pl.DataFrame) -> None:
        """Store an audit's findings in place of the last one's."""
        self._make_tables()
        findings.write_parquet(content := io.BytesIO())
        with self._transaction() as connection:
            at = _spelt(_next_moment(connection, _AUDITS))
            connection.execute(_AUDITS.delete().where(_AUDITS.c.at < at))
            row = {"id": secrets.token_hex(16), "at": at, "findings": content.getvalue()}
            connection.execute(_AUDITS.insert(), row)

    # Copies

    def take_from(self, other: Ledger) -> None:
        """Add the decisions that only another ledger has, and its last audit if there is none."""
        known = {decision.id for decision in self.decisions()}
        lacking = [
            decision._asdict()
            for decision in other.decisions()
            if decision.id not in known and decision.decision != "moved"
        ]
        if lacking:
            self._make_tables()
            with self._transaction() as connection:
                connection.execute(_DECISIONS.insert(), lacking)
        if (
            not self._rows(sql.select(_AUDITS.c.id))
            and (findings := other.last_audit()) is not None
        ):
            self.keep_audit(findings)


def _next_moment(connection: sql.Connection, table: sql.Table) -> dt.datetime:
    """Give the time now, or just after the latest row's if another machine's clock is ahead."""
    now, latest = dt.datetime.now(dt.UTC), connection.scalar(sql.func.max(table.c.at).select())
    return max(now, dt.datetime.fromisoformat(latest) + dt.timedelta.resolution) if latest else now


def _spelt(moment: dt.datetime, microseconds: int = 0) -> str:
    return (moment + microseconds * dt.timedelta.resolution).isoformat(timespec="microseconds")
