"""Findings as a list that a data steward works through."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, combinations_with_replacement, islice
from typing import Any, Literal, get_args

import polars as pl

from cliquescope.graph.errors import QueryError, suggest
from cliquescope.graph.options import About, Option
from cliquescope.procedures import Procedures
from cliquescope.results.display import caption
from cliquescope.results.result import Result

Of = Literal["cliques", "nodes", "links"]
Row = dict[str, Any]

LIMIT = Option("limit", int, About("", 1, 100_000), 20)
_SHAPES_TRIED = 6
_RANKED = """RETURN findingId(c) AS finding, c AS members, outlierness(c) AS score,
suspect(c) AS suspect, reasons(c, 3) AS reasons ORDER BY score DESC LIMIT $limit"""


def _match(labels: Sequence[str]) -> str:
    quoted = ("`" + each.replace("`", "``") + "`" for each in labels)
    return "MATCH CLIQUE c = " + ", ".join(f"(:{each})" for each in quoted)


def dismissed_in(reviewed: Any) -> set[str]:
    from cliquescope.ingest.reviews import dismissed_ids  # Queries start faster without.

    reviewed = reviewed.to_polars() if isinstance(reviewed, Result) else reviewed
    return set() if reviewed is None else dismissed_ids(reviewed)


class Review(Procedures):
    @abstractmethod
    def query(self, text: str, parameters: Mapping[str, Any] | None = None) -> Result: ...

    def findings(
        self,
        labels: Sequence[str] | None = None,
        *,
        of: Of = "cliques",
        limit: int = 20,
        reviewed: Any = None,
    ) -> Result:
        """List the oddest cliques, nodes or links, each with a stable id and its likely cause.

        `labels` are a clique's slots, or else those to rank within. `reviewed` is an earlier such
        list, as a file or frame, whose rows with a mark under `dismissed` are left out.
        """
        if of not in get_args(Of):
            raise QueryError(f"`of` cannot be {of!r}", suggest(str(of), get_args(Of), "choices"))
        labels = [labels] if isinstance(labels, str) else labels
        dismissed = dismissed_in(reviewed)
        if of == "cliques":
            found, summary = self._odd_cliques(labels or self._likely_labels(), limit, dismissed)
            rows = [
                row
                | row["suspect"]
                | {
                    "reason": row["suspect"]["text"],
                    "evidence": ". ".join(each["text"] for each in row["reasons"]),
                }
                for row in found
            ]
        else:
            rows, summary = self._odd_records(labels, of, limit, dismissed)
        texts = ["attribute", "value", "usual", "reason", "evidence"]
        return Result(
            {
                "finding": pl.Series([row["finding"] for row in rows], dtype=pl.String),
                "dismissed": pl.Series([""] * len(rows), dtype=pl.String),
                "score": pl.Series([row["score"] for row in rows], dtype=pl.Float64),
                "members": pl.Series(
                    ["; ".join(map(caption, row["members"])) for row in rows], dtype=pl.String
                ),
                **{
                    name: pl.Series([row.get(name) for row in rows], dtype=pl.String)
                    for name in texts
                },
            },
            summary,
        )

    def _odd_cliques(
        self, labels: Sequence[str], limit: int, dismissed: set[str]
    ) -> tuple[list[Row], Row]:
        """A dismissed clique still counts for DIVERSITY, so its likes do not fill the list.

        The highest score is listed all the same, or a pipeline's bar could miss it.
        """
        if len(labels) < 2:
            raise QueryError(
                "A clique needs a label for each of its members, so at least two",
                "to rank the nodes of one label, ask `findings` for nodes (--of nodes).",
            )
        text = f"{_match(labels)} {_RANKED}"
        rows, summary = self._open(f"{text} DIVERSITY 0.5", {}, limit, dismissed)
        highest = self._open(text, {}, 1, dismissed)[0] if dismissed else []
        listed = {each["finding"] for each in rows}
        missing = [each for each in highest if each["finding"] not in listed]
        return [*missing, *rows][:limit], summary

    def _odd_records(
        self, labels: Sequence[str] | None, of: Of, limit: int, dismissed: set[str]
    ) -> tuple[list[Row], Row]:
        ends, rest = (
            "node" if of == "nodes" else "source, target",
            "score, finding, attribute, value, usual, reason",
        )
        call = f"cliquescope.suspect{of.title()}.stream({{nodeLabels: $labels, explained: $limit}})"
        text = f"CALL {call} YIELD {ends}, {rest} RETURN [{ends}] AS members, {rest} LIMIT $limit"
        return self._open(text, {"labels": list(labels) if labels else None}, limit, dismissed)

    def _open(
        self, text: str, parameters: Row, limit: int, dismissed: set[str]
    ) -> tuple[list[Row], Row]:
        limit = LIMIT.checked(limit, "limit")
        result = self.query(text, parameters | {"limit": limit + len(dismissed)})
        return list(
            islice((row for row in result if row["finding"] not in dismissed), limit)
        ), result.summary

    def _likely_labels(self) -> Sequence[str]:
        """Those with the most triangles, of three labels if possible, or else the most links."""
        with self._read() as snapshot:
            links: Counter[tuple[str, ...]] = Counter()
            for table, edges in zip(
                snapshot.edge_tables, snapshot.edges(snapshot.edge_tables), strict=True
            ):
                if table.source and table.target and len(edges.source):
                    links[tuple(sorted(table.name[1:]))] += len(edges.source)
        if not links:
            raise QueryError("The network has no links between labelled nodes")
        for shapes in _triangles(links):
            counts = {
                each: next(iter(self.query(f"{_match(each)} RETURN count(*) AS n")))["n"]
                for each in shapes
            }
            if any(counts.values()):
                return max(counts, key=counts.__getitem__)
        return links.most_common(1)[0][0]


def _triangles(links: Counter[tuple[str, ...]]) -> Iterator[list[tuple[str, ...]]]:
    busiest = sorted({label for pair, _ in links.most_common(100) for label in pair})
    for listing in (combinations, combinations_with_replacement):
        weakest = Counter(
            {
                each: min(links[pair] for pair in combinations(each, 2))
                for each in listing(busiest, 3)
            }
        )
        yield [each for each, count in weakest.most_common(_SHAPES_TRIED) if count]
