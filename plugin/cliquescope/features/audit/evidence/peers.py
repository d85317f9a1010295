"""Pictures a value among those of its peers."""

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process

from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import OptionError
from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.core.values.columns import Kind
from cliquescope.core.values.spelling import texts_of
from cliquescope.detection.columns import Column
from cliquescope.detection.formats import shapes_of
from cliquescope.detection.grounds import Grounds
from cliquescope.detection.suspects import quoted
from cliquescope.features.audit.evidence.fields import field_of, own_column
from cliquescope.features.audit.evidence.pictures import (
    Bar,
    Bars,
    Histogram,
    Mark,
    Role,
    round_ticks,
)
from cliquescope.features.audit.stored import StoredRecords, Table, title_of
from cliquescope.features.review.standing import Finding
from cliquescope.features.review.values import as_value
from cliquescope.outliers.wording import plural

MOST_BARS = 6
_MANY_VALUES = 30
_BINS = 48


def among_peers(
    stored: StoredRecords, table: Table, row: int, finding: Finding, grounds: Grounds | None
) -> Bars | Histogram:
    """Picture a record's value. Its peers are all of its table, or those that `grounds` name."""
    column = own_column(stored, table, finding["property"])
    is_peer, conditions = np.ones(len(column.codes), np.bool_), []
    for operand in grounds.operands if grounds else ():
        field = field_of(stored, table, operand)
        codes = field.codes()
        if codes[row] >= 0:
            is_peer &= codes == codes[row]
            conditions.append(f"{field.title} {quoted(field.column.text(codes[row]))}")
    own = int(column.codes[row])
    peers = column.codes[is_peer if own < 0 else is_peer & (column.codes >= 0)]
    noun = f"{title_of(table)} {'link' if isinstance(table, EdgeSchema) else 'record'}"
    title = f"{column.name} in {plural(len(peers), noun)}"
    title += f" with {' and '.join(conditions)}" if conditions else ""

    counts = np.bincount(peers + 1, minlength=len(column.counts) + 1)
    gaps, counts, suggestion = int(counts[0]), counts[1:], finding["suggestion"]
    if own < 0 and not conditions:
        return Bars(title, [Bar("any value", column.present), Bar(None, gaps, "suspect")])
    roles: dict[int, Role] = {own: "suspect"}
    if suggestion is not None and (code := _code_of(column, suggestion)) is not None:
        roles.setdefault(code, "suggested")
    others = np.argsort(-counts, stable=True)[:MOST_BARS].tolist()
    is_about_writing = (
        finding["kind"] in ("spelling", "format") and column.is_text and not conditions
    )
    is_measured = own >= 0 and column.numbers is not None and np.isfinite(column.numbers[own])
    if is_about_writing and "suggested" in roles.values():
        others, title = _alike(column, own), f"The nearest spellings of {title}"
    elif is_about_writing and len(counts) > _MANY_VALUES:
        return _forms(title, column, own)
    elif is_measured and np.count_nonzero(counts) > MOST_BARS:
        return _histogram(title, column, counts, roles)
    for code in others:
        if counts[code] and len(roles) < MOST_BARS:
            roles.setdefault(code, "")
    return _counted(title, column, np.append(counts, gaps), roles)


def _code_of(column: Column, text: str) -> int | None:
    """Find the code of a value that is given as text, if any record has it."""
    if column.stored.dtype in (pl.Object, pl.Null):
        row = texts_of(column.stored).index_of(text)
    else:
        try:
            row = column.stored.is_in(
                as_value(text, column.name, column.stored).implode()
            ).index_of(True)
        except OptionError:  # A rule of the user's may suggest anything.
            return None
    return None if row is None else int(column.codes[row])


def _alike(column: Column, own: int) -> list[int]:
    texts = texts_of(column.values).to_list()
    found = process.extract(texts[own], texts, scorer=fuzz.ratio, limit=MOST_BARS)
    return [code for _, _, code in found]


def _counted(title: str, column: Column, counts: Int64s, roles: dict[int, Role]) -> Bars:
    """Give a bar to each of some values. The code -1 is for the records that have none."""
    codes = sorted(roles, key=lambda code: -counts[code])
    texts = column.texts(np.array(codes, np.int32))
    bars = [
        Bar(text, int(counts[code]), roles[code]) for text, code in zip(texts, codes, strict=True)
    ]
    others = np.count_nonzero(counts) - np.count_nonzero(counts[codes])
    return Bars(title, bars, f"And {plural(int(others), 'other value')}." if others else "")


def _forms(title: str, column: Column, own: int) -> Bars:
    """Count the ways in which values are written, where few values repeat."""
    forms = shapes_of(column.values, is_numeric=False)
    if (forms == forms[own]).sum() > len(forms) / 2:  # Then its length is what is odd.
        forms += column.values.str.len_chars().cast(pl.String)
    if (forms == forms[own]).sum() > len(forms) / 2:  # As that of the 30th of February is.
        roles: dict[int, Role] = dict.fromkeys(_alike(column, own), "")
        roles[own] = "suspect"
        return _counted(f"The nearest spellings of {title}", column, column.counts, roles)
    values = pl.DataFrame({"form": forms, "text": column.values, "records": column.counts})
    counted = values.group_by("form", maintain_order=True).agg(pl.first("text"), pl.sum("records"))
    own_form = forms[own]
    others = counted.filter(pl.col("form") != own_form).sort("records", descending=True)
    bars = [Bar(f"like {text}", records) for _, text, records in others.head(MOST_BARS - 1).rows()]
    bars.append(
        Bar(f"like {column.text(own)}", counted.filter(form=own_form)["records"][0], "suspect")
    )
    return Bars(f"The forms of {title}", sorted(bars, key=lambda bar: -bar.records))


def _histogram(title: str, column: Column, counts: Int64s, roles: dict[int, Role]) -> Histogram:
    numbers = column.numbers
    assert numbers is not None
    codes = np.flatnonzero((counts > 0) & np.isfinite(numbers))
    lowest, highest = codes[numbers[codes].argmin()], codes[numbers[codes].argmax()]
    low, high = numbers[lowest], numbers[highest]
    # Halves, since the distance between the largest floats is infinite.
    shares = (numbers / 2 - low / 2) / (high / 2 - low / 2 or 1)
    heights = np.histogram(shares[codes], _BINS, (0, 1), weights=counts[codes])[0]
    marks = [
        Mark(shares[code], column.text(code), role)
        for code, role in roles.items()
        if 0 <= shares[code] <= 1
    ]
    ticks = [Mark(0, column.text(lowest)), Mark(1, column.text(highest))]
    if column.kind in (Kind.INTEGER, Kind.FLOAT):
        ticks = round_ticks(float(low), float(high), column.holds_years) or ticks
    return Histogram(title, heights.astype(np.int64).tolist(), ticks, marks)


def among_findings(finding: Finding, of_cause: pl.DataFrame) -> Bars:
    """Picture a row that was not loaded, by how many rows of its cause have each value."""
    counted = of_cause.group_by("value").len().sort("len", "value", descending=[True, False])
    is_own = pl.col("value").eq_missing(finding["value"])
    shown = pl.concat([counted.filter(~is_own).head(MOST_BARS - 1), counted.filter(is_own)])
    bars = [
        Bar(value, records, "suspect" if value == finding["value"] else "")
        for value, records in shown.sort("len", descending=True, maintain_order=True).rows()
    ]
    others = len(counted) - len(bars)
    title = f"{finding['property'] or 'The values'} in {plural(len(of_cause), 'row')} of this cause"
    return Bars(title, bars, f"And {plural(others, 'other value')}." if others else "")
