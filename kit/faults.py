"""Plants the faults that a steward would spot first in a loaded network, and looks for them."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import cliquescope
from cliquescope.cli.flights import flights_folder
from kit.networks import SHARED_DATA
from kit.tables import mistyped

LOADERS = Path(__file__).parents[1] / "loaders"
SHARED_NETWORKS = {
    "lahman": lambda: SHARED_DATA / "hetero" / "lahman" / "2018-02-17",
    "nycflights13": flights_folder,
    "openflights": lambda: SHARED_DATA / "hetero" / "openflights",
    "imdb5000": lambda: SHARED_DATA / "hetero" / "imdb5000",
    "ldbc-snb": lambda: SHARED_DATA / "hetero" / "ldbc-snb-tiny",
}
FAULTS = ["extreme", "negative count", "far date", "typo", "placeholder", "copied row"]
_FEWEST_ROWS = 100


def load_shared(db: cliquescope.Database, name: str) -> None:
    db.load(LOADERS / f"{name}.toml", data=SHARED_NETWORKS[name]())


class Planted(NamedTuple):
    fault: str
    table: str | tuple[str, str, str]
    """A label, or a type with the labels of its ends."""
    keys: tuple[Any, ...]
    """Of the node, of a relationship's ends, or of a node and its copy."""
    property: str | None = None


class Tables:
    """A network as frames. Nodes have their key in `_key`, and links `_source` and `_target`."""

    def __init__(self, db: cliquescope.Database) -> None:
        self.frames: dict[Any, pl.DataFrame] = {}
        with db.snapshot() as snapshot:
            for table in snapshot.tables:
                names = sorted(snapshot.reader.properties(table).keys() - {table.key})
                columns = dict(zip(names, snapshot.columns(table, names), strict=True))
                self.frames[table.label] = pl.DataFrame({"_key": snapshot.keys(table), **columns})
            stored = snapshot.edges(snapshot.edge_tables, properties=True)
            for table, edges in zip(snapshot.edge_tables, stored, strict=True):
                source, target = (self.frames[label]["_key"] for label in table.ends)
                ends = {"_source": source[edges.source], "_target": target[edges.target]}
                self.frames[table.name] = pl.DataFrame(ends | edges.properties)

    def load(self, db: cliquescope.Database) -> None:
        for name, frame in self.frames.items():
            if isinstance(name, str):
                db.load_nodes(frame, label=name, key="_key")
            else:
                type, source, target = name
                db.load_edges(
                    frame,
                    type=type,
                    source=(source, "_source"),
                    target=(target, "_target"),
                    append=True,
                )

    def plant(self, random: np.random.Generator) -> Iterator[Planted]:
        """Plant each fault once on a node and once on a relationship, wherever one can have it.

        The table, the property and the row are drawn at random.
        """
        for on_nodes in (True, False):
            names = [
                name
                for name, frame in self.frames.items()
                if isinstance(name, str) == on_nodes and len(frame) >= _FEWEST_ROWS
            ]
            for fault in FAULTS[:-1]:
                places = [
                    (name, column.name)
                    for name in names
                    for column in self.frames[name]
                    if _suits(column, fault)
                ]
                if places:
                    yield self._spoil(fault, *places[random.integers(len(places))], random)
            described = [name for name in names if self.frames[name].width > 2]
            if described:
                yield self._copy(described[random.integers(len(described))], random)

    def _keys(self, name, row: int) -> tuple[Any, ...]:
        return self.frames[name].row(row)[: 1 if isinstance(name, str) else 2]

    def _spoil(self, fault: str, name, property: str, random: np.random.Generator) -> Planted:
        column = self.frames[name][property]
        row = int(random.choice(column.is_not_null().arg_true()))
        spoiled = column.clone().scatter(row, _wrong_value(column, row, fault, random))
        self.frames[name] = self.frames[name].with_columns(spoiled)
        return Planted(fault, name, self._keys(name, row), property)

    def _copy(self, name, random: np.random.Generator) -> Planted:
        """Repeat a relationship, or enter a node again under a new key, with half of its links."""
        frame = self.frames[name]
        row = int(random.integers(len(frame)))
        if not isinstance(name, str):
            self.frames[name] = pl.concat([frame, frame[row]])
            return Planted("copied row", name, self._keys(name, row))
        old = frame["_key"][row]
        new = f"{old}0" if isinstance(old, str) else frame["_key"].max() + 1
        while new in frame["_key"]:
            new += "0"
        self.frames[name] = pl.concat([frame, frame[row].with_columns(_key=pl.Series([new]))])
        for table, links in self.frames.items():
            for end, label in zip(("_source", "_target"), table[1:], strict=False):
                if not isinstance(table, str) and label == name:
                    copied = links.filter(pl.col(end) == old).gather_every(2)
                    links = pl.concat(
                        [links, copied.with_columns(pl.lit(new, links[end].dtype).alias(end))]
                    )
                    self.frames[table] = links
        return Planted("copied row", name, (old, new))


def _is_year(column: pl.Series) -> bool:
    return (
        column.dtype.is_numeric() and column.quantile(0.01) > 1500 and column.quantile(0.99) < 2100
    )


def _suits(column: pl.Series, fault: str) -> bool:
    if column.name.startswith("_") or column.count() < _FEWEST_ROWS or column.dtype.is_nested():
        return False
    is_amount = column.dtype.is_numeric() and not _is_year(column) and column.max() > 0
    match fault:
        case "extreme":
            return is_amount
        case "negative count":
            return is_amount and column.min() >= 0
        case "far date":
            return column.dtype in (pl.Date, pl.Datetime) or _is_year(column)
        case "typo":  # Nothing can expose a typo in a value that occurs only once.
            return column.dtype == pl.String and column.n_unique() < column.count() / 10
    return column.dtype == pl.String or column.dtype.is_numeric() or column.dtype == pl.Date


def _wrong_value(column: pl.Series, row: int, fault: str, random: np.random.Generator) -> Any:
    value = column[row]
    match fault:
        case "extreme":
            return column.max() * 100
        case "negative count":
            return -value or -3
        case "far date":
            return 2099 if _is_year(column) else value.replace(year=2099, day=1)
        case "typo":
            return mistyped(value, random)
    if column.dtype == pl.Date:
        return dt.date(1900, 1, 1) if column.min().year > 1900 else dt.date(9999, 12, 31)
    return "unknown" if column.dtype == pl.String else 9999 if column.max() < 9999 else -999


def listed(db: cliquescope.Database, planted: list[Planted]) -> list[bool]:
    """Say for each fault whether `suspectValues` or `suspectDuplicates` lists it by default."""
    found = set()
    for row in db.suspect_values():
        if row["node"]:
            found.add((*row["node"].labels, (row["node"].key,), row["property"]))
        else:
            table = row["type"], *row["source"].labels, *row["target"].labels
            found.add((table, (row["source"].key, row["target"].key), row["property"]))
    for row in db.suspect_duplicates():
        keys = row["source"].key, row["target"].key
        found |= {(*row["source"].labels, pair, None) for pair in (keys, keys[::-1])}
    return [fault[1:] in found for fault in planted]
