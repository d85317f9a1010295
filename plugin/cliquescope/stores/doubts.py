"""Stops a load that cannot tell whether its rows correct the stored ones or add to them."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int32s
from cliquescope.core.errors import LoadError
from cliquescope.core.graph.schema import Edges
from cliquescope.core.loads.origins import Places, Source
from cliquescope.core.loads.reports import TableReport
from cliquescope.core.values.columns import Kind, flags, pair_up, take
from cliquescope.core.values.digests import among, combined, row_digests
from cliquescope.stores.lineage import Lineage

_TIMES = (Kind.DATE, Kind.DATETIME, Kind.INSTANT)
_LINKS_THAT_IDENTIFY = 10
_CHOICES = (
    "say what the rows are. To update in place, set `key` to the columns that identify a "
    "relationship beside its ends, or to [] for the ends alone (--link-key). If they are a whole "
    "new version, load with replace=True (--replace). If they are further ones, load with "
    "append=True (--append)."
)


def _ends(edges: Edges) -> np.ndarray:
    """Pack each relationship's source and target into one integer."""
    return edges.source.astype(np.int64) << 32 | edges.target


def require_no_corrections(
    title: str,
    incoming: Edges,
    is_new: Bools,
    sources: list[Source],
    stored: Edges,
    lineage: Lineage,
    describe: Callable[[int], str],
) -> None:
    """Refuse new relationships that may be meant to take the place of stored ones.

    Only a stored one that the load lacks can be meant. `stored` has the properties that the load
    has, and `describe` names an incoming row.
    """
    is_absent = lineage.is_absent
    if not (is_new.any() and is_absent.any()):
        return

    def refuse(rows: Bools, doubt: str) -> None:
        if (rows & is_new).any():
            row = int((rows & is_new).argmax())
            raise LoadError(f"{describe(row)} is not among the stored {title}, {doubt}", _CHOICES)

    has_rival = is_new & among(_ends(incoming), _ends(stored)[is_absent])
    was_read_before = any(map(lineage.has_version_of, sources))
    if not (has_rival.any() or was_read_before or not is_new.all()):
        return
    places = lineage.places()
    group = _groups(places)
    sizes, lacking = np.bincount(group), np.bincount(group, is_absent)
    is_earlier_version = _from_version_of(places, sources)
    if (is_absent & is_earlier_version).any():
        count = int((is_absent & is_earlier_version).sum())
        doubt = f"and {count:,} that this source gave before are no longer in it"
        refuse(has_rival, doubt)
        refuse(is_new, doubt)
    rivals = is_absent & among(_ends(stored), _ends(incoming)[has_rival])
    is_repeated_in_part = (lacking < sizes)[group]
    if (rivals & is_repeated_in_part).any() or not _are_further_events(incoming, stored, is_absent):
        refuse(has_rival, "but one with the same ends and other values is")
    # Bare links share an end by chance, so they need more than half.
    mostly_repeated = is_absent & (2 * lacking + (not incoming.properties) <= sizes)[group]
    if mostly_repeated.any():
        refuse(
            _differ_in_one_end(incoming, stored, mostly_repeated),
            "but one that differs only in an end or its direction is, from much the same rows",
        )


def _groups(places: Places) -> Int32s:
    """Number the files that rows came from. Each load's frame is a source of its own."""
    groups: dict[object, int] = {}
    numbers = [
        groups.setdefault(source._replace(load=0) if source.is_named else source, len(groups))
        for source in places.sources
    ]
    return np.array([*numbers, len(groups)], np.int32)[places.source]


def _from_version_of(places: Places, sources: list[Source]) -> Bools:
    """Mark the rows that came from a version of one of the sources."""
    marked = [any(given.is_version_of(source) for given in sources) for source in places.sources]
    return np.array([*marked, False])[places.source]


def _are_further_events(incoming: Edges, stored: Edges, is_absent: Bools) -> bool:
    """Whether the rows are of another period, or the ends alone never identified a row."""
    earlier = {
        name: column.filter(is_absent).drop_nulls() for name, column in stored.properties.items()
    }
    if any(column.is_empty() for column in earlier.values()):  # A new column changes every row.
        return False
    old_ends = pl.DataFrame({"ends": _ends(stored)[is_absent]})
    has_all_ends = (pair_up(old_ends, pl.DataFrame({"ends": _ends(incoming)})) >= 0).all()
    for name, column in incoming.properties.items():
        if Kind.of(column) in _TIMES and earlier[name].dtype == column.dtype and column.count():
            new, old = (
                times.to_physical().drop_nulls().to_numpy() for times in (column, earlier[name])
            )
            # One date on every row may only say when the source was exported.
            is_stamp = has_all_ends and len(old) > 1 and not (np.ptp(old) or np.ptp(new))
            if (new.min() > old.max() or new.max() < old.min()) and not is_stamp:
                return True
    return bool(old_ends.is_duplicated().any() and not has_all_ends)


def _differ_in_one_end(incoming: Edges, stored: Edges, candidates: Bools) -> Bools:
    """Mark the rows that equal a stored candidate but for one end, or for their direction."""
    new, old = (row_digests(edges.properties, len(edges.source)) for edges in (incoming, stored))
    found = np.zeros(len(new), np.bool_)
    turned = stored._replace(source=stored.target, target=stored.source)
    for new_end, old_end in (
        (incoming.source, stored.source),
        (incoming.target, stored.target),
        (_ends(incoming), _ends(turned)),
    ):
        known = combined(old_end.astype(np.int64), old)[candidates]
        found |= among(combined(new_end.astype(np.int64), new), known)
    return found


def first_stranger(
    sources: list[Source],
    lineage: Lineage,
    stored_rows: Int32s,
    before: Mapping[str, pl.Series],
    is_changed: Bools,
) -> int | None:
    """Find the first node whose number another source gave, unless it is plainly the same node.

    It is if most such nodes are unchanged, in attributes that tell nodes apart. `before` has
    the stored values of the load's attributes for each of its nodes.
    """
    is_stored = stored_rows >= 0
    if not is_stored.any():
        return None
    is_shared = is_stored & ~_from_version_of(lineage.places(), sources)[stored_rows]
    rows = np.flatnonzero(is_shared)
    if not len(rows):
        return None
    values = {name: take(column, rows) for name, column in before.items()}
    has_values = any(flags(column.is_not_null()).any() for column in values.values())
    tell_apart = has_values and 2 * len(np.unique(row_digests(values, len(rows)))) > len(rows)
    if tell_apart and 2 * is_changed[rows].sum() < len(rows):
        return None
    return int(rows[0])


def counts_from_zero(keys: pl.Series) -> bool:
    """Whether distinct keys are 0, 1, 2 and so on, in any order."""
    if keys.is_empty() or keys.dtype not in (pl.String, pl.Int64):
        return False
    numbers = keys.cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and (numbers.min(), numbers.max()) == (0, len(keys) - 1)


def is_same_graph(nodes: TableReport, links: list[TableReport]) -> bool:
    """Whether a load only extends a graph: it repeats all the stored links, and those are many."""
    repeats_all = not any(report.absent or report.updated for report in (nodes, *links))
    return repeats_all and sum(report.unchanged for report in links) >= _LINKS_THAT_IDENTIFY
