"""Derives columns from a raw table's own, and filters its rows, as a manifest asks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.values.columns import Kind
from cliquescope.core.values.digests import combined, row_digests
from cliquescope.ingest import parsers
from cliquescope.ingest.kinds import attribute_column, key_column
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.specs import Derivation


def shaped(
    raw: RawTable, derive: Mapping[str, Derivation], where: str | None, kinds: Mapping[str, Kind]
) -> RawTable:
    """Add the derived columns, in order, and then keep the rows that meet `where`."""
    for name, how in derive.items():
        try:
            column = _derived(raw, name, how)
            is_joined = bool(how.join) and column.dtype == pl.String  # Its bars make no set.
            raw = replace(
                raw,
                columns=raw.columns | {name: column},
                texts=raw.texts | {name} if is_joined else raw.texts - {name},
            )
        except pl.exceptions.ComputeError as error:
            raise LoadError(
                f"{raw.origin.source}: the pattern of `{name}` is not valid: {_cause(error)}"
            ) from None
    return raw if where is None else _filtered(raw, where, kinds)


def _cause(error: Exception) -> str:
    """Pick the line of a polars error that says what is wrong."""
    message, _, _ = str(error).partition("This error occurred")
    lines = [line for line in message.splitlines() if line.strip()]
    return lines[-1] if "regex" in lines[0] else lines[0]


def _text(raw: RawTable, name: str) -> pl.Series:
    return key_column(raw, raw.find(name)).cast(pl.String)


def composite(raw: RawTable, names: Sequence[str]) -> pl.Series:
    """Join each row's cells by `|`, escaped so that different cells never give the same key."""
    cells = [_text(raw, name).str.replace_all(r"[|\\]", r"\$0") for name in names]
    return pl.select(pl.concat_str(cells, separator="|")).to_series().alias("")


def _matching(raw: RawTable, patterns: list[str]) -> list[str]:
    return [
        column
        for column in raw.columns
        if any(column == pattern or fnmatchcase(column, pattern) for pattern in patterns)
    ]


def _digests(raw: RawTable, names: list[str]) -> pl.Series:
    """Give each row a key that follows from its cells, wherever in the file it stands."""
    cells = {name.casefold(): raw.columns[name] for name in names}
    digests = pl.Series(row_digests(cells, len(raw.origin.numbers)))
    copies = digests.to_frame("digest").select(pl.int_range(pl.len()).over("digest")).to_series()
    keys = combined(digests.to_numpy(), copies.to_numpy()).astype(">i8").tobytes().hex(" ", 8)
    return "r" + pl.Series(
        keys.split(), dtype=pl.String
    )  # A letter keeps it text in a spreadsheet.


def _derived(raw: RawTable, name: str, how: Derivation) -> pl.Series:
    if how.digest:
        return _digests(raw, list(map(raw.find, how.digest)))
    if how.each:
        cells = [_text(raw, column) for column in _matching(raw, how.each) or how.each]
    elif how.join:
        cells = [composite(raw, how.join)]
    else:
        cells = [_text(raw, how.column or name)]
    if how.null:
        cells = [parsers.without(text, text.is_in(how.null)) for text in cells]
    if how.split:
        cells = [parsers.sets(text, how.split).fill_null([]) for text in cells]
    if not (how.each or how.split or how.trim or how.pattern) and how.null:
        return cells[0]
    member = pl.element().str.strip_chars(how.trim).str.strip_chars()
    if how.pattern:
        grouped = len(pl.Series([""]).str.extract_groups(f"({how.pattern})").struct.fields) > 1
        member = member.str.extract(how.pattern, int(grouped)).str.strip_chars()
    lists = pl.select(pl.concat_list(cells)).to_series().alias("")
    lists = lists.list.eval(member.filter(member != ""))
    return lists.list.unique(maintain_order=True) if how.each or how.split else lists.list.first()


def _filtered(raw: RawTable, where: str, kinds: Mapping[str, Kind]) -> RawTable:
    def typed(name: str) -> pl.Series:
        """Read a column for `where`. A list is compared as the text that it was written as."""
        column, trial = raw.find(name), replace(raw, notes=[])
        values = attribute_column(trial, column, kinds.get(name))
        is_list = values.dtype.is_nested() or values.dtype == pl.Object
        if is_list and name not in kinds and not raw.holds_objects:
            return raw.columns[column]
        raw.notes.extend(trial.notes)
        return values

    try:
        names = dict.fromkeys(pl.sql_expr(where).meta.root_names())
        frame = pl.DataFrame({name: typed(name) for name in names})
        # Only with the frame at hand does polars compare a date with '1990-01-01'.
        kept = frame.sql(f"SELECT ({where}\n) FROM self").to_series()
        if kept.dtype != pl.Boolean or len(kept) != len(raw.origin.numbers):
            raise pl.exceptions.ComputeError("it is not true or false for each row")
    except pl.exceptions.PolarsError as error:
        raise LoadError(
            f"{raw.origin.source}: cannot apply `where`: {_cause(error)}",
            "write it as in SQL, like year >= 1990 AND \"home country\" = 'Peru'.",
        ) from None
    kept = kept.fill_null(False)
    raw.notes.append(
        f"{raw.origin.source}: `where` left out {len(kept) - kept.sum():,} of {len(kept):,} rows."
    )
    raw = raw.filter(kept)
    return replace(raw, origin=replace(raw.origin, selection=where))
