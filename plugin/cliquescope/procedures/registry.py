"""The declaration of a procedure, from which its CALL modes, command and reference page follow."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Protocol

from cliquescope.graph.options import (
    About,
    Arguments,
    Option,
    camel_case,
    checked_options,
    options_of,
)
from cliquescope.results.procedure import ProcedureResult

WRITE_STATS = {
    "writeProperty": "text",
    "nodePropertiesWritten": "integer",
    "nodePropertiesRemoved": "integer",
}


def _write_options(
    write_property: Annotated[str, About("The node property to write.")],
    overwrite: Annotated[
        bool, About("Replace the user's own values on the result's nodes.")
    ] = False,
) -> None:
    """Declares what `.write` takes beside a procedure's own options."""


WRITE_OPTIONS = options_of(_write_options)


@dataclass(frozen=True)
class Procedure:
    method: Callable[..., ProcedureResult]
    yields: Mapping[str, str]
    """The columns of `.stream`, with their types."""
    stats: Mapping[str, str]
    writes: str | None
    """What `.write` stores, if the result can be a node property."""
    order_free: bool
    """Whether no value depends on the order of the nodes, so that keys need not be read."""
    reads_attributes: bool
    """Whether it reads properties that no option names."""

    @property
    def name(self) -> str:
        return camel_case(self.method.__name__)

    @property
    def description(self) -> str:
        return inspect.getdoc(self.method) or ""

    @property
    def modes(self) -> list[str]:
        return ["stream", "stats", "write"][: 3 if self.writes else 2]

    def options(self, mode: str = "stream") -> tuple[Option, ...]:
        return options_of(self.method) + (WRITE_OPTIONS if mode == "write" else ())

    def columns(self, mode: str) -> Mapping[str, str]:
        if mode == "stream":
            return self.yields
        return {**self.stats, **(WRITE_STATS if mode == "write" else {})}


PROCEDURES: dict[str, Procedure] = {}


class Decorator(Protocol):
    def __call__(
        self, method: Callable[Arguments, ProcedureResult]
    ) -> Callable[Arguments, ProcedureResult]: ...


def procedure(
    *,
    yields: Mapping[str, str] | None = None,
    stats: Mapping[str, str],
    writes: str | None = None,
    order_free: bool = False,
    reads_attributes: bool = False,
) -> Decorator:
    """Register a method. Without `yields`, its statistics are its only row."""

    def register(
        method: Callable[Arguments, ProcedureResult],
    ) -> Callable[Arguments, ProcedureResult]:
        checked, summary = checked_options(method), {**stats, "nodeCount": "integer"}
        declared = Procedure(
            checked, yields or summary, summary, writes, order_free, reads_attributes
        )
        PROCEDURES[declared.name] = declared
        return checked

    return register
