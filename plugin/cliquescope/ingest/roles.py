"""Gives a sheet's columns their roles: keys, attributes, and the ends of relationships."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

from cliquescope.graph.columns import Kind
from cliquescope.graph.errors import LoadError
from cliquescope.graph.tables import EdgeTable, End, NodeTable, OnConflict, OnMissing
from cliquescope.ingest.header import SOURCE_NAMES, TARGET_NAMES, squash
from cliquescope.ingest.kinds import attribute_column, is_all_missing, key_column
from cliquescope.ingest.sheet import Sheet

Selection = Sequence[str] | Mapping[str, str] | None
"""Columns to load: their names, or property names with their columns. None takes the rest."""
StoredKinds = Callable[[str | tuple[str, str, str]], Mapping[str, Kind | None]]
"""The kinds that a store has for a label, or for a relationship type between two labels."""


def _attributes(
    sheet: Sheet,
    selection: Selection,
    used: Iterable[str],
    kinds: Mapping[str, Kind],
    stored: Mapping[str, Kind | None],
) -> dict[str, pl.Series]:
    if selection is None:
        # A file whose header changed case still updates the properties that it loaded before.
        known = {each.casefold(): each for each in stored if each not in sheet.columns}
        rest = [each for each in sheet.columns if each not in used]
        selection = {known.pop(each.casefold(), each): each for each in rest}
    elif not isinstance(selection, Mapping):
        selection = {name: name for name in selection}
    declared = {sheet.find(selection.get(name, name)): kind for name, kind in kinds.items()}
    columns = {}
    for name, wanted in selection.items():
        column = sheet.find(wanted)
        # Digits in a later file must not turn a stored text or set attribute into numbers.
        kept = stored.get(name) if sheet.separator is not None else None
        if kept not in (Kind.TEXT, Kind.SET) and not (
            kept and is_all_missing(sheet.columns[column])
        ):
            kept = None
        kind = declared.get(column, kept)
        columns[name] = attribute_column(sheet, column, kind)
    return columns


def require_keys(sheet: Sheet, column: str, keys: pl.Series, hint: str) -> None:
    if keys.has_nulls():
        place = sheet.origin.place(keys.is_null().arg_true()[0])
        raise LoadError(f"{place}: column `{column}` is empty, but must name a node", hint)


def node_table(
    sheet: Sheet,
    stored: StoredKinds,
    *,
    label: str,
    key: str,
    key_name: str | None,
    attributes: Selection,
    kinds: Mapping[str, Kind],
    on_conflict: OnConflict,
    optional: bool = False,
) -> NodeTable:
    """A node per row. With `optional`, rows without a key are skipped instead of refused."""
    column = sheet.find(key)
    keys = key_column(sheet, column, kinds.get(key))
    if not optional:
        require_keys(sheet, column, keys, "give the row a key, or remove it.")
    values = _attributes(sheet, attributes, [column], kinds, stored(label))
    values.pop(key, None)
    kept = keys.is_not_null()
    return NodeTable(
        label,
        key_name or key,
        keys.filter(kept),
        {name: each.filter(kept) for name, each in values.items()},
        sheet.origin.filter(kept),
        on_conflict,
        skipped=keys.null_count(),
        refers=optional,
    )


def edge_table(
    sheet: Sheet,
    stored: StoredKinds,
    *,
    type: str,
    source: tuple[str, str],
    target: tuple[str, str],
    properties: Selection,
    kinds: Mapping[str, Kind],
    on_missing: OnMissing,
    optional: bool = False,
) -> EdgeTable:
    """A relationship per row. With `optional`, rows that lack an end are skipped."""
    columns = [sheet.find(column) for _, column in (source, target)]
    keys = [key_column(sheet, column) for column in columns]
    if not optional and on_missing != "skip":
        for column, each in zip(columns, keys, strict=True):
            require_keys(sheet, column, each, "fill it in, or set on_missing to 'skip'.")
    values = _attributes(sheet, properties, columns, kinds, stored((type, source[0], target[0])))
    kept = keys[0].is_not_null() & keys[1].is_not_null()
    # Neither column's name suits a key that both ends share.
    names = ["id", "id"] if source[0] == target[0] else [source[1], target[1]]
    return EdgeTable(
        type,
        End(source[0], keys[0].filter(kept), names[0]),
        End(target[0], keys[1].filter(kept), names[1]),
        {name: each.filter(kept) for name, each in values.items()},
        sheet.origin.filter(kept),
        on_missing,
        skipped=len(kept) - int(kept.sum()),
    )


def edge_list_ends(sheet: Sheet) -> tuple[str, str]:
    """The columns that hold the sources and the targets of a plain edge list."""
    names = list(sheet.columns)
    if len(names) < 2:
        raise LoadError(
            f"{sheet.origin.source} has one column, but an edge list needs two",
            "set `separator` to the character between its cells.",
        )
    usual = [
        next((name for wanted in group for name in names if squash(name) == wanted), None)
        for group in (SOURCE_NAMES, TARGET_NAMES)
    ]
    if any(usual) and not all(usual) and any(squash(each) == "weight" for each in names[:2]):
        raise LoadError(
            f"{sheet.origin.source} has only one column of nodes, `{usual[0] or usual[1]}`"
        )
    return (usual[0], usual[1]) if usual[0] and usual[1] else (names[0], names[1])


def edge_list(sheet: Sheet, stored: StoredKinds) -> EdgeTable:
    """A plain edge list: `LINK` relationships between nodes labelled `Node`."""
    names = list(sheet.columns)
    source, target = edge_list_ends(sheet)
    properties = {
        "weight" if name == "column3" or name.casefold() == "weight" else name: name
        for name in names
        if name not in (source, target)
    }
    if len(properties) < len(names) - 2:
        properties = {name: name for name in names if name not in (source, target)}
    return edge_table(
        sheet,
        stored,
        type="LINK",
        source=("Node", source),
        target=("Node", target),
        properties=properties,
        kinds={},
        on_missing="create",
    )
