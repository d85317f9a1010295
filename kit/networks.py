"""Real networks for judging outlier scores. Each links every two entities that a row names."""

import zipfile
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import polars as pl

import cliquescope
from cliquescope.cli.flights import flights_folder

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class RowNetwork:
    nodes: dict[str, pl.DataFrame]
    """Each label's text `key` and attributes."""
    edges: dict[tuple[str, str], pl.DataFrame]
    """For each two labels, a column of keys named after each."""

    @classmethod
    def of(cls, nodes: dict[str, pl.DataFrame], rows: pl.DataFrame) -> RowNetwork:
        """Labels of the rows that `nodes` lacks get a bare node per value."""
        nodes = {
            label: nodes.get(label, rows.select(key=label).drop_nulls().unique().sort("key"))
            for label in rows.columns
        }
        known = rows.select(
            pl.when(pl.col(label).is_in(frame["key"].implode())).then(label)
            for label, frame in nodes.items()
        )
        return cls(
            nodes,
            {pair: known.select(pair).drop_nulls().unique() for pair in combinations(nodes, 2)},
        )

    def with_edges(self, edges: dict[tuple[str, str], pl.DataFrame]) -> RowNetwork:
        return replace(self, edges=edges)

    def triangles(self) -> pl.DataFrame:
        first, second, third = self.edges.values()
        labels = list(self.nodes)
        return first.join(second, labels[0]).join(third, labels[1:]).select(labels).sort(labels)

    @property
    def clique(self) -> str:
        return "MATCH CLIQUE c = " + ", ".join(f"({label}:{label})" for label in self.nodes)

    def load(self, db: cliquescope.Database) -> None:
        for label, frame in self.nodes.items():
            db.load_nodes(frame, label=label, key="key")
        for (first, second), frame in self.edges.items():
            db.load_edges(frame, type="LINK", source=(first, first), target=(second, second))


def new_york() -> RowNetwork:
    folder = flights_folder()
    with zipfile.ZipFile(folder / "flights.csv.zip") as archive:
        flights = pl.read_csv(archive.read("flights.csv"), null_values="NA", infer_schema=False)
    planes, airports = (
        pl.read_csv(folder / name, null_values="NA", infer_schema_length=None)
        for name in ("planes.csv", "airports.csv")
    )
    nodes = {
        "Plane": planes.rename({"tailnum": "key"}).drop("speed"),
        "Airport": airports.select("lat", "lon", "alt", "tzone", key="faa"),
    }
    return RowNetwork.of(nodes, flights.select(Airline="carrier", Plane="tailnum", Airport="dest"))


def openflights(third: str = "Country") -> RowNetwork:
    """Airline, airport, and either its `Country` or the route's `Aircraft`."""

    def read(name: str, columns: dict[int, str]) -> pl.DataFrame:
        path = SHARED_DATA / "hetero" / "openflights" / name
        frame = pl.read_csv(path, has_header=False, null_values=["\\N", ""], infer_schema=False)
        return frame.select(pl.nth(index).alias(name) for index, name in columns.items())

    airlines = read("airlines.dat", {0: "key", 6: "home", 7: "active"})
    columns = {
        0: "key",
        3: "Country",
        6: "latitude",
        7: "longitude",
        8: "altitude",
        10: "dst",
        11: "zone",
    }
    airports = read("airports.dat", columns).with_columns(
        pl.col("latitude", "longitude", "altitude").cast(pl.Float64)
    )
    rows = pl.concat(
        read("routes.dat", {1: "Airline", end: "Airport", 8: "Aircraft"}) for end in (3, 5)
    )
    rows = rows.join(airports.select("Country", Airport="key"), "Airport")
    rows = rows.with_columns(pl.col("Aircraft").str.extract(r"\w+", 0)).select(
        "Airline", "Airport", third
    )
    return RowNetwork.of({"Airline": airlines, "Airport": airports.drop("Country")}, rows)


def films(third: str) -> RowNetwork:
    """Film, director, and `Country`, `Actor` or `Genre`."""
    path = SHARED_DATA / "hetero" / "imdb5000" / "movie_metadata.csv"
    table = pl.read_csv(path, infer_schema_length=None).unique(
        "movie_imdb_link", keep="first", maintain_order=True
    )
    attributes = [
        "title_year",
        "duration",
        "budget",
        "gross",
        "imdb_score",
        "language",
        "content_rating",
    ]
    columns = {
        "Country": ["country"],
        "Actor": [f"actor_{number}_name" for number in (1, 2, 3)],
        "Genre": [
            pl.col("genres").str.split("|").list.get(each, null_on_oob=True) for each in range(8)
        ],
    }[third]
    rows = pl.concat(
        table.select(Film="movie_imdb_link", Director="director_name", **{third: each})
        for each in columns
    )
    return RowNetwork.of({"Film": table.select(*attributes, key="movie_imdb_link")}, rows)


NETWORKS = {
    "New York": new_york,
    "OpenFlights": openflights,
    "OpenFlights, aircraft": lambda: openflights("Aircraft"),
    "Films, country": lambda: films("Country"),
    "Films, actor": lambda: films("Actor"),
    "Films, genre": lambda: films("Genre"),
}
