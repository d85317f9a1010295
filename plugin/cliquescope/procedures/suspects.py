"""Suspect nodes and links."""

from collections.abc import Sequence
from itertools import count
from typing import Annotated, Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import QueryError
from cliquescope.core.graph.nodes import table_of
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.options import About, Seed
from cliquescope.core.runtime.progress import progress
from cliquescope.outliers.attributes import choose
from cliquescope.outliers.finding_ids import finding_ids
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.rankings import NodeEvidence, link_excess, link_scorer, linked_labels
from cliquescope.outliers.scorer import Scorer
from cliquescope.outliers.suspects import suspects
from cliquescope.procedures.context import ProcedureContext, best_first
from cliquescope.procedures.declaration import ColumnTypes, Writes, procedure
from cliquescope.procedures.network import Network, RelationshipTypes, Selection, known_names
from cliquescope.results.procedure import Output, ProcedureResult

RankedLabels = Annotated[
    Sequence[str] | None,
    About("Rank only within these labels. Links to all others still count as evidence."),
]
Ignore = Annotated[Sequence[str] | None, About("Attributes or keys to leave out.")]
Explained = Annotated[int, About("How many of the first rows get an id and a reason.", 0, 10**6)]

_EXPLANATION: ColumnTypes = dict.fromkeys(
    ["finding", "attribute", "value", "usual", "reason"], "text"
)


def _prepare(
    snapshot: Snapshot, types: Sequence[str] | None, ignore: Sequence[str] | None, seed: int
) -> tuple[Scorer, Network]:
    """Make the scorer, and a network with all that it reads, so that no stale result is written."""
    options = ScoreOptions(ignore=tuple(ignore or ()), seed=seed)
    scorer = link_scorer(snapshot, known_names(types, snapshot.types, "relationship type"), options)
    labelled = (snapshot.nodes([table.label]) for table in snapshot.tables)
    scored = sorted(
        {name for nodes in labelled for name in choose(snapshot, nodes, options.preparation).names}
    )
    return scorer, Network(snapshot, Selection(None, types, properties=scored))


def _explanation(
    snapshot: Snapshot, ids: Int64s, found: list[dict[str, Any]], rows: int
) -> dict[str, pl.Series]:
    columns = [finding_ids(snapshot, ids)] + [
        pl.Series([suspect[name] for suspect in found], dtype=pl.String)
        for name in ("attribute", "value", "usual", "text")
    ]
    return {
        name: column.extend_constant(None, rows - len(ids))
        for name, column in zip(_EXPLANATION, columns, strict=True)
    }


@procedure(
    yields={"node": "node", "score": "float", **_EXPLANATION},
    stats={"maxScore": "float"},
    writes=Writes("the score", column="score"),
    chart="best scores",
    reads_attributes=True,
)
def suspect_nodes(
    context: ProcedureContext,
    *,
    node_labels: RankedLabels = None,
    relationship_types: RelationshipTypes = None,
    ignore: Ignore = None,
    explained: Explained = 100,
    seed: Seed = 0,
) -> ProcedureResult:
    """Rank linked nodes whose values do not fit their links, or each other.

    One bad record is one row, however many cliques it is in. A bulk error is found too, since
    a node is also judged with all of its own links left out of the counts.
    """
    with context.read() as snapshot:
        scorer, network = _prepare(snapshot, relationship_types, ignore, seed)
        chosen = snapshot.nodes(known_names(node_labels, snapshot.labels, "label"))
        labels = {number: snapshot.tables[number].label for number in chosen.tables}
        pairs = linked_labels(snapshot, scorer.shape.links[0].via)
        steps = count(1)
        with progress(
            "Suspect nodes", sum(label in pair for pair in pairs for label in labels.values())
        ) as report:
            evidence = {
                number: NodeEvidence(scorer, label, lambda: report(next(steps)))
                for number, label in labels.items()
            }
        ids, scores = [np.empty(0, np.int64)], [np.empty(0)]
        for number, of_label in evidence.items():
            kept = (
                of_label.is_linked
                & (table_of(of_label.nodes.ids) == number)
                & (chosen.number(of_label.nodes.ids) >= 0)
            )
            ids.append(of_label.nodes.ids[kept])
            scores.append(of_label.scores[kept])
        order = best_first(score := np.concatenate(scores))
        ranked, score = np.concatenate(ids)[order], score[order]
        top = ranked[:explained]
        places = [
            (own := evidence[id >> 32], int(own.nodes.number(np.array([id]))[0]))
            for id in top.tolist()
        ]
        neighbors = np.array([own.worst_neighbor(node) for own, node in places], np.int64)
        by_link = suspects(scorer, np.column_stack([top, neighbors]), 0)
        found = [
            own.bulk_error(node) or linked
            for (own, node), linked in zip(places, by_link, strict=True)
        ]
        rows = {
            "node": network.nodes.number(ranked),
            "score": score,
            **_explanation(snapshot, top[:, None], found, len(ranked)),
        }
    network.summary = snapshot.summary()
    return context.some_nodes(network, rows, score, maxScore=float(score.max(initial=0)))


