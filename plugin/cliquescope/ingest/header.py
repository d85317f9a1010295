"""Finds where the table starts in a text file, and whether that row names the columns."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.ingest.parsers import MISSING
from cliquescope.ingest.records import leading_rows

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
    """Strip a column name of case, spaces and punctuation, to compare it with usual names."""
    return re.sub(r"[\W_]", "", name.casefold())


def find_start(
    records: pl.DataFrame, wanted: Sequence[str], headerless: bool, ids: Sequence[str]
) -> int:
    """Find the first record of the table, below any title, export details or comments.

    `ids` start as comments do, but are known to be none.
    """
    rows = leading_rows(records, _ROWS_EXAMINED)
    if wanted and not headerless:
        names = {name.casefold() for name in wanted}
        for index, row in enumerate(rows):
            if names <= {cell.casefold() for cell in row} | {row[0].lstrip("#% ").casefold()}:
                return index
    body = [
        index
        for index, row in enumerate(rows)
        if row[0] in ids or not row[0].startswith(("#", "%"))
    ]
    if headerless or not body:
        return next(iter(body), 0)
    named = [index for index in body[:_TITLE_ROWS] if _usual_names(rows[index])]
    if named and not wanted:
        header = named[0]
        above = rows[body[0] : header]
        if not any(all(row) and len(row) == len(rows[header]) for row in above):
            return header
    [(width, _)] = Counter(len(rows[index]) for index in reversed(body)).most_common(1)
    for index in body:
        row = rows[index]
        titled = sum(map(bool, row)) < min(2, width) or len(row) != width
        if not titled:
            # A short row of data must be reported, not passed over as a title.
            return index if wanted else body[0]
    return body[0]


def _usual_names(row: Sequence[str]) -> bool:
    """Whether a row has a usual name for a source, and one for a target."""
    names = {squash(cell) for cell in row}
    return bool(names & set(SOURCE_NAMES) and names & set(TARGET_NAMES))


def is_number_or_missing(cell: str | None) -> bool:
    return not cell or bool(_NUMBER.fullmatch(cell) or re.match(MISSING, cell))


def is_matrix_header(first: Sequence[str], pieces: Sequence[pl.DataFrame]) -> bool:
    """Whether the columns after the first are named as the rows are, above nothing but numbers."""
    if len(first) < 3 or sum(map(len, pieces)) != len(first):
        return False
    names = pl.concat(piece["0"] for piece in pieces).slice(1).fill_null("")
    body = leading_rows(pieces[0], _ROWS_EXAMINED)[1:]
    are_numbers = all(is_number_or_missing(cell) for row in body for cell in row[1:])
    # A corner that is a number belongs to an edge list that happens to look like this.
    is_named = not _NUMBER.fullmatch(first[0]) and len(set(first[1:])) == len(names)
    return is_named and are_numbers and sorted(first[1:]) == sorted(names)


def edge_list_has_header(pieces: Sequence[pl.DataFrame], place: str) -> bool:
    """Tell a header from a first edge, or refuse to guess."""
    first, *others = leading_rows(pieces[0], _ROWS_EXAMINED)
    if _usual_names(first):
        return True
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in first]
    if is_matrix_header(first, pieces):
        return True
    ends = (piece[end] for piece in (pieces[0].slice(1), *pieces[1:]) for end in ("0", "1"))
    recurs = any(column.is_in(first[:2]).any() for column in ends)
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
