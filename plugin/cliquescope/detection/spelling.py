"""Finds rare texts that are a slip away from a frequent one: `Britsh`, `british`, `British `.

Right values can be close too, as Iran and Iraq are. How often that happens in a column is measured
among values of like frequency, and only the close pairs beyond that rate are taken for typos.
A typo is likelier beside a very frequent value, since that was typed more often.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from cliquescope.core.arrays import Int64s, run_starts
from cliquescope.detection.suspects import (
    LEAST_PROBABILITY,
    Suspect,
    Suspects,
    quoted,
    rarity,
    times,
)

_ESTABLISHED = 3
"""A text that occurs this often can be what was meant."""
_MUCH_RARER = 8
_FEWEST_TARGETS = 1000
_CENTRALITY = 3
"""Frequent texts have about this many times more right texts close to them than rare ones do."""
_MOST_COMPARISONS = 30_000_000
_LONGEST_CODE, _FREQUENT_CODE, _MOST_NEW_CODES = 5, 50, 6
LONGEST_TEXT = 300
_MOST_EDITS = 3
"""A text may have one for every three characters, up to this many."""
_VOWEL = re.compile("[aeiouyà-æè-ïò-öø-ü]")
_DOUBLED = re.compile(r"(.)\1+")
_WORD, _DIGITS = re.compile(r"[^\W\d_]+"), re.compile(r"\d+")


class _Slip(NamedTuple):
    """A size of difference, with what is believed about it before a column is seen."""

    among_right_values: float
    """The share of right values that are this close to another."""
    typos_per_column: float


_SLIP_OF_THE_FINGERS = _Slip(0.003, 0.5)
"""A letter that is doubled, swapped with the next, or dropped from within a long word."""
_ONE_EDIT = _Slip(0.015, 0.5)
_ONE_EDIT_AS_IN_NAMES = _Slip(0.05, 0.15)
"""Another vowel or last letter, as in Miller and Muller, or Brown and Browne."""
_ONE_EDIT_IN_A_SHORT_WORD = _Slip(0.15, 0.15)
_ONE_EDIT_IN_A_CODE = _Slip(0.4, 0.03)
_TWO_EDITS = _Slip(0.04, 0.03)
_MORE_EDITS = _Slip(0.1, 0.003)
_USUAL_RECORDS = 500
"""A column with fewer has fewer typos, and one with more has up to four times as many."""
_PRIOR_VALUES, _USUAL_VALUES = 10, 20
"""Those beliefs weigh as much as this many values seen, in a column with this many."""


class _Pair(NamedTuple):
    rare: int
    frequent: int
    slip: _Slip


def folded(text: pl.Expr) -> pl.Expr:
    """Strip text of its case, accents, spaces and signs.

    >>> pl.select(folded(pl.lit(pl.Series(["São Paulo ", "A-", "1.500"])))).to_series().to_list()
    ['saopaulo', 'a-', '1#500']
    """
    lower = text.str.normalize("NFKD").str.to_lowercase()
    # Signs matter between digits and in short codes: 1.5 is not 15, nor is A- the grade A.
    signs = r"[^\p{L}\d+#<>=%$€£]"
    loose = lower.str.replace_all(r"(\d)[.,:/-](\d)", "$1#$2").str.replace(r"^-(\d)", "#$1")
    loose = loose.str.replace_all(signs, "")
    return pl.when(loose.str.len_chars() >= 4).then(loose).otherwise(lower.str.strip_chars())


def variants(texts: pl.Series, counts: Int64s) -> Suspects:
    """Judge distinct texts that differ from another only in case, accents, spaces or signs."""
    if counts.max(initial=0) < 2:
        return {}
    frame = pl.DataFrame({"text": texts, "count": counts}).with_row_index("code")
    frame = frame.with_columns(core=folded(pl.col("text"))).filter(pl.col("core").is_duplicated())
    frame = frame.sort("count", descending=True, maintain_order=True).with_columns(
        usual=pl.col("text").first().over("core"), most=pl.col("count").first().over("core")
    )
    found = {}
    for code, text, count, _, usual, most in frame.filter(pl.col("count") < pl.col("most")).rows():
        probability = 0.93 * rarity(count, most, half=0.2)
        found[code] = Suspect(probability, "format", _reason(text, count, usual, most), usual)
    return found


def misspellings(texts: pl.Series, counts: Int64s) -> Suspects:
    """Judge distinct texts. Digits are set aside, so `65 pagse` is held against all `pages`."""
    frame = pl.DataFrame({"text": texts, "count": counts}).with_row_index("code")
    frame = frame.filter(pl.col("text").str.len_chars().is_between(3, LONGEST_TEXT))
    wordings = (
        frame.group_by(wording=pl.col("text").str.replace_all(r"\d+", "0"))
        .agg("code", pl.col("count").sum())
        .filter(pl.col("wording").str.contains(r"\p{L}"))
        .sort("count", "wording", descending=[True, False])
    )
    names, sizes = wordings["wording"].to_list(), wordings["count"].to_numpy()
    found: Suspects = {}
    for pair, probability in _judged(_close_pairs(names, _target_count(sizes)), sizes):
        if probability < LEAST_PROBABILITY:
            continue
        meant = wordings["code"][pair.frequent]
        for code in wordings["code"][pair.rare]:
            if code in found and found[code].probability >= probability:
                continue
            text = texts[code]
            usual = texts[meant[0]] if len(meant) == 1 else _with_digits(names[pair.frequent], text)
            if len(meant) == 1 and _DIGITS.findall(usual) != _DIGITS.findall(text):
                continue
            shown = usual if len(meant) == 1 else names[pair.frequent].replace("0", "…")
            reason = _reason(text, int(counts[code]), shown, int(sizes[pair.frequent]))
            found[code] = Suspect(probability, "spelling", reason, usual)
    return found


def mistyped_codes(texts: pl.Series, counts: Int64s) -> Suspects:
    """Judge the texts that occur once and are an edit from a short, very frequent code.

    Any two short codes are close, so this counts only where next to no other text is new.
    """
    once = np.flatnonzero(counts == 1)
    if len(once) > _MOST_NEW_CODES:
        return {}
    is_code = (texts.str.len_chars() <= _LONGEST_CODE) & ~texts.str.contains(r"\p{Lu}\p{Ll}{3}")
    codes = np.flatnonzero(is_code.to_numpy() & (counts >= _FREQUENT_CODE))
    codes = codes[np.argsort(-counts[codes], kind="stable")]
    names, found = texts.gather(codes).to_list(), {}
    for code, text in zip(once.tolist(), texts.gather(once), strict=True):
        close = [
            (name, int(most))
            for name, most in zip(names, counts[codes], strict=True)
            if OSA.distance(text, name) == 1 and _DIGITS.sub("", text) != _DIGITS.sub("", name)
        ]
        if close:
            (usual, most), *rivals = close
            is_clear = all(most >= _MUCH_RARER * count for _, count in rivals)
            probability = 0.8 / len(once) ** 0.25
            reason = _reason(text, 1, usual, most)
            found[code] = Suspect(probability, "spelling", reason, usual if is_clear else None)
    return found


def _reason(text: str, count: int, usual: str, most: int) -> str:
    return f"{quoted(text)} occurs {times(count)} and {quoted(usual)} {times(most)}"


def _with_digits(wording: str, text: str) -> str:
    """Put the numbers of a text into a wording that has as many."""
    numbers = iter(_DIGITS.findall(text))
    return _DIGITS.sub(lambda _: next(numbers), wording)


def _target_count(sizes: Int64s) -> int:
    """Decide how many of the most frequent texts all others are compared with."""
    if not len(sizes) or sizes[0] < _ESTABLISHED:
        return 0
    wanted = max(int((sizes >= _ESTABLISHED).sum()), _FEWEST_TARGETS)
    return max(min(wanted, len(sizes), _MOST_COMPARISONS // len(sizes)), 1)


def _close_pairs(names: list[str], targets: int) -> list[_Pair]:
    """Pair texts with the more frequent ones that are close. They come in falling frequency."""
    if not targets:
        return []
    matcher = process.Matcher(names[:targets], scorer=OSA.distance)
    most_edits = np.clip([len(name) // 3 for name in names], 1, _MOST_EDITS)
    pairs = []
    for limit in range(1, _MOST_EDITS + 1):
        asked = np.flatnonzero(most_edits == limit)
        offsets, matches, edits = matcher.within([names[at] for at in asked], score_cutoff=limit)
        found = np.column_stack([np.repeat(asked, np.diff(offsets)), edits, matches])
        found = found[found[:, 0] > found[:, 2]].astype(np.int64)
        found = found[np.lexsort(found.T[::-1])]
        # Only the closest match counts, which bounds the work in a column of similar codes.
        for rare, count, frequent in found[run_starts(found[:, 0])].tolist():
            if slip := _slip(names[rare], names[frequent], count):
                pairs.append(_Pair(rare, frequent, slip))
    return pairs


def _slip(text: str, meant: str, edits: int) -> _Slip | None:
    """Size up a difference. It is no slip if it is a word or two letters, as in `Type A`."""
    changed = sum(map(len, set(_WORD.findall(meant)) - set(_WORD.findall(text))))
    if changed < 3 * edits - 1 or changed < 3 or text.count("0") != meant.count("0"):
        return None
    if edits == 1 and _is_slip_of_the_fingers(text, meant, changed):
        return _SLIP_OF_THE_FINGERS
    if edits == 1 and (changed >= 5 or len(meant) >= 12):
        has_other_vowel = len(text) == len(meant) and _VOWEL.sub("", text) == _VOWEL.sub("", meant)
        has_other_end = text.startswith(meant[:-1]) and not text.endswith(meant[-1])
        is_name = meant.istitle() and (has_other_vowel or has_other_end)
        return _ONE_EDIT_AS_IN_NAMES if is_name else _ONE_EDIT
    if edits == 1:
        return (
            _ONE_EDIT_IN_A_CODE if meant.isupper() and changed == 3 else _ONE_EDIT_IN_A_SHORT_WORD
        )
    return _TWO_EDITS if edits == 2 else _MORE_EDITS


def _is_slip_of_the_fingers(text: str, meant: str, word_length: int) -> bool:
    """Classify one edit in a word of some length."""
    if len(text) > len(meant):
        return _DOUBLED.sub(r"\1", text) == _DOUBLED.sub(r"\1", meant)
    if len(text) == len(meant):
        return word_length >= 4 and sorted(text) == sorted(meant)
    return word_length >= 6 and text[0] == meant[0] and text[-1] == meant[-1]


def _judged(pairs: list[_Pair], sizes: Int64s) -> Iterator[tuple[_Pair, float]]:
    """Give each pair with a much rarer text the probability that this is a typo."""
    suspects: list[_Pair] = []
    others: list[_Pair] = []
    for pair in pairs:
        count, most = sizes[pair.rare], sizes[pair.frequent]
        is_suspect = most >= _ESTABLISHED and (count == 1 or count * _MUCH_RARER <= most)
        (suspects if is_suspect else others).append(pair)
    if not suspects:
        return
    right = _RightTexts(sizes, suspects, others)
    of_slip = Counter(pair.slip for pair in suspects)
    of_text = Counter(pair.frequent for pair in suspects)
    for pair in suspects:
        # The column's typos are the other close pairs that chance clearly does not explain.
        by_chance = right.close_in_column(pair.slip)
        typos = max(of_slip[pair.slip] - 2 - 2 * (by_chance + np.sqrt(by_chance)), 0)
        typos += pair.slip.typos_per_column * min(np.sqrt(right.records / _USUAL_RECORDS), 4)
        odds = typos * sizes[pair.frequent] / right.records / right.close_to(pair)
        # One typo is seldom made twice, unless the text has many.
        variety = max(of_text[pair.frequent] * min(typos / of_slip[pair.slip], 1), 1)
        odds /= (1 + (sizes[pair.rare] - 1) / variety**2) ** 3
        yield pair, float(0.98 * odds / (1 + odds))


class _RightTexts:
    """The texts that are not in doubt, which show how often right ones are close by chance."""

    def __init__(self, sizes: Int64s, suspects: list[_Pair], others: list[_Pair]) -> None:
        is_right = np.ones(len(sizes), np.bool_)
        is_right[[pair.rare for pair in suspects]] = False
        is_established = is_right & (sizes >= _ESTABLISHED)
        self.records = int(sizes[is_established].sum())
        self._established, self._rare = int(is_established.sum()), int((~is_established).sum())
        self._comparisons = int(np.minimum(np.arange(is_right.sum()), _target_count(sizes)).sum())
        close = [pair for pair in others if is_right[pair.frequent]]
        self._of_slip = Counter(pair.slip for pair in close)
        self._crowding = Counter(text for pair in close for text in (pair.rare, pair.frequent))
        self._mean_crowding = self._crowding.total() / int(is_right.sum())

    def close_in_column(self, slip: _Slip) -> float:
        """Estimate how many rare, right texts are a slip away from an established one."""
        close = _CENTRALITY * self._of_slip[slip] + _PRIOR_VALUES * slip.among_right_values
        compared = self._comparisons + _PRIOR_VALUES * max(self._established, _USUAL_VALUES)
        return self._rare * self._established * close / compared

    def close_to(self, pair: _Pair) -> float:
        """Estimate the same for one text. A text with close right ones has more of them."""
        crowding = 1 + _CENTRALITY * self._crowding[pair.frequent]
        share = crowding / (1 + _CENTRALITY * self._mean_crowding) / self._established
        return self.close_in_column(pair.slip) * share
