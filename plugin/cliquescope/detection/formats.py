"""Finds texts that are written unlike the rest of their column.

Codes, amounts and times are judged by their shape: the runs of letters, digits and signs. Names
and prose have no fixed shape, so they are judged only by marks that words seldom have.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA

from cliquescope.core.arrays import Bools, Int64s
from cliquescope.core.values.columns import Kind, split_by_kind
from cliquescope.detection.columns import Column
from cliquescope.detection.suspects import (
    LEAST_PROBABILITY,
    Suspect,
    Suspects,
    quoted,
    rarity,
    strongest,
)

_STRAY_SIGNS = r"[*?#_|\\^~=<>{}\[\]$%@]"
_USUAL_COVER = 0.9
"""The usual shapes are the most frequent ones that make up this share of a column."""
_MOST_USUAL_SHAPES = 4
_SHAPE_SHARE, _ALL_SHAPES_SHARE = 0.015, 0.08
"""The share at which one odd shape is as likely a custom as an error, and the same for all."""
_CODE_RATIO = 50
"""A stray code is this many times rarer than any usual one."""
_FIXED_LENGTH_SHARE, _FEWEST_CODES = 0.95, 30


class _Mark(NamedTuple):
    """Something that a text can have, and that is suspect where few have it."""

    pattern: str
    description: str
    belief: float
    """The probability of an error, if only one text has it."""
    custom_share: float
    """The share of texts at which that is halved."""
    repair: tuple[str, str] | None = None
    """A pattern and its replacement."""


_MARKS = (
    _Mark(r"\u{fffd}|[ÃÂ][\u{80}-\u{bf}]|â€", "letters from a wrong encoding", 0.95, 0.5),
    _Mark(r"&(nbsp|amp;|quot;|lt;|gt;|#\d+;)", "a piece of HTML", 0.9, 0.1),
    _Mark(r"[\x00-\x08\x0b\x0e-\x1f\u{200b}\u{feff}]", "an invisible character", 0.9, 0.1),
    _Mark(r"^\s|\s$", "a space at one end", 0.85, 0.05, (r"^\s+|\s+$", "")),
    _Mark(r"\S  +\S", "several spaces in a row", 0.6, 0.01, (" +", " ")),
)
_MARKS_IN_WORDS = (
    _Mark(r"''|\"\"|,,", "a doubled sign", 0.85, 0.03, (r"(['\",])\1+", r"\1")),
    _Mark(_STRAY_SIGNS, "a stray sign", 0.7, 0.005, (rf"\W*{_STRAY_SIGNS}\W*", "")),
    _Mark(r"\p{Ll}\d+\p{Ll}", "a digit within a word", 0.7, 0.01),
    _Mark(r"^\P{L}*\d\P{L}*$", "no letter", 0.7, 0.002),
    _Mark(r"^\P{Ll}*\p{Lu}{5}\P{Ll}*$", "only capitals", 0.55, 0.002),
    _Mark(r"^\p{Ll}{3}\P{Lu}*$", "no capital", 0.6, 0.002),
)


def odd_formats(texts: pl.Series, counts: Int64s, is_numeric: bool = False) -> Suspects:
    """Judge distinct texts. A count of 0 leaves one out."""
    total = int(counts.sum())
    if not total:
        return {}
    has_digits = counts[texts.str.contains(r"\d").to_numpy()].sum() > total / 2
    marks = _MARKS if has_digits else _MARKS + _MARKS_IN_WORDS
    findings = [_marked(texts, counts, mark) for mark in marks]
    findings.append(_stray_codes(texts, counts))
    if has_digits:
        findings += _odd_shapes(texts, counts, is_numeric)
    return strongest(findings)


def _codes(is_odd: Bools | pl.Series, counts: Int64s) -> list[int]:
    return [int(code) for code in np.flatnonzero(np.asarray(is_odd) & (counts > 0))]


def _marked(texts: pl.Series, counts: Int64s, mark: _Mark) -> Suspects:
    codes = _codes(texts.str.contains(mark.pattern), counts)
    marked, total = int(counts[codes].sum()), int(counts.sum())
    probability = mark.belief * rarity(marked, total, mark.custom_share)
    if not codes or probability < LEAST_PROBABILITY:
        return {}
    found = {}
    for code, text in zip(codes, texts.gather(codes), strict=True):
        reason = f"{quoted(text)} has {mark.description}, "
        reason += f"unlike {total - marked:,} of the {total:,} values"
        repaired = re.sub(*mark.repair, text) if mark.repair else None
        found[code] = Suspect(probability, "format", reason, repaired or None)
    return found


def _stray_codes(texts: pl.Series, counts: Int64s) -> Suspects:
    """Find rare texts that are an edit from one of a few short codes, however many there are."""
    total = int(counts.sum())
    is_usual = counts >= max(total / 50, _CODE_RATIO)
    usual, strays = np.flatnonzero(is_usual), _codes(~is_usual, counts)
    if not len(usual) or not strays or (texts.gather(usual).str.len_chars() > 3).any():
        return {}
    if counts[strays].max() * _CODE_RATIO > counts[usual].min():
        return {}  # The codes tail off, so rare ones are to be expected.
    stray = int(counts[strays].sum())
    listed = ", ".join(map(quoted, texts.gather(usual[np.argsort(-counts[usual])][:3])))
    reason = f"{total - stray:,} of the {total:,} values are among {len(usual)} codes like {listed}"
    probability = 0.65 * rarity(stray, total, 2 * _SHAPE_SHARE)
    return {
        code: Suspect(probability, "format", f"{quoted(texts[code])} is rare. {reason}")
        for code in strays
        if counts[code] <= 2 + np.sqrt(len(strays))
        and any(OSA.distance(texts[code], known) == 1 for known in texts.gather(usual))
    }


def shapes_of(texts: pl.Series, is_numeric: bool) -> pl.Series:
    """Write a word or several as `a`, and a run of digits as `9`.

    >>> shapes_of(pl.Series(["12 O'Neil St", "7:10", "-2.5"]), is_numeric=False).to_list()
    ['9 a', '9:9', '-9.9']
    """
    if is_numeric:
        texts = texts.str.replace(r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$", "9")
    words = r"\p{L}[\p{L}\p{M}]*([ '’.,&/_-]{1,2}\p{L}[\p{L}\p{M}]*)*"  # noqa: RUF001
    return texts.str.replace_all(words, "a").str.replace_all(r"\d+", "9")


def _odd_shapes(texts: pl.Series, counts: Int64s, is_numeric: bool) -> Iterator[Suspects]:
    shapes = (shapes_of(texts, is_numeric).rank("dense") - 1).cast(pl.Int64).to_numpy()
    sizes, total = np.bincount(shapes, counts).astype(np.int64), int(counts.sum())
    by_size = np.argsort(-sizes, kind="stable")
    usual = by_size[: np.searchsorted(np.cumsum(sizes[by_size]), _USUAL_COVER * total) + 1]
    if len(usual) > _MOST_USUAL_SHAPES:
        return
    is_commonest = shapes == usual[0]
    example = quoted(texts[int((counts * is_commonest).argmax())])
    unusual = total - int(sizes[usual].sum())
    probabilities = 0.92 * rarity(sizes, total, _SHAPE_SHARE)
    probabilities *= rarity(unusual, total, _ALL_SHAPES_SHARE) / (1 + (len(usual) - 1) ** 2 / 10)
    probabilities[usual] = 0
    found = {}
    for code in _codes(probabilities[shapes] >= LEAST_PROBABILITY, counts):
        reason = f"{quoted(texts[code])} has a form that {sizes[shapes[code]]:,} of the {total:,} "
        reason += f"values have, where {sizes[usual[0]]:,} are like {example}"
        found[code] = Suspect(float(probabilities[shapes[code]]), "format", reason)
    yield found
    yield _with_units(texts, counts, is_commonest)
    yield _odd_lengths(texts, counts * is_commonest)


def _with_units(texts: pl.Series, counts: Int64s, is_commonest: Bools) -> Suspects:
    """Find numbers with a unit or sign attached, in a column that mostly has them bare."""
    frame = pl.DataFrame({"text": texts, "count": counts}).with_row_index("code")
    parts = pl.col("text").str.extract_groups(r"^([^\d.+-]*)(-?\d[\d.,]*)(\D*)$").struct
    frame = frame.with_columns(before=parts[0], number=parts[1], after=parts[2])
    bare = frame.filter(pl.Series(is_commonest) & (pl.col("number") == pl.col("text")))
    plain = int(bare["count"].sum())
    if plain < counts.sum() / 2:
        return {}
    is_known = pl.col("number").is_in(bare["text"].implode())
    attached = frame.filter(pl.col("number") != pl.col("text"), pl.col("count") > 0).filter(
        is_known.mean().over("before", "after") > 0.5, pl.len().over("before", "after") >= 3
    )
    reason = f"has more than a number, where {plain:,} values have only that"
    return {
        code: Suspect(0.7, "format", f"{quoted(text)} {reason}", number)
        for code, text, number in attached.select("code", "text", "number").rows()
    }


def _odd_lengths(texts: pl.Series, counts: Int64s) -> Suspects:
    """Find codes that are shorter or longer than the one length that nearly all have."""
    lengths = texts.str.len_chars().cast(pl.Int64).to_numpy()
    sizes, total = np.bincount(lengths, counts).astype(np.int64), int(counts.sum())
    usual = int(sizes.argmax())
    is_fixed = usual >= 4 and sizes[usual] >= _FIXED_LENGTH_SHARE * total
    if not is_fixed or np.count_nonzero(counts[lengths == usual]) < _FEWEST_CODES:
        return {}
    probability = 0.7 * rarity(total - int(sizes[usual]), total, 2 * _SHAPE_SHARE)
    reason = f"characters, where {sizes[usual]:,} values of its form have {usual}"
    return {
        code: Suspect(probability, "format", f"{quoted(texts[code])} has {lengths[code]} {reason}")
        for code in _codes(lengths != usual, counts)
    }


def impossible_dates(column: Column) -> Suspects:
    """Judge the distinct texts with digits that are no date, in a column of dates."""
    if not (column.is_text and column.is_dated and column.numbers is not None):
        return {}
    has_digits = column.values.str.contains(r"\d").to_numpy()
    codes = _codes(np.isnan(column.numbers) & has_digits, column.counts)
    odd = int(column.counts[codes].sum())
    probability = 0.95 * rarity(odd, column.present, _ALL_SHAPES_SHARE)
    reason = "is no date, as the other values write one"
    return {
        code: Suspect(probability, "format", f"{quoted(column.text(code))} {reason}")
        for code in codes
    }


def odd_kinds(column: Column) -> Suspects:
    """Judge the rows of a column of several kinds, such as the text '12' among numbers."""
    if column.kind is not Kind.OTHER:
        return {}
    rows_of: dict[str, list[int]] = {}
    for kind, rows, _ in split_by_kind(column.stored):
        name = "number" if kind in (Kind.INTEGER, Kind.FLOAT) else str(kind)
        rows_of.setdefault(name, []).extend(rows.tolist())
    usual = max(sorted(rows_of), key=lambda name: len(rows_of[name]))
    most = len(rows_of.pop(usual))
    found: Suspects = {}
    for name, odd_rows in rows_of.items():
        reason = f"The value is of the kind {name}, where {most:,} are of the kind {usual}"
        probability = 0.9 * rarity(len(odd_rows), column.present, _ALL_SHAPES_SHARE)
        found |= dict.fromkeys(odd_rows, Suspect(probability, "format", reason))
    return found
