"""What each kind of picture shows. Positions are shares of its width or height, from 0 to 1."""

import math
import sys
from typing import Literal, NamedTuple

from cliquescope.features.review.changes import Record

Role = Literal["", "suspect", "suggested"]


class Bar(NamedTuple):
    label: str | None
    """None stands for records with no value."""
    records: int
    role: Role = ""


class Bars(NamedTuple):
    title: str
    bars: list[Bar]
    footnote: str = ""


class Mark(NamedTuple):
    at: float
    text: str
    role: Role = ""


class Histogram(NamedTuple):
    title: str
    counts: list[int]
    ticks: list[Mark]
    marks: list[Mark]


class Point(NamedTuple):
    x: float
    y: float


class Scatter(NamedTuple):
    """The two sides of a rule on one scale, so that its bound is the diagonal."""

    title: str
    x_title: str
    y_title: str
    is_equation: bool
    ticks: list[Mark]
    obeying: list[Point]
    exceptions: list[Point]
    own: Point | None


class Named(NamedTuple):
    """A node that a page can link to."""

    node: Record
    caption: str
    is_marked: bool = False


class Member(NamedTuple):
    """A node in the middle of a neighborhood. Marked neighbors are another member's too."""

    named: Named
    exists: bool
    role: Role
    neighbors: list[Named]
    unlisted: int


class Tie(NamedTuple):
    first: int
    second: int
    role: Role


class Neighborhood(NamedTuple):
    title: str
    members: list[Member]
    ties: list[Tie]


class SideBySide(NamedTuple):
    title: str
    nodes: list[Named]
    values: list[tuple[str, str | None, str | None]]
    """Each property with the value of each node."""
    footnote: str


Picture = Bars | Histogram | Scatter | Neighborhood | SideBySide


def round_ticks(low: float, high: float, is_year: bool) -> list[Mark]:
    """Mark a few round numbers in a range.

    >>> [tick.text for tick in round_ticks(-30, 4100, is_year=False)]
    ['0', '1,000', '2,000', '3,000', '4,000']
    """
    if not sys.float_info.min * 100 < high - low < math.inf:
        return []
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= (high - low) / 5)
    numbers = (count * step for count in range(math.ceil(low / step), int(high // step) + 1))
    spelling = "{:.10g}" if is_year else "{:,.10g}"
    return [Mark((number - low) / (high - low), spelling.format(number)) for number in numbers]
