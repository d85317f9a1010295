"""Finds values that stand for "no value": `unknown`, -1, 9999, 1900-01-01."""

import datetime as dt

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Floats, Int64s
from cliquescope.detection.columns import Column
from cliquescope.detection.suspects import Suspect, Suspects, quoted, rarity, times

_WORDS = (
    r"[\s\-?._*/]*|n[/.]a\.?|#n/a|#(value|ref|num|null|div/0)!|#name\?|\\n|\(?null\)?|undefined"
    r"|unknown|missing|empty|\(blank\)|no data|unspecified|not (available|applicable|known|given"
    r"|specified|provided|set)|0{5,}|000+([ /-]00+)+|999([ /-]999+)+"
)
_UNLESS_AMONG_CODES = "tbd|tba|unk|xxx+"
_ONLY_AMONG_NUMBERS = "na|nan|none|nil"
"""Each of these is also a code, a name or an answer."""
_LONGEST_CODE = 4
_CUSTOM_SHARE = 0.03
"""A word that is more frequent than this is how the table says that there is no value."""
_EPOCH = dt.date(1970, 1, 1)
_DAYS = [
    (dt.date.fromisoformat(day) - _EPOCH).days
    for day in (
        *("0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01"),
        *("1904-01-01", "1970-01-01", "2099-12-31", "2999-12-31", "9999-01-01", "9999-12-31"),
    )
]
"""The first and last days of common databases and spreadsheets, and what people type for them."""
_NINES = [10.0**digits - 1 for digits in range(2, 12)]
_NUMBERS = [*_NINES, *(-nines for nines in _NINES), -9, -1, 2.0**31 - 1, -(2.0**31)]
_FEWEST_OTHER_VALUES = 3
_CLEAR_GAP = 0.1
"""As a share of the other values' range."""
_TELLING = 999
"""Smaller stand-ins, such as -1 and 99, are often meant."""
_SPIKE, _NEARBY = 5, 3
"""A value among the others stands out if it is this many times as frequent as any nearby."""


def placeholders(column: Column) -> Suspects:
    """Judge a column's distinct values."""
    found = _numbers(column, column.numbers) if column.numbers is not None else {}
    return found | _words(column) if column.is_text else found


def may_say_no_value(column: Column) -> Bools:
    """Mark the distinct texts that could be a word for "no value", if they are no code or name."""
    return column.values.str.contains(rf"(?i)^\s*({_WORDS}|{_ONLY_AMONG_NUMBERS})\s*$").to_numpy()


def says_no_value(column: Column) -> Bools:
    """Mark the distinct values that are a word for "no value", however frequent they are."""
    if not column.is_text:
        return np.zeros(len(column.counts), np.bool_)
    words, lengths = [_WORDS], column.values.str.len_chars().to_numpy()
    is_numeric = column.numbers is not None
    if is_numeric or column.counts[lengths <= _LONGEST_CODE].sum() < column.present / 2:
        words.append(_UNLESS_AMONG_CODES)
        if column.counts[column.values.str.contains(r"\d").to_numpy()].sum() > column.present / 2:
            words.append(_ONLY_AMONG_NUMBERS)
    return column.values.str.contains(rf"(?i)^\s*({'|'.join(words)})\s*$").to_numpy()


def _words(column: Column) -> Suspects:
    found = {}
    is_free_text = column.numbers is None and len(column.counts) > column.present / 2
    for code in np.flatnonzero(says_no_value(column)).tolist():
        count = int(column.counts[code])
        reason = f"{quoted(column.text(code))} stands for no value. It occurs {times(count)}"
        # Among titles and free text, one use of such a word may well be meant.
        may_be_meant = count == 1 and is_free_text and column.text(code).isalpha()
        probability = (0.6 if may_be_meant else 0.95) * rarity(count, column.present, _CUSTOM_SHARE)
        found[code] = Suspect(probability, "placeholder", reason)
    return found


def _numbers(column: Column, numbers: Floats) -> Suspects:
    """Find the usual stand-ins among numbers or dates, where they stand out from the rest."""
    found = {}
    if column.values.dtype == pl.Float64:
        for code in np.flatnonzero(~np.isfinite(numbers)).tolist():
            reason = f"{quoted(column.text(code))} is not a finite number"
            found[code] = Suspect(0.8, "placeholder", reason)
    is_usual = np.isin(numbers, _DAYS if column.is_dated else _NUMBERS)
    if not is_usual.any():
        return found
    others = np.flatnonzero(np.isfinite(numbers) & ~is_usual)
    others = others[np.argsort(numbers[others], kind="stable")]
    for code in np.flatnonzero(is_usual).tolist():
        count, value = int(column.counts[code]), quoted(column.text(code))
        if evidence := _standing_out(column, numbers, code, others):
            probability, how = evidence
            reason = f"{value} often stands for no value. It occurs {times(count)}, and {how}"
            found[code] = Suspect(probability, "placeholder", reason)
    return found


def _standing_out(
    column: Column, numbers: Floats, code: int, others: Int64s
) -> tuple[float, str] | None:
    """Say how sure it is that a usual stand-in is one here, and why. `others` are in order."""
    value, count = numbers[code], int(column.counts[code])
    if not len(others):
        return (0.6, "no other value does") if len(numbers) == 1 and count > 1 else None
    is_telling = column.is_dated or abs(value) >= _TELLING
    if not is_telling and len(others) < _FEWEST_OTHER_VALUES:
        return None
    lowest, highest = others[0], others[-1]
    if _lies_apart(value, numbers[lowest], numbers[highest], column.is_dated):
        return 0.92, f"the rest are {column.text(lowest)} to {column.text(highest)}"
    place = int(np.searchsorted(numbers[others], value))
    most = int(column.counts[others[max(place - _NEARBY, 0) : place + _NEARBY]].max())
    share_below = column.counts[others[:place]].sum() / column.counts[others].sum()
    is_outlying = column.is_dated or not 0.01 < share_below < 0.99  # 999 is a usual price.
    if is_telling and is_outlying and count >= _SPIKE * most:
        return 0.85, f"no value near it more than {times(most)}"
    return None


def _lies_apart(value: float, lowest: float, highest: float, is_day: bool) -> bool:
    """Say whether a value is clearly outside a range."""
    if not is_day and (value < 0 <= lowest or 0 < 2 * value < lowest):
        return True
    margin = _CLEAR_GAP * (highest - lowest or abs(highest))
    return not lowest - margin <= value <= highest + margin
