"""Results written as node properties."""

import polars as pl
import pytest

from cliquescope import QueryError, StoreError
from tests.support import counts, edge_frame, load_films, nodes, rows, value


def written(db, name, label="Node"):
    return {each["id"]: each[name] for each in nodes(db, label) if each.get(name) is not None}


@pytest.fixture
def tailed(db):
    db.load(edge_frame("a b; b c; a c; c d"))
    return db


def test_a_written_property_serves_the_next_query(tailed, connect):
    summary = tailed.coreness().write("core")
    assert summary == {
        "degeneracy": 2,
        "nodeCount": 4,
        "writeProperty": "core",
        "nodePropertiesWritten": 4,
        "nodePropertiesRemoved": 0,
    }
    assert rows(tailed, "MATCH CLIQUE (a), (b) WHERE a.core < b.core RETURN a.id, b.id") == [
        ("d", "c")
    ]
    assert written(connect(), "core") == {"a": 2, "b": 2, "c": 2, "d": 1}
    assert (tailed.info()["labels"][0]["written"], tailed.info()["unfinished"]) == (["core"], [])


def test_writing_again_sends_only_what_changed(tailed):
    call = "CALL cliquescope.coreness.write({writeProperty: 'core'}) YIELD nodePropertiesWritten RETURN nodePropertiesWritten"
    assert [value(tailed, call), value(tailed, call)] == [4, 0]
    tailed.load(edge_frame("d a"))
    assert value(tailed, call) == 1
    assert written(tailed, "core") == dict.fromkeys("abcd", 2)


def test_a_write_has_happened_when_the_query_returns(tailed):
    tailed.query(
        "CALL cliquescope.leiden.write({writeProperty: 'c'}) YIELD nodeCount RETURN nodeCount LIMIT 0"
    )
    assert len(written(tailed, "c")) == 4
    for rest in ("RETURN nonsense", "MATCH CLIQUE (a), (b) RETURN a"):
        with pytest.raises(QueryError):
            tailed.query(
                f"CALL cliquescope.leiden.write({{writeProperty: 'd'}}) YIELD nodeCount {rest}"
            )
    assert written(tailed, "d") == {}


def test_a_users_property_needs_overwrite_and_a_key_is_never_written(db):
    result = load_films(db).coreness(node_labels=["Person", "Place"])
    with pytest.raises(StoreError, match="is the key of Place"):
        result.write("name", overwrite=True)
    with pytest.raises(StoreError, match="Person nodes already have a property `born`"):
        result.write("born")
    assert [each["name"] for each in nodes(db, "Person")] == ["Ann", "Bob", "Cy"]
    result.write("born", overwrite=True)
    assert written(db, "born", "Person") == {"1": 1, "2": 1, "3": 1}


def test_a_load_makes_a_written_property_the_users(tailed):
    tailed.coreness().write("core")
    tailed.load_nodes(pl.DataFrame({"id": ["a"], "core": [9]}), label="Node", key="id")
    with pytest.raises(StoreError, match="did not write"):
        tailed.coreness().write("core")


def test_a_result_outlives_other_writes_but_not_a_change_of_its_graph(tailed):
    cores, communities = tailed.coreness(), tailed.leiden()
    cores.write("core")
    tailed.load_nodes(pl.DataFrame({"id": ["a"], "x": [1]}), label="Node", key="id")
    communities.write("community")
    tailed.load(edge_frame("a b; b d; a d; c d"), replace=True)
    with pytest.raises(StoreError, match="graph has changed"):
        cores.write("again")
    assert written(tailed, "again") == {}


def test_written_properties_are_scored_only_if_named(db):
    query = "MATCH CLIQUE c = (:Film), (:Person) RETURN outlierness(c, $options)"
    before = rows(load_films(db), query, {"options": {}})
    db.coreness().write("core")
    assert rows(db, query, {"options": {}}) == before
    assert rows(db, query, {"options": {"attributes": ["core"]}}) != rows(
        db, query, {"options": {"attributes": []}}
    )


@pytest.mark.parametrize("name", ["it's `x` \\u0060", "ID"])
def test_a_property_name_stays_data(tailed, connect, name):
    tailed.coreness().write(name)
    assert nodes(connect(), "Node")[3] == {"id": "d", name: 1}


def test_weights_come_from_the_store(db):
    db.load(edge_frame("a b 9; b c 9; c d 1; d e 9; e f 9; f a 1; b a 2"))
    result = db.leiden(weight_property="weight")
    assert [row["community"] for row in result] == [0, 0, 0, 1, 1, 1]
    assert result.stats["modularity"] == pytest.approx(17 / 38)


def test_a_pinned_snapshot_ignores_later_changes(tailed, connect):
    with tailed.snapshot():
        connect().load(edge_frame("d a"))
        assert [row["coreness"] for row in tailed.coreness()] == [2, 2, 2, 1]
    assert [row["coreness"] for row in tailed.coreness()] == [2, 2, 2, 2]


def test_lists_and_subsets_are_written_and_replaced(tailed, connect):
    def stored():
        return rows(connect(), "MATCH (n:Node) RETURN n.teams ORDER BY n.id")

    assert tailed.diverse_cliques(count=2).write("teams")["nodePropertiesWritten"] == 4
    assert stored() == [([0],), ([0],), ([0, 1],), ([1],)]
    assert rows(tailed, "MATCH (n:Node) WHERE 1 IN n.teams RETURN n.id ORDER BY n.id") == [
        ("c",),
        ("d",),
    ]
    assert counts(tailed.diverse_cliques(count=1).write("teams")) == (1, 1)
    assert stored() == [([0],), ([0],), ([0],), (None,)]
    tailed.spreaders(count=1).write("teams")
    assert stored() == [(None,), (None,), (1.0,), (None,)]
    tailed.diverse_cliques(count=1).write("teams")
    assert stored()[0] == ([0],)
    assert counts(tailed.diverse_cliques(min_size=4).write("teams")) == (0, 3)
