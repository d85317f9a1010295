"""The report in a real browser, and results in a notebook."""

import matplotlib.pyplot as plt
import networkx as nx
import polars as pl
import pytest
from bs4 import BeautifulSoup

from cliquescope import QueryError, StoreError
from cliquescope.cli import main
from cliquescope.core.options import read_map
from cliquescope.procedures.registry import PROCEDURES
from tests.graphs import add_flawed_values, load_graph, procedure_calls
from tests.support import edge_frame, load_shops

NAME = "<script>document.title='x'</script><img src=x>$\\frac{$&amp;" + "W" * 80


@pytest.mark.parametrize("width", [1366, 375])
def test_the_report_needs_no_network_and_keeps_names_text(db, path, tmp_path, browser, width):
    load_shops(db, NAME)
    main(["report", str(path), "-o", str(file := tmp_path / "report.html"), "--limit", "5"])
    page, requests = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    assert requests == [file.as_uri()]
    assert page.title() == "Findings: Customer, Shop"
    assert page.locator("script").count() == 0
    assert NAME in page.inner_text("body")
    assert page.locator("article").evaluate_all("all => all.map(each => each.id)") == [
        row["finding"] for row in db.findings(limit=5)
    ]
    assert page.locator("article circle").count() == 10
    charted = [row for row in db.findings(limit=5) if row["usual"]]
    assert page.locator("article .suspect > .bar").count() == len(charted) > 0
    assert (
        page.locator("img").evaluate_all("all => all.map(each => each.naturalWidth > 0)")
        == [True] * 3
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_only_an_earlier_report_is_replaced(db, tmp_path, write):
    db.load(edge_frame("a b"))
    for _ in range(2):
        assert db.report(tmp_path / "r.html")["findings"] == 1
    with pytest.raises(StoreError, match="is no report"):
        db.report(mine := write("mine.html", "<p>Mine"))
    assert mine.read_text() == "<p>Mine"


def test_rows_in_a_notebook_stay_text(db):
    for result in (
        load_shops(db, NAME).query("MATCH (s:Shop) RETURN s.id ORDER BY s.id"),
        db.suspect_nodes(),
    ):
        page = BeautifulSoup(result._repr_html_(), "html.parser")
        assert NAME in page.text
        assert not page.find_all(["script", "img"])


def test_plots_show_the_rows(db):
    db.load_nodes(pl.DataFrame({"id": ["$\\frac{$", "b"], "x": [2.5, 1.0]}), label="P", key="id")
    axes = db.query("MATCH (p:P) RETURN p.id, p.x").plot()
    axes.figure.canvas.draw()
    assert [each.get_width() for each in axes.patches] == [2.5, 1]
    assert [each.get_text() for each in axes.get_yticklabels()] == ["$\\frac{$", "b"]
    with pytest.raises(QueryError, match="no column of numbers"):
        db.query("RETURN 'a'").plot()
    load_graph(db, nx.karate_club_graph())
    heights = [each.get_height() for each in db.leiden(node_labels=["Node"]).plot().patches]
    assert sum(heights) == 34
    plt.close("all")


def test_every_procedure_can_be_plotted_and_shown(db):
    load_graph(db, nx.karate_club_graph())
    add_flawed_values(db)
    for name, options in dict(procedure_calls()).items():
        if name.endswith("stream"):
            declared = PROCEDURES[name.split(".")[1]]
            result = getattr(db, declared.python_name)(**read_map(declared.options(), options))
            assert result.plot().has_data(), name
            assert "<td" in result._repr_html_()
            plt.close("all")
