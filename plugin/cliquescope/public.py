"""The names that `import cliquescope` offers."""

from cliquescope.database import Database, connect
from cliquescope.graph.durations import Duration
from cliquescope.graph.errors import (
    CliquescopeError,
    CliquescopeWarning,
    LoadError,
    QueryError,
    StoreError,
)
from cliquescope.graph.limits import QueryTimeoutError
from cliquescope.graph.tables import LoadReport
from cliquescope.procedures.degeneracy import estimate_degeneracy
from cliquescope.results.entities import Node, Path, Relationship
from cliquescope.results.procedure import ProcedureResult
from cliquescope.results.result import Result

__all__ = [
    "CliquescopeError",
    "CliquescopeWarning",
    "Database",
    "Duration",
    "LoadError",
    "LoadReport",
    "Node",
    "Path",
    "ProcedureResult",
    "QueryError",
    "QueryTimeoutError",
    "Relationship",
    "Result",
    "StoreError",
    "connect",
    "estimate_degeneracy",
]
