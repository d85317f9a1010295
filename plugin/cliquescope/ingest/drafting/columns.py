"""What a raw table's column holds, as far as that tells whether it can identify something."""

import re
from functools import cached_property

import polars as pl

from cliquescope.ingest.parsers import MISSING

_NUMBER = r"^[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?$"
_DATE = r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b|^\d{4}-\d\d$|^\d\d?:\d\d|^\d\d?[- ][A-Za-z]{3}[- ]\d\d"
_MOSTLY = 0.9
_EXAMINED, _MATCHED = 1000, 200
_MISSING = re.compile(MISSING)
_LONGEST_KEY = 80


class Column:
    """A column as text. Placeholders such as `NA` do not count when its kind is judged."""

    def __init__(self, name: str, texts: pl.Series) -> None:
        self.name, self.texts = name, texts.alias("value")
        self.present = texts.count()

    @cached_property
    def counts(self) -> pl.DataFrame:
        """Each distinct `value` with its `count`, in the order of their first rows."""
        cells = self.texts.drop_nulls().to_frame()
        return cells.group_by("value", maintain_order=True).len("count")

    @cached_property
    def distinct(self) -> pl.Series:
        return self.texts.drop_nulls().unique(maintain_order=True)

    @cached_property
    def members(self) -> set[str]:
        return set(self.distinct.to_list())

    @cached_property
    def placeholders(self) -> list[str]:
        return self.distinct.filter(self.distinct.str.contains(MISSING)).to_list()

    @cached_property
    def examples(self) -> list[str]:
        """Some distinct values from all over the column."""
        spaced = self.distinct.gather_every(len(self.distinct) // _EXAMINED + 1)
        return [text for text in spaced.to_list() if not _MISSING.match(text)]

    def _share(self, pattern: str) -> float:
        few = self.examples[:: len(self.examples) // _MATCHED + 1]
        return sum(map(bool, map(re.compile(pattern).search, few))) / max(len(few), 1)

    @cached_property
    def is_integer(self) -> bool:
        return self._share(r"^[+-]?\d{1,18}$") > _MOSTLY

    @cached_property
    def is_number(self) -> bool:
        return self._share(_NUMBER) > _MOSTLY

    @cached_property
    def is_date(self) -> bool:
        return self._share(_DATE) > _MOSTLY

    @cached_property
    def is_year(self) -> bool:
        return self._share(r"^(1[5-9]|2[01])\d\d$") > _MOSTLY

    @property
    def is_code(self) -> bool:
        return not self.is_number and self._share(r"^[A-Z\d-]+$") > _MOSTLY

    @property
    def is_amount(self) -> bool:
        """Whether it has numbers, perhaps with a unit."""
        return self._share(r"^[$€£+-]?\d[\d.,]*(%| .*)?$") > 0.5

    @cached_property
    def is_list(self) -> bool:
        return self._share(r"[|;]|^\[") > 0.2

    @cached_property
    def can_identify(self) -> bool:
        """Whether it could be a key. Measurements and prose are often unique by chance."""
        is_measurement = self.is_number and not self.is_integer
        is_prose = self._share(f"(?s).{{{_LONGEST_KEY}}}") > 0.05
        return bool(self.examples) and not is_measurement and not is_prose

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == self.present

    @cached_property
    def chance_of_agreeing(self) -> float:
        """How often two rows have the same value."""
        counts = self.counts["count"].cast(pl.Float64)
        return float((counts * (counts - 1)).sum()) / max(self.present * (self.present - 1), 1)

    @property
    def counts_up(self) -> bool:
        """Whether its values are whole numbers without a gap, as a table's own ids often are."""
        numbers = self.distinct.cast(pl.Int64, strict=False).sort()
        return not numbers.has_nulls() and bool((numbers.diff().drop_nulls() == 1).all())

    @property
    def is_full(self) -> bool:
        return self.present == len(self.texts)
