"""Suspect values, learned rules and duplicate nodes."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Int64s
from cliquescope.core.errors import OptionError, suggest
from cliquescope.core.graph.nodes import NodeSet, node_ids
from cliquescope.core.graph.schema import EdgeSchema, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.options import About
from cliquescope.core.runtime.progress import progress
from cliquescope.detection import reading, values
from cliquescope.detection.duplicates import duplicates_of
from cliquescope.detection.reading import Scope, Tables
from cliquescope.detection.rules import learned_rules
from cliquescope.detection.unchecked import unchecked_duplicates, unchecked_values
from cliquescope.outliers.finding_ids import finding_ids, id_of
from cliquescope.procedures.context import ProcedureContext, highest_per_node
from cliquescope.procedures.declaration import Writes, procedure
from cliquescope.procedures.network import Network, RelationshipTypes, Selection, known_names
from cliquescope.results.procedure import ProcedureResult

CheckedLabels = Annotated[
    Sequence[str] | None,
    About("Check only these labels and their relationships. Other nodes still count as evidence."),
]
IgnoredProperties = Annotated[
    Sequence[str] | None, About("Properties to leave out, also as evidence.")
]
MinProbability = Annotated[float, About("List what is at least this likely.", 0, 1)]


class Checked(NamedTuple):
    """What a call is asked to check."""

    scope: Scope
    nodes: NodeSet
    tables: Tables

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        labels: Sequence[str] | None,
        types: Sequence[str] | None,
        ignore: Sequence[str] | None,
    ) -> Checked:
        nodes = snapshot.nodes(known_names(labels, snapshot.labels, "label"))
        via = known_names(types, snapshot.types, "relationship type")
        scope = reading.scope_of(snapshot, via, tuple(ignore or ()))
        return cls(scope, nodes, reading.tables_of(snapshot, scope, nodes))

    def suspect_values(self, snapshot: Snapshot) -> pl.DataFrame:
        """List the suspect cells of the chosen nodes, and of the relationships that touch one."""
        found = values.suspect_values(snapshot, self.scope, self.tables)
        is_chosen = [
            numbers_in(self.nodes, found[end].to_numpy()) >= 0
            for end in ("node", "source", "target")
        ]
        return found.filter(np.any(is_chosen, axis=0))

    def network(self, snapshot: Snapshot, also: Sequence[str] = ()) -> Network:
        """Make a network with the values that are read, so that no stale result is written."""
        names = {
            name for table in self.tables.nodes for name in self.scope.properties_of(table.label)
        }
        return Network(
            snapshot, Selection(None, self.scope.types, properties=sorted({*names, *also}))
        )


def _checked(
    snapshot: Snapshot,
    labels: Sequence[str] | None,
    types: Sequence[str] | None,
    ignore: Sequence[str] | None,
) -> Checked:
    """Like `Checked.of`, but refuse to ignore a property that nothing has."""
    if ignore:
        tables: list[NodeSchema | EdgeSchema] = [*snapshot.tables, *snapshot.edge_tables]
        known = {name for table in tables for name in snapshot.reader.properties(table)}
        if unknown := set(ignore) - known:
            name = min(unknown)
            raise OptionError(f"There is no property `{name}`", suggest(name, known, "properties"))
    return Checked.of(snapshot, labels, types, ignore)


def numbers_in(nodes: NodeSet, ids: Int64s) -> Int32s:
    """Number nodes in a set. The id -1, which is no node, stays -1."""
    numbers = np.full(len(ids), -1, np.int32)
    numbers[ids >= 0] = nodes.number(ids[ids >= 0])
    return numbers


@procedure(
    yields={
        "finding": "text",
        "node": "node",
        "source": "node",
        "type": "text",
        "target": "node",
        "property": "text",
        "value": "text",
        "suggestion": "text",
        "probability": "float",
        "kind": "text",
        "reason": "text",
    },
    stats={"valueCount": "integer", "expectedErrors": "float", "notChecked": "list"},
    writes=Writes("on each node with a suspect value, the highest probability"),
    reads_attributes=True,
)
def suspect_values(
    context: ProcedureContext,
    *,
    node_labels: CheckedLabels = None,
    relationship_types: RelationshipTypes = None,
    ignore: IgnoredProperties = None,
    min_probability: MinProbability = 0.5,
) -> ProcedureResult:
    """List the values of nodes and relationships that are probably wrong, with a fix for many.

    It finds misspellings, odd formats, extremes, placeholders, missing values, and values that
    the record's other values, its neighbors or a learned rule contradict. A row has either a
    `node`, or the `source`, `type` and `target` of a relationship.
    """
    with context.read() as snapshot:
        checked = _checked(snapshot, node_labels, relationship_types, ignore)
        found = checked.suspect_values(snapshot).filter(pl.col("probability") >= min_probability)
        network = checked.network(snapshot)
        rows: dict[str, Any] = {"finding": value_ids(snapshot, found)}
        not_checked = unchecked_values(snapshot, checked.scope, checked.tables)
    network.summary = snapshot.summary()
    for name in ("node", "source", "type", "target"):
        is_node = name != "type"
        rows[name] = numbers_in(network.nodes, found[name].to_numpy()) if is_node else found[name]
    for name in ("property", "value", "suggestion", "probability", "kind", "reason"):
        rows[name] = found[name]
    probabilities = found["probability"].to_numpy()
    per_node = partial(highest_per_node, network, rows["node"], probabilities)
    stats = {"valueCount": len(found), "expectedErrors": round(float(probabilities.sum()), 1)}
    return context.findings(network, rows, not_checked, per_node, **stats)


def value_ids(snapshot: Snapshot, found: pl.DataFrame) -> pl.Series:
    """Make ids of the record, the property and its value, so another error gets another id."""
    node = pl.col("node")
    start, end = (
        finding_ids(snapshot, found.select(pl.max_horizontal(node, name)).to_numpy())
        for name in ("source", "target")
    )
    cells = found.select("type", "property", "value", start=start, end=end)
    copies = pl.int_range(pl.len()).over(cells.columns)  # Of parallel relationships.
    return pl.Series(
        [id_of(repr(cell)) for cell in cells.with_columns(copy=copies).rows()], dtype=pl.String
    )


@procedure(
    yields={
        "finding": "text",
        "records": "text",
        "rule": "text",
        "kind": "text",
        "support": "integer",
        "exceptions": "integer",
        "reason": "text",
        "query": "text",
    },
    stats={"ruleCount": "integer", "exceptionCount": "integer", "notChecked": "list"},
    reads_attributes=True,
)
def rules(
    context: ProcedureContext,
    *,
    node_labels: CheckedLabels = None,
    relationship_types: RelationshipTypes = None,
    ignore: IgnoredProperties = None,
) -> ProcedureResult:
    """List the rules that nearly all records obey, within a record and across its links.

    `support` counts the records that a rule applies to, and `query` lists its `exceptions`.
    A rule that the others imply is left out.
    """
    with context.read() as snapshot:
        checked = _checked(snapshot, node_labels, relationship_types, ignore)
        found = learned_rules(snapshot, checked.scope, checked.tables)
        network = Network(snapshot, Selection(node_labels, relationship_types))
        not_checked = unchecked_values(snapshot, checked.scope, checked.tables)
    network.summary = snapshot.summary()
    ids = [id_of(repr(named)) for named in found.select("records", "rule").rows()]
    reasons = [
        f"It holds for {support - exceptions:,} of the {support:,} records that it applies to"
        for support, exceptions in found.select("support", "exceptions").rows()
    ]
    rows = {
        "finding": pl.Series(ids, dtype=pl.String),
        **found.drop("query").to_dict(),
        "reason": pl.Series(reasons, dtype=pl.String),
        "query": found["query"],
    }
    exceptions = int(found["exceptions"].sum())
    return context.findings(
        network, rows, not_checked, ruleCount=len(found), exceptionCount=exceptions
    )


@procedure(
    yields={
        "finding": "text",
        "source": "node",
        "target": "node",
        "probability": "float",
        "reason": "text",
    },
    stats={"pairCount": "integer", "notChecked": "list"},
    writes=Writes("on each node of a pair, the highest probability"),
    reads_attributes=True,
)
def suspect_duplicates(
    context: ProcedureContext,
    *,
    node_labels: CheckedLabels = None,
    relationship_types: RelationshipTypes = None,
    ignore: IgnoredProperties = None,
    min_probability: MinProbability = 0.5,
) -> ProcedureResult:
    """List the pairs of nodes that are probably one thing under two keys.

    The evidence is the rare values and the neighbors that they share. Typos and gaps are allowed
    for. A pair is listed once, with the lower key as its `source`.
    """
    with context.read() as snapshot:
        checked = _checked(snapshot, node_labels, relationship_types, ignore)
        found = duplicate_pairs(snapshot, checked).filter(pl.col("probability") >= min_probability)
        pairs = found.select("source", "target").to_numpy().astype(np.int64)
        network, ids = checked.network(snapshot), duplicate_ids(snapshot, pairs)
        not_checked = unchecked_duplicates(snapshot, checked.scope, checked.tables)
    network.summary = snapshot.summary()
    source, target = map(network.nodes.number, pairs.T)
    rows = {
        "finding": ids,
        "source": source,
        "target": target,
        **found.select("probability", "reason").to_dict(),
    }
    probabilities = np.tile(found["probability"].to_numpy(), 2)
    per_node = partial(highest_per_node, network, np.hstack([source, target]), probabilities)
    return context.findings(network, rows, not_checked, per_node, pairCount=len(found))


def duplicate_ids(snapshot: Snapshot, pairs: Int64s) -> pl.Series:
    """Make an id for each pair. The link between the same two nodes has another."""
    ids = [id_of(f"duplicate {id}") for id in finding_ids(snapshot, pairs)]
    return pl.Series(ids, dtype=pl.String)


def duplicate_pairs(snapshot: Snapshot, checked: Checked) -> pl.DataFrame:
    """List the pairs among the chosen nodes by their ids, the likeliest first."""
    schema = {
        "source": pl.Int64,
        "target": pl.Int64,
        "probability": pl.Float64,
        "reason": pl.String,
    }
    found = [pl.DataFrame(schema=schema)]
    with progress("Suspect duplicates", len(checked.tables.nodes)) as report:
        for done, table in enumerate(checked.tables.nodes, 1):
            *rows, probabilities, reasons = duplicates_of(snapshot, checked.scope, table.label)
            number = snapshot.table_number[table.label]
            ends = [node_ids(number, end.to_numpy()) for end in rows]
            pairs = pl.DataFrame([*ends, probabilities.round(4), reasons], schema, orient="col")
            found.append(pairs.filter(np.min([checked.nodes.number(end) for end in ends], 0) >= 0))
            report(done)
    return pl.concat(found).sort("probability", descending=True, maintain_order=True)
