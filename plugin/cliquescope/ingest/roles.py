"""Gives a sheet's columns their roles: keys, attributes, and the ends of relationships."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import polars as pl

from cliquescope.graph.columns import Kind, filtered
from cliquescope.graph.errors import LoadError, suggest
from cliquescope.graph.tables import (
    EdgeTable,
    End,
    NodeTable,
    OnConflict,
    OnMissing,
    Role,
)
from cliquescope.ingest.kinds import Misfits, attribute_column, key_column, read_attribute, refusal
from cliquescope.ingest.loose import typed, with_cleared_fields
from cliquescope.ingest.options import Key, OnInvalid, Selection
from cliquescope.ingest.shaping import composite
from cliquescope.ingest.sheet import Sheet

EndSpec = tuple[Any, ...]
"""A label, a key, and perhaps the attribute that it is to be matched with."""
StoredKinds = Callable[[str | tuple[str, str, str]], Mapping[str, Kind | None]]
"""The kinds that a store has for a label, or for a relationship type between two labels."""


class _Attributes(NamedTuple):
    sheet: Sheet
    """Without the rows that were set aside, which are among its rejects."""
    values: dict[str, pl.Series]
    omitted: dict[str, pl.Series]


def _attributes(
    sheet: Sheet,
    selection: Selection,
    used: Iterable[str],
    kinds: Mapping[str, Kind],
    stored: Mapping[str, Kind | None],
    on_invalid: OnInvalid,
) -> _Attributes:
    sheet = with_cleared_fields(sheet, stored)
    if selection is None:
        # A file whose header changed case still updates the properties that it loaded before.
        known = {each.casefold(): each for each in stored if each not in sheet.columns}
        rest = [each for each in sheet.columns if each not in used]
        selection = {known.pop(each.casefold(), each): each for each in rest}
    elif not isinstance(selection, Mapping):
        selection = {name: name for name in selection}
    declared = {sheet.find(selection.get(name, name)): kind for name, kind in kinds.items()}
    values, omitted, found, known_notes = {}, {}, [], len(sheet.notes)
    for name, wanted in selection.items():
        column = sheet.find(wanted)
        kind, stored_kind = declared.get(column), stored.get(name)
        values[name], misfits = read_attribute(sheet, column, kind, stored_kind)
        if misfits is not None:
            found.append(
                Misfits(column, misfits, kind or stored_kind or Kind.OTHER, None if kind else name)
            )
        if column in sheet.omitted:
            omitted[name] = sheet.omitted[column]
    if not found:
        return _Attributes(sheet, values, omitted)
    if on_invalid == "error":
        raise refusal(sheet, found)
    del sheet.notes[known_notes:]  # The other rows are read again.
    kept, rejects = pl.repeat(True, len(sheet.origin.numbers), eager=True), list(sheet.rejects)
    for each in found:
        rows = each.rows & kept
        cells = sheet.columns[each.column].filter(rows).to_list()
        reasons = pl.Series([f"{each.cause}: {cell!r}" for cell in cells], dtype=pl.String)
        rejects.append(sheet.origin.rejects(rows, each.cause, reasons))
        kept &= ~rows
    rest_of_sheet = replace(sheet.filter(kept), rejects=tuple(rejects))
    return _attributes(rest_of_sheet, selection, used, kinds, stored, on_invalid)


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
    on_invalid: OnInvalid = "error",
    optional: bool = False,
) -> NodeTable:
    """A node per row. With `optional`, rows without a key are skipped instead of refused."""
    sheet, column = _keyed(sheet, key)
    key = key if isinstance(key, str) else "key"
    markers = {name: sheet.find(marker) for name, marker in (partly_written or {}).items()}
    used = [column, *([sheet.find(labels)] if labels else []), *markers.values()]
    others = {name: kind for name, kind in kinds.items() if name != key}
    sheet, values, omitted = _attributes(sheet, attributes, used, others, stored(label), on_invalid)
    keys = key_column(sheet, column, kinds.get(key))
    if not optional:
        require_keys(sheet, column, keys, "give the row a key, or leave it out with `where`.")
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
        filtered(values, kept),
        sheet.origin.filter(kept),
        on_conflict,
        sheet.rejects + _empty(sheet, column, ~kept),
        refers=optional,
        labels=attribute_column(sheet, used[1], Kind.SET).cast(Kind.SET.dtype).filter(kept)
        if labels
        else None,
        roles=roles,
        omitted=filtered(omitted, kept),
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
    on_invalid: OnInvalid = "error",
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
    kinds_stored = stored((type, source[0], target[0]))
    sheet, values, omitted = _attributes(sheet, properties, used, kinds, kinds_stored, on_invalid)
    keys = [key_column(sheet, column) for column in columns]
    if not optional and on_missing != "skip":
        for column, each in zip(columns, keys, strict=True):
            require_keys(sheet, column, each, "fill it in, or set on_missing to 'skip'.")
    kept = keys[0].is_not_null() & keys[1].is_not_null()
    ends = [
        # Neither column's name suits a key that both ends share.
        End(
            label,
            own if kept.all() else own.filter(kept),
            "id" if source[0] == target[0] else end_key if isinstance(end_key, str) else "key",
            *by,
        )
        for (label, end_key, *by), own in zip((source, target), keys, strict=True)
    ]
    return EdgeTable(
        type,
        ends[0],
        ends[1],
        filtered(values, kept),
        replace(sheet.origin.filter(kept), selection=repr([sheet.origin.selection, *columns])),
        on_missing,
        rejects=sheet.rejects
        + _empty(sheet, columns[0], keys[0].is_null())
        + _empty(sheet, columns[1], keys[0].is_not_null() & ~kept),
        on_ambiguous=on_ambiguous,
        omitted=filtered(omitted, kept),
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
