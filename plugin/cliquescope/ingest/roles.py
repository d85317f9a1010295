"""Gives a raw table's columns their roles: keys, attributes, and the ends of relationships."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.errors import LoadError, suggest
from cliquescope.core.loads.tables import (
    EdgeTable,
    End,
    NodeTable,
    OnConflict,
    OnMissing,
    Role,
)
from cliquescope.core.values.columns import Kind, filtered, flags, take_or_null
from cliquescope.core.values.spelling import texts_of
from cliquescope.ingest.kinds import Misfits, attribute_column, key_column, read_attribute, refusal
from cliquescope.ingest.options import ColumnChoice, Key, OnInvalid
from cliquescope.ingest.python_values import typed, with_cleared_fields
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.shaping import composite

EndSpec = tuple[Any, ...]
"""A label, a key, and perhaps the attribute that it is to be matched with."""
StoredKinds = Callable[[str | tuple[str, str, str]], Mapping[str, Kind | None]]
"""The kinds that a store has for a label, or for a relationship type between two labels."""


class _Attributes(NamedTuple):
    raw: RawTable
    """Without the rows that were set aside, which are among its rejects."""
    values: dict[str, pl.Series]
    omitted: dict[str, pl.Series]


def _selected(
    raw: RawTable, names: Sequence[str] | None, used: set[str], stored: Mapping[str, Kind | None]
) -> dict[str, str]:
    """Give each property its column. No names, or `*` among them, take all that are not `used`."""
    if names is not None and ("*" not in names or "*" in raw.columns):
        return {name: name for name in names}
    named = {name: raw.find(name) for name in names or () if name != "*"}
    # A file whose header changed case still updates the properties that it loaded before.
    known = {name.casefold(): name for name in stored if name not in raw.columns}
    rest = [column for column in raw.columns if column not in {*used, *named.values()}]
    return named | {known.pop(column.casefold(), column): column for column in rest}


def _attributes(
    raw: RawTable,
    selection: ColumnChoice,
    used: Iterable[str],
    kinds: Mapping[str, Kind],
    stored: Mapping[str, Kind | None],
    on_invalid: OnInvalid,
) -> _Attributes:
    """Read the selected columns as attributes, or without a selection all that are not `used`."""
    raw = with_cleared_fields(raw, stored)
    if not isinstance(selection, Mapping):
        selection = _selected(raw, selection, set(used), stored)
    declared = {raw.find(selection.get(name, name)): kind for name, kind in kinds.items()}
    values, omitted, found, known_notes = {}, {}, [], len(raw.notes)
    columns = {name: raw.find(wanted) for name, wanted in selection.items()}
    renamed = tuple((name, column) for name, column in columns.items() if name != column)
    raw = replace(raw, origin=replace(raw.origin, renamed=renamed))
    for name, column in columns.items():
        kind, stored_kind = declared.get(column), stored.get(name)
        values[name], misfits = read_attribute(raw, column, kind, stored_kind)
        if misfits is not None:
            expected = kind or stored_kind or Kind.OTHER
            found.append(Misfits(column, misfits, expected, stored_as=None if kind else name))
        if column in raw.omitted:
            omitted[name] = raw.omitted[column]
    if not found:
        return _Attributes(raw, values, omitted)
    if on_invalid == "error":
        raise refusal(raw, found)
    del raw.notes[known_notes:]  # The other rows are read again.
    if on_invalid == "clear":
        return _attributes(_cleared(raw, found), selection, used, kinds, stored, "error")
    kept, rejects = pl.repeat(True, len(raw.origin.numbers), eager=True), list(raw.rejects)
    for invalid in found:
        rows = invalid.rows & kept
        cells = raw.columns[invalid.column].filter(rows).to_list()
        reasons = pl.Series([f"{invalid.cause}: {cell!r}" for cell in cells], dtype=pl.String)
        rejects.append(
            raw.origin.rejects(
                rows,
                invalid.cause,
                reasons,
                column=invalid.column,
                value=pl.Series(list(map(str, cells)), dtype=pl.String),
            )
        )
        kept &= ~rows
    other_rows = replace(raw.filter(kept), rejects=tuple(rejects))
    return _attributes(other_rows, selection, used, kinds, stored, on_invalid)


def _cleared(raw: RawTable, found: list[Misfits]) -> RawTable:
    """Empty the cells that do not fit, and have the origin remember them."""
    columns, cleared = dict(raw.columns), list(raw.origin.cleared)
    for invalid in found:
        column, count = raw.columns[invalid.column], int(invalid.rows.sum())
        cells = texts_of(column.filter(invalid.rows))
        cleared.append(
            raw.origin.rejects(
                invalid.rows, invalid.cause, None, "cleared", column=invalid.column, value=cells
            )
        )
        columns[invalid.column] = take_or_null(
            column, np.where(flags(invalid.rows), -1, np.arange(len(column)))
        )
        first = raw.describe(invalid.column, invalid.rows.arg_true()[0])
        raw.notes.append(
            f"{first} is no valid {invalid.kind}. Such cells were left empty: {count:,}."
        )
    return replace(raw, columns=columns, origin=replace(raw.origin, cleared=tuple(cleared)))


def require_keys(raw: RawTable, column: str, keys: pl.Series, hint: str) -> None:
    """Refuse the first row that has no key."""
    if keys.has_nulls():
        place = raw.origin.place(keys.is_null().arg_true()[0])
        raise LoadError(f"{place}: column `{column}` is empty, but must name a node", hint)


def _keyed(raw: RawTable, key: Key) -> tuple[RawTable, str]:
    """Give the raw table with one key per row, and the name of the key's column.

    A list cell gives a row for each member.
    """
    if not isinstance(key, str):
        name = "|".join(key)
        return replace(raw, columns=raw.columns | {name: composite(raw, key)}), name
    name = raw.find(key)
    column = raw.columns[name]
    holds_objects = raw.holds_objects and column.dtype == pl.Object
    if holds_objects and any(isinstance(cell, list) for cell in column):
        column = pl.Series(typed(column.to_list()).to_list())
    if isinstance(column.dtype, pl.List):
        members = column.to_frame("member").with_row_index().explode("member", empty_as_null=True)
        raw = raw.take(members["index"])
        raw = replace(raw, columns=raw.columns | {name: members["member"].alias("")})
    return raw, name


def _empty(raw: RawTable, column: str, missing: pl.Series) -> tuple[pl.DataFrame, ...]:
    """List the rows that are `missing` a key as rejects."""
    if not missing.any():
        return ()
    return (
        raw.origin.rejects(missing, f"column `{column}` is empty", kind="empty", column=column),
    )


def node_table(
    raw: RawTable,
    stored: StoredKinds,
    *,
    label: str,
    key: Key,
    key_name: str | None,
    attributes: ColumnChoice,
    kinds: Mapping[str, Kind],
    on_conflict: OnConflict,
    exclude: Sequence[str] = (),
    labels: str | None = None,
    unscored: Sequence[str] | None = None,
    written: Sequence[str] = (),
    partly_written: Mapping[str, str] | None = None,
    on_invalid: OnInvalid = "error",
    optional: bool = False,
) -> NodeTable:
    """Make a node per row. With `optional`, rows without a key are skipped instead of refused."""
    raw, column = _keyed(raw, key)
    key = key if isinstance(key, str) else "key"
    markers = {name: raw.find(marker) for name, marker in (partly_written or {}).items()}
    labels_column = raw.find(labels) if labels else None
    used = [column, *markers.values(), *map(raw.find, exclude)]
    if labels_column is not None:
        used.append(labels_column)
    others = {name: kind for name, kind in kinds.items() if name != key}
    raw, values, omitted = _attributes(raw, attributes, used, others, stored(label), on_invalid)
    keys = key_column(raw, column, kinds.get(key))
    if not optional and on_invalid == "error":
        require_keys(raw, column, keys, "give the row a key, or leave it out with `where`.")
    if key_name in (None, key):
        values.pop(key, None)
    if unknown := {*(unscored or ()), *written, *markers} - values.keys():
        name = min(unknown)
        raise LoadError(
            f"{raw.origin.source} loads no attribute `{name}`",
            suggest(name, values, "attributes"),
        )
    roles: dict[str, Role] = {}
    if unscored is not None:
        roles = {name: "unscored" if name in unscored else "attribute" for name in values}
    marks = {name: values[name].is_not_null() for name in written}
    marks |= {name: attribute_column(raw, marker, Kind.BOOLEAN) for name, marker in markers.items()}
    kept = keys.is_not_null()
    label_lists = None
    if labels_column is not None:
        label_lists = attribute_column(raw, labels_column, Kind.SET)
        label_lists = label_lists.cast(Kind.SET.dtype).filter(kept)
    return NodeTable(
        label,
        key_name or key,
        keys.filter(kept),
        filtered(values, kept),
        replace(raw.origin.filter(kept), key_columns=(column,)),
        on_conflict,
        raw.rejects + _empty(raw, column, ~kept),
        refers=optional,
        labels=label_lists,
        roles=roles,
        omitted=filtered(omitted, kept),
        written={name: rows.cast(pl.Boolean).filter(kept) for name, rows in marks.items()},
    )


def edge_table(
    raw: RawTable,
    stored: StoredKinds,
    *,
    type: str,
    source: EndSpec,
    target: EndSpec,
    properties: ColumnChoice,
    kinds: Mapping[str, Kind],
    on_missing: OnMissing,
    on_ambiguous: Literal["error", "skip"] = "error",
    key: Key | None = None,
    on_invalid: OnInvalid = "error",
    optional: bool = False,
) -> EdgeTable:
    """Make a relationship per row. With `optional`, rows that lack an end are skipped."""
    columns, used = [], []
    for _, end_key, *_ in (source, target):
        unsplit = raw
        raw, column = _keyed(raw, end_key)
        optional |= raw.origin is not unsplit.origin  # A list may be empty.
        columns.append(column)
        used.append(column)
        if not isinstance(end_key, str):
            used += map(raw.find, end_key)
    source_label, *_ = source
    target_label, *_ = target
    kinds_stored = stored((type, source_label, target_label))
    raw, values, omitted = _attributes(raw, properties, used, kinds, kinds_stored, on_invalid)
    source_column, target_column = columns
    source_keys, target_keys = key_column(raw, source_column), key_column(raw, target_column)
    if not optional and on_missing != "skip":
        hint = "fill it in, or set on_missing to 'skip'."
        require_keys(raw, source_column, source_keys, hint)
        require_keys(raw, target_column, target_keys, hint)
    kept = source_keys.is_not_null() & target_keys.is_not_null()

    def end(spec: EndSpec, keys: pl.Series) -> End:
        label, end_key, *by = spec
        if source_label == target_label:
            key_name = "id"  # Neither column's name suits a key that both ends share.
        elif isinstance(end_key, str):
            key_name = end_key
        else:
            key_name = "key"
        return End(label, keys if kept.all() else keys.filter(kept), key_name, *by)

    without_source = _empty(raw, source_column, source_keys.is_null())
    without_target = _empty(raw, target_column, source_keys.is_not_null() & ~kept)
    return EdgeTable(
        type,
        end(source, source_keys),
        end(target, target_keys),
        filtered(values, kept),
        replace(
            raw.origin.filter(kept),
            selection=repr([raw.origin.selection, *columns]),
            key_columns=tuple(columns),
        ),
        on_missing,
        rejects=raw.rejects + without_source + without_target,
        on_ambiguous=on_ambiguous,
        omitted=filtered(omitted, kept),
        key=relationship_key(key, values, properties, used, raw.origin.source),
    )


def relationship_key(
    key: Key | None, loaded: Iterable[str], selection: ColumnChoice, ends: Iterable[str], place: str
) -> tuple[str, ...] | None:
    """The properties that the user's `key` means. It may name them, their columns, or the ends."""
    if key is None:
        return None
    columns = selection if isinstance(selection, Mapping) else {}
    aliases = {column: name for name, column in columns.items()} | {name: name for name in loaded}
    folded = {alias.casefold(): name for alias, name in aliases.items()}
    names = []
    parts = [key] if isinstance(key, str) else key
    for wanted in parts:
        if name := aliases.get(wanted) or folded.get(wanted.casefold()):
            names.append(name)
        elif wanted.casefold() not in map(str.casefold, ends):
            raise LoadError(
                f"{place} loads no property `{wanted}` for the `key`",
                suggest(wanted, loaded, "properties"),
            )
    return tuple(dict.fromkeys(names))
