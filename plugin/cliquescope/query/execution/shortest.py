"""Binds shortestPath, allShortestPaths and the selectors such as SHORTEST 2.

Both ends of the path come with each row. One repeated relationship is searched breadth first. Any
other path, and one with tests, is matched with one hop more each round until each row has enough.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np
import polars as pl

from cliquescope.algorithms.trails import ALL_SHORTEST, ONE_SHORTEST
from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import QueryError
from cliquescope.matching.pattern_plan import Partial
from cliquescope.matching.repeats import Walker, WalkLimits
from cliquescope.query.execution.match_pattern import PatternMatch
from cliquescope.query.execution.projection import bind_count
from cliquescope.query.execution.ranking import ranks_within
from cliquescope.query.planning import operators as op
from cliquescope.query.rows import Extension, PushdownHints, Rows, Stream, extended, in_order_of
from cliquescope.query.scope import Scope

_OWNER = -1


class ShortestMatch:
    def __init__(self, operator: op.ShortestPath, scope: Scope, source: Stream) -> None:
        assert operator.path.selector
        self.selector, self.source, self._outer = operator.path.selector, source, scope
        self._count = bind_count(self.selector.count, scope, "SHORTEST")
        path = replace(operator.path, selector=None)
        plain = op.Match(op.Start(), operator.span, (path,), operator.tests, operator.defines)
        with scope.context.report.nested():
            self._match = PatternMatch(plain, scope)
        self.scope = self._match.scope
        links = self._match.links
        self._repeats = links[0].repeats if len(links) == 1 else None
        if self.selector.is_function and self._repeats and self._repeats.fewest > 1:
            raise QueryError(
                f"The length in `{self.selector.span.text}` must start at 0 or 1",
                "write `SHORTEST 1` or `ALL SHORTEST` before the pattern.",
                operator.span,
            )

    def run(self, hints: PushdownHints) -> Iterator[Rows]:
        hints = hints.reading(frozenset())
        for rows in self.source(hints.reading(self._match.variables_read)):
            yield from extended(self._outer.wanted(rows, hints), self._extensions(rows, hints))

    def _extensions(self, rows: Rows, hints: PushdownHints) -> Iterator[Extension]:
        match, repeats = self._match, self._repeats
        start = match.start(rows)
        is_hard = np.ones(len(start), np.bool_)
        if repeats and len(start):
            sources, targets = (match.ids(start, slot) for slot in match.ends_of_link(0))
            is_cycle = (sources == targets) & (repeats.fewest > 0)
            if self.selector.is_function and is_cycle.any():
                raise QueryError(
                    f"`{self.selector.span.text}` cannot start and end at the same node",
                    "add `WHERE a <> b`, or start the length at 0, as in `[*0..]`.",
                    self.selector.span,
                )
            if repeats.width == 1 and repeats.fewest < 2 and not match.tests and self._count() == 1:
                is_hard = is_cycle
            if repeats.allows_search and is_hard.any():  # Or rounds would try every trail.
                kept = ~is_hard
                kept[is_hard] = Walker(repeats, False).connects(sources[is_hard], targets[is_hard])
                start, is_hard = start.filter(kept), is_hard[kept]
        selection = ALL_SHORTEST if self.selector.counts_lengths else ONE_SHORTEST
        easy = match.find(start.filter(~is_hard), hints, WalkLimits(selection))
        if not is_hard.any():
            return (match.extension(matches, hints) for matches in easy)
        hard = self._in_rounds(start.filter(is_hard), rows.height, hints)
        batches = (self._with_owners(matches, hints) for part in (easy, hard) for matches in part)
        return (
            Extension(found.columns.pop(_OWNER).to_numpy(), found)
            for found in in_order_of(_OWNER, batches)
        )

    def _with_owners(self, matches: Partial, hints: PushdownHints) -> Rows:
        owners, rows = self._match.extension(matches, hints)
        return rows.extend({_OWNER: pl.Series(np.array(owners))})

    def _in_rounds(self, start: Partial, height: int, hints: PushdownHints) -> Iterator[Partial]:
        """Yield the matches of each length in turn, for the rows that still lack some."""
        lacking = np.full(height, self._count())
        for length in count():
            start = start.filter(lacking[start.owners] > 0)
            limits, found = WalkLimits(most_hops=length), np.zeros(height, np.int64)
            has_longer = False
            for matches in self._match.find(start, hints, limits, needs_trails=True):
                hops = self._hops(matches)
                has_longer |= bool((hops > length).any())
                matches = matches.filter(hops == length)
                if not self.selector.counts_lengths:
                    places = found[matches.owners] + ranks_within(matches.owners)
                    matches = matches.filter(places < lacking[matches.owners])
                found += np.bincount(matches.owners, minlength=height)
                if len(matches):
                    yield matches
                if not self.selector.counts_lengths and (found >= lacking)[start.owners].all():
                    return
            lacking -= found > 0 if self.selector.counts_lengths else found
            if not (limits.was_cut or has_longer):
                return

    def _hops(self, matches: Partial) -> Int64s:
        hops = np.full(len(matches), sum(not link.repeats for link in self._match.links))
        for trails in matches.trails.values():
            hops += trails.hops
        return hops
