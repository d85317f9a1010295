"""Generates a network of the size of the ABC paper's Wikipedia graph.

Nodes fall into communities, which shape both their links and their attributes. Links come from
small planted cliques and from a Chung-Lu model with power-law weights.
"""

from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path

import numpy as np
import polars as pl

import cliquescope

LABELS = ["Person", "Place", "Film", "Company", "Album", "Book", "School", "Team", "Event", "Song"]
_SHARES = np.array([0.24, 0.17, 0.13, 0.10, 0.09, 0.08, 0.06, 0.05, 0.04, 0.04])
_TOPICS = 12


@dataclass(frozen=True)
class Network:
    nodes: dict[str, pl.DataFrame]
    """Each label's nodes. `id` is unique across labels."""
    edges: pl.DataFrame
    """`source` and `target` ids, without loops or repeats, and with the smaller id first."""

    @property
    def size(self) -> int:
        return sum(map(len, self.nodes.values()))

    def between(self, first: str, second: str) -> pl.DataFrame:
        """The edges stored from one label to another."""
        ranges = [
            (self.nodes[each]["id"][0], self.nodes[each]["id"][-1]) for each in (first, second)
        ]
        return self.edges.filter(
            pl.col("source").is_between(*ranges[0]), pl.col("target").is_between(*ranges[1])
        )

    def edge_tables(self) -> dict[tuple[str, str], pl.DataFrame]:
        tables = {pair: self.between(*pair) for pair in product(self.nodes, repeat=2)}
        return {pair: table for pair, table in tables.items() if len(table)}

    def write_manifest(self, folder: Path, format: str = "parquet") -> Path:
        """The network as Parquet or CSV files, and a manifest that loads them all at once."""

        def written(frame: pl.DataFrame, name: str) -> str:
            getattr(frame, f"write_{format}")(folder / f"{name}.{format}")
            return f'file = "{name}.{format}"'

        entries = [
            f'[[nodes]]\n{written(frame, label)}\nlabel = "{label}"\nkey = "id"'
            for label, frame in self.nodes.items()
        ]
        for (first, second), frame in self.edge_tables().items():
            ends = f'source = ["{first}", "source"]\ntarget = ["{second}", "target"]'
            entries.append(
                f'[[edges]]\n{written(frame, f"{first}_{second}")}\ntype = "LINK"\n{ends}'
            )
        (manifest := folder / "wikipedia.toml").write_text("\n".join(entries))
        return manifest

    def load(self, db: cliquescope.Database) -> None:
        for label, frame in self.nodes.items():
            db.load_nodes(frame, label=label, key="id")
        for (first, second), frame in self.edge_tables().items():
            db.load_edges(frame, type="LINK", source=(first, "source"), target=(second, "target"))


def generate(scale: float = 1.0, attributes: int = 28, seed: int = 1) -> Network:
    """760,000 nodes and 4.1M edges at scale 1, with `attributes` mixed attributes on each label."""
    random = np.random.default_rng(seed)
    count = int(760_000 * scale)
    popularity = 1 / np.arange(5, 5 + max(12, count // 1500)) ** 0.8
    communities = random.choice(len(popularity), count, p=popularity / popularity.sum())
    ids = np.split(np.arange(count), (np.cumsum(_SHARES)[:-1] * count).astype(int))
    nodes = {
        label: attributes_of(own, communities[own] % _TOPICS, attributes, random)
        for label, own in zip(LABELS, ids, strict=True)
    }
    return Network(nodes, _edges(communities, int(4_100_000 * scale), random))


def _edges(communities: np.ndarray, wanted: int, random: np.random.Generator) -> pl.DataFrame:
    weights = np.minimum(random.pareto(1.6, len(communities)) + 1, 4000)
    members = np.argsort(communities, kind="stable")
    cumulative = np.cumsum(weights[members])
    limits = np.append(0, np.cumsum(np.bincount(communities, weights)))

    def draw(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        places = np.searchsorted(cumulative, random.uniform(low, high))
        return members[np.minimum(places, len(members) - 1)]

    def anywhere(count: int) -> np.ndarray:
        return draw(np.zeros(count), limits[-1:])

    def beside(nodes: np.ndarray) -> np.ndarray:
        return draw(limits[communities[nodes]], limits[communities[nodes] + 1])

    pairs = []
    for size, share in ((3, 0.05), (4, 0.03), (5, 0.015), (7, 0.004)):
        first = anywhere(int(wanted * share))
        pairs += combinations([first, *(beside(first) for _ in range(size - 1))], 2)
    everyone = np.arange(len(communities))
    pairs.append((everyone, beside(everyone)))
    planted = sum(len(each) for each, _ in pairs)
    pairs.append((anywhere(wanted), anywhere(wanted)))
    ends = np.sort(
        np.column_stack([np.concatenate(each) for each in zip(*pairs, strict=True)]), axis=1
    )
    frame = pl.DataFrame(ends, ["source", "target"], orient="row").head(planted + wanted)
    frame = frame.filter(pl.col("source") != pl.col("target")).unique(maintain_order=True)
    return frame.head(wanted).sample(fraction=1, shuffle=True, seed=0)


def attributes_of(
    ids: np.ndarray, topics: np.ndarray, count: int, random: np.random.Generator
) -> pl.DataFrame:
    columns = {"id": pl.Series(ids)}
    for index in range(count):
        typical = np.where(
            random.random(len(ids)) < 0.7, topics, random.integers(_TOPICS, size=len(ids))
        )
        level = random.permutation(_TOPICS)[typical]
        noise = random.random(len(ids))
        kind = ("number", "category", "count", "date", "category", "flag", "number")[index % 7]
        if index == 11:
            kind = "set"
        column = {
            "number": lambda level, noise: pl.Series(np.round(level + 2 * noise, 3)),
            "category": lambda level, noise: (
                "c" + pl.Series(level * 2 + (noise < 0.3)).cast(pl.String)
            ),
            "count": lambda level, noise: pl.Series(
                (np.exp(level / 2) * noise * 10).astype(np.int64)
            ),
            "date": lambda level, noise: pl.Series(((level + noise) * 1500).astype(np.int32)).cast(
                pl.Date
            ),
            "flag": lambda level, noise: pl.Series(level + noise > 6),
            "set": _tags,
        }[kind](level, noise)
        missing = pl.Series(random.random(len(ids)) < 0.05)
        columns[f"{kind}{index}"] = pl.select(pl.when(~missing).then(column)).to_series()
    return pl.DataFrame(columns)


def _tags(level: np.ndarray, noise: np.ndarray) -> pl.Series:
    tags = [
        "t" + pl.Series(level * 4 + (noise * each).astype(int) % 4).cast(pl.String)
        for each in (4, 16)
    ]
    return pl.select(pl.concat_list(tags)).to_series()
