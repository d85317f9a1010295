"""What holds for every model: its reasons add up, it can be tuned, and its samples are stable."""

import numpy as np
import polars as pl
import pytest

from cliquescope import OptionError
from cliquescope.core.graph.sampling import Sampler, key_hashes
from cliquescope.outliers.label_pair import LabelPair
from cliquescope.outliers.methods import METHODS
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.tuning import Tuning, tuned
from tests.support import load_shops, rows, value

TOP = "MATCH CLIQUE c = (s:Shop), (b:Customer) RETURN s.id, b.id ORDER BY outlierness(c, $options) DESC LIMIT 20"


@pytest.mark.parametrize("method", METHODS)
def test_a_model_scores_each_link_and_its_reasons_add_up_to_that(db, method):
    with load_shops(db).snapshot() as snapshot:
        ends = snapshot.nodes(["Customer"]), snapshot.nodes(["Shop"])
        pair = LabelPair(snapshot, *ends, None, ScoreOptions(method=method))
        model = METHODS[method].fit(pair)
        scores = model.score()
        assert len(scores) == len(pair.links.neighbors)
        assert scores.min() >= 0
        if method not in ("entity", "community"):
            worst = np.argsort(scores)[-20:]
            parts = model.explain(pair.links.rows[worst], pair.links.neighbors[worst])
            totals = parts.terms.contribution.sum((1, 2))
            if parts.remarks:
                totals += parts.remarks.contribution.sum(1)
            assert totals == pytest.approx(scores[worst])


def test_an_unknown_method_is_refused(db):
    with pytest.raises(OptionError, match="did you mean `learned`"):
        load_shops(db).query(TOP, {"options": {"method": "lerned"}})


def test_another_tuning_gives_other_scores_and_leaves_the_cached_ones(db):
    total = "MATCH CLIQUE c = (:Shop), (:Customer) RETURN sum(outlierness(c))"
    usual = value(load_shops(db), total)
    with tuned(Tuning(rarity_weight=20)):
        assert value(db, total) > usual
    assert value(db, total) == usual


def test_one_added_link_changes_at_most_one_row_of_a_top_20(db):
    parameters = {"options": {}}
    before = set(rows(load_shops(db), TOP, parameters))
    for number in range(5):
        link = pl.DataFrame({"shop": [f"s{10 + number}"], "to": [97 * number + 1]})
        db.load_edges(link, type="SOLD", source=("Shop", "shop"), target=("Customer", "to"))
        after = set(rows(db, TOP, parameters))
        assert len(after - before) <= 1
        before = after


@pytest.mark.parametrize("size", [1000, 200_000])
def test_a_sample_goes_by_keys_and_covers_them_evenly(size):
    def drawn(keys):
        return keys[Sampler(key_hashes(["A"], np.zeros_like(keys), pl.Series(keys)), 0).draw(500)]

    keys = np.arange(size)
    assert (drawn(keys) == drawn(keys[::-1].copy())).all()
    assert (drawn(keys) != drawn(np.append(-1, keys))).sum() <= 15
    assert np.bincount(drawn(keys) * 4 // size).min() > 90


def test_a_method_with_negative_scores_is_stopped(db, monkeypatch):
    class Backwards(METHODS["surprise"]):
        def score(self):
            return -1 - super().score()

    monkeypatch.setitem(METHODS, "backwards", Backwards)
    with pytest.raises(ValueError, match=r"Backwards\.score must give each link"):
        load_shops(db).query(TOP, {"options": {"method": "backwards"}})