@procedure(
    yields={"source": "node", "target": "node", "score": "float", **_EXPLANATION},
    stats={"maxScore": "float", "linkCount": "integer"},
    writes=Writes("on each node, the highest score among its links"),
    chart="best scores",
    reads_attributes=True,
)
def suspect_links(
    context: ProcedureContext,
    *,
    node_labels: RankedLabels = None,
    relationship_types: RelationshipTypes = None,
    ignore: Ignore = None,
    explained: Explained = 100,
    seed: Seed = 0,
) -> ProcedureResult:
    """Rank links that do not fit, between nodes whose other links do.

    The score is the link's outlierness, less the mean of the other such links at its worse end.
    A link is listed once, with the end that is first by label and key as its `source`.
    """
    with context.read() as snapshot:
        scorer, network = _prepare(snapshot, relationship_types, ignore, seed)
        chosen = snapshot.nodes(known_names(node_labels, snapshot.labels, "label"))
        via, numbers = scorer.shape.links[0].via, snapshot.table_number
        pairs = [
            pair
            for pair in linked_labels(snapshot, via)
            if {*map(numbers.get, pair)} <= {*chosen.tables}
        ]
        if node_labels and not pairs:
            raise QueryError(
                "No relationship has both its ends in these labels",
                "name the labels at both ends.",
            )
        links, scores = [np.empty((0, 2), np.int64)], [np.empty(0)]
        with progress("Suspect links", len(pairs)) as report:
            for done, pair in enumerate(pairs, 1):
                near, far, excess = link_excess(scorer.between(pair[0], pair[1], via))
                kept = (table_of(near) == numbers[pair[0]]) & (table_of(far) == numbers[pair[1]])
                kept &= (chosen.number(near) >= 0) & (chosen.number(far) >= 0)
                links.append(np.column_stack([near, far])[kept])
                scores.append(excess[kept])
                report(done)
        order = best_first(score := np.concatenate(scores))
        ranked, score = np.concatenate(links)[order], score[order]
        top = ranked[:explained]
        source, target = map(network.nodes.number, ranked.T)
        rows = {"source": source, "target": target, "score": score}
        explanation = _explanation(snapshot, top, suspects(scorer, top, records=False), len(ranked))
    network.summary = snapshot.summary()

    def per_node() -> pl.Series:
        highest = np.full(len(network.nodes), np.nan)
        np.fmax.at(highest, np.hstack([source, target]), np.tile(score, 2))
        return pl.Series(highest).fill_nan(None)

    stats = {"maxScore": float(score.max(initial=0)), "linkCount": len(score)}
    return context.result(network, Output(lambda: [rows | explanation], lambda: stats, per_node))
