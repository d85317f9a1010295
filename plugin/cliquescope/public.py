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
from cliquescope.graph.reports import LoadReport
from cliquescope.graph.values import Point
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
    "Point",
    "ProcedureResult",
    "QueryError",
    "QueryTimeoutError",
    "Relationship",
    "Result",
    "StoreError",
    "connect",
    "estimate_degeneracy",
]
