"""Small networks and helpers that several test files share."""

import datetime as dt
import json
import os
import random
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import polars as pl
import pytest

import cliquescope
from cliquescope.core.values.columns import column_of
from kit.networks import SHARED_DATA
from kit.servers import UnavailableError

needs_shared = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="../shared/data is absent")


@contextmanager
def required(start, *arguments):
    """Skip where no server can be started, except in CI."""
    try:
        with start(*arguments) as server:
            yield server
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"Cannot start the server: {error}"
        )


def facts():
    return json.loads((SHARED_DATA / "facts.json").read_text())


def rows(db, query, parameters=None, **options):
    return [tuple(row.values()) for row in db.query(query, parameters, **options)]


def value(db, query, parameters=None, **options):
    ((only,),) = rows(db, query, parameters, **options)
    return only


def counts(summary):
    return summary["nodePropertiesWritten"], summary["nodePropertiesRemoved"]


def nodes(db, label="P"):
    """Every property of every node of a label, in key order."""
    with db.snapshot() as snapshot:
        table = snapshot.table(label)
        names = sorted(snapshot.reader.properties(table))
        columns = (each.to_list() for each in snapshot.columns(table, names))
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def frame_of(records):
    """Rows as a frame. A column whose values are of several kinds keeps them as they are."""
    names = dict.fromkeys(name for record in records for name in record)
    return pl.DataFrame({name: column_of([row.get(name) for row in records]) for name in names})


def edge_frame(text):
    """`a b; b c 2` is two edges, the second with a weight."""
    cells = [line.split() for line in text.split(";")]
    frame = pl.DataFrame(cells, ["source", "target", "weight"][: len(cells[0])], orient="row")
    return frame.with_columns(pl.col("^weight$").cast(pl.Float64))


@contextmanager
def scratch_database():
    with tempfile.TemporaryDirectory() as folder, cliquescope.connect(Path(folder) / "x.db") as db:
        yield db


def load_films(db):
    films = {
        "id": ["f1", "f2", "f3"],
        "title": ["Alpha", "Beta", "Gamma"],
        "year": [1950, 1990, None],
        "genres": [["drama", "war"], ["comedy"], []],
    }
    people = {
        "id": ["1", "2", "3"],
        "name": ["Ann", "Bob", "Cy"],
        "born": [dt.date(1920, 1, 2), dt.date(1960, 3, 4), None],
    }
    db.load_nodes(pl.DataFrame(films), label="Film", key="id")
    db.load_nodes(pl.DataFrame(people), label="Person", key="id")
    db.load_nodes(pl.DataFrame({"name": ["Rome", "Oslo"]}), label="Place", key="name")
    for kind, source, target, edges in (
        ("ACTED_IN", "Person", "Film", "1 f1; 2 f1; 2 f2; 3 f3"),
        ("SHOT_IN", "Film", "Place", "f1 Rome; f2 Oslo; f3 Oslo"),
        ("BORN_IN", "Person", "Place", "1 Rome; 2 Oslo; 3 Oslo"),
        ("LIVES_IN", "Person", "Place", "2 Rome"),
    ):
        db.load_edges(
            edge_frame(edges), type=kind, source=(source, "source"), target=(target, "target")
        )
    return db


def load_four(db, v=(10, 20, 30, 40)):
    """A path of four A nodes with the user's `v`. The first two also carry the label X."""
    frame = pl.DataFrame({"id": [1, 2, 3, 4], "v": list(v), "also": [["X"], ["X"], [], []]})
    db.load_nodes(frame, label="A", key="id", labels="also")
    links = pl.DataFrame({"a": [1, 2, 3], "b": [2, 3, 4]})
    db.load_edges(links, type="R", source=("A", "a"), target=("A", "b"))
    return db


def load_people_and_actors(db):
    """Actor is the primary label of 10 and 11, and a further one of the people 1 and 2."""
    db.load_nodes(pl.DataFrame({"id": [10, 11], "n": [1, 2]}), label="Actor", key="id")
    people = pl.DataFrame({"id": [1, 2, 3], "n": [3, 4, 5], "also": [["Actor"], ["Actor"], []]})
    db.load_nodes(people, label="Person", key="id", labels="also")
    for label, ends in (("Actor", (10, 11)), ("Person", (1, 2))):
        links = pl.DataFrame([(*ends, 7)], ["a", "b", "w"], orient="row")
        db.load_edges(links, type="R", source=(label, "a"), target=(label, "b"))
    return people


def load_shops(db, name="s7"):
    """Shops sell in their own region. `name` is filed in the wrong one; s1 has a stray sale."""
    rng, regions = random.Random(0), ["north", "south", "east", "west"]
    shops = [{"id": f"s{at}", "region": regions[at % 4]} for at in range(80)]
    shops[7] = {"id": name, "region": "north"}
    customers = [
        {"id": at, "region": regions[at % 4], "van": at % 4, "age": rng.randrange(80)}
        for at in range(600)
    ]
    customers[10]["van"] = 0
    sales = {
        (shops[at]["id"], rng.randrange(at % 4, 600, 4)) for at in range(80) for _ in range(25)
    }
    db.load_nodes(pl.DataFrame(shops), label="Shop", key="id")
    db.load_nodes(pl.DataFrame(customers), label="Customer", key="id")
    frame = pl.DataFrame(sorted({*sales, ("s1", 20)}), ["shop", "to"], orient="row")
    db.load_edges(frame, type="SOLD", source=("Shop", "shop"), target=("Customer", "to"))
    return db


@dataclass
class RandomNetwork:
    """Nodes are (label, key) pairs. Edges repeat, loop and run both ways, and there is a hub."""

    nodes: dict
    edges: list

    @classmethod
    def make(cls, seed, labels="ABC", size=5, density=0.6):
        rng = random.Random(seed)
        nodes = {
            (label, key): {
                "x": rng.choice([None, 0, 1, 2, 3]),
                "y": rng.choice([None, "p", "p", "q", "r"]),
            }
            for label in labels
            for key in rng.sample(range(10 * size), size)
        }
        for label in labels:
            nodes[next(each for each in nodes if each[0] == label)] = {"x": 1, "y": "p"}
        hub = rng.choice(list(nodes))
        edges = [
            (source, rng.choice("RRS"), target)
            for source, target in product(nodes, repeat=2)
            for _ in range(2)
            if rng.random() < (0.7 if source == hub else 1 - (1 - density) ** 0.25)
        ]
        return cls(nodes, edges)

    def load(self, db):
        for label in sorted({label for label, _ in self.nodes}):
            records = [
                {"id": key, **values} for (own, key), values in self.nodes.items() if own == label
            ]
            db.load_nodes(pl.DataFrame(records, infer_schema_length=None), label=label, key="id")
        tables = {}
        for source, kind, target in self.edges:
            tables.setdefault((source[0], kind, target[0]), []).append((source[1], target[1]))
        for (source, kind, target), pairs in tables.items():
            frame = pl.DataFrame(pairs, ["s", "t"], orient="row")
            db.load_edges(frame, type=kind, source=(source, "s"), target=(target, "t"))
        return db

    def links(self, types="RS"):
        pairs = {
            (source, target)
            for source, kind, target in self.edges
            if kind in types and source != target
        }
        return pairs | {pair[::-1] for pair in pairs}
