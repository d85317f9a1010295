"""Derives columns from a sheet's own, and filters its rows, as a manifest asks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import polars as pl

from cliquescope.graph.columns import Kind
from cliquescope.graph.errors import LoadError
from cliquescope.ingest import spellings
from cliquescope.ingest.kinds import attribute_column, key_column
from cliquescope.ingest.sheet import Sheet
from cliquescope.ingest.specs import Derivation


def shaped(
    sheet: Sheet, derive: Mapping[str, Derivation], where: str | None, kinds: Mapping[str, Kind]
) -> Sheet:
    for name, how in derive.items():
        try:
            column = _derived(sheet, name, how)
            is_joined = bool(how.join) and column.dtype == pl.String  # Its bars make no set.
            sheet = replace(
                sheet,
                columns=sheet.columns | {name: column},
                texts=sheet.texts | {name} if is_joined else sheet.texts - {name},
            )
        except pl.exceptions.ComputeError as error:
            raise LoadError(
                f"{sheet.origin.source}: the pattern of `{name}` is not valid: {_cause(error)}"
            ) from None
    return sheet if where is None else _filtered(sheet, where, kinds)


def _cause(error: Exception) -> str:
    lines = [
        each for each in str(error).split("This error occurred")[0].splitlines() if each.strip()
    ]
    return lines[-1] if "regex" in lines[0] else lines[0]


def _text(sheet: Sheet, name: str) -> pl.Series:
    return key_column(sheet, sheet.find(name)).cast(pl.String)


def composite(sheet: Sheet, names: Sequence[str]) -> pl.Series:
    """The cells joined by `|`, escaped so that different cells never give the same key."""
    cells = [_text(sheet, name).str.replace_all(r"[|\\]", r"\$0") for name in names]
    return pl.select(pl.concat_str(cells, separator="|")).to_series().alias("")


def _derived(sheet: Sheet, name: str, how: Derivation) -> pl.Series:
    if how.each:
        matching = [
            each
            for each in sheet.columns
            if any(each == own or fnmatchcase(each, own) for own in how.each)
        ]
        cells = [_text(sheet, each) for each in matching or how.each]
    else:
        cells = [_text(sheet, how.column or name) if not how.join else composite(sheet, how.join)]
    if how.split:
        cells = [spellings.sets(each, how.split).fill_null([]) for each in cells]
    member = pl.element().str.strip_chars(how.trim).str.strip_chars()
    if how.pattern:
        grouped = len(pl.Series([""]).str.extract_groups(f"({how.pattern})").struct.fields) > 1
        member = member.str.extract(how.pattern, int(grouped)).str.strip_chars()
    lists = (
        pl.select(pl.concat_list(cells))
        .to_series()
        .alias("")
        .list.eval(member.filter(member != ""))
    )
    return lists.list.unique(maintain_order=True) if how.each or how.split else lists.list.first()


def _filtered(sheet: Sheet, where: str, kinds: Mapping[str, Kind]) -> Sheet:
    def typed(name: str) -> pl.Series:
        """A list is compared as the text that it was written as."""
        column, trial = sheet.find(name), replace(sheet, notes=[])
        values = attribute_column(trial, column, kinds.get(name))
        is_list = values.dtype.is_nested() or values.dtype == pl.Object
        if is_list and name not in kinds and not sheet.is_loose:
            return sheet.columns[column]
        sheet.notes.extend(trial.notes)
        return values

    try:
        names = dict.fromkeys(pl.sql_expr(where).meta.root_names())
        frame = pl.DataFrame({name: typed(name) for name in names})
        # Only with the frame at hand does polars compare a date with '1990-01-01'.
        kept = frame.sql(f"SELECT ({where}\n) FROM self").to_series()
        if kept.dtype != pl.Boolean or len(kept) != len(sheet.origin.numbers):
            raise pl.exceptions.ComputeError("it is not true or false for each row")
    except pl.exceptions.PolarsError as error:
        raise LoadError(
            f"{sheet.origin.source}: cannot apply `where`: {_cause(error)}",
            "write it as in SQL, like year >= 1990 AND \"home country\" = 'Peru'.",
        ) from None
    kept = kept.fill_null(False)
    sheet.notes.append(
        f"{sheet.origin.source}: `where` left out {len(kept) - kept.sum():,} of {len(kept):,} rows."
    )
    sheet = sheet.filter(kept)
    return replace(sheet, origin=replace(sheet.origin, selection=where))
