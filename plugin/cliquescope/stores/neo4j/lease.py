"""Lets one cliquescope writer at a time change a database, across many transactions.

A writer creates a few nodes under the reserved label. It keeps the first locked in an open
transaction, so the next writer waits until it ends or its connection dies. Each of its batches
locks one of the others. The next writer deletes all, which waits for any batch that a killed client
left running and makes every later one fail. So no batch lands after the next writer has looked.
"""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from neo4j import Transaction
from neo4j.exceptions import DriverError, Neo4jError

from cliquescope.core.errors import StoreError
from cliquescope.stores.neo4j.bolt import Bolt, runner
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL, Run
from cliquescope.stores.neo4j.cypher_transport import CypherTransport
from cliquescope.stores.neo4j.transport import Transport

_WRITERS = f"MATCH (w:{RESERVED_LABEL}) WHERE w.writer IS NOT NULL"
_OWN = f"{_WRITERS} AND w.writer = $writer"


BATCH_WRITERS = 2


class Lease:
    def __init__(self, bolt: Bolt) -> None:
        self._bolt, self._writer = bolt, secrets.token_hex(12)
        self.met_others = False
        self._holder: Transaction | None = None
        self._holder_in_use = threading.Lock()
        self._roles = ["hold", *(f"batch {number}" for number in range(BATCH_WRITERS))]
        self._free: SimpleQueue[str] = SimpleQueue()
        for role in self._roles[1:]:
            self._free.put(role)

    def ids_hold(self) -> bool:
        """Whether ids are safe to use alone, since the lease's transaction is still open.

        Neo4j reuses no id that was freed during a transaction while that is still open.
        """
        with self._holder_in_use:
            try:
                return bool(self._holder and self._holder.run("RETURN 1").single())
            except DriverError, Neo4jError:  # The server timed it out.
                self._holder = None
                return False

    def transact[Value](self, work: Callable[[Run], Value]) -> Value:
        """Run some work in one transaction, which fails if another writer has taken over."""

        def fenced(run: Run) -> Value:
            if not self._lock(run, role):
                raise StoreError("Another writer took over the database: run this again")
            return work(run)

        role = self._free.get()
        try:
            return self._bolt.write(fenced)
        finally:
            self._free.put(role)

    def _evict_others(self, run: Run) -> None:
        others = f"{_WRITERS} AND w.writer <> $writer"
        self.met_others |= run(f"{others} RETURN count(*)", writer=self._writer) != [(0,)]
        run(f"{others} AND w.role = 'hold' DELETE w", writer=self._writer)
        holder = f"(:{RESERVED_LABEL} {{writer: w.writer, role: 'hold'}})"
        run(f"{others} AND NOT EXISTS {{ {holder} }} DELETE w", writer=self._writer)

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Wait for other writers to end, and keep later ones waiting until the block ends."""
        node = f"(:{RESERVED_LABEL} {{writer: $writer, role: role}})"
        create = f"UNWIND $roles AS role MERGE {node}"
        try:
            while True:
                self._bolt.once(create, writer=self._writer, roles=self._roles)
                self._bolt.write(self._evict_others)
                with self._bolt.session() as session:
                    self._holder = transaction = session.begin_transaction()
                    try:
                        if self._lock(runner(transaction), "hold"):
                            yield
                            return
                    finally:
                        # The server may have timed it out.
                        with self._holder_in_use, suppress(DriverError, Neo4jError):
                            transaction.close()
        finally:
            with suppress(StoreError):  # Otherwise the next writer clears them away.
                self._bolt.once(f"{_OWN} DELETE w", writer=self._writer)

    def _lock(self, run: Run, role: str) -> bool:
        """Lock this writer's node for a role, and say whether the lease is still ours.

        It is not if another writer evicted this one, perhaps while it waited for the lock.
        """
        try:
            run(f"{_OWN} AND w.role = $role SET w.role = $role", writer=self._writer, role=role)
            return run(f"{_OWN} RETURN count(*)", writer=self._writer) == [(len(self._roles),)]
        except Neo4jError as error:
            if (error.code or "").endswith("EntityNotFound"):
                return False
            raise

    def transport(self) -> Transport:
        """Make a transport whose writes go through this lease."""
        return CypherTransport(self._bolt.once, self.transact)
