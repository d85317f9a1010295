"""The declaration of a procedure, from which its CALL modes, command and reference page follow."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

from cliquescope.graph.limits import interruptible
from cliquescope.graph.options import About, Option, camel_case, options_of
from cliquescope.results.procedure import ProcedureResult

Arguments = ParamSpec("Arguments")
Host = TypeVar("Host")

WRITE_STATS = {"writeProperty": "text", "nodePropertiesWritten": "integer"}


def _write_options(
    write_property: Annotated[str, About("The node property to write.")],
    overwrite: Annotated[bool, About("Replace a property that cliquescope did not write.")] = False,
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
    """The column that `.write` stores, if the result is a node property."""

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
        return {**self.stats, "nodeCount": "integer", **(WRITE_STATS if mode == "write" else {})}


PROCEDURES: dict[str, Procedure] = {}


def procedure(
    *, yields: Mapping[str, str], stats: Mapping[str, str], writes: str | None = None
) -> Callable[
    [Callable[Concatenate[Host, Arguments], ProcedureResult]],
    Callable[Concatenate[Host, Arguments], ProcedureResult],
]:
    """Register a method. It keeps its signature, and its options are checked before it runs."""

    def register(
        method: Callable[Concatenate[Host, Arguments], ProcedureResult],
    ) -> Callable[Concatenate[Host, Arguments], ProcedureResult]:
        @wraps(method)
        def checked(host: Host, /, *arguments: Any, **given: Any) -> ProcedureResult:
            for option in options_of(method):
                if option.name in given:
                    given[option.name] = option.checked(given[option.name], option.name)
            with interruptible():
                return method(host, *arguments, **given)

        declared = Procedure(checked, yields, stats, writes)
        PROCEDURES[declared.name] = declared
        return checked

    return register
