"""Scores against their definitions, and rankings against exhaustive scoring."""

import datetime as dt
import random
from collections import Counter
from functools import partial
from itertools import permutations

import polars as pl
import pytest

from cliquescope import QueryError
from cliquescope.algorithms.typed_cliques import Bounds
from cliquescope.matching.cliques import CliqueSearch
from cliquescope.outliers import counts
from cliquescope.outliers.attributes import attributes_of
from cliquescope.outliers.bins import bins_of
from cliquescope.outliers.leave_node_out import leave_node_out_surprise
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.tuning import Tuning, tuned
from cliquescope.query.execution import diversity
from kit import score_oracle, wikipedia
from tests.support import RandomNetwork, rows, scratch_database, value

METHODS = ["blend", "calibrated", "surprise", "peakedness", "learned"]


def scored(db, slots, options, where=""):
    query = f"MATCH CLIQUE c = {slots} {where} RETURN c, outlierness(c, $options)"
    return {
        tuple((each.labels[0], each.key) for each in clique): score
        for clique, score in rows(db, query, {"options": options})
    }


@pytest.fixture
def languages(db):
    pairs = (
        [("India", "Hindi")] * 48
        + [("India", "Mandarin")] * 2
        + [("China", "Hindi")]
        + [("China", "Mandarin")] * 49
    )
    frame = pl.DataFrame(pairs, ["country", "language"], orient="row").with_row_index("id")
    db.load_nodes(frame.drop("language"), label="Place", key="id")
    db.load_nodes(frame.drop("country"), label="Film", key="id")
    db.load_edges(
        frame.select("id", to="id"), type="IN", source=("Film", "id"), target=("Place", "to")
    )
    return db


@pytest.fixture(params=[400, 3, 0])
def few_bins(request, monkeypatch):
    """Counts are in stored tables, of both kinds, or recounted row by row."""
    monkeypatch.setattr(counts, "_MOST_TABLED_BINS", request.param)
    with tuned(tuning := Tuning(few_bins=request.param)):
        yield tuning


def test_the_published_score_on_the_worked_example(languages):
    options = "{method: 'peakedness', keys: false, normalize: false, binning: 'kmeans'}"
    found = rows(
        languages,
        f"MATCH CLIQUE c = (p:Place), (f:Film) RETURN DISTINCT p.country, f.language, outlierness(c, {options})",
    )
    assert set(found) == {
        ("China", "Hindi", 2450),
        ("India", "Mandarin", 1275),
        ("India", "Hindi", 0),
        ("China", "Mandarin", 0),
    }


def test_a_reason_gives_values_and_counts(languages):
    query = """MATCH CLIQUE c = (p:Place), (f:Film) RETURN reasons(c, 3)
        ORDER BY outlierness(c, {method: 'peakedness', keys: false}) DESC LIMIT 1"""
    assert value(languages, query) == [
        {
            "text": "Place with country China and Film with language Hindi: 1 link where 24 would be expected",
            "source": {
                "variable": "p",
                "label": "Place",
                "attribute": "country",
                "value": "China",
                "group": None,
            },
            "target": {
                "variable": "f",
                "label": "Film",
                "attribute": "language",
                "value": "Hindi",
                "group": None,
            },
            "observed": 1,
            "expected": 24.5,
            "contribution": 24.5,
        }
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["surprise", "peakedness"])
def test_scores_equal_their_definitions(db, method, seed, few_bins):
    network = RandomNetwork.make(seed, size=6, density=0.45)
    network.load(db)
    for slots, types in (("(:C), (:A), (:B)", "RS"), ("(:A), (:B), (:A) VIA :R", "R")):
        oracle = score_oracle.clique_scorer(
            network.nodes, network.links(types), getattr(score_oracle, method)
        )
        found = scored(db, slots, {"method": method})
        assert found == pytest.approx({clique: oracle(clique) for clique in found})
        assert max(found.values()) > 0


def test_scope_matches_counts_only_their_links(db):
    network = RandomNetwork.make(4, size=7)
    network.load(db)
    slots, where = "(a:A), (:A), (b:B)", "WHERE b.x > 0"
    found = scored(db, slots, {"method": "surprise", "scope": "matches"}, where)
    links = {pair for clique in found for pair in permutations(clique, 2)}
    oracle = score_oracle.clique_scorer(network.nodes, links, score_oracle.surprise)
    assert found == pytest.approx({clique: oracle(clique) for clique in found})
    assert found != pytest.approx(scored(db, slots, {"method": "surprise"}, where))
    with pytest.raises(QueryError, match="cannot be used in the WHERE"):
        db.query(
            f"MATCH CLIQUE c = {slots} WHERE outlierness(c, {{scope: 'matches'}}) > 1 RETURN a"
        )


@pytest.fixture(scope="module")
def generated():
    with scratch_database() as db:
        wikipedia.generate(0.004, attributes=12).load(db)
        yield db


@pytest.fixture(scope="module")
def dense():
    with scratch_database() as db:
        yield RandomNetwork.make(2, size=40, density=0.3).load(db)


