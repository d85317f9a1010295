"""Says which values a suspicion rests on, as text that can be kept with its finding."""

import json
from typing import Literal, NamedTuple

from cliquescope.detection.records import Field


class Operand(NamedTuple):
    """Where each record of a table has one value."""

    title: str
    property: str | None
    """None stands for a neighbor's key."""
    end: int | None
    """For a neighbor's value: 0 if it is the source of the relationship, and 1 if the target."""
    via: tuple[str, str, str] | None
    """For a node's neighbor, the table of that relationship."""
    is_year_of_date: bool = False

    @classmethod
    def of(cls, field: Field, is_year_of_date: bool = False) -> Operand:
        name = None if field.is_identity else field.column.name
        if field.neighbor is None:
            return cls(field.title, name, None, None, is_year_of_date)
        return cls(field.title, name, field.neighbor.end, field.neighbor.via, is_year_of_date)


class Grounds(NamedTuple):
    """A comparison of the last operand with the others, or the values that peers agree in."""

    operands: tuple[Operand, ...]
    relation: Literal["<=", "=", "peers"]
    operator: Literal["+", "*"] = "+"

    def to_json(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, text: str) -> Grounds:
        operands, relation, operator = json.loads(text)
        read = (
            Operand(title, name, end, via and tuple(via), is_year)
            for title, name, end, via, is_year in operands
        )
        return cls(tuple(read), relation, operator)


def peers_by(fields: tuple[Field, ...]) -> str | None:
    """Describe the peers that agree in some fields, unless one of those is stored nowhere."""
    if any(field.echoes for field in fields):
        return None
    return Grounds(tuple(map(Operand.of, fields)), "peers").to_json()
