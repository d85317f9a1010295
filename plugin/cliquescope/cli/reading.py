"""The flags with which commands read a file: one for each of the `ReadOptions`."""

from dataclasses import dataclass
from typing import Annotated, cast, get_args

from cyclopts import Parameter

from cliquescope.ingest.options import ReadOptions


def _with_a_field_per_option[Class: type](flags: Class) -> Class:
    for name, annotation in ReadOptions.__annotations__.items():
        type, help = get_args(annotation)
        flags.__annotations__[name] = Annotated[type | None, Parameter(help=help)]
        setattr(flags, name, None)
    return flags


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
@_with_a_field_per_option
class ReadFlags:
    """Options for files that are not named by a manifest."""

    @property
    def options(self) -> ReadOptions:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return cast(ReadOptions, given)


DEFAULT_READING = ReadFlags()