def test_neither_where_nor_slot_order_changes_a_score(generated):
    everything = scored(generated, "(a:Person), (b:Place), (f:Film)", {})
    some = scored(generated, "(f:Film), (b:Place), (a:Person)", {}, "WHERE a.number0 > 6")
    assert 0 < len(some) < len(everything)
    assert some == pytest.approx({clique: everything[clique[::-1]] for clique in some})
    above = scored(generated, "(:Person), (:Place), (:Film)", {}, "WHERE outlierness(c) > 1")
    assert above == {clique: score for clique, score in everything.items() if score > 1} != {}


def test_a_slot_without_a_label_scores_as_its_nodes_own(generated):
    labelled = scored(generated, "(:Person), (:Place), (:Film)", {})
    assert (
        scored(generated, "(a), (:Place|Song), (:Film)", {}, "WHERE a:Person").items()
        >= labelled.items()
    )


def test_reasons_leave_out_key_pairs_and_need_a_clear_score(generated):
    match = "MATCH CLIQUE c = (:Person), (:Film)"
    found = [
        each
        for (why,) in rows(generated, f"{match} RETURN reasons(c, 999) LIMIT 50")
        for each in why
    ]
    assert found
    assert all(
        {each["source"]["attribute"], each["target"]["attribute"]} != {"id"} for each in found
    )
    with pytest.raises(QueryError, match="several scores"):
        generated.query(
            f"{match} RETURN outlierness(c, {{seed: 1}}), outlierness(c, {{seed: 2}}), reasons(c)"
        )


def test_a_link_too_many_is_a_reason(db):
    films = pl.DataFrame(
        {"film": [*range(900), 5], "director": [*(each % 300 for each in range(900)), 77]}
    )
    db.load_edges(
        films,
        type="BY",
        source=("Film", "film"),
        target=("Director", "director"),
        on_missing="create",
    )
    query = "MATCH CLIQUE c = (:Film), (:Director) RETURN [r IN reasons(c) | r.text] ORDER BY outlierness(c) DESC LIMIT 1"
    assert "Film 5 has 2 links to Director nodes, where 1 is usual" in value(db, query)


def test_neither_row_order_nor_threads_change_a_score(monkeypatch):
    network, answers = RandomNetwork.make(1, size=30, density=0.2), []
    for threads in ("1", "4"):
        monkeypatch.setenv("CLIQUESCOPE_THREADS", threads)
        with scratch_database() as db:
            answers.append(scored(network.load(db), "(:A), (:B), (:B)", {}))
        random.Random(1).shuffle(network.edges)
        network.nodes = dict(reversed(network.nodes.items()))
    assert answers[0] == answers[1] != {}


def test_the_blend_is_calibrated_plus_twice_surprise(generated):
    blend, calibrated, surprise, *_ = (
        scored(generated, "(:Person), (:Place), (:Film)", {"method": each}) for each in METHODS
    )
    assert blend == pytest.approx(
        {clique: calibrated[clique] + 2 * surprise[clique] for clique in blend}
    )


@pytest.mark.parametrize("method", METHODS)
def test_all_reasons_add_up_to_the_score(generated, method):
    query = f"""MATCH CLIQUE c = (:Person), (:Person), (:Film)
        RETURN outlierness(c, {{method: '{method}', keys: false}}) AS s, reasons(c, 1000) ORDER BY s DESC LIMIT 3"""
    for score, reasons in rows(generated, query):
        contributions = [each["contribution"] for each in reasons]
        assert contributions == sorted(contributions, reverse=True)
        assert sum(contributions) == pytest.approx(score)


@pytest.mark.parametrize("method", [*METHODS, "entity", "community"])
@pytest.mark.parametrize(
    ("slots", "where"),
    [
        ("(:A), (:B)", ""),
        ("(), (), ()", ""),
        ("(:A), (:B), (:C)", ""),
        ("(a:A), (b:A), (:B), (:B)", "WHERE a.x > b.x"),
        ("(:A), (:A), (:A), (:B), (:C)", ""),
    ],
)
def test_top_k_equals_exhaustive_scoring(dense, method, slots, where):
    ranked = sorted(
        scored(dense, slots, {"method": method}, where).items(),
        key=lambda each: (-each[1], each[0]),
    )
    query = f"MATCH CLIQUE c = {slots} {where} RETURN [n IN c | n.id], outlierness(c, $o) AS s ORDER BY s DESC SKIP 2 LIMIT 7"
    assert rows(dense, query, {"o": {"method": method}}) == [
        ([key for _, key in clique], score) for clique, score in ranked[2:9]
    ]
    assert len(ranked) > 300


def test_bounds_skip_most_matches(dense, monkeypatch):
    listed = []
    original = CliqueSearch.matches

    def recording(self, bounds: Bounds | None = None):
        for batch in original(self, bounds):
            listed.append(len(batch))
            yield batch

    monkeypatch.setattr(CliqueSearch, "matches", recording)
    match = "MATCH CLIQUE c = (:A), (:A), (:B), (:C)"
    dense.query(f"{match} RETURN outlierness(c) AS s ORDER BY s DESC LIMIT 5")
    assert 0 < sum(listed) < value(dense, f"{match} RETURN count(*)") / 4


