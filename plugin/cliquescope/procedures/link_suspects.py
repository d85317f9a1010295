"""Suspect links."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int64s
from cliquescope.core.errors import QueryError
from cliquescope.core.graph.nodes import table_of
from cliquescope.core.options import Seed
from cliquescope.core.runtime.progress import progress
from cliquescope.outliers.finding_ids import link_ids
from cliquescope.outliers.label_pair import LabelPair
from cliquescope.outliers.links.ranking import judged_links
from cliquescope.outliers.links.reporting import COLUMNS, reports
from cliquescope.outliers.rankings import linked_labels
from cliquescope.outliers.scorer import DIGITS, Scorer
from cliquescope.procedures.context import ProcedureContext, best_first, highest_per_node
from cliquescope.procedures.declaration import Writes, procedure
from cliquescope.procedures.network import Network, RelationshipTypes, Selection, known_names
from cliquescope.procedures.node_suspects import Explained, Ignore, RankedLabels, prepare
from cliquescope.results.procedure import Output, ProcedureResult


class LinkGroup(NamedTuple):
    """The listed links of one type and direction between two labels."""

    pair: LabelPair
    model: int
    type: str
    links: Int64s
    source: Int64s
    target: Int64s
    log_odds: Floats


@procedure(
    yields={
        "source": "node",
        "type": "text",
        "target": "node",
        "score": "float",
        "probability": "float",
        **dict.fromkeys(["finding", *COLUMNS], "text"),
    },
    stats={"maxScore": "float", "linkCount": "integer", "expectedErrors": "float"},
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
    """Rank links by the probability that they are wrong, and suggest the end that was meant.

    There is a row for each source, type and target. The evidence is the other links of both ends,
    their values, the relationship's own properties, and learned rules.
    """
    with context.read() as snapshot:
        scorer, scored = prepare(snapshot, relationship_types, ignore, seed)
        network = Network(snapshot, Selection(None, relationship_types, properties=scored))
        groups = link_groups(scorer, node_labels)
        log_odds = np.concatenate([np.empty(0), *(group.log_odds for group in groups)])
        scores = np.logaddexp(0, log_odds).round(DIGITS)
        order = best_first(scores)
        scores = scores[order]
        source, target, links, group_of = (
            np.concatenate([np.empty(0, np.int64), *parts])[order]
            for parts in (
                (group.source for group in groups),
                (group.target for group in groups),
                (group.links for group in groups),
                (np.full(len(group.links), number) for number, group in enumerate(groups)),
            )
        )
        types = pl.Series([group.type for group in groups], dtype=pl.String).gather(group_of)
        top = slice(explained)
        ids = link_ids(snapshot, source[top], types[top], target[top])
        words = {"finding": ids, **_reports(groups, group_of[top], links[top])}
    network.summary = snapshot.summary()
    ends = network.nodes.number(source), network.nodes.number(target)
    probabilities = -np.expm1(-scores)
    rows = {"source": ends[0], "type": types, "target": ends[1], "score": scores}
    rows |= {"probability": probabilities}
    rows |= {name: words[name].extend_constant(None, len(scores) - len(ids)) for name in words}
    stats = {
        "maxScore": float(scores.max(initial=0)),
        "linkCount": len(scores),
        "expectedErrors": round(float(probabilities.sum()), 1),
    }
    per_node = partial(highest_per_node, network, np.hstack(ends), np.tile(scores, 2))
    return context.result(network, Output(lambda: [rows], lambda: stats, per_node))


def link_groups(scorer: Scorer, labels: Sequence[str] | None) -> list[LinkGroup]:
    """Judge the links whose ends both have one of the labels."""
    snapshot, via = scorer.snapshot, scorer.shape.links[0].via
    chosen = snapshot.nodes(known_names(labels, snapshot.labels, "label"))
    numbers = snapshot.table_number
    ends = [
        pair
        for pair in linked_labels(snapshot, via)
        if {*map(numbers.get, pair)} <= {*chosen.tables}
    ]
    if labels and not ends:
        raise QueryError(
            "No relationship has both its ends in these labels", "name the labels at both ends."
        )
    groups = []
    with progress("Suspect links", len(ends)) as report:
        for done, (first, second) in enumerate(ends, 1):
            pair = scorer.between(first, second, via).pair
            for model, judged in enumerate(judged_links(pair)):
                # A node with both labels is listed under its primary one.
                start, end = judged.source, judged.target
                near, far = (start, end) if judged.is_forward else (end, start)
                kept = (table_of(near) == numbers[first]) & (table_of(far) == numbers[second])
                links = np.flatnonzero(
                    kept & (chosen.number(near) >= 0) & (chosen.number(far) >= 0)
                )
                listed = links, start[links], end[links], judged.log_odds[links]
                groups.append(LinkGroup(pair, model, judged.type, *listed))
            report(done)
    return groups


def _reports(groups: list[LinkGroup], group_of: Int64s, links: Int64s) -> dict[str, pl.Series]:
    found: dict[int, Any] = {}
    for number in np.unique(group_of).tolist():
        rows, group = np.flatnonzero(group_of == number), groups[number]
        found |= zip(rows.tolist(), reports(group.pair, group.model, links[rows]), strict=True)
    return {
        name: pl.Series([found[row][place] for row in range(len(links))], dtype=pl.String)
        for place, name in enumerate(COLUMNS)
    }
