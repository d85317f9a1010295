"""Loading files: the memory of a large CSV, graph formats beside NetworkX, and a very wide row."""

import json
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

import igraph
import networkx as nx
import polars as pl

import cliquescope
from benchmarks.measure import best_of, compare, require_equal, timed
from benchmarks.speed.interfaces import Command
from kit import shapes

_GRAPH_LINKS = 300_000
_WIDE_COLUMNS = 1899
_DATABASES = count()


def load_links(file: Path) -> int:
    """Load a graph into a new database, and count the links that it added."""
    with cliquescope.connect(file.with_name(f"{next(_DATABASES)}.db")) as db:
        return sum(table.added for table in db.load(file).relationships)


def large_csv(edges: pl.DataFrame, folder: Path) -> None:
    edges.write_csv(file := folder / "links.csv")
    command = Command(folder / "csv.db")
    seconds, output = timed(partial(command.run, "load", command.path, file, "--format", "json"))
    require_equal("csv", json.loads(output)["relationships"][0]["added"], len(edges))
    print(f"{len(edges):,} links of CSV, as a command: {seconds:.2f} s, {command.take_peak()} MB")


def graph_formats(edges: pl.DataFrame, folder: Path) -> None:
    """We also store what we read, and NetworkX only holds it."""
    graph = igraph.Graph.TupleList(edges.iter_rows(), weights=True)
    for suffix, read in (("gml", partial(nx.read_gml, label="id")), ("graphml", nx.read_graphml)):
        graph.write(str(file := folder / f"links.{suffix}"))
        ours, links = best_of(2, partial(load_links, file))
        theirs, their_links = best_of(2, lambda read=read, file=file: read(file).number_of_edges())
        require_equal(suffix, links, their_links)
        compare(f"{links:,} links of {suffix}", ours, "NetworkX", theirs, 2)


def wide_row(folder: Path) -> None:
    cells = ["17", "2.5", "word", "2024-01-31", "true"]
    with cliquescope.connect(folder / "warm.db") as db:  # So that imports are not timed.
        db.load_nodes(pl.DataFrame({"id": [1]}), label="Warm", key="id")
    for title, kinds in (("numbers", cells[:2]), ("five kinds", cells)):
        row = {f"c{at}": [kinds[at % len(kinds)]] for at in range(_WIDE_COLUMNS)}
        pl.DataFrame(row).write_csv(file := folder / "wide.csv")
        with cliquescope.connect(folder / f"{title}.db") as db:
            seconds, _ = timed(partial(db.load_nodes, file, label="Wide", key="c0"))
            require_equal(title, len(db.info()["labels"][0]["properties"]), _WIDE_COLUMNS)
        print(f"A row of {_WIDE_COLUMNS:,} columns, of {title}: {seconds:.2f} s")


def main() -> None:
    edges = shapes.build("wikipedia", 1.0).edges
    with tempfile.TemporaryDirectory() as scratch:
        large_csv(edges, Path(scratch))
        graph_formats(edges.head(_GRAPH_LINKS), Path(scratch))
        wide_row(Path(scratch))


if __name__ == "__main__":
    main()
