"""Suspect nodes."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Annotated, Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Floats, Int64s
from cliquescope.core.graph.nodes import NodeSet, table_of
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.options import About, Seed
from cliquescope.core.runtime.progress import progress
from cliquescope.detection.unchecked import unchecked_values
from cliquescope.outliers.attributes import choose
from cliquescope.outliers.finding_ids import finding_ids
from cliquescope.outliers.links.typed import read_properties
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.rankings import NodeEvidence, link_scorer, linked_labels
from cliquescope.outliers.scorer import DIGITS, Scorer
from cliquescope.outliers.suspects import suspects
from cliquescope.procedures.cleaning import Checked
from cliquescope.procedures.context import ProcedureContext, best_first, highest_per_node
from cliquescope.procedures.declaration import ColumnTypes, Writes, procedure
from cliquescope.procedures.network import RelationshipTypes, known_names
from cliquescope.results.procedure import ProcedureResult

RankedLabels = Annotated[
    Sequence[str] | None,
    About("Rank only within these labels. Links to all others still count as evidence."),
]
Ignore = Annotated[Sequence[str] | None, About("Attributes or keys to leave out.")]
Explained = Annotated[int, About("How many of the first rows get an id and a reason.", 0, 10**6)]

_EXPLANATION: ColumnTypes = dict.fromkeys(
    ["finding", "attribute", "value", "usual", "reason"], "text"
)


def prepare(
    snapshot: Snapshot, types: Sequence[str] | None, ignore: Sequence[str] | None, seed: int
) -> tuple[Scorer, list[str]]:
    """Make the scorer, and list the properties that it reads, which a write has to check."""
    options = ScoreOptions(ignore=tuple(ignore or ()), seed=seed)
    scorer = link_scorer(snapshot, known_names(types, snapshot.types, "relationship type"), options)
    via = scorer.shape.links[0].via
    read_properties(snapshot, snapshot.tables_at(snapshot.nodes(None), via))
    labelled = (snapshot.nodes([table.label]) for table in snapshot.tables)
    scored = sorted(
        {name for nodes in labelled for name in choose(snapshot, nodes, options.preparation).names}
    )
    return scorer, scored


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
    stats={"maxScore": "float", "notChecked": "list"},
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
    """Rank nodes whose values are suspect, or do not fit their links or each other.

    One bad record is one row, however many cliques it is in. A bulk error is found too, since
    a node is also judged with all of its own links left out of the counts. A node without links
    is listed only if it has a suspect value.
    """
    with context.read() as snapshot:
        scorer, scored = prepare(snapshot, relationship_types, ignore, seed)
        checked = Checked.of(snapshot, node_labels, relationship_types, ignore)
        network = checked.network(snapshot, also=scored)
        evidence = _node_evidence(scorer, checked.nodes)
        of_links = np.full(len(checked.nodes), np.nan)
        for number, of_label in evidence.items():
            places = checked.nodes.number(of_label.nodes.ids)
            kept = of_label.is_linked & (table_of(of_label.nodes.ids) == number) & (places >= 0)
            of_links[places[kept]] = of_label.scores[kept]
        values = checked.suspect_values(snapshot).filter(pl.col("node") >= 0)
        values = values.unique("node", keep="first", maintain_order=True)
        scores, is_by_value = _joined_scores(of_links, values, checked.nodes, scorer)
        listed = np.flatnonzero(~np.isnan(scores))
        listed = listed[best_first(scores[listed])]
        ranked, score = checked.nodes.ids[listed], scores[listed]
        top, is_by_value = ranked[:explained], is_by_value[listed[:explained]]
        found = _explained_by_links(scorer, evidence, top[~is_by_value])
        found |= _explained_by_values(snapshot, values, top[is_by_value])
        rows = {
            "node": network.nodes.number(ranked),
            "score": score,
            **_explanation(snapshot, top[:, None], [found[id] for id in top.tolist()], len(ranked)),
        }
        not_checked = unchecked_values(snapshot, checked.scope, checked.tables)
    network.summary = snapshot.summary()
    per_node = partial(highest_per_node, network, network.nodes.number(ranked), score)
    highest = float(score.max(initial=0))
    return context.findings(network, rows, not_checked, per_node, maxScore=highest)


def _node_evidence(scorer: Scorer, chosen: NodeSet) -> dict[int, NodeEvidence]:
    """Score the nodes of each chosen table by their links."""
    snapshot = scorer.snapshot
    labels = {number: snapshot.tables[number].label for number in chosen.tables}
    pairs = linked_labels(snapshot, scorer.shape.links[0].via)
    steps, total = count(1), sum(label in pair for pair in pairs for label in labels.values())
    with progress("Suspect nodes", total) as report:
        return {
            number: NodeEvidence(scorer, label, lambda: report(next(steps)))
            for number, label in labels.items()
        }


def _joined_scores(
    of_links: Floats, values: pl.DataFrame, nodes: NodeSet, scorer: Scorer
) -> tuple[Floats, Bools]:
    """Add each node's likeliest wrong value to its score, and mark where that weighs more.

    A node with neither a link nor a suspect value has NaN.
    """
    probabilities = values["probability"].to_numpy()
    weights = -np.log1p(-probabilities) * probabilities * scorer.options.tuning.node_value_weight
    of_values = np.zeros(len(nodes))
    of_values[nodes.number(values["node"].to_numpy())] = weights
    scores = np.hypot(np.nan_to_num(of_links), of_values).round(DIGITS)
    scores[np.isnan(of_links) & (of_values == 0)] = np.nan
    return scores, of_values > np.nan_to_num(of_links)


def _explained_by_links(
    scorer: Scorer, evidence: dict[int, NodeEvidence], ids: Int64s
) -> dict[int, dict[str, Any]]:
    places = [
        (own := evidence[id >> 32], int(own.nodes.number(np.array([id]))[0])) for id in ids.tolist()
    ]
    neighbors = np.array([own.worst_neighbor(node) for own, node in places], np.int64)
    by_link = suspects(scorer, np.column_stack([ids, neighbors]), 0)
    return {
        id: own.bulk_error(node) or linked
        for id, (own, node), linked in zip(ids.tolist(), places, by_link, strict=True)
    }


def _explained_by_values(
    snapshot: Snapshot, values: pl.DataFrame, ids: Int64s
) -> dict[int, dict[str, Any]]:
    values = values.filter(pl.col("node").is_in(pl.Series(ids).implode()))
    keys = snapshot.gather(values["node"].to_numpy(), snapshot.keys)
    found = {}
    for row, key in zip(values.iter_rows(named=True), keys, strict=True):
        name, value = row["property"], row["value"]
        text = f"{row['label'] or 'Node'} {key}"
        if name is not None:
            text += f" has no {name}" if value is None else f" has {name} {value}"
        text += f". {row['reason']}"
        usual = row["suggestion"]
        found[row["node"]] = {"attribute": name, "value": value, "usual": usual, "text": text}
    return found
