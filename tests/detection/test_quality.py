"""The targets for whole tables. `benchmarks/quality/values.py` has the full figures."""

import pytest

from kit import tables
from tests.support import needs_shared


def scores(dirty, clean):
    return tables.cell_scores(dirty, clean, tables.suspects_in(dirty))


@needs_shared
@pytest.mark.parametrize(("name", "f1", "right"), [("hospital", 0.93, 0.9), ("flights", 0.88, 0.8)])
def test_errors_that_other_people_labelled(name, f1, right):
    dirty, clean = tables.labelled(name)
    found = scores(dirty, clean)
    assert found.f1 >= f1
    assert found.right_suggestions >= right
    assert found.precision_of_sure >= 0.85
    assert len(tables.suspects_in(clean)) < 0.001 * clean.height * clean.width


def test_sources_that_copy_each_other_do_not_outvote_the_rest():
    assert scores(*tables.reports(100, seed=5)).f1 > 0.95


def test_few_errors_in_many_rows():
    clean = tables.customers(10_000, seed=5)
    found = scores(tables.with_errors(clean, 0.002, seed=5), clean)
    assert found.precision > 0.9
    assert found.recall > 0.6


def test_weak_dependencies_and_rare_values_are_no_errors():
    clean = tables.weakly_dependent(10_000, seed=5)
    assert len(tables.suspects_in(clean)) < 0.0005 * clean.height * clean.width
