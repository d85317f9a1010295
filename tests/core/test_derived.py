"""A derived value is built again exactly when something that it read has changed."""

import polars as pl
import pytest

import cliquescope
from cliquescope.core.graph.derived import derived
from tests.support import edge_frame, load_films

BUILT = []


@derived("test links", on_disk=True)
def cast_sizes(snapshot, films):
    return (snapshot.links(films, snapshot.nodes(["Person"]), None).degrees,)


@derived("test", on_disk=True)
def described(snapshot, films):
    BUILT.append(1)
    names = snapshot.property_names(films, only_scored=True)
    return pl.Series(names), *snapshot.set_values(films, ["year"]), *cast_sizes(snapshot, films)


def describe(db):
    with db.snapshot() as snapshot:
        return [list(array) for array in described(snapshot, snapshot.nodes(["Film"]))]


def film(**values):
    frame = pl.DataFrame([{"id": "f1", **values}])
    return lambda db: db.load_nodes(frame, label="Film", key="id")


def link(type, label, ends):
    columns = {"source": (label, "source"), "target": ("Film", "target")}
    return lambda db: db.load_edges(edge_frame(ends), type=type, **columns)


@pytest.mark.parametrize(
    ("change", "matters"),
    [
        (film(year=2000), True),
        (film(id="f0"), True),
        (film(rating=5), True),
        (link("ACTED_IN", "Person", "3 f1"), True),
        (link("WROTE", "Person", "3 f1"), True),
        (lambda db: db.drop_type("ACTED_IN"), True),
        (lambda db: db.drop_label("Person"), True),
        (link("SHOWED", "Place", "Rome f1"), False),
        (lambda db: db.load(edge_frame("a b"), label="A"), False),
        (lambda db: db.coreness().write("core"), False),
    ],
)
@pytest.mark.parametrize("is_new_client", [False, True])
def test_only_a_change_to_what_was_read_builds_it_again(db, path, change, matters, is_new_client):
    before = describe(load_films(db))
    change(db)
    BUILT.clear()
    after = describe(cliquescope.connect(path) if is_new_client else db)
    assert (bool(BUILT), after != before) == (matters, matters)
    db.delete_derived()
    assert describe(db) == after
