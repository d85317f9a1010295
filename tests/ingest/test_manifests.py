"""What manifests can do to raw files, the shipped ones, and drafting new ones."""

import datetime as dt

import polars as pl
import pytest

from cliquescope import LoadError
from kit import ROOT
from kit.networks import SHARED_DATA
from tests.support import facts, needs_shared, nodes, rows, value

LOADERS = ROOT / "loaders"
HETERO = SHARED_DATA / "hetero"


def triangles(db, labels, via=""):
    return value(
        db,
        f"MATCH CLIQUE {', '.join(f'(:{each})' for each in labels.split())} {via} RETURN count(*)",
    )


@needs_shared
def test_openflights(db):
    expected = facts()["heterogeneous"]["hetero/openflights"]
    read = {
        each.table: each.added
        for each in db.load(LOADERS / "openflights.toml", data=HETERO / "openflights").nodes
    }
    assert (read["Airport"], read["Airline"]) == (
        expected["rows"]["airports"],
        expected["rows"]["airlines"],
    )
    assert (
        triangles(db, "Airline Airport Country", "VIA :SERVES|IN_COUNTRY|BASED_IN")
        == expected["airline-airport-country"]["triangles"]
    )
    assert triangles(db, "Airline Airport Country") == value(
        db, "MATCH ()-[:SERVES]->() RETURN count(*)"
    )


@needs_shared
def test_imdb(db):
    expected = facts()["heterogeneous"]["hetero/imdb5000"]
    db.load(LOADERS / "imdb5000.toml", data=HETERO / "imdb5000")
    assert (len(nodes(db, "Film")), triangles(db, "Film Director Actor")) == (
        expected["films"],
        expected["film-director-actor"]["triangles"],
    )
    assert rows(
        db,
        "MATCH (f:Film {id: 'tt0499549'})<--(a:Actor {name: 'Wes Studi'}) RETURN f.title, a.likes, size(f.genres)",
    ) == [("Avatar", 855, 4)]


@needs_shared
def test_ldbc(db):
    expected = facts()["heterogeneous"]["hetero/ldbc-snb-tiny"]
    report = db.load(LOADERS / "ldbc-snb.toml", data=HETERO / "ldbc-snb-tiny")
    lines = sum(
        len(each.read_text().splitlines()) - 1
        for each in (HETERO / "ldbc-snb-tiny").glob("*/*.csv")
    )
    assert sum(each.added for each in report.nodes + report.relationships) == lines
    assert (
        triangles(db, "Forum Person Tag", "VIA :HAS_MEMBER|HAS_TAG|HAS_INTEREST")
        == expected["forum-person-tag"]["triangles"]
    )
    assert (
        triangles(db, "Post Person Tag", "VIA :HAS_CREATOR|HAS_TAG|HAS_INTEREST")
        == expected["post-person-tag"]["triangles"]
    )
    assert rows(db, "MATCH (p:Person {id: '8796093022220'}) RETURN p.birthday, p.language") == [
        (dt.date(1987, 9, 18), ["es", "en"])
    ]


MOVIES = """
nodes = [{file = "movies.csv", label = "Film", key = "movieId"}, {file = "persons.csv", label = "Person", key = "person_tmdbId"}]
edges = [
    {file = ["acted_in.csv", "directed.csv"], type = "MADE", source = ["Person", "person_tmdbId"], target = ["Film", "movieId"]},
]
[[tables]]
file = "movies.csv"
derive.countries.split = "|"
entities = {film = {label = "Film", key = "movieId"}, country = {label = "Country", key = "countries"}}
links = [{type = "FROM", source = "film", target = "country"}]
[[tables]]
file = "persons.csv"
derive.home = {column = "bornIn", pattern = '[^,]*$'}
entities = {person = {label = "Person", key = "person_tmdbId"}, country = {label = "Country", key = "home"}}
links = [{type = "FROM", source = "person", target = "country"}]
"""


