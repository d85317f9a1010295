"""Finds where the table starts in a text file, and whether that row names the columns."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from cliquescope.graph.errors import LoadError
from cliquescope.ingest.records import BLANKS
from cliquescope.ingest.spellings import MISSING

SOURCE_NAMES = ["source", "src", "from", "start", "id1", "node1", "fromnodeid"]
SOURCE_NAMES += ["sourceid", "fromid", "sourcenodeid", "sourcenode", "fromnode", "startid"]
TARGET_NAMES = ["target", "dst", "to", "end", "id2", "node2", "tonodeid"]
TARGET_NAMES += [
    "targetid",
    "toid",
    "dest",
    "destination",
    "targetnodeid",
    "targetnode",
    "tonode",
    "endid",
]
_ROWS_EXAMINED = 200
_TITLE_ROWS = 20
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def squash(name: str) -> str:
    """A column name without case, spaces and punctuation, for comparing it with usual names."""
    return re.sub(r"[\W_]", "", name.casefold())


def _leading_rows(records: pl.DataFrame) -> list[list[str]]:
    rows = records["cells"].head(_ROWS_EXAMINED).to_list()
    return [[cell.strip(BLANKS) for cell in row] for row in rows]


def is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith(("#", "%"))


def find_start(records: pl.DataFrame, wanted: Sequence[str], headerless: bool) -> int:
    """The first record of the table, below any title, export details or comments."""
    rows = _leading_rows(records)
    if wanted and not headerless:
        names = {name.casefold() for name in wanted}
        for index, row in enumerate(rows):
            if names <= {cell.casefold() for cell in row} | {row[0].lstrip("#% ").casefold()}:
                return index
    body = [index for index, row in enumerate(rows) if not is_comment(row)]
    if headerless or not body:
        return next(iter(body), 0)
    if named := [index for index in body[:_TITLE_ROWS] if _usual_names(rows[index]) and not wanted]:
        above = rows[body[0] : named[0]]
        if not any(all(row) and len(row) == len(rows[named[0]]) for row in above):
            return named[0]
    width = Counter(len(rows[index]) for index in reversed(body)).most_common(1)[0][0]
    for index in body:
        row = rows[index]
        titled = sum(map(bool, row)) < min(2, width) or len(row) != width
        if not titled:
            # A short row of data must be reported, not passed over as a title.
            return index if wanted else body[0]
    return body[0]


def _usual_names(row: Sequence[str]) -> bool:
    names = {squash(cell) for cell in row}
    return bool(names & set(SOURCE_NAMES) and names & set(TARGET_NAMES))


def edge_list_has_header(records: pl.DataFrame, place: str) -> bool:
    """Tell a header from a first edge, or refuse to guess."""
    first, *others = _leading_rows(records)
    if _usual_names(first):
        return True
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in first]
    ends = records["cells"].slice(1).list.head(2).explode().str.strip_chars(BLANKS)
    recurs = ends.is_in(first[:2]).any()
    for column, cell in enumerate(first):
        below = [row[column] for row in others if column < len(row) and row[column]]
        above_numbers = (
            below and all(map(_NUMBER.fullmatch, below)) and cell and not numeric[column]
        )
        if above_numbers and not recurs and not re.match(MISSING, cell):
            return True
    if recurs or any(numeric):
        return False
    raise LoadError(
        f"{place}: `{first[0]}` and `{first[1 % len(first)]}` may be column names or an edge",
        "pass header=True or header=False (--header or --no-header).",
    )
