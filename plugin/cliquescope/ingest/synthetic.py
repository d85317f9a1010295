"""A network with planted outlier triangles, after the experiments of the ABC paper."""

from itertools import combinations
from typing import Annotated, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s, bucket
from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import EdgeTable, End, Load, NodeTable, Origin
from cliquescope.core.options import About, Seed, checked_options

_CLASSES, _TYPICAL, _LINKS_PER_NODE = 5, 0.9, 10


class Synthetic(NamedTuple):
    load: Load
    outliers: pl.DataFrame
    """The keys of each planted outlier's A, B and C."""


@checked_options
def generate(
    *,
    nodes: Annotated[int, About("", 100, 20_000_000)],
    labels: Annotated[int, About("", 3, 26)],
    attribute_count: Annotated[int, About("", 1, 100)],
    outliers: Annotated[float, About("", 0, 1)],
    seed: Seed,
) -> Synthetic:
    """Make a network with planted outlier triangles.

    Links join nodes of one hidden class, which most of their attributes give away.
    """
    random = np.random.default_rng(seed)
    groups = random.permutation(nodes) % (labels * _CLASSES)
    kinds, classes = np.divmod(groups, _CLASSES)
    starts, members = bucket(groups, labels * _CLASSES)
    if nodes < labels * _CLASSES:
        raise LoadError(f"{labels} labels need at least {labels * _CLASSES} nodes")

    def draw(kind: int | Int64s, hidden: Int64s) -> Int64s:
        group = kind * _CLASSES + hidden
        return members[random.integers(starts[group], starts[group + 1])].astype(np.int64)

    hidden = np.tile(random.integers(_CLASSES, size=nodes // 5), (3, 1))
    odd = np.arange(round(outliers * hidden.shape[1]))
    hidden[random.integers(3, size=len(odd)), odd] += random.integers(1, _CLASSES, len(odd))
    triangles = [
        draw(kind, corner_classes % _CLASSES) for kind, corner_classes in enumerate(hidden)
    ]
    first = random.integers(nodes, size=_LINKS_PER_NODE * nodes - hidden.size)
    second = draw(random.integers(labels, size=len(first)), classes[first])
    pairs = np.hstack([(first, second), *combinations(triangles, 2)])
    low, high = np.sort(pairs, axis=0)
    links = pl.DataFrame({"low": low, "high": high, "from": kinds[low], "to": kinds[high]})
    links = links.filter(low != high).unique(maintain_order=True)
    names, load = [chr(ord("A") + kind) for kind in range(labels)], Load()
    for kind, name in enumerate(names):
        ids = np.flatnonzero(kinds == kind)
        shape = attribute_count, len(ids)
        values = np.where(
            random.random(shape) < _TYPICAL, classes[ids], random.integers(_CLASSES, size=shape)
        )
        columns = {f"a{at}": pl.Series(column) for at, column in enumerate(values, 1)}
        load.nodes.append(
            NodeTable(name, "id", pl.Series(ids), columns, Origin.numbered(name, len(ids), "node"))
        )
    for (source, target), own in sorted(links.partition_by("from", "to", as_dict=True).items()):
        ends = End(names[source], own["low"], "id"), End(names[target], own["high"], "id")
        load.edges.append(EdgeTable("LINK", *ends, {}, Origin.numbered("LINK", len(own), "link")))
    planted = {name: corners[odd] for name, corners in zip(names, triangles, strict=False)}
    return Synthetic(load, pl.DataFrame(planted))
