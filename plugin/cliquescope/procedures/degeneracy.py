"""Core-D, on a stored network or straight on an edge list."""

import os
from collections.abc import Sequence
from contextlib import closing
from functools import partial, reduce
from typing import IO, Annotated, Any, Literal, Unpack

import numpy as np
import polars as pl

from cliquescope.algorithms.degeneracy import MODELS, Counts, Sample
from cliquescope.graph.arrays import Hashes
from cliquescope.graph.cluster import runner_for
from cliquescope.graph.errors import LoadError
from cliquescope.graph.limits import check_time
from cliquescope.graph.options import About, Seed, checked_options
from cliquescope.graph.paths import expanded
from cliquescope.ingest.options import ReadOptions
from cliquescope.procedures.host import Host
from cliquescope.procedures.network import NodeLabels, RelationshipTypes, Selection
from cliquescope.procedures.registry import procedure
from cliquescope.results.procedure import ProcedureResult

Model = Annotated[
    Literal["overall", "triangle", "basic"],
    About("Predict from triangles, nodes and links, from triangles, or from nodes and links."),
]
SampleBudget = Annotated[int, About("The most links to keep.", 100, 10**9)]
SampleRate = Annotated[float, About("The largest share of links to keep.", 1e-6, 1)]

Source = str | os.PathLike[str] | IO[bytes]

_BUDGET = 500_000


class DegeneracyProcedures(Host):
    @procedure(
        stats={
            "degeneracy": "float",
            "model": "text",
            **dict.fromkeys(MODELS, "float"),
            "triangleCount": "integer",
            "linkCount": "integer",
            "sampleRate": "float",
        }
    )
    def estimate_degeneracy(
        self,
        *,
        node_labels: NodeLabels = None,
        relationship_types: RelationshipTypes = None,
        model: Model = "overall",
        sample_budget: SampleBudget = _BUDGET,
        sample_rate: SampleRate = 1.0,
        seed: Seed = 0,
    ) -> ProcedureResult:
        """Estimate the degeneracy from a sample of the links (Core-D).

        `basic`, `triangle` and `overall` are the three models' estimates, and `degeneracy` is that
        of `model`. If the sample has no triangle, `model` comes back as `basic`. The command also
        takes edge lists or `-` in place of the database, and reads them once in bounded memory.
        """
        network = self._network(Selection(node_labels, relationship_types))
        keys, nodes = network.keys.keys, len(network.nodes)
        if keys.dtype not in (pl.String, pl.Int64) or keys.has_nulls() or keys.n_unique() < nodes:
            keys = pl.int_range(nodes, eager=True)
        first, second, _ = network.graph.links()
        sample, hashes = Sample(sample_budget, sample_rate, seed), _hashes(keys)
        sample.add_nodes(hashes)
        sample.add_links(hashes[first], hashes[second])
        counts, rate = sample.counts()
        exact = counts._replace(nodes=nodes, links=len(first))
        return self._one_row(network, **_estimates(exact, rate, model))


@checked_options
def estimate_degeneracy(
    source: Source | Sequence[Source],
    *,
    model: Model = "overall",
    sample_budget: SampleBudget = _BUDGET,
    sample_rate: SampleRate = 1.0,
    seed: Seed = 0,
    cluster: str | None = None,
    **options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Estimate the degeneracy of an edge list, in one file or many, without loading it.

    Memory is bounded by `sample_budget`. Links may be listed once or in both directions. The
    workers of a `cluster` must see the files under the same paths.
    """
    listed: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if not listed or (cluster and any(hasattr(each, "read") for each in listed)):
        raise LoadError("Name the edge list's files", "a cluster cannot read a stream.")
    paths = [expanded(each).absolute() for each in listed] if cluster else listed
    with closing(runner_for(cluster)) as runner:
        samples = runner.map(partial(_sample, (sample_budget, sample_rate, seed), options), paths)
        counts, rate = reduce(Sample.merge, samples).counts()
    return _estimates(counts, rate, model) | {"nodeCount": round(counts.nodes)}


def _sample(settings: tuple[int, float, int], options: ReadOptions, source: Source) -> Sample:
    from cliquescope.ingest.edge_stream import edge_pieces  # Queries start faster without.

    sample = Sample(*settings)
    for ends in edge_pieces(source, options):
        check_time()
        first, second = map(_hashes, ends)
        sample.add_nodes(np.concatenate([first, second]))
        sample.add_links(first, second)
    return sample


def _hashes(keys: pl.Series) -> Hashes:
    return keys.cast(pl.String).hash().to_numpy()


def _estimates(counts: Counts, rate: float, model: str) -> dict[str, Any]:
    known = {
        each: counts.degeneracy(each) if counts.triangles or each == "basic" else None
        for each in MODELS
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
