"""Core-D, which estimates the degeneracy from a sample of the links."""

from typing import Annotated, Any, Literal

import polars as pl

from cliquescope.algorithms.degeneracy import MODELS, Counts, Sample
from cliquescope.core.arrays import Hashes
from cliquescope.core.options import About, Seed
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.declaration import ColumnTypes, procedure
from cliquescope.procedures.network import NodeLabels, RelationshipTypes, Selection
from cliquescope.results.procedure import ProcedureResult

DegeneracyModel = Annotated[
    Literal["overall", "triangle", "basic"],
    About("Predict from triangles, nodes and links, from triangles, or from nodes and links."),
]
SampleBudget = Annotated[int, About("The most links to keep.", 100, 10**9)]
SampleRate = Annotated[float, About("The largest share of links to keep.", 1e-6, 1)]


DEFAULT_BUDGET = 500_000
_ESTIMATES: ColumnTypes = dict.fromkeys(MODELS, "float")


@procedure(
    stats={
        "degeneracy": "float",
        "model": "text",
        **_ESTIMATES,
        "triangleCount": "integer",
        "linkCount": "integer",
        "sampleRate": "float",
    },
    takes_edge_lists=True,
)
def estimate_degeneracy(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    model: DegeneracyModel = "overall",
    sample_budget: SampleBudget = DEFAULT_BUDGET,
    sample_rate: SampleRate = 1.0,
    seed: Seed = 0,
) -> ProcedureResult:
    """Estimate the degeneracy from a sample of the links (Core-D).

    `basic`, `triangle` and `overall` are the three models' estimates, and `degeneracy` is that
    of `model`. If the sample has no triangle, `model` comes back as `basic`. The command also
    takes edge lists or `-` in place of the database, and reads them once in bounded memory.
    """
    network = context.network(Selection(node_labels, relationship_types))
    keys, nodes = network.keys.keys, len(network.nodes)
    if keys.dtype not in (pl.String, pl.Int64) or keys.has_nulls() or keys.n_unique() < nodes:
        keys = pl.int_range(nodes, eager=True)
    first, second, _ = network.graph.links()
    sample, hashes = Sample(sample_budget, sample_rate, seed), hashes_of(keys)
    sample.add_nodes(hashes)
    sample.add_links(hashes[first], hashes[second])
    counts, rate = sample.counts()
    exact = counts._replace(nodes=nodes, links=len(first))
    return context.one_row(network, **estimates(exact, rate, model))


def hashes_of(keys: pl.Series) -> Hashes:
    return keys.cast(pl.String).hash().to_numpy()


def estimates(counts: Counts, rate: float, model: str) -> dict[str, Any]:
    known = {
        name: counts.degeneracy(name) if counts.triangles or name == "basic" else None
        for name in MODELS
    }
    model = model if counts.triangles else "basic"
    return {
        "degeneracy": known[model],
        "model": model,
        **known,
        "triangleCount": round(counts.triangles),
        "linkCount": round(counts.links),
        "sampleRate": rate,
    }
