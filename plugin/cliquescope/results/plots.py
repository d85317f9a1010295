"""Charts of results. Importing matplotlib is slow, so this is imported on first use."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from cliquescope.core.errors import QueryError
from cliquescope.results.display import caption, shown
from cliquescope.results.entities import Node

CALM, ALARM = "#4a78a8", "#c8442f"
BARS = 20
MARKED = 10


def new_axes() -> Axes:
    from matplotlib import pyplot

    _, axes = pyplot.subplots(layout="constrained")
    return axes


def _tidy(axes: Axes, across: str, up: str = "") -> None:
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)


def _label(value: Any) -> str | None:
    if isinstance(value, list):
        return ", ".join(caption(item) for item in value if isinstance(item, Node))
    if isinstance(value, dict):
        return caption(value) if isinstance(value, Node) else None
    return None if value is None else shown(value)


def bars(axes: Axes, rows: Sequence[dict[str, Any]]) -> None:
    """Draw a bar per row, named by the row's other columns.

    Its length is the `score`, or else the last column of floats, or else of integers.
    """
    if not rows:
        return
    kinds = {name: {type(row[name]) for row in rows} - {type(None)} for name in rows[0]}
    numeric = [name for kind in (int, float) for name in kinds if kinds[name] == {kind}]
    if not numeric:
        raise QueryError("There is no column of numbers to plot")
    measure = "score" if "score" in numeric else numeric[-1]
    naming = [name for name in kinds if name != measure and kinds[name] != {float}]
    with_nodes = [
        name
        for name in naming
        if name == "members" or any(issubclass(kind, Node) for kind in kinds[name])
    ]
    naming = with_nodes or naming
    labels = (", ".join(filter(None, (_label(row[name]) for name in naming))) for row in rows)
    axes.barh(range(len(rows)), [row[measure] or 0 for row in rows], color=CALM)
    shortened = [textwrap.fill(label, 60, max_lines=2, placeholder="…") for label in labels]
    axes.set_yticks(range(len(rows)), shortened, parse_math=False, fontsize="x-small")
    axes.invert_yaxis()
    _tidy(axes, measure)


def depth_against_degree(axes: Axes, frame: pl.DataFrame, depth: str) -> None:
    """Plot a depth against the degree, and mark the first rows, which are the most anomalous."""
    points = frame.filter(pl.col("degree") > 0).select("degree", depth)
    axes.loglog(*points.unique().sort("degree", depth), ".", color=CALM, alpha=0.5)
    axes.plot(*points.head(MARKED), "o", color=ALARM, label="most anomalous")
    axes.legend(frameon=False, loc="upper left")
    _tidy(axes, "degree", depth)


def community_sizes(axes: Axes, frame: pl.DataFrame) -> None:
    """Draw the sizes of the largest communities, split by label."""
    largest = frame.filter(pl.col("community") < BARS).with_columns(
        pl.col("label").fill_null("no label")
    )
    count = largest["community"].n_unique()
    bottom = np.zeros(count)
    parts = sorted(largest.partition_by("label", as_dict=True).items())
    for _, own in parts:
        sizes = np.bincount(own["community"].to_numpy(), minlength=count)
        axes.bar(range(count), sizes, bottom=bottom)
        bottom += sizes
    if 1 < len(parts) <= 10:
        for text in axes.legend([label for (label,), _ in parts], frameon=False).get_texts():
            text.set_parse_math(False)
    axes.set_xticks(range(0, count, 1 + count // 12))
    _tidy(axes, "community", "nodes")


def distribution(axes: Axes, values: pl.Series) -> None:
    axes.hist(
        values.to_numpy(), min(50, max(1, values.n_unique())), color=CALM, log=bool(len(values))
    )
    _tidy(axes, values.name, "rows")
