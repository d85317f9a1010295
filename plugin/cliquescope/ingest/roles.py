"""Gives a sheet's columns their roles: keys, attributes, and the ends of relationships."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from cliquescope.graph.columns import Kind
from cliquescope.graph.errors import LoadError, suggest
from cliquescope.graph.tables import EdgeTable, End, NodeTable, OnConflict, OnMissing, Role
from cliquescope.ingest.header import SOURCE_NAMES, TARGET_NAMES, squash
from cliquescope.ingest.kinds import attribute_column, is_all_missing, key_column
from cliquescope.ingest.loose import typed
from cliquescope.ingest.options import Key, Selection
from cliquescope.ingest.shaping import composite
from cliquescope.ingest.sheet import Sheet

EndSpec = tuple[Any, ...]
"""A label, a key, and perhaps the attribute that it is to be matched with."""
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


def _keyed(sheet: Sheet, key: Key) -> tuple[Sheet, str]:
    """The sheet with one key per row, and its column. A list cell gives a row for each member."""
    if not isinstance(key, str):
        name = "|".join(key)
        return replace(sheet, columns=sheet.columns | {name: composite(sheet, key)}), name
    name = sheet.find(key)
    column = sheet.columns[name]
    if (
        sheet.is_loose
        and column.dtype == pl.Object
        and any(isinstance(each, list) for each in column)
    ):
        column = pl.Series(typed(column.to_list()).to_list())
    if isinstance(column.dtype, pl.List):
        members = column.to_frame("member").with_row_index().explode("member", empty_as_null=True)
        sheet = sheet.take(members["index"])
        sheet = replace(sheet, columns=sheet.columns | {name: members["member"].alias("")})
    return sheet, name


def _empty(sheet: Sheet, column: str, missing: pl.Series) -> tuple[pl.DataFrame, ...]:
    return (sheet.origin.rejects(missing, f"column `{column}` is empty"),) if missing.any() else ()


def node_table(
    sheet: Sheet,
    stored: StoredKinds,
    *,
    label: str,
    key: Key,
    key_name: str | None,
    attributes: Selection,
    kinds: Mapping[str, Kind],
    on_conflict: OnConflict,
    labels: str | None = None,
    unscored: Sequence[str] | None = None,
    written: Sequence[str] = (),
    partly_written: Mapping[str, str] | None = None,
    optional: bool = False,
) -> NodeTable:
    """A node per row. With `optional`, rows without a key are skipped instead of refused."""
    sheet, column = _keyed(sheet, key)
    key = key if isinstance(key, str) else "key"
    keys = key_column(sheet, column, kinds.get(key))
    if not optional:
        require_keys(sheet, column, keys, "give the row a key, or leave it out with `where`.")
    markers = {name: sheet.find(marker) for name, marker in (partly_written or {}).items()}
    used = [column, *([sheet.find(labels)] if labels else []), *markers.values()]
    values = _attributes(
        sheet,
        attributes,
        used,
        {name: kind for name, kind in kinds.items() if name != key},
        stored(label),
    )
    if key_name in (None, key):
        values.pop(key, None)
    for name in {*(unscored or ()), *written, *markers} - values.keys():
        raise LoadError(
            f"{sheet.origin.source} loads no attribute `{name}`",
            suggest(name, values, "attributes"),
        )
    roles: dict[str, Role] = (
        {}
        if unscored is None
        else {name: "unscored" if name in unscored else "attribute" for name in values}
    )
    marks = {name: values[name].is_not_null() for name in written}
    marks |= {name: attribute_column(sheet, each, Kind.BOOLEAN) for name, each in markers.items()}
    kept = keys.is_not_null()
    return NodeTable(
        label,
        key_name or key,
        keys.filter(kept),
        {name: each.filter(kept) for name, each in values.items()},
        sheet.origin.filter(kept),
        on_conflict,
        _empty(sheet, column, ~kept),
        refers=optional,
        labels=attribute_column(sheet, used[1], Kind.SET).cast(Kind.SET.dtype).filter(kept)
        if labels
        else None,
        roles=roles,
        written={name: each.cast(pl.Boolean).filter(kept) for name, each in marks.items()},
    )


def edge_table(
    sheet: Sheet,
    stored: StoredKinds,
    *,
    type: str,
    source: EndSpec,
    target: EndSpec,
    properties: Selection,
    kinds: Mapping[str, Kind],
    on_missing: OnMissing,
    on_ambiguous: Literal["error", "skip"] = "error",
    key: Key | None = None,
    optional: bool = False,
) -> EdgeTable:
    """A relationship per row. With `optional`, rows that lack an end are skipped."""
    columns, used = [], []
    for _, end_key, *_ in (source, target):
        unsplit = sheet
        sheet, column = _keyed(sheet, end_key)
        optional |= sheet.origin is not unsplit.origin  # A list may be empty.
        columns.append(column)
        used += [column, *(() if isinstance(end_key, str) else map(sheet.find, end_key))]
    keys = [key_column(sheet, column) for column in columns]
    if not optional and on_missing != "skip":
        for column, each in zip(columns, keys, strict=True):
            require_keys(sheet, column, each, "fill it in, or set on_missing to 'skip'.")
    values = _attributes(sheet, properties, used, kinds, stored((type, source[0], target[0])))
    kept = keys[0].is_not_null() & keys[1].is_not_null()
    ends = [
        # Neither column's name suits a key that both ends share.
        End(
            label,
            own.filter(kept),
            "id" if source[0] == target[0] else end_key if isinstance(end_key, str) else "key",
            *by,
        )
        for (label, end_key, *by), own in zip((source, target), keys, strict=True)
    ]
    return EdgeTable(
        type,
        ends[0],
        ends[1],
        {name: each.filter(kept) for name, each in values.items()},
        replace(sheet.origin.filter(kept), selection=repr([sheet.origin.selection, *columns])),
        on_missing,
        rejects=_empty(sheet, columns[0], keys[0].is_null())
        + _empty(sheet, columns[1], keys[0].is_not_null() & ~kept),
        on_ambiguous=on_ambiguous,
        key=relationship_key(key, values, properties, used, sheet.origin.source),
    )


def relationship_key(
    key: Key | None, loaded: Iterable[str], selection: Selection, ends: Iterable[str], place: str
) -> tuple[str, ...] | None:
    """The properties that the user's `key` means. It may name them, their columns, or the ends."""
    if key is None:
        return None
    columns = selection if isinstance(selection, Mapping) else {}
    spellings = {column: name for name, column in columns.items()} | {name: name for name in loaded}
    folded = {spelling.casefold(): name for spelling, name in spellings.items()}
    names = []
    for wanted in [key] if isinstance(key, str) else key:
        if name := spellings.get(wanted) or folded.get(wanted.casefold()):
            names.append(name)
        elif wanted.casefold() not in map(str.casefold, ends):
            raise LoadError(
                f"{place} loads no property `{wanted}` for the `key`",
                suggest(wanted, loaded, "properties"),
            )
    return tuple(dict.fromkeys(names))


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
    if usual[0] and usual[1]:
        return usual[0], usual[1]
    if squash(names[0]) == "id":
        raise LoadError(
            f"{sheet.origin.source} looks like a table of nodes, and not like an edge list",
            "pass it to `load_nodes`, or draft a manifest with `cliquescope init`.",
        )
    return names[0], names[1]


def edge_list(
    sheet: Sheet, stored: StoredKinds, label: str | None, type: str | None, key: Key | None
) -> EdgeTable:
    """A plain edge list: `LINK` relationships between `Node`s, unless they are named."""
    names = list(sheet.columns)
    source, target = edge_list_ends(sheet)
    if sheet.separator == " " and str(next(iter(sheet.columns.get("column3", "")), ""))[:1] == "{":
        raise LoadError(
            f"{sheet.origin.place(0)}: the link's properties are a Python dict",
            "pass the NetworkX graph itself, or write it with data=False or data=['weight'].",
        )
    properties = {
        "weight" if name == "column3" or name.casefold() == "weight" else name: name
        for name in names
        if name not in (source, target)
    }
    if len(properties) < len(names) - 2:
        properties = {name: name for name in names if name not in (source, target)}
    table = edge_table(
        sheet,
        stored,
        type=type or "LINK",
        source=("Left" if sheet.is_bipartite else label or "Node", source),
        target=("Right" if sheet.is_bipartite else label or "Node", target),
        properties=properties,
        kinds={},
        on_missing="create",
        key=key,
    )
    return replace(
        table,
        lists_nodes=True,
        source=replace(table.source, key="id"),
        target=replace(table.target, key="id"),
    )
