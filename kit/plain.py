"""Networks with one label: real edge lists, generated ones, and the same for the peers."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import igraph
import numpy as np
import polars as pl

import cliquescope
from kit.networks import SHARED_DATA

LARGE = [
    "plain/email-Enron.txt.gz",
    "plain/CA-CondMat.txt.gz",
    "plain/facebook_combined.txt.gz",
    "plain/musae_git_edges.csv.gz",
]
YEAST = [
    "weighted/collins2007.txt",
    "weighted/gavin2006_socioaffinities_rescaled.txt",
    "weighted/krogan2006_core.txt",
    "weighted/krogan2006_extended.txt",
]
SMALL = ["community/email-Eu-core.txt.gz", "formats/konect/out.opsahl-usairport"]


def short_name(name: str) -> str:
    return (
        Path(name).name.removeprefix("out.").split(".")[0].replace("_socioaffinities_rescaled", "")
    )


@contextmanager
def database(source: object) -> Iterator[cliquescope.Database]:
    """`source` is an edge frame, or the name of a shared file."""
    with tempfile.TemporaryDirectory() as folder, cliquescope.connect(Path(folder) / "x.db") as db:
        db.load(SHARED_DATA / source if isinstance(source, str) else source)
        yield db


def simple(first: np.ndarray, second: np.ndarray) -> pl.DataFrame:
    """Each link once, without loops, between nodes that are numbered without gaps."""
    ends = np.sort([first, second], axis=0)[:, first != second]
    source, target = np.unique(ends, return_inverse=True)[1].reshape(2, -1)
    return pl.DataFrame({"source": source, "target": target}).unique(maintain_order=True)


def shared_edges(name: str) -> pl.DataFrame:
    with database(name) as db:
        ends = db.query("MATCH (a)-->(b) RETURN a.id, b.id").to_polars()
    return simple(
        *pl.concat(ends.get_columns()).rank("dense").cast(pl.Int64).to_numpy().reshape(2, -1)
    )


def random_edges(nodes: int, links: int, seed: int = 0) -> pl.DataFrame:
    return simple(*np.random.default_rng(seed).integers(nodes, size=(2, links)))


def kronecker_edges(scale: int, links_per_node: int = 8, seed: int = 0) -> pl.DataFrame:
    """With the seed matrix of the Graph 500 benchmark."""
    random, ends = np.random.default_rng(seed), np.zeros((2, links_per_node << scale), np.int64)
    for _ in range(scale):
        corner = random.choice(4, ends.shape[1], p=[0.57, 0.19, 0.19, 0.05])
        ends = 2 * ends + [corner >> 1, corner & 1]
    return simple(*random.permutation(1 << scale)[ends])


def as_igraph(edges: pl.DataFrame) -> igraph.Graph:
    return igraph.Graph(edges=edges.select("source", "target").to_numpy())
