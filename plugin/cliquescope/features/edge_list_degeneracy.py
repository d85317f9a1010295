"""Estimates the degeneracy of an edge list straight from its files."""

import os
from collections.abc import Sequence
from contextlib import closing
from functools import partial, reduce
from typing import IO, Any, Unpack

import numpy as np

from cliquescope.algorithms.degeneracy import Sample
from cliquescope.core.errors import LoadError
from cliquescope.core.options import Seed, checked_options
from cliquescope.core.paths import expanded
from cliquescope.core.runtime.cluster import runner_for
from cliquescope.core.runtime.limits import check_time
from cliquescope.ingest.options import ReadOptions
from cliquescope.procedures.degeneracy import (
    DEFAULT_BUDGET,
    DegeneracyModel,
    SampleBudget,
    SampleRate,
    estimates,
    hashes_of,
)

EdgeListSource = str | os.PathLike[str] | IO[bytes]


@checked_options
def estimate_degeneracy(
    source: EdgeListSource | Sequence[EdgeListSource],
    *,
    model: DegeneracyModel = "overall",
    sample_budget: SampleBudget = DEFAULT_BUDGET,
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
    if not listed or (cluster and any(hasattr(part, "read") for part in listed)):
        raise LoadError("Name the edge list's files", "a cluster cannot read a stream.")
    paths = [expanded(part).absolute() for part in listed] if cluster else listed
    with closing(runner_for(cluster)) as runner:
        samples = runner.map(partial(_sample, (sample_budget, sample_rate, seed), options), paths)
        counts, rate = reduce(Sample.merge, samples).counts()
    return estimates(counts, rate, model) | {"nodeCount": round(counts.nodes)}


def _sample(
    settings: tuple[int, float, int], options: ReadOptions, source: EdgeListSource
) -> Sample:
    from cliquescope.ingest.edge_stream import edge_pieces  # Queries start faster without.

    sample = Sample(*settings)
    for ends in edge_pieces(source, options):
        check_time()
        first, second = map(hashes_of, ends)
        sample.add_nodes(np.concatenate([first, second]))
        sample.add_links(first, second)
    return sample
