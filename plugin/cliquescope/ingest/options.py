"""How to read a source. The Python client and manifests share these options."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

from cliquescope.core.loads.tables import OnConflict, OnMissing

OnInvalid = Literal["error", "skip", "clear"]


class ReadOptions(TypedDict, total=False):
    """How to read a file. Each note is the help of the command line's flag."""

    header: Annotated[bool, "Whether the file has a row of column names."]
    columns: Annotated[
        list[str], "A name for a column of a file without a header. May be repeated."
    ]
    separator: Annotated[str, "The character between cells."]
    encoding: Annotated[str, "The text's encoding."]
    null: Annotated[list[str], "A spelling of a missing value. May be repeated."]
    decimal: Annotated[Literal[".", ","], "The decimal mark, where the numbers leave it open."]
    date_format: Annotated[str, "A strftime pattern for the dates."]
    set_separator: Annotated[str, "The character between the members of a set."]
    verbatim: Annotated[bool, "Take every line for a row, and none for a title, comment or total."]
    sheet: Annotated[str, "Which sheet of a workbook."]
    table: Annotated[str, "Which table of an SQL database, or which list in a JSON object."]
    query: Annotated[str, "A query for an SQL database."]


Key = str | Sequence[str]
"""A column, or the columns of a composite key."""
EndOption = tuple[str, Key] | tuple[str, Key, str]
"""A label, a key, and perhaps the attribute that it is to be matched with."""
ColumnChoice = Sequence[str] | Mapping[str, str] | None
"""Columns to load: their names, or property names with their columns. None takes the rest."""


class GraphOptions(ReadOptions, total=False):
    label: str
    type: str
    key: Key
    on_missing: OnMissing
    on_invalid: OnInvalid


class TableOptions(ReadOptions, total=False):
    kinds: Mapping[str, str]
    derive: Mapping[str, Mapping[str, Any]]
    where: str
    on_invalid: OnInvalid


class NodeOptions(TableOptions, total=False):
    key_name: str
    attributes: ColumnChoice
    exclude: Sequence[str]
    on_conflict: OnConflict
    labels: str
    unscored: Sequence[str]


class EdgeOptions(TableOptions, total=False):
    key: Key
    """The columns that identify a relationship together with its ends. `[]` is the ends alone."""
    properties: ColumnChoice
    on_missing: OnMissing
    on_ambiguous: Literal["error", "skip"]
