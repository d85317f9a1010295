"""New versions of a source, further parts of it, and loads that cannot tell which they are."""

import networkx as nx
import polars as pl
import pytest

from cliquescope import LoadError
from tests.support import edge_frame, load_four, nodes, rows, scratch_database, value

ENDS = {"type": "R", "source": ("P", "a"), "target": ("P", "b"), "on_missing": "create"}
CHOICES = r"Hint: .*`key`.*replace=True.*append=True"
FIRST = "a,b,w\nx,y,9\ny,z,1\nz,x,1\n"
CORRECTED = FIRST.replace("9", "2")
JANUARY = "a,b,day,w\nx,y,2024-01-03,5\ny,z,2024-01-09,6\n"


def links(db, properties="r.w"):
    return sorted(rows(db, f"MATCH (a)-[r]->(b) RETURN a.id + b.id, {properties}"))


@pytest.mark.parametrize("name", ["links.csv", "links-2.csv", None])
@pytest.mark.parametrize("version", [CORRECTED, FIRST.replace("x,y,9", "x,z,9")])
def test_a_corrected_row_stops_a_load_that_has_no_key(db, write, name, version):
    db.load_edges(write("links.csv", FIRST), **ENDS)
    source = write(name, version) if name else pl.read_csv(version.encode())
    with pytest.raises(
        LoadError, match=rf"(line 2|row 1): the relationship from 'x' .*\n{CHOICES}"
    ):
        db.load_edges(source, **ENDS)
    assert links(db) == [("xy", 9), ("yz", 1), ("zx", 1)]


@pytest.mark.parametrize(
    ("options", "counts", "weights"),
    [
        ({"key": []}, (0, 1, 2, 0), [2, 1, 1]),
        ({"key": ["a", "B"]}, (0, 1, 2, 0), [2, 1, 1]),
        ({"replace": True}, (1, 0, 2, 1), [2, 1, 1]),
        ({"append": True}, (1, 0, 2, 0), [2, 9, 1, 1]),
    ],
)
def test_each_choice_does_what_it_says(db, write, options, counts, weights):
    db.load_edges(write("links.csv", FIRST), **ENDS)
    (report,) = db.load_edges(write("links.csv", CORRECTED), **ENDS, **options).relationships
    assert (report.added, report.updated, report.unchanged, report.deleted) == counts
    assert [weight for _, weight in links(db)] == weights


def test_further_events_are_added_and_a_key_corrects_one(db, write):
    db.load_edges(write("january.csv", JANUARY), **ENDS)
    february = JANUARY.replace("-01-", "-02-")
    for added in (2, 0):
        assert (
            db.load_edges(write("february.csv", february), **ENDS).relationships[0].added == added
        )
    write("fix.csv", "a,b,day,w\nx,y,2024-02-03,\n")
    edges = '[[edges]]\nfile = "fix.csv"\ntype = "R"\nsource = ["P", "a"]\ntarget = ["P", "b"]\n'
    (report,) = db.load(write("m.toml", f'{edges}key = "day"')).relationships
    assert (report.updated, report.cleared, report.absent) == (1, 1, 3)
    assert links(db, "r.day.month, r.w") == [
        ("xy", 1, 5),
        ("xy", 2, None),
        ("yz", 1, 6),
        ("yz", 2, 6),
    ]


def test_other_values_between_the_same_ends_are_never_taken_for_either(db, write):
    db.load_edges(write("first.csv", FIRST), **ENDS)
    with pytest.raises(LoadError, match=CHOICES):
        db.load_edges(write("second.csv", "a,b,w\nx,y,4\n"), **ENDS)


def test_loads_that_are_in_no_doubt(db, write):
    file = write("films.csv", "a,b,c,n\nx,y,z,1\nu,v,w,2\n")
    for column, where in (("b", "n = 1"), ("b", "n = 2"), ("c", None)):
        db.load_edges(file, **ENDS | {"target": ("P", column)}, properties=[], where=where)
    longer = write("films.csv", "a,b,c,n\nq,r,s,3\nx,y,z,1\nu,v,w,2\n")
    db.load_edges(longer, **ENDS | {"target": ("P", "c")}, properties=[])
    assert [ends for ends, _ in links(db, "1")] == ["qs", "uv", "uw", "xy", "xz"]