@pytest.mark.parametrize("pool", [1, 4096])
@pytest.mark.parametrize("strength", [0, 0.5, 1])
@pytest.mark.parametrize("score", ["outlierness(c)", "a.id % 3"])
def test_diversity_equals_the_greedy_rule(generated, monkeypatch, score, strength, pool):
    monkeypatch.setattr(diversity, "POOL_ROWS", pool)
    query = (
        f"MATCH CLIQUE c = (a:Person), (b:Place), (f:Film) RETURN a.id, b.id, f.id, {score} AS s"
    )
    left, seen, expected = rows(generated, query), Counter(), []
    for _ in range(25):
        best = min(
            left,
            key=lambda row: (
                -row[3] * (1 - strength) ** sum(seen[each] for each in row[:3]),
                row[:3],
            ),
        )
        left.remove(best)
        seen.update(best[:3])
        expected.append(best)
    assert rows(generated, f"{query} ORDER BY s DESC LIMIT 25 DIVERSITY {strength}") == expected


def test_attributes_can_be_chosen_and_ignored(generated):
    def used(options):
        query = f"MATCH CLIQUE c = (:Person), (:Film) RETURN reasons(c, 999, {options}) LIMIT 300"
        return {
            f"{each[end]['label']}.{each[end]['attribute']}"
            for (reasons,) in rows(generated, query)
            for each in reasons
            for end in ("source", "target")
            if each[end]["attribute"]
        }

    assert used("{attributes: ['flag5', 'Film.date3'], keys: false}") == {
        "Person.flag5",
        "Film.flag5",
        "Film.date3",
    }
    assert used("{}") - used("{ignore: ['Film.id', 'set11']}") == {
        "Film.id",
        "Film.set11",
        "Person.set11",
    }


def groups(values, **options):
    members = {}
    for each, code in zip(
        values,
        bins_of(pl.Series(values), ScoreOptions("surprise", **options).preparation).codes.tolist(),
        strict=True,
    ):
        members.setdefault(code, []).append(each)
    return [members[code] for code in sorted(members)]


def test_numbers_and_dates_are_cut_at_deciles():
    assert groups([None, *range(100)]) == [
        [None],
        *(list(range(low, low + 10)) for low in range(0, 100, 10)),
    ]
    assert groups([5.0] * 90 + [1.0, 2.0]) == [[1.0], [2.0], [5.0] * 90]
    days = [dt.date(2020, 1, day) for day in range(1, 21)]
    assert groups(days, clusters=2) == [days[:10], days[10:]]


def test_kmeans_follows_the_gaps():
    near, far = [float(each) for each in range(20)], [1000.0, 1001.0]
    assert groups(near + far, clusters=2, binning="kmeans") == [near, far]


def test_string_sets_are_grouped_by_what_occurs_together():
    rng = random.Random(0)
    sets = [
        rng.sample([f"{topic}{each}" for each in range(8)], 3) for topic in "abc" for _ in range(40)
    ]
    empty, *parts = groups([*sets, []], clusters=3)
    assert empty == [[]]
    assert sorted({each[0][0] for each in part}.pop() * len(part) for part in parts) == [
        "a" * 40,
        "b" * 40,
        "c" * 40,
    ]


def test_the_baselines_equal_their_definitions(db):
    network = RandomNetwork.make(3, size=12, density=0.2)
    network.load(db)
    community = {(row["node"].labels[0], row["node"].key): row["community"] for row in db.leiden()}
    for method, oracle in (
        ("entity", partial(score_oracle.entities, network.nodes)),
        ("community", partial(score_oracle.divergence, network.links(), community)),
    ):
        found = scored(db, "(:A), (:B), (:B)", {"method": method})
        assert found == pytest.approx({clique: oracle(clique) for clique in found})
        assert max(found.values()) > 0
    with pytest.raises(QueryError, match="has no reasons"):
        db.query("MATCH CLIQUE c = (:A), (:B) RETURN reasons(c, {method: 'entity'})")


def test_leaving_a_node_out_equals_counting_without_it(db, few_bins):
    network = RandomNetwork.make(5, size=9, density=0.4)
    with network.load(db).snapshot() as snapshot:
        near, far = snapshot.nodes(["A"]), snapshot.nodes(["B"])
        x, _, _ = attributes_of(snapshot, near, ScoreOptions().preparation)
        side = counts.Side.of(
            attributes_of(snapshot, far, ScoreOptions().preparation), len(far), few_bins
        )
        (found,) = leave_node_out_surprise([x], snapshot.links(near, far, None), side)
    links = [pair for pair in network.links() if (pair[0][0], pair[1][0]) == ("A", "B")]
    own = sorted(each for each in network.nodes if each[0] == "A")
    assert list(found) == pytest.approx(
        [score_oracle.left_out(network.nodes, links, each) for each in own]
    )
    assert found.any()
