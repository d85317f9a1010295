"""How to read a source. The Python client and manifests share these options."""

from typing import Literal

from typing_extensions import TypedDict  # Pydantic refuses the standard one on Python 3.11.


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