@needs_shared
def test_list_cells_and_a_key_cut_by_a_pattern(db, write):
    db.load(write("m.toml", MOVIES), data=HETERO / "movies-small")
    assert (
        triangles(db, "Film Person Country")
        == facts()["heterogeneous"]["hetero/movies-small"]["film-person-country"]["triangles"]
    )


def test_composite_keys_filters_and_trimming(db, write):
    towns = write("t.csv", "name,state,size,founded\na|b,c,5,45000\na,b|c,50,1\n*x*,y,500,2\n")
    report = db.load_nodes(
        towns,
        label="P",
        key=["name", "state"],
        derive={"name": {"trim": "*"}},
        where="size < 10 OR state <> 'b|c'",
        kinds={"founded": "date"},
        date_format="spreadsheet",
    )
    assert [(each["key"], each["name"]) for each in nodes(db)] == [(r"a\|b|c", "a|b"), ("x|y", "x")]
    assert (nodes(db)[0]["founded"], report.notes) == (
        dt.date(2023, 3, 15),
        [f"{towns}: `where` left out 1 of 3 rows."],
    )
    roads = pl.DataFrame({"a": ["a|b"], "b": ["c"], "c": ["x"], "d": ["y"], "km": [3]})
    db.load_edges(roads, type="ROAD", source=("P", ["a", "b"]), target=("P", ["c", "d"]))
    assert rows(db, "MATCH (a)-[r]->(b) RETURN a.size, properties(r), b.size") == [
        (5, {"km": 3}, 500)
    ]
    for options, message in (
        ({"where": "sise > 1"}, "did you mean `size`"),
        ({"where": "size >"}, "cannot apply `where`"),
        ({"where": "size"}, "not true or false"),
        ({"derive": {"name": {"pattern": "("}}}, "pattern of `name` is not valid"),
    ):
        with pytest.raises(LoadError, match=message):
            db.load_nodes(towns, label="Q", key="name", **options)


def test_links_by_an_attribute_and_the_rejects_file(db, path, write):
    db.load_nodes(pl.DataFrame({"id": [1, 2, 3], "code": ["A", "B", "B"]}), label="P", key="id")
    routes = write("r.csv", "from,to\n2,A\n1,B\n1,=C\n,A\n9,A\n")
    ends = {
        "type": "T",
        "source": ("P", "from"),
        "target": ("P", "to", "code"),
        "on_missing": "skip",
    }
    with pytest.raises(
        LoadError, match="line 3: several P nodes have the code 'B', such as 2 and 3"
    ):
        db.load_edges(routes, **ends)
    with pytest.raises(LoadError, match="is no list of rejects"):
        db.load_edges(routes, **ends, on_ambiguous="skip", rejects=routes)
    report = db.load_edges(routes, **ends, on_ambiguous="skip")
    assert (report.relationships[0].read, report.relationships[0].skipped, report.rejects) == (
        5,
        4,
        f"{path}-rejects.csv",
    )
    assert pl.read_csv(report.rejects).select("line", "reason").sort("line").rows() == [
        (3, "several P nodes have the code B"),
        (4, "no P has the code =C"),
        (5, "column `from` is empty"),
        (6, "there is no P 9"),
    ]
    assert rows(db, "MATCH (a)-->(b) RETURN a.id, b.id") == [(2, 1)]


def test_paths_use_stored_and_new_links(db, write):
    db.load_edges(
        write("old.csv", "p,f\nb,1\nc,2\n"),
        type="IN",
        source=("P", "p"),
        target=("F", "f"),
        on_missing="create",
    )
    write("new.csv", "p,f\na,1\na,2\nb,2\n")
    manifest = write(
        "m.toml",
        'edges = [{file = "new.csv", type = "IN", source = ["P", "p"], target = ["F", "f"], on_missing = "create"}]\npaths = [{type = "WITH", source = "P", through = "F", target = "P"}]',
    )
    for added in (3, 0):
        assert db.load(manifest).relationships[1].added == added
    assert sorted(rows(db, "MATCH (a)-[:WITH]->(b) RETURN a.p + b.p")) == [
        ("ab",),
        ("ac",),
        ("bc",),
    ]
