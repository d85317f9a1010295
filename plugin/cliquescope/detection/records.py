"""The nodes of a label or the relationships of a type, as a table of values with their context.

A record's context is what the network adds to its own values. For a relationship that is its two
ends and their values. For a node it is each neighbor that is its only one of a type, with that
neighbor's values, and what most of its neighbors have for a property that they share with it.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int32s, Ints
from cliquescope.core.names import as_name
from cliquescope.detection.columns import Column

_NEARLY_ALL = 0.8
_SAMPLE_SIZE = 40_000
_SAMPLED_CELLS = 20_000_000


class Neighbor(NamedTuple):
    """The node through which some of a record's context comes."""

    label: str
    variable: str
    """Its name in queries."""
    title: str
    """Its name in reasons."""
    end: int
    """0 if it is the source of the relationship that leads to it, and 1 if it is the target."""
    via: tuple[str, str, str] | None = None
    """That relationship's table, unless the records are those relationships."""
    match: str = ""
    """The clause that finds it, unless the records' own pattern does."""


@dataclass(frozen=True, eq=False)
class Field:
    """A value for each record: a property of its own or of a neighbor, or that neighbor itself."""

    column: Column
    title: str
    expression: str | None
    """How a query reads it, if one can."""
    neighbor: Neighbor | None = None
    rows: Int32s | None = None
    """For context, the row of `column` that each record reads, or -1."""
    is_identity: bool = False
    """Whether it tells which node the neighbor is. `column` then holds the keys."""
    echoes: str | None = None
    """For what most neighbors have: the record's own property that it is about."""

    @property
    def is_own(self) -> bool:
        return self.rows is None

    @property
    def is_alias(self) -> bool:
        """Whether it is a neighbor's property that only tells again which node that is."""
        is_distinct = len(self.column.counts) >= _NEARLY_ALL * self.column.present
        return self.neighbor is not None and not self.is_identity and is_distinct

    def codes(self, records: Ints | slice = slice(None)) -> Int32s:
        """Give the code of some records' values, or of all. It is -1 where there is none."""
        if self.rows is None:
            return self.column.codes[records]
        rows = self.rows[records]
        return np.where(rows < 0, np.int32(-1), self.column.codes[rows])

    def numbers(self, records: Ints | slice = slice(None)) -> Floats:
        """Give some records' values as numbers, with NaN where there is none."""
        assert self.column.numbers is not None
        return np.append(self.column.numbers, np.nan)[self.codes(records)]


@dataclass(eq=False)
class Records:
    """A table of nodes or of relationships."""

    title: str
    size: int
    match: str
    """The clause that finds these records in a query."""
    variable: str
    own: list[Field]
    context: list[Field] = field(default_factory=list)

    @property
    def fields(self) -> list[Field]:
        return self.own + self.context

    @cached_property
    def sample(self) -> Ints:
        """Some records in random order, on which pairs of fields are screened."""
        wanted = min(_SAMPLE_SIZE, _SAMPLED_CELLS // max(1, len(self.fields)), self.size)
        return np.random.default_rng(0).choice(self.size, wanted, replace=False)

    def query(self, fields: list[Field], *clauses: str) -> str:
        """Write a query that finds the records and the neighbors behind some fields."""
        neighbors = dict.fromkeys(field.neighbor.match for field in fields if field.neighbor)
        return " ".join(filter(None, [self.match, *neighbors, *clauses]))

    @property
    def returned(self) -> str:
        """The clause that lists the records."""
        if self.variable == "node":
            return "RETURN node"
        return "RETURN startNode(link) AS source, link, endNode(link) AS target"


def own_field(column: Column, variable: str) -> Field:
    return Field(column, column.name, f"{variable}.{as_name(column.name)}")


def neighbor_fields(
    neighbor: Neighbor, rows: Int32s, keys: Column, columns: list[Column]
) -> list[Field]:
    """Make a field of the neighbor itself, and one of each of its properties."""
    identity = Field(keys, neighbor.title, neighbor.variable, neighbor, rows, is_identity=True)
    return [identity, *property_fields(neighbor, rows, columns)]


def property_fields(neighbor: Neighbor, rows: Int32s, columns: list[Column]) -> list[Field]:
    return [
        Field(
            column,
            f"{neighbor.title}.{column.name}",
            f"{neighbor.variable}.{as_name(column.name)}",
            neighbor,
            rows,
        )
        for column in columns
    ]
