"""Options that are declared once, as annotated parameters, and checked wherever they come from.

    def cliques(*, min_size: Annotated[int, About("The fewest members.", 1, 100)] = 3): ...

    read_map(options_of(cliques), {"minSize": 4})  # {"min_size": 4}
    read_map(options_of(cliques), {"minSize": 0})  # Raises an OptionError that gives the range.

Queries spell an option in camel case, and Python in snake case.
"""

import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from typing import (
    Annotated,
    Any,
    Literal,
    Protocol,
    Union,
    get_args,
    get_origin,
)

from cliquescope.core.errors import OptionError, suggest
from cliquescope.core.runtime.limits import interruptible
from cliquescope.core.runtime.progress import progress

REQUIRED = inspect.Parameter.empty


class NamesNode(Protocol):
    """The type of an option that is a node, a key, 'Label:key' or a map of `label` and `key`."""


@dataclass(frozen=True)
class About:
    """What `Annotated` adds to an option's type."""

    help: str
    low: float = -math.inf
    high: float = math.inf
    names_property: bool = False
    """Whether its value names properties that the procedure reads."""


@dataclass(frozen=True)
class Option:
    name: str
    annotation: Any
    about: About
    default: Any

    @property
    def camel_name(self) -> str:
        return camel_case(self.name)

    @property
    def type(self) -> Any:
        """The annotation without `None`."""
        optional = get_origin(self.annotation) is Union
        return get_args(self.annotation)[0] if optional else self.annotation

    def checked(self, value: Any, spelling: str) -> Any:
        """Check a value, and give it in its usual form. Errors call the option by `spelling`."""
        kind, about = self.type, self.about
        if value is None and self.default is None:
            return None
        if get_origin(kind) is Literal:
            if value not in get_args(kind):
                raise OptionError(
                    f"`{spelling}` cannot be {value!r}",
                    suggest(str(value), get_args(kind), "choices"),
                )
            return value
        if kind in (int, float):
            number_type = numbers.Integral if kind is int else numbers.Real
            is_number = isinstance(value, number_type) and not isinstance(value, bool)
            if not (is_number and about.low <= value <= about.high):
                wanted = "a whole number" if kind is int else "a number"
                raise OptionError(
                    f"`{spelling}` must be {wanted} "
                    f"from {about.low:.10g} to {about.high:.10g}, not {value!r}"
                )
            return kind(value)
        if kind is NamesNode:
            return value
        if get_args(kind) == (NamesNode,):
            several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
            return list(value) if several else [value]
        if kind is bool:
            if not isinstance(value, bool):
                raise OptionError(f"`{spelling}` must be true or false, not {value!r}")
            return value
        names = [value] if isinstance(value, str) else value
        listed = isinstance(names, Sequence | set) and all(
            isinstance(name, str) and name and "\0" not in name for name in names
        )
        if not listed or (kind is str and not isinstance(value, str)):
            wanted = "a name" if kind is str else "a list of names"
            raise OptionError(f"`{spelling}` must be {wanted}, not {value!r}")
        return value if kind is str else tuple(sorted(set(names)))


def camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.title() for word in others)


@cache
def options_of(declaration: Callable[..., Any]) -> tuple[Option, ...]:
    """The annotated parameters of a function or a dataclass."""
    return tuple(
        Option(name, *get_args(parameter.annotation), parameter.default)  # type: ignore[call-arg]
        for name, parameter in inspect.signature(declaration).parameters.items()
        if get_origin(parameter.annotation) is Annotated
    )


def read_map(options: Sequence[Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """Check options as a query spells them, in camel case, and give them their Python names."""
    known = {option.camel_name: option for option in options}
    if unknown := given.keys() - known:
        spelling = min(unknown)
        raise OptionError(f"There is no option `{spelling}`", suggest(spelling, known, "options"))
    for spelling, option in known.items():
        if option.default is REQUIRED and spelling not in given:
            raise OptionError(f"The option `{spelling}` is required")
    return {
        known[spelling].name: known[spelling].checked(value, spelling)
        for spelling, value in given.items()
    }


Seed = Annotated[int, About("Fixes every random choice.", 0, 2**31 - 1)]


def checked_options[**Arguments, Outcome](
    function: Callable[Arguments, Outcome],
) -> Callable[Arguments, Outcome]:
    """Check a function's annotated keyword arguments before it runs."""

    @wraps(function)
    def checked(*arguments: Any, **given: Any) -> Outcome:
        for option in options_of(function):
            if option.name in given:
                given[option.name] = option.checked(given[option.name], option.name)
        with interruptible(), progress(camel_case(function.__name__)):
            return function(*arguments, **given)

    return checked
