"""Findings as a list that a data steward works through."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, combinations_with_replacement, islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import polars as pl

from cliquescope.core.errors import OptionError, QueryError, suggest
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.core.options import About, Option
from cliquescope.core.runtime.limits import interruptible
from cliquescope.core.runtime.progress import progress
from cliquescope.features.review.ledgers import open_ledger, read_decisions
from cliquescope.features.review.standing import Standing
from cliquescope.features.session import Session
from cliquescope.procedures.network import known_names
from cliquescope.query import syntax
from cliquescope.query.context import Context
from cliquescope.query.engine import run_query
from cliquescope.query.parsing.parser import parse
from cliquescope.results.display import caption
from cliquescope.results.result import Result
from cliquescope.stores import Writable

if TYPE_CHECKING:
    from cliquescope.ingest.reviews import Mark

Dismissed = dict[str, tuple[str, str] | None]
"""By id, each perhaps with the attribute and the value that the dismissal covers."""
Of = Literal["cliques", "nodes", "links"]
Row = dict[str, Any]

LIMIT = Option("limit", int, About("", 1, 100_000), 20)
_SHAPES_TRIED = 6
_BUSIEST_PAIRS = 100

# The slots of these cliques are filled in by `_with_slots`.
_CLIQUE_COUNT = "MATCH CLIQUE (), () RETURN count(*) AS n"
_ODD_CLIQUES = """MATCH CLIQUE c = (), ()
    RETURN findingId(c) AS finding, c AS members, outlierness(c, {ignore: $ignore}) AS score,
           suspect(c) AS suspect, reasons(c, 3) AS reasons
    ORDER BY score DESC LIMIT $limit DIVERSITY $diversity"""
_SETTINGS = "{nodeLabels: $labels, relationshipTypes: $types, ignore: $ignore, explained: $limit}"
_ODD_RECORDS = {
    "nodes": f"""CALL cliquescope.suspectNodes.stream({_SETTINGS})
        YIELD node, score, finding, attribute, value, usual, reason
        RETURN [node] AS members, score, finding, attribute, value, usual, reason LIMIT $limit""",
    "links": f"""CALL cliquescope.suspectLinks.stream({_SETTINGS})
        YIELD source, type, target, score, probability, finding, attribute, value, usual, reason,
              suggestion
        RETURN [source, target] AS members, type, score, probability, finding, attribute, value,
               usual, reason, suggestion
        LIMIT $limit""",
}
_LINK_COLUMNS = {"type": pl.String, "probability": pl.Float64, "suggestion": pl.String}


class Narrowing(NamedTuple):
    """What a list of findings goes by. None stands for all labels or types."""

    labels: Sequence[str] | None
    types: Sequence[str] | None = None
    ignore: Sequence[str] | None = None


def list_findings(
    session: Session, narrowing: Narrowing, of: Of, limit: int, reviewed: Any
) -> Result:
    """List the oddest cliques, nodes or links that the `reviewed` list has not dismissed."""
    if of not in get_args(Of):
        raise OptionError(f"`of` cannot be {of!r}", suggest(str(of), get_args(Of), "choices"))
    labels, types, ignore = ([names] if isinstance(names, str) else names for names in narrowing)
    dismissed = dismissed_in(session, reviewed)
    with interruptible(), progress("Findings"), session.read() as snapshot:
        via = known_names(types or None, snapshot.types, "relationship type")
        finder = Finder(snapshot, session.store, dismissed, via, list(ignore or ()))
        if of == "cliques":
            rows = list(map(_flat, finder.odd_cliques(labels or finder.likely_labels(), limit)))
        else:
            rows = finder.odd_records(labels, of, limit)
    members = ["; ".join(map(caption, row["members"])) for row in rows]
    columns = {
        "finding": pl.Series([row["finding"] for row in rows], dtype=pl.String),
        "dismissed": pl.Series([""] * len(rows), dtype=pl.String),
        "score": pl.Series([row["score"] for row in rows], dtype=pl.Float64),
        "members": pl.Series(members, dtype=pl.String),
    }
    for name in ("attribute", "value", "usual", "reason", "evidence"):
        columns[name] = pl.Series([row.get(name) for row in rows], dtype=pl.String)
    if of == "links":
        for name, dtype in _LINK_COLUMNS.items():
            columns[name] = pl.Series([row[name] for row in rows], dtype=dtype)
    return Result(columns, {"seconds": finder.seconds, **snapshot.summary()})


def _flat(clique: Row) -> Row:
    """Give a clique the columns that a suspect node has."""
    evidence = ". ".join(reason["text"] for reason in clique["reasons"])
    return {
        **clique,
        **clique["suspect"],
        "reason": clique["suspect"]["text"],
        "evidence": evidence,
    }


def marks_in(reviewed: Any) -> dict[str, Mark]:
    """Read what is marked under `dismissed` in an earlier list."""
    from cliquescope.ingest.reviews import read_marks  # Queries start faster without.

    return read_marks(reviewed.to_polars() if isinstance(reviewed, Result) else reviewed)


def dismissed_in(session: Session, reviewed: Any) -> Dismissed:
    """Gather the findings that decisions or an earlier list dismiss."""
    decisions = read_decisions(session, open_ledger(session, to_write=False))
    dismissed: Dismissed = dict.fromkeys(Standing(decisions).dismissed)
    marks = {} if reviewed is None else marks_in(reviewed)
    return dismissed | {id: mark.evidence for id, mark in marks.items() if mark.is_dismissed}


def _is_dismissed(row: Row, dismissed: Dismissed) -> bool:
    """Say whether a finding was dismissed, and for the value that it is about now."""
    if row["finding"] not in dismissed:
        return False
    attribute, value = dismissed[row["finding"]] or ("", "")
    now = row.get("suspect", row)
    if not attribute or now["attribute"] is None:
        return True
    return attribute == now["attribute"] and _loosely(value) == _loosely(now["value"] or "")


def _loosely(text: str) -> str:
    """Reduce a value to what is left of it after a spreadsheet has saved it."""
    return text.casefold().removesuffix(".0").strip().lstrip("'0")


@dataclass
class Finder:
    """Finds the open findings in one state of a network."""

    snapshot: Snapshot
    store: Writable
    dismissed: Dismissed
    via: Types = None
    ignore: list[str] = field(default_factory=list)
    seconds: float = 0.0

    def odd_cliques(self, labels: Sequence[str], limit: int) -> list[Row]:
        """List cliques with a member of each label, under DIVERSITY.

        A dismissed clique still counts for that, so its likes do not fill the list. The highest
        score is listed all the same, or a pipeline's bar could miss it.
        """
        if len(labels) < 2:
            raise OptionError(
                "A clique needs a label for each of its members, so at least two",
                "to rank the nodes of one label, ask `findings` for nodes (--of nodes).",
            )
        known_names(labels, self.snapshot.labels, "label")
        query = _with_slots(_ODD_CLIQUES, labels, self.via)
        rows = self._open_rows(query, {"diversity": 0.5}, limit)
        highest = self._open_rows(query, {"diversity": 0}, 1) if self.dismissed else []
        listed = {row["finding"] for row in rows}
        missing = [row for row in highest if row["finding"] not in listed]
        return [*missing, *rows][:limit]

    def odd_records(self, labels: Sequence[str] | None, of: Of, limit: int) -> list[Row]:
        """List suspect nodes or links."""
        parameters = {
            "labels": list(labels) if labels else None,
            "types": self.via and list(self.via),
        }
        return self._open_rows(parse(_ODD_RECORDS[of]), parameters, limit)

    def _run(self, query: syntax.Query, parameters: Mapping[str, Any]) -> Result:
        result = run_query(query, Context(self.store, self.snapshot, parameters, strict=True))
        self.seconds += result.summary["seconds"]
        return result

    def _open_rows(self, query: syntax.Query, parameters: Row, limit: int) -> list[Row]:
        limit = LIMIT.checked(limit, "limit")
        rows = self._run(
            query, parameters | {"limit": limit + len(self.dismissed), "ignore": self.ignore}
        )
        return list(islice((row for row in rows if not _is_dismissed(row, self.dismissed)), limit))

    def likely_labels(self) -> Sequence[str]:
        """Choose the labels with the most triangles, three if possible, or else the most links."""
        links: Counter[tuple[str, ...]] = Counter()
        tables = self.snapshot.tables_at(self.snapshot.nodes(None), self.via)
        for table, edges in zip(tables, self.snapshot.edges(tables), strict=True):
            if table.source and table.target and len(edges.source):
                links[tuple(sorted(table.ends))] += len(edges.source)
        if not links:
            raise QueryError("The network has no links between labelled nodes")
        for shapes in _promising_triangles(links):
            counts = {labels: self._count_cliques(labels) for labels in shapes}
            if any(counts.values()):
                return max(counts, key=counts.__getitem__)
        return max(links, key=links.__getitem__)

    def _count_cliques(self, labels: Sequence[str]) -> int:
        (row,) = self._run(_with_slots(_CLIQUE_COUNT, labels, self.via), {})
        return int(row["n"])


def _with_slots(template: str, labels: Sequence[str], via: Types) -> syntax.Query:
    """Give a query's clique a slot per label. Labels and types never become query text."""
    query = parse(template)
    assert isinstance(query.body, syntax.Clauses)
    match, *rest = query.body.clauses
    assert isinstance(match, syntax.MatchClique)
    slot = match.slots[0]
    slots = tuple(replace(slot, labels=syntax.Name(slot.span, label)) for label in labels)
    names = tuple(syntax.Name(slot.span, type) for type in via or ())
    types = syntax.LabelOperation(slot.span, "|", names) if via else None
    clauses = replace(match, slots=slots, via=types), *rest
    return replace(query, body=replace(query.body, clauses=clauses))


def _promising_triangles(links: Counter[tuple[str, ...]]) -> Iterator[list[tuple[str, ...]]]:
    """List the triples whose weakest pair has most links: of distinct labels, and then of any."""
    busiest = sorted({label for pair, _ in links.most_common(_BUSIEST_PAIRS) for label in pair})
    for listing in (combinations, combinations_with_replacement):
        weakest: Counter[tuple[str, ...]] = Counter()
        for labels in listing(busiest, 3):
            weakest[labels] = min(links[pair] for pair in combinations(labels, 2))
        yield [labels for labels, count in weakest.most_common(_SHAPES_TRIED) if count]
