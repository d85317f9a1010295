"""Picks the repeating columns of a wide table that name things of their own."""

from cliquescope.ingest.drafting import names
from cliquescope.ingest.drafting.columns import Column
from cliquescope.ingest.drafting.tables import Table

_FEWEST_VALUES = 3
"""A column with fewer is a flag."""
_MOST_DISTINCT = 0.8
_LEAST_FILLED = 0.5
_MOST_LABELS = 5
_NEARLY_ALL = 0.9


def entities_of(table: Table, taken: set[str]) -> dict[str, str]:
    """Give some columns a label each, the most varied first. No label is among those `taken`.

    Numbered columns, such as `actor_1` and `actor_2`, share one.
    """
    has_links = bool(table.references)
    candidates = [
        column
        for name, column in table.columns.items()
        if name not in table.referring
        and (name,) != table.key
        and _names_things(column)
        and (names.is_id_name(name) or not has_links)
    ]
    chosen: dict[str, str] = {}
    for column in sorted(candidates, key=lambda column: -len(column.distinct)):
        label = names.label_of(column.name) if table.has_header else _numbered(table, column)
        is_room = label in chosen.values() or len(set(chosen.values())) < _MOST_LABELS
        is_new = not any(_say_the_same(table, column.name, other) for other in chosen)
        if label not in taken and is_room and is_new:
            chosen[column.name] = label
    labels = list(chosen.values())
    return dict(sorted(chosen.items(), key=lambda named: labels.index(named[1])))


def _numbered(table: Table, column: Column) -> str:
    return table.label + column.name.capitalize()


def _names_things(column: Column) -> bool:
    """Say whether a column has repeating names or ids, and not flags, times, amounts or lists."""
    if not column.can_identify or column.is_date or column.is_year or column.is_list:
        return False
    if column.is_amount and not names.is_id_name(column.name):
        return False
    is_filled = column.present >= _LEAST_FILLED * len(column.texts)
    count = len(column.distinct) - len(column.placeholders)
    is_flag = count < _FEWEST_VALUES or (
        max(map(len, column.examples)) == 1 and not column.is_number
    )
    return is_filled and not is_flag and count <= _MOST_DISTINCT * column.present


def _say_the_same(table: Table, first: str, second: str) -> bool:
    """Say whether two columns are two names for one thing, as a code and its meaning are."""
    fewer = min(len(table.columns[name].distinct) for name in (first, second))
    return fewer >= _NEARLY_ALL * table.cells((first, second)).drop_nulls().n_unique()