def test_a_key_has_to_identify_one_row(db, write):
    with pytest.raises(LoadError, match=r"line 5: .* has the key of another row.*line 2"):
        db.load_edges(write("e.csv", FIRST + "x,y,3\n"), **ENDS, key=[])
    with pytest.raises(LoadError, match="no property `weight` for the `key`"):
        db.load_edges(write("e.csv", FIRST), **ENDS, key="weight")
    assert (
        db.load_edges(write("e.csv", FIRST + "x,y,9\n"), **ENDS, key=[]).relationships[0].merged
        == 1
    )
    db.load_edges(write("e.csv", CORRECTED), **ENDS, append=True)
    with pytest.raises(LoadError, match="has the key of several stored ones"):
        db.load_edges(write("e.csv", CORRECTED), **ENDS, key=[])
    db.load_edges(write("e.csv", CORRECTED), **ENDS, key=[], replace=True)
    assert links(db) == [("xy", 2), ("yz", 1), ("zx", 1)]


@pytest.mark.parametrize("key", [None, []])
def test_a_new_version_may_change_kinds_and_drop_properties(db, write, key):
    db.load_edges(write("e.csv", "a,b,w,old\nx,y,9,1\ny,z,1,1\n"), **ENDS)
    db.load_edges(write("e.csv", "a,b,w\nx,y,high\n"), **ENDS, key=key, replace=True)
    assert [dict(link) for (link,) in rows(db, "MATCH ()-[r]->() RETURN r")] == [{"w": "high"}]


def test_a_second_copy_after_a_correction(db):
    with scratch_database() as source:
        source.load(edge_frame("a b 9; b c 1"))
        source.copy_to(db)
        source.load(edge_frame("a b 2"), key=[])
        with pytest.raises(LoadError, match=CHOICES):
            source.copy_to(db)
        source.copy_to(db, replace=True)
    assert links(db, "r.weight") == [("ab", 2), ("bc", 1)]


def test_absent_nodes_are_counted_and_removed_on_request(db, write):
    write("e.csv", "a,b\n1,2\n")
    write("n.csv", "id\n1\n2\n")
    manifest = write(
        "m.toml",
        '[[nodes]]\nfile = "n.csv"\nlabel = "A"\nkey = "id"\n'
        '[[edges]]\nfile = "e.csv"\ntype = "S"\nsource = ["A", "a"]\ntarget = ["A", "b"]\n',
    )
    report = load_four(db).load(manifest, replace=True)
    assert (report.nodes[0].absent, len(nodes(db, "A"))) == (2, 4)
    assert "remove_absent=True" in report.notes[0]
    write("e.csv", "a,b\n1,2\n1,3\n")
    with pytest.raises(LoadError, match="line 3: there is no A '3'"):
        db.load(manifest, remove_absent=True)
    report = db.load_nodes(pl.DataFrame({"id": [1, 2, 5]}), label="A", key="id", remove_absent=True)
    assert [(each.table, each.deleted) for each in report.nodes + report.relationships] == [
        ("A", 2),
        ("(A)-[R]->(A)", 2),
    ]
    assert [(each["id"], each["v"]) for each in nodes(db, "A")] == [(1, 10), (2, 20), (5, None)]
    assert (value(db, "MATCH ()-[r]->() RETURN count(r)"), db.check()["findings"]) == (2, [])


def test_an_edge_list_is_the_source_of_its_nodes(db):
    db.load(edge_frame("a b; b c"))
    db.load(edge_frame("a b; b d"), remove_absent=True)
    assert ([each["id"] for each in nodes(db, "Node")], len(links(db, "1"))) == (["a", "b", "d"], 2)


def test_the_report_counts_what_empty_cells_cleared(db, write):
    db.load_nodes(write("p.csv", "id,x,y\na,1,p\nb,2,\nc,3,r\n"), label="P", key="id")
    report = db.load_nodes(write("p.csv", "id,x,y\na,,\nb,5,\nc,3,r\n"), label="P", key="id")
    assert str(report) == "P: 3 read, 0 added, 2 updated, 1 unchanged, 2 cleared"


@pytest.mark.parametrize("suffix", ["gml", "graphml", None])
def test_two_graphs_that_number_their_nodes_do_not_merge(db, tmp_path, suffix):
    graphs = [nx.path_graph(3), nx.star_graph(3)]
    if suffix:
        for number, graph in enumerate(graphs):
            nx.set_node_attributes(graph, {node: f"{number}{node}" for node in graph}, "name")
            graphs[number] = tmp_path / f"{number}.{suffix}"
            getattr(nx, f"write_{suffix}")(graph, graphs[number])
    with pytest.raises(LoadError, match="has another Node with this id"):
        db.load(graphs)
    db.load(graphs[0])
    assert db.load(graphs[0]).nodes[0].unchanged == 3
    with pytest.raises(LoadError, match=r"only a number.*\nHint: .*another `label`"):
        db.load(graphs[1])
    db.load(graphs[1], label="Second")
    assert [each["count"] for each in db.info()["labels"]] == [3, 4]


