"""The clusterings: how well they find known communities."""

from functools import partial

import networkx as nx
import polars as pl

import cliquescope
from benchmarks.measure import print_row, timed
from kit import plain
from kit.networks import SHARED_DATA

METHODS = {
    "leiden": {},
    "spectralClusters": {},
    "spectralClusters, true k": {"k": None},
    "girvanNewman": {},
    "spanningTreeClusters, true k": {"k": None},
    "sharedNeighborClusters": {},
    "highlyConnectedClusters": {},
    "highlyConnectedClusters, adopting": {"adopt": True},
    "vertexBetweennessClusters": {},
    "minimumCut": {},
}


def known_communities() -> dict[str, tuple[pl.DataFrame, pl.DataFrame]]:
    """Each network's nodes, with their `truth`, and its edges."""
    folder, networks = SHARED_DATA / "community", {}
    for name, attribute in (("football", "value"), ("dolphins", "gt"), ("karate", "gt")):
        graph = nx.read_gml(folder / f"{name}.gml", label="id")
        networks[name] = (
            pl.DataFrame(list(graph.nodes(attribute)), ["id", "truth"], orient="row"),
            pl.DataFrame(list(graph.edges), ["source", "target"], orient="row"),
        )
    read = partial(pl.read_csv, separator=" ", has_header=False)
    networks["email-Eu-core"] = (
        read(folder / "email-Eu-core-department-labels.txt", new_columns=["id", "truth"]),
        read(folder / "email-Eu-core.txt.gz", new_columns=["source", "target"]),
    )
    return networks


def call(
    db: cliquescope.Database,
    method: str,
    count: int,
    mode: str = "stats",
    timeout: float | None = None,
    **more: object,
) -> object:
    options = {name: count if name == "k" else each for name, each in METHODS[method].items()}
    return db.query(
        f"CALL cliquescope.{method.split(',')[0]}.{mode}($options)",
        {"options": options | more},
        timeout=timeout,
    )


def quality() -> None:
    table = {method: [] for method in METHODS}
    networks = known_communities()
    for name, (nodes, edges) in networks.items():
        with plain.database(edges) as db:
            db.load_nodes(nodes, label="Node", key="id")
            for method, cells in table.items():
                seconds = timed(
                    partial(
                        call, db, method, nodes["truth"].n_unique(), "write", writeProperty="found"
                    )
                )[0]
                (row,) = db.compare_communities(properties="found", reference="truth")
                cells += [f"{row['nmi']:.2f}", *[f"{seconds:.2g} s"] * (name == "email-Eu-core")]
    print_row("Method", *networks, "Time on the last")
    for method, cells in table.items():
        print_row(method, *cells)


if __name__ == "__main__":
    quality()
