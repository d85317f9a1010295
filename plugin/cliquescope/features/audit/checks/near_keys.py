"""Finds the node that an unknown key was probably meant to name."""

from collections import Counter
from functools import cached_property

import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.core.values.spelling import texts_of
from cliquescope.features.audit.stored import StoredRecords

_MOST_COMPARISONS = 20_000_000
_PROBED = 200
_MOST_CROWDED = 0.1
"""If a greater share of the keys are a slip away from another, a near key says nothing."""
_SHORTEST_MISSPELT = 5


def _plain(text: str) -> str:
    """Strip a key of case, punctuation and leading zeros."""
    return "".join(filter(str.isalnum, text.casefold().removesuffix(".0"))).lstrip("0")


class NearKeys:
    """Suggests keys for the unknown ones at one end of a relationship table."""

    def __init__(
        self, stored: StoredRecords, name: tuple[str, str, str], end: int, unknown: pl.Series
    ) -> None:
        self._stored, self._table, self._end = stored, stored.table(name), end
        self._texts = [
            texts_of(stored.keys(label)) if stored.table(label) else pl.Series(dtype=pl.String)
            for label in name[1:]
        ]
        self._keys: list[str] = self._texts[end].drop_nulls().to_list()
        self._may_compare = unknown.n_unique() * len(self._keys) <= _MOST_COMPARISONS
        self._spelt: dict[str, str | None] = {}

    def suggestion(self, keys: tuple[str, ...]) -> str | None:
        """Suggest a key for a row with these ends."""
        unknown = keys[self._end]
        if unknown is None:
            return None
        if unknown not in self._spelt:
            self._spelt[unknown] = self._variant(unknown) or self._misspelling(unknown)
        return self._spelt[unknown] or self._by_other_links(unknown, keys[1 - self._end])

    @cached_property
    def _by_plain_form(self) -> dict[str, list[str]]:
        forms: dict[str, list[str]] = {}
        for key in self._keys:
            forms.setdefault(_plain(key), []).append(key)
        return forms

    def _variant(self, unknown: str) -> str | None:
        variants = self._by_plain_form.get(_plain(unknown), [])
        return (
            variants[0]
            if len(variants) == 1 and variants != [unknown] and _plain(unknown)
            else None
        )

    def _within_a_slip(self, text: str) -> list[str]:
        found = process.extract(text, self._keys, scorer=OSA.distance, score_cutoff=1, limit=3)
        return [key for key, distance, _ in found if distance]

    @cached_property
    def _is_crowded(self) -> bool:
        probed = self._keys[:: len(self._keys) // _PROBED + 1]
        return sum(bool(self._within_a_slip(key)) for key in probed) > _MOST_CROWDED * len(probed)

    def _misspelling(self, unknown: str) -> str | None:
        if len(unknown) < _SHORTEST_MISSPELT or not self._may_compare or self._is_crowded:
            return None
        near = self._within_a_slip(unknown)
        return near[0] if len(near) == 1 else None

    def _by_other_links(self, unknown: str, other_key: str) -> str | None:
        """For a composite key, take one part from most of the other end's links."""
        parts, table = unknown.split("|"), self._table
        if len(parts) < 2 or not self._may_compare or not isinstance(table, EdgeSchema):
            return None
        ends, other = self._stored.ends(table), self._texts[1 - self._end].index_of(other_key)
        rows = ends[self._end][ends[1 - self._end] == other]
        linked = [key.split("|") for key in self._texts[self._end].gather(rows)]
        mended = Counter(
            "|".join([*parts[:place], part, *parts[place + 1 :]])
            for theirs in linked
            if len(theirs) == len(parts)
            for place, part in enumerate(theirs)
        )
        usual = [
            key
            for key, count in mended.items()
            if count > max(1, len(linked) / 2) and key in self._texts[self._end]
        ]
        return usual[0] if len(usual) == 1 else None