def test_a_later_version_of_a_numbered_graph_is_known_by_its_attributes(db, tmp_path):
    for size in (4, 5):
        graph = nx.path_graph(size)
        nx.set_node_attributes(graph, {node: f"name {node}" for node in graph}, "name")
        nx.write_graphml(graph, tmp_path / f"{size}.graphml")
        db.load(tmp_path / f"{size}.graphml")
    assert len(nodes(db, "Node")) == 5


def test_two_row_tables_of_one_file_name_do_not_merge(db, write, tmp_path):
    table = '[[tables]]\nfile = "jan.csv"\nentities.sale = { label = "Sale", row = true, attributes = ["sum"] }\n'
    for year in ("2023", "2024"):
        (tmp_path / year).mkdir()
        write(f"{year}/jan.csv", f"sum,other\n{year},0\n")
    db.load(write("m.toml", table), data=tmp_path / "2023")
    with pytest.raises(LoadError, match=r"Sale 'jan.csv:2' is only a number"):
        db.load(write("m.toml", table), data=tmp_path / "2024")
    db.load(write("m.toml", table + 'name = "2024"'), data=tmp_path / "2024")
    assert sorted(each["sum"] for each in nodes(db, "Sale")) == [2023, 2024]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("a,b,w\nx,y,5\nx,y,7\ny,z,9\n", "a,b,w,c\nx,y,5,p\nx,y,7,p\ny,z,2,p\nz,x,1,p\n"),
        ("a,b,w\nx,y,5\nx,y,7\n", "a,b,w\nx,y,50\nx,y,70\nz,x,10\n"),
        (
            "a,b,w,asof\nx,y,9,2024-01-31\ny,z,1,2024-01-31\n",
            "a,b,w,asof\nx,y,2,2024-02-29\ny,z,1,2024-02-29\n",
        ),
        (FIRST, FIRST.replace("x,y,9", "y,x,9")),
    ],
    ids=["a new column", "another unit", "a date of export", "another direction"],
)
def test_a_version_under_another_name_is_not_taken_for_further_events(db, write, first, second):
    db.load_edges(write("first.csv", first), **ENDS)
    with pytest.raises(LoadError, match=CHOICES):
        db.load_edges(write("second.csv", second), **ENDS)


def test_an_appended_event_may_equal_one_from_another_file(db, write):
    reports = [
        db.load_edges(write(name, "a,b,w\nx,y,5\n"), **ENDS, append=True)
        for name in ("january.csv", "february.csv", "february.csv", "january.csv")
    ]
    assert [(each.relationships[0].added, each.notes) for each in reports] == [
        (1, []),
        (1, []),
        (0, []),
        (0, []),
    ]


def test_a_new_version_owes_nothing_to_the_old_ones_kinds(db, write):
    db.load_edges(write("e.csv", "a,b,w,k\nx,y,9.5,p\n"), **ENDS)
    db.load_edges(write("e.csv", "a,b,w\nx,y,1\n"), **ENDS, replace=True)
    db.load_edges(write("e.csv", "a,b,k\nx,y,3\n"), **ENDS, key=[])
    assert repr(links(db, "r.w, r.k")) == "[('xy', 1, 3)]"


def test_numbered_graphs_do_not_merge_in_a_copy_or_as_edge_lists(db, write):
    graphs = [nx.path_graph(2), nx.path_graph(2)]
    for graph, names in zip(graphs, (["ann", "bob"], ["cy", "di"]), strict=True):
        nx.set_node_attributes(graph, dict(enumerate(names)), "name")
    db.load(graphs[0])
    with scratch_database() as second:
        second.load(graphs[1])
        with pytest.raises(LoadError, match="only a number"):
            second.copy_to(db)
    db.load(write("first.txt", "0 1\n1 2\n2 3\n"), label="N")
    with pytest.raises(LoadError, match="only a number"):
        db.load(write("second.txt", "0 2\n1 3\n0 4\n"), label="N")
    assert db.load(write("part.txt", "3 4\n"), label="N").relationships[0].added == 1


def test_a_numbered_graph_may_grow(db):
    db.load(graph := nx.karate_club_graph())
    graph.add_edge(0, 9, weight=1)
    assert db.load(graph).relationships[0].added == 1


def test_a_node_that_only_gains_a_label_is_updated(db):
    frame = pl.DataFrame({"id": [3], "also": [["Y"]]})
    assert load_four(db).load_nodes(frame, label="A", key="id", labels="also").nodes[0].updated == 1
    assert [row["load"] for row in db.sources(label="A")] == [1, 1, 3, 1]
