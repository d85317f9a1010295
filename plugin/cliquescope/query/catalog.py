"""The procedures that CALL takes, and the columns that each yields."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import polars as pl

from cliquescope.core.errors import QueryError, suggest
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.procedures.declaration import Procedure
from cliquescope.procedures.registry import PROCEDURES
from cliquescope.query import syntax as s
from cliquescope.query.values.columns import from_values
from cliquescope.query.values.types import Type

_OF_NEO4J = ("db.", "dbms.", "apoc.", "gds.", "tx.", "genai.")


class Listing(NamedTuple):
    """A procedure that takes no argument, and lists what there is."""

    types: Mapping[str, Type]
    read: Callable[[Snapshot], list[pl.Series]]


@cache
def _callable() -> dict[str, tuple[Procedure[...], str]]:
    """Map the name of each of our procedures to its declaration and mode."""
    return {
        f"cliquescope.{name}.{mode}": (declared, mode)
        for name, declared in sorted(PROCEDURES.items())
        for mode in declared.modes
    }


def _procedures(_: Snapshot) -> list[pl.Series]:
    rows = [
        (
            name,
            declared.description.partition("\n")[0],
            "WRITE" if mode == "write" else "READ",
            [option.camel_name for option in declared.options(mode)],
            list(declared.columns(mode)),
        )
        for name, (declared, mode) in _callable().items()
    ]
    return list(map(from_values, zip(*rows, strict=True)))


def _names(column: str, read: Callable[[Snapshot], set[str]]) -> Listing:
    return Listing(
        {column: Type.TEXT}, lambda snapshot: [pl.Series(sorted(read(snapshot)), dtype=pl.String)]
    )


def _property_keys(snapshot: Snapshot) -> set[str]:
    names = {name for table in snapshot.edge_tables for name in snapshot.reader.properties(table)}
    return names.union(snapshot.properties(snapshot.tables_with(None)))


_SHOW_PROCEDURES = Listing(
    dict.fromkeys(["name", "description", "mode"], Type.TEXT)
    | dict.fromkeys(["options", "yields"], Type.LIST),
    _procedures,
)
_LISTINGS = {
    "db.labels": _names("label", lambda snapshot: snapshot.labels),
    "db.relationshipTypes": _names("relationshipType", lambda snapshot: snapshot.types),
    "db.propertyKeys": _names("propertyKey", _property_keys),
}


def procedure_names() -> list[str]:
    return [*_callable(), *_LISTINGS]


def find_procedure(name: s.Name | None) -> Listing | tuple[Procedure[...], str]:
    """Find a listing, or a procedure with its mode. No name stands for SHOW PROCEDURES."""
    if name is None:
        return _SHOW_PROCEDURES
    if found := _LISTINGS.get(name.text) or _callable().get(name.text):
        return found
    hint = f"{suggest(name.text, procedure_names(), 'procedures')} `SHOW PROCEDURES` lists ours."
    if name.text.startswith(_OF_NEO4J):
        hint = f"of Neo4j's procedures, only {', '.join(_LISTINGS)} run here."
        raise QueryError(f"The procedure `{name.text}` is not supported", hint, name.span)
    raise QueryError(f"There is no procedure `{name.text}`", hint, name.span)


def yielded_columns(name: s.Name | None) -> Mapping[str, Type]:
    found = find_procedure(name)
    if isinstance(found, Listing):
        return found.types
    declared, mode = found
    return {
        column: Type.LIST if type == "nodes" else Type(type)
        for column, type in declared.columns(mode).items()
    }


def is_write(clause: s.Syntax) -> bool:
    if not isinstance(clause, s.CallProcedure):
        return False
    found = find_procedure(clause.name)
    return not isinstance(found, Listing) and found[1] == "write"
