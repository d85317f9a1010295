"""The flags with which commands read a file."""

from dataclasses import asdict, dataclass
from typing import Literal, cast

from cyclopts import Parameter

from cliquescope.ingest.options import ReadOptions


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
class Reading:
    """Options for files that are not named by a manifest.

    Parameters
    ----------
    header
        Whether the file starts with column names.
    separator
        The character between cells.
    encoding
        The text's encoding.
    null
        A spelling of a missing value. May be repeated.
    decimal
        The decimal mark, where the numbers leave it open.
    date_format
        A strftime pattern, where the dates leave the order of day and month open.
    set_separator
        The character between the members of a set.
    verbatim
        Take every line for a row, and none for a title, comment, footnote or total.
    sheet
        Which sheet of a workbook.
    table
        Which table of an SQL database.
    query
        A query for an SQL database.
    """

    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    null: list[str] | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    set_separator: str | None = None
    verbatim: bool | None = None
    sheet: str | None = None
    table: str | None = None
    query: str | None = None

    @property
    def options(self) -> ReadOptions:
        return cast(
            ReadOptions, {name: each for name, each in asdict(self).items() if each is not None}
        )


DEFAULT_READING = Reading()
