"""Exports open in the tools that they are for."""

import networkx as nx
import polars as pl

from tests.support import nodes, scratch_database


def test_graphml_for_gephi_java_and_networkx(db, tmp_path):
    frame = pl.DataFrame(
        {
            "id": ["a"],
            "labelV": ["mine"],
            "top": [float("inf")],
            **{f"c{at}": [at] for at in range(9)},
        }
    )
    db.load_nodes(frame, label="P", key="id")
    db.export(file := tmp_path / "g.graphml")
    text = file.read_text()
    assert ('id="d3"' in text, 'id="d7"' in text, ">Infinity<" in text) == (False, False, True)
    assert {"mine", "P", float("inf")} <= set(nx.read_graphml(file).nodes["P:a"].values())
    with scratch_database() as other:
        other.load(file)
        assert (nodes(other)[0]["labelV"], nodes(other)[0]["top"]) == ("mine", float("inf"))


def test_our_own_csv_loads_again_under_safe_names(db, tmp_path):
    for label in ("Con", "aux", "LPT1"):
        frame = pl.DataFrame({"id": ["#", "B", "Total", "the very last row"], "n": [1, 2, 3, None]})
        db.load_nodes(frame.head(3) if label == "Con" else frame, label=label, key="id")
    db.export(tmp_path / "out", "csv")
    assert {each.stem for each in (tmp_path / "out").glob("*.csv")} == {"Con_", "aux_", "LPT1_"}
    with scratch_database() as other:
        other.load(tmp_path / "out")
        assert [nodes(other, each) for each in ("Con", "aux")] == [
            nodes(db, each) for each in ("Con", "aux")
        ]
