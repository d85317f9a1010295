"""Lists of numbers, points and zoned times are values like any other, on every store."""

import datetime as dt

import polars as pl
import pytest

from cliquescope import LoadError, Point
from tests.support import nodes, rows, scratch_database, value

pytestmark = pytest.mark.every_version

CELLS = """id,vector,place,opens
a,"[0.5, -1e-9]","point({latitude: 59.9, longitude: 10.7})",09:00+02:00
b,[],"point({x: 1, y: 2, z: 3})",08:00:00.5Z
c,,,
"""
VALUES = [
    {
        "id": "a",
        "opens": dt.time(9, tzinfo=dt.timezone(dt.timedelta(hours=2))),
        "place": Point(4326, (10.7, 59.9)),
        "vector": [0.5, -1e-9],
    },
    {
        "id": "b",
        "opens": dt.time(8, 0, 0, 500_000, dt.UTC),
        "place": Point(9157, (1.0, 2.0, 3.0)),
        "vector": [],
    },
    {"id": "c", "opens": None, "place": None, "vector": None},
]


@pytest.fixture
def loaded(db, write):
    db.load_nodes(write("p.csv", CELLS), label="P", key="id")
    return db


def test_they_are_loaded_and_returned(loaded, connect, write):
    assert repr(nodes(connect())) == repr(VALUES)
    kinds = {"id": "text", "opens": "zoned_time", "place": "point", "vector": "numbers"}
    assert (loaded.info()["labels"][0]["properties"], loaded.check()["findings"]) == (kinds, [])
    assert loaded.load_nodes(write("p.csv", CELLS), label="P", key="id").nodes[0].unchanged == 3
    frame = loaded.query(
        "MATCH (n) RETURN n.id AS id, n.place AS place, n.opens AS opens, n.vector AS vector"
    )
    for source in (frame.to_polars(), frame.to_pandas()):
        assert loaded.load_nodes(source, label="P", key="id").nodes[0].unchanged == 3


def test_they_are_compared(loaded):
    assert rows(loaded, "MATCH (n) WHERE n.opens < time('07:30Z') RETURN n.id, n.opens.hour") == [
        ("a", 9)
    ]
    assert rows(loaded, "MATCH (n) RETURN n.id ORDER BY n.opens") == [("a",), ("b",), ("c",)]
    assert (
        value(
            loaded, "MATCH (n) WHERE n.place = $at RETURN n.vector[0]", {"at": VALUES[0]["place"]}
        )
        == 0.5
    )


@pytest.mark.parametrize("through", ["copy", "parquet", "csv"])
def test_they_are_copied_and_exported(loaded, tmp_path, through):
    with scratch_database() as file:
        if through == "copy":
            loaded.copy_to(file)
        else:
            file.load(loaded.export(tmp_path / "out", through)["path"])
        assert repr(nodes(file)) == repr(VALUES)


def test_another_kind_does_not_join_them(loaded):
    with pytest.raises(LoadError, match="but `place` holds point values"):
        loaded.load_nodes(pl.DataFrame({"id": ["d"], "place": [5]}), label="P", key="id")
