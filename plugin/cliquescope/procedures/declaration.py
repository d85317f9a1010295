"""The declaration of a procedure, from which its CALL modes, command and reference page follow."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Concatenate, Literal, NamedTuple, Protocol

from cliquescope.core.options import (
    About,
    Option,
    camel_case,
    checked_options,
    options_of,
)
from cliquescope.procedures.context import ProcedureContext
from cliquescope.results.procedure import Chart, Presentation, ProcedureResult

ColumnType = Literal["node", "nodes", "integer", "float", "text", "boolean", "list"]
ColumnTypes = Mapping[str, ColumnType]

WRITE_STATS: ColumnTypes = {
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
    """Declare what `.write` takes beside a procedure's own options."""


WRITE_OPTIONS = options_of(_write_options)


class Writes(NamedTuple):
    """What a procedure's `.write` stores on each node."""

    description: str
    column: str | None = None
    """The column of `.stream` that holds just that for its `node`, if there is one."""


@dataclass(frozen=True)
class Procedure[**Arguments]:
    function: Callable[Concatenate[ProcedureContext, Arguments], ProcedureResult]
    yields: ColumnTypes
    """The columns of `.stream`."""
    stats: ColumnTypes
    """The columns of `.stats`."""
    writes: Writes | None
    chart: Chart
    """What its result's `plot` draws."""
    order_free: bool
    """Whether no value depends on the order of the nodes, so that keys need not be read."""
    reads_attributes: bool
    """Whether it reads properties that no option names."""
    takes_edge_lists: bool
    """Whether its command also takes files in place of a database."""

    def run(
        self, context: ProcedureContext, /, *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> ProcedureResult:
        """Check the options, and run the procedure."""
        node_columns = {
            name: type == "nodes" for name, type in self.yields.items() if type in ("node", "nodes")
        }
        context = replace(
            context, presentation=Presentation(self.yields.keys(), node_columns, self.chart)
        )
        return checked_options(self.function)(context, *arguments, **options)

    @property
    def python_name(self) -> str:
        return self.function.__name__

    @property
    def name(self) -> str:
        return camel_case(self.python_name)

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def modes(self) -> list[str]:
        return ["stream", "stats", "write"] if self.writes else ["stream", "stats"]

    def options(self, mode: str = "stream") -> tuple[Option, ...]:
        return options_of(self.function) + (WRITE_OPTIONS if mode == "write" else ())

    def columns(self, mode: str) -> ColumnTypes:
        if mode == "stream":
            return self.yields
        return {**self.stats, **(WRITE_STATS if mode == "write" else {})}

    def reads_properties(self, given: Mapping[str, Any]) -> bool:
        """Say whether a call with these options reads any property but the keys."""
        naming = (option for option in self.options() if option.about.names_property)
        return self.reads_attributes or any(given.get(option.name) for option in naming)


class Declarer(Protocol):
    def __call__[**Arguments](
        self, function: Callable[Concatenate[ProcedureContext, Arguments], ProcedureResult]
    ) -> Procedure[Arguments]: ...


def procedure(
    *,
    yields: ColumnTypes | None = None,
    stats: ColumnTypes,
    writes: Writes | None = None,
    chart: Chart = "first rows",
    order_free: bool = False,
    reads_attributes: bool = False,
    takes_edge_lists: bool = False,
) -> Declarer:
    """Declare a function as a procedure. Without `yields`, its statistics are its only row."""
    summary: ColumnTypes = {**stats, "nodeCount": "integer"}

    def declare[**Arguments](
        function: Callable[Concatenate[ProcedureContext, Arguments], ProcedureResult],
    ) -> Procedure[Arguments]:
        return Procedure(
            function,
            yields or summary,
            summary,
            writes,
            chart,
            order_free,
            reads_attributes,
            takes_edge_lists,
        )

    return declare
