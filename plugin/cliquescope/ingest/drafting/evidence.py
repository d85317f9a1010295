"""Weighs whether a column's values are another's keys by design or by chance."""

from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.ingest.drafting.columns import Column

_IF_A_KEY = 0.95
"""The chance that a foreign key's value is known, in data that has faults."""
_WINDOW = 25
"""How many integers on each side of a value tell how dense the keys are there."""
_LEAST_CHANCE = 0.001
_LEAST_SPAN = 0.8


class Overlap(NamedTuple):
    rows: float
    """The share of the column's filled rows that have a key."""
    values: float
    """The same for its distinct values."""
    known: int
    """How many distinct values are keys."""


def may_overlap(column: Column, keys: Column) -> bool:
    """Say quickly whether over a tenth of a column's values are keys."""
    return len(keys.members.intersection(column.examples)) > len(column.examples) / 10


def overlap(column: Column, keys: Column) -> Overlap:
    """Measure how much of a column is among some keys. Placeholders count only if they are."""
    counts = column.counts.with_columns(is_key=pl.col("value").is_in(keys.distinct.implode()))
    counts = counts.filter(pl.col("is_key") | ~pl.col("value").is_in(column.placeholders))
    known = counts.filter("is_key")
    rows = int(known["count"].sum()) / max(int(counts["count"].sum()), 1)
    return Overlap(rows, len(known) / max(len(counts), 1), len(known))


def log_odds(column: Column, keys: Column) -> float:
    """Say how much likelier a column's values are if it refers to the keys than by chance."""
    values = pl.Series(column.examples)
    is_key = values.is_in(keys.distinct.implode()).to_numpy()
    chance_of = _chance_of_integers if keys.is_integer else _chance_of_texts
    chances = chance_of(values, keys.distinct).clip(_LEAST_CHANCE, _IF_A_KEY)
    ratios = np.where(is_key, _IF_A_KEY / chances, (1 - _IF_A_KEY) / (1 - chances))
    return float(np.log(ratios).sum())


def _integers(texts: pl.Series) -> np.ndarray:
    return texts.cast(pl.Int64, strict=False).fill_null(0).to_numpy()


def _chance_of_integers(texts: pl.Series, key_texts: pl.Series) -> np.ndarray:
    """Give the density of the keys around each value. Ids that count up leave no surprise."""
    keys = np.sort(_integers(key_texts))
    step = max(int(np.gcd.reduce(np.diff(keys))), 1) if len(keys) > 1 else 1
    values = _integers(texts)
    below = np.searchsorted(keys, values) - np.searchsorted(keys, values - _WINDOW * step)
    above = np.searchsorted(keys, values + _WINDOW * step, "right")
    above -= np.searchsorted(keys, values, "right")
    return np.asarray(np.maximum(below, above) / _WINDOW)


def _chance_of_texts(texts: pl.Series, keys: pl.Series) -> np.ndarray:
    """Give the share of all texts of each value's length that are keys."""
    alphabet = len(set("".join(keys.head(1000))))
    lengths = texts.str.len_chars().to_numpy()
    counts = np.bincount(keys.str.len_chars().to_numpy(), minlength=lengths.max(initial=0) + 1)
    return np.asarray(counts[lengths] / float(alphabet) ** np.minimum(lengths, 20))


def spans(column: Column, keys: Column) -> bool:
    """Say whether a column's integers are spread over nearly the whole range of the keys."""
    ours, theirs = _integers(column.distinct), _integers(keys.distinct)
    return bool(np.ptp(ours) >= _LEAST_SPAN * np.ptp(theirs))
