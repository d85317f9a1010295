"""How to read a source. The Python client and manifests share these options."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from typing_extensions import TypedDict  # Pydantic refuses the standard one on Python 3.11.

from cliquescope.graph.tables import OnConflict, OnMissing

OnInvalid = Literal["error", "skip"]


class ReadOptions(TypedDict, total=False):
    header: bool
    """Whether the file has a row of column names."""
    columns: list[str]
    """Names for the columns of a file without a header."""
    separator: str
    encoding: str
    null: list[str]
    """Spellings of a missing value, in every column. An empty cell always is one."""
    decimal: Literal[".", ","]
    """The decimal mark, `.` or `,`, where numbers such as 1,234 leave it open."""
    date_format: str
    """A strftime pattern, where dates such as 01/02/2024 leave the order open."""
    set_separator: str
    verbatim: bool
    """Whether every line is a row, so that none is a title, comment, footnote or total."""
    sheet: str
    """Which sheet of a workbook."""
    table: str
    """Which table of an SQL database, or which list in a JSON object."""
    query: str
    """A query for an SQL database."""


Key = str | Sequence[str]
"""A column, or the columns of a composite key."""
EndOption = tuple[str, Key] | tuple[str, Key, str]
"""A label, a key, and perhaps the attribute that it is to be matched with."""
Selection = Sequence[str] | Mapping[str, str] | None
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
    attributes: Selection
    on_conflict: OnConflict
    labels: str
    unscored: Sequence[str]


class EdgeOptions(TableOptions, total=False):
    key: Key
    """The columns that identify a relationship together with its ends. `[]` is the ends alone."""
    properties: Selection
    on_missing: OnMissing
    on_ambiguous: Literal["error", "skip"]
