"""The connection to a server: transactions, the revision of its data, and wording its errors."""

import hashlib
import logging
import random
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import neo4j
from neo4j.exceptions import (
    AuthError,
    ClientError,
    ConfigurationError,
    DriverError,
    Neo4jError,
)

from cliquescope.core.errors import StoreError
from cliquescope.core.graph.schema import VOLATILE
from cliquescope.stores.neo4j.cypher import Run

_CONNECT_SECONDS = 10
_RETRY_SECONDS = 15
_RETRY_DELAYS = (0.05, 0.2, 0.5, 1, 2, 4, 8)
_READ_ATTEMPTS = 5
# A restored dump can repeat a bookmark over other data, but a restore needs a restart.
_STARTED = """CALL db.info() YIELD id, name
    CALL dbms.queryJmx('java.lang:type=Runtime') YIELD attributes
    CALL dbms.components() YIELD edition
    RETURN id, name, attributes.StartTime.value, max(edition)"""
# Other editions can restart one database alone.
_DATABASE_START = (
    "SHOW DATABASES YIELD name, lastStartTime WHERE name = $name RETURN toString(lastStartTime)"
)
# This runs on the system database, whose bookmark moves when a role's privileges change.
_ROLES = "SHOW CURRENT USER YIELD user, roles"

logging.getLogger("neo4j").addHandler(logging.NullHandler())  # Or retries would be printed.


class TooLargeError(StoreError):
    """The server ran out of memory for a transaction. A smaller one may succeed."""


class Revision(NamedTuple):
    """A state of the database: its stamp, and the bookmarks that make a read see at least it."""

    stamp: str
    bookmarks: neo4j.Bookmarks


def runner(transaction: neo4j.ManagedTransaction | neo4j.Transaction | neo4j.Session) -> Run:
    """Make a `Run` that sends its statements through a transaction or a session."""

    def run(statement: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
        try:
            return [tuple(record) for record in transaction.run(statement, parameters)]
        except Neo4jError as error:
            _raise_if_too_large(error)
            raise

    return run


def _raise_if_too_large(error: Neo4jError) -> None:
    """Raise our own error for a lack of memory, since the driver would send the same again."""
    if "Memory" in (error.code or ""):
        raise TooLargeError(f"Neo4j ran out of memory: {_first_line(error)}") from None


def _first_line(error: Neo4jError) -> str:
    return (error.message or str(error.code)).partition("\n")[0]


def _commit[Value](session: neo4j.Session, work: Callable[[Run], Value]) -> Value:
    with session.begin_transaction() as transaction:
        return work(runner(transaction))


class Bolt:
    def __init__(self, uri: str, auth: Any, database: str | None) -> None:
        if "@" in uri:
            raise StoreError(
                "A Neo4j URI takes no credentials: use `auth`, or NEO4J_USERNAME and NEO4J_PASSWORD"
            )
        try:
            parts = urlsplit(uri)
            self.address = f"{parts.hostname}:{parts.port or 7687}"
            self.driver = neo4j.GraphDatabase.driver(
                uri,
                auth=auth,
                connection_timeout=_CONNECT_SECONDS,
                max_transaction_retry_time=_RETRY_SECONDS,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except ValueError, ConfigurationError:
            raise StoreError(
                "The Neo4j URI is not valid: write it like neo4j://localhost:7687"
            ) from None
        self.database = database
        self.user = auth[0] if isinstance(auth, tuple) else getattr(auth, "principal", None)
        scheme = getattr(auth, "scheme", None)
        self.is_user_known = auth is None or isinstance(auth, tuple) or scheme in ("basic", "none")

    @contextmanager
    def session(self, bookmarks: neo4j.Bookmarks | None = None) -> Iterator[neo4j.Session]:
        """Open a session, and turn the driver's errors into a `StoreError`."""
        try:
            with self.driver.session(database=self.database, bookmarks=bookmarks) as session:
                yield session
        except AuthError:
            raise StoreError(
                f"Neo4j at {self.address} refused the user name or password "
                "(`auth`, or NEO4J_USERNAME and NEO4J_PASSWORD)"
            ) from None
        except Neo4jError as error:
            _raise_if_too_large(error)
            if "ReadOnly" in (error.code or ""):
                raise StoreError(f"The Neo4j database at {self.address} is read-only") from None
            raise StoreError(
                f"Neo4j at {self.address} refused a request: {_first_line(error)}"
            ) from error
        except (DriverError, OSError) as error:
            cause = str(error).partition("\n")[0].rstrip(":")
            raise StoreError(f"Cannot reach Neo4j at {self.address}: {cause}") from None

    def once(self, statement: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
        """Run a statement without retries.

        A wrong address or a read-only database then shows at once.
        """
        with self.session() as session:
            return runner(session)(statement, **parameters)

    def write[Value](self, work: Callable[[Run], Value]) -> Value:
        """Run some work in one transaction, and again after a passing fault such as a deadlock.

        The driver's own retries would also repeat a commit that is too large.
        """
        with self.session() as session:
            for delay in _RETRY_DELAYS:
                try:
                    return _commit(session, work)
                except (Neo4jError, DriverError) as error:
                    if isinstance(error, Neo4jError):
                        _raise_if_too_large(error)  # It may show only in the commit.
                    if not error.is_retryable():
                        raise
                time.sleep(delay * random.uniform(0.5, 1.5))
            return _commit(session, work)

    def reader(self, revision: Revision) -> Run:
        """Make a `Run` whose statements each have a transaction that sees at least `revision`."""

        def run(statement: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
            attempts = _READ_ATTEMPTS
            with self.session(revision.bookmarks) as session:
                while True:
                    try:
                        return session.execute_read(
                            lambda transaction: runner(transaction)(statement, **parameters)
                        )
                    except Neo4jError as error:  # Another client deleted a node under the scan.
                        attempts -= 1
                        if not attempts or not (error.code or "").endswith("EntityNotFound"):
                            raise

        return run

    def revision(self) -> Revision:
        """Ask the server which state its data is in.

        A bookmark holds the last committed transaction, even after a read, if none was sent.
        """
        with self.session() as session:
            run = runner(session)
            try:
                ((identity, name, started, edition),) = run(_STARTED)
                bookmarks = session.last_bookmarks()
                restarts, rights = [], list[object]()
                if edition != "community":  # There, roles decide what a user sees.
                    restarts = run(_DATABASE_START, name=name)
                    rights = [*run(_ROLES), *sorted(session.last_bookmarks().raw_values)]
            except AuthError:
                raise
            except ClientError, ValueError:  # This user may not see when the server started.
                run("RETURN 1")
                bookmarks, started = session.last_bookmarks(), None
        if not (bookmarks and started):
            return Revision(VOLATILE + secrets.token_hex(12), bookmarks)
        state = (
            identity,
            self.user,
            started,
            sorted(map(repr, restarts)),
            rights,
            sorted(bookmarks.raw_values),
        )
        return Revision(hashlib.sha256(repr(state).encode()).hexdigest()[:32], bookmarks)
