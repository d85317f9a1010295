"""The names that `import cliquescope` offers."""

from cliquescope.core.errors import (
    CliquescopeError,
    CliquescopeWarning,
    LoadError,
    MemoryLimitError,
    OptionError,
    QueryError,
    StoreError,
)
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.runtime.limits import QueryTimeoutError
from cliquescope.core.values.durations import Duration
from cliquescope.core.values.objects import Point
from cliquescope.database import Database, connect
from cliquescope.features.edge_list_degeneracy import estimate_degeneracy
from cliquescope.results.audit import Audit
from cliquescope.results.entities import Node, Path, Relationship
from cliquescope.results.procedure import ProcedureResult
from cliquescope.results.result import Result

__all__ = [
    "Audit",
    "CliquescopeError",
    "CliquescopeWarning",
    "Database",
    "Duration",
    "LoadError",
    "LoadReport",
    "MemoryLimitError",
    "Node",
    "OptionError",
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
