"""Finds the columns that could identify a table's rows."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from cliquescope.ingest.drafting import names
from cliquescope.ingest.drafting.columns import Column
from cliquescope.ingest.drafting.tables import Table

_MOST_FAULTS = 0.03
"""A key is still one if this share of the rows lack it or repeat it."""
_FEWEST_ROWS_WITH_A_FAULT = 10
_LEAST_REPEATS_BY_CHANCE = 10
"""A combination is unique by design if unrelated columns would repeat it this often."""
_MOST_NUMBERS = 300
"""A part of a key may be a year or a line number, but no amount."""
_MOST_PARTS, _MOST_PARTS_TRIED = 3, 8


def is_nearly_unique(table: Table, distinct_count: int) -> bool:
    """Say whether some columns with so many distinct values are a key that has few faults."""
    allowed = max(1, _MOST_FAULTS * table.size) if table.size >= _FEWEST_ROWS_WITH_A_FAULT else 0
    return table.size - distinct_count <= allowed


def claim_to(table: Table, column: str) -> int:
    """Say how clearly a column's name says that it identifies the table's own rows, from 0 to 2."""
    stem, (*others, noun) = names.stem(column), names.words(table.label)
    if stem == table.label.lower() or (names.is_id_name(column) and not stem):
        return 2
    if stem in others:  # As the user of `user_profiles`, or the first of `tag_hasType_tag`.
        return 0
    return int(stem == noun or names.abbreviates(column, noun))


def propose_key(table: Table) -> None:
    """Give a table the single column that is likeliest to be its key, if it has any."""

    def merit(column: Column) -> int:
        is_id, is_exact = names.is_id_name(column.name), column.is_unique and column.is_full
        if is_id and claim_to(table, column.name):
            return 4 * is_nearly_unique(table, len(column.distinct))
        if not is_exact:
            return 0
        if is_id:
            return 3
        if column.name == table.names[0]:
            return 2
        return int(not column.is_number and not column.is_date)

    usable = [column for column in table.columns.values() if column.can_identify]
    best = max((one for one in usable if not names.is_end_name(one.name)), key=merit, default=None)
    if best and merit(best):
        table.key = (best.name,)


def referable(table: Table) -> Iterator[Column]:
    """List the columns that other tables could refer to, with the proposed key first."""
    yield from (table.columns[name] for name in table.key)
    for name, column in table.columns.items():
        if name in table.key or not column.can_identify or names.is_end_name(name):
            continue
        is_other_name = column.is_unique and (names.is_id_name(name) or not column.is_number)
        is_first = name == table.names[0] and not table.key
        if is_other_name or (is_first and is_nearly_unique(table, len(column.distinct))):
            yield column


def composite_keys(table: Table, parts: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """List the combinations of some columns that could be a key, the shortest first."""
    for length in range(2, _MOST_PARTS + 1):
        for key in combinations(parts[:_MOST_PARTS_TRIED], length):
            most = 1
            for name in key:
                most *= len(table.columns[name].distinct)
            if is_nearly_unique(table, most):
                yield key


def own_composite_key(table: Table) -> tuple[str, ...]:
    """Find a foreign key that is unique, alone or with other columns and not by chance."""
    usable = {
        name: column
        for name, column in table.columns.items()
        if column.is_full and column.can_identify
    }
    for name, column in usable.items():
        if name in table.referring and column.is_unique and len(table.references) == 1:
            return (name,)
    parts = [
        name
        for name, column in usable.items()
        if not column.is_number or name in table.referring or len(column.distinct) <= _MOST_NUMBERS
    ]
    for key in composite_keys(table, parts):
        by_chance = table.size**2 / 2 * math.prod(usable[name].chance_of_agreeing for name in key)
        is_likely = table.referring.intersection(key) and by_chance >= _LEAST_REPEATS_BY_CHANCE
        if is_likely and table.cells(key).n_unique() == table.size:
            return key
    return ()
