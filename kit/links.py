"""Networks with known wrong links, and the measures of a ranking of them.

CoDEx-S is a part of Wikidata whose false links people checked (Safavi and Koutra 2020).
"""

import gzip
import json

import numpy as np
import polars as pl

import cliquescope
from kit.networks import SHARED_DATA

_FOLDER = SHARED_DATA / "labelled" / "codex-s"
_TRIPLE = ["source", "type", "target"]


def codex() -> pl.DataFrame:
    """All triples. `is_false` is null for those that are not judged."""
    verdicts = {"train": None, "test": None, "valid": False, "valid_negatives": True}
    return pl.concat(
        pl.read_csv(
            _FOLDER / f"{name}.txt", separator="\t", has_header=False, new_columns=_TRIPLE
        ).with_columns(is_false=pl.lit(verdict, pl.Boolean))
        for name, verdict in verdicts.items()
    )


def entities(triples: pl.DataFrame) -> pl.DataFrame:
    types = json.loads(gzip.decompress((_FOLDER / "entity2types.json.gz").read_bytes()))
    ids = sorted({*triples["source"], *triples["target"]})
    return pl.DataFrame({"id": ids, "types": [types.get(id, []) for id in ids]})


def load_codex(db: cliquescope.Database, kept: float = 1.0) -> None:
    """Load one label, with a relationship type per relation, and no sign of which links are false.

    Of the links that nobody judged, only the share `kept` is loaded.
    """
    triples = codex()
    is_kept = np.random.default_rng(0).random(len(triples)) < kept
    triples = triples.filter(triples["is_false"].is_not_null() | pl.Series(is_kept))
    db.load_nodes(entities(triples), label="Entity", key="id")
    for (type,), links in triples.sort(_TRIPLE).group_by("type", maintain_order=True):
        db.load_edges(
            links.select("source", "target"),
            type=type,
            source=("Entity", "source"),
            target=("Entity", "target"),
        )


def judge(scored: pl.DataFrame) -> tuple[float, int]:
    """Give the AUROC within types, weighted by the smaller class, and the false links in the top 100."""
    links = scored.join(codex(), _TRIPLE, maintain_order="left")
    areas, weights = [], []
    for _, of_type in links.drop_nulls("is_false").group_by("type"):
        false = int(of_type["is_false"].sum())
        true = len(of_type) - false
        if false and true:
            ranks = of_type["score"].rank().filter(of_type["is_false"]).sum()
            areas.append((ranks - false * (false + 1) / 2) / (false * true))
            weights.append(min(false, true))
    top = links.sort("score", descending=True, maintain_order=True).head(100)
    return float(np.average(areas, weights=weights)), int(top["is_false"].sum())


def calibration(scored: pl.DataFrame) -> pl.DataFrame:
    """Compare the mean probability with the share of known false links, band by band."""
    links = scored.join(codex(), _TRIPLE)
    lows = np.array([0, 0.01, 0.1, 0.3, 0.5])
    bands = lows[np.searchsorted(lows, links["probability"], "right") - 1]
    return (
        links.group_by(pl.Series("from", bands))
        .agg(pl.len(), pl.col("probability").mean(), pl.col("is_false").fill_null(False).mean())
        .sort("from")
    )


def namesake_salaries(scored: pl.DataFrame) -> pl.DataFrame:
    """Give the rank among salaries of each that Lahman files under a namesake, and its fix."""
    errors = json.loads((SHARED_DATA / "hetero" / "lahman" / "known-errors.json").read_text())
    known = pl.DataFrame(
        {
            "source": error["wrong_value"],
            "target": "{yearID}|{teamID}".format(**error["key"]),
            "right": error["right_value"],
        }
        for error in errors
        if error["file"] == "Salaries.csv"
    )
    salaries = scored.filter(type="PAID_BY").with_row_index("rank", 1)
    return salaries.join(known, ["source", "target"]).select(
        "rank", "source", "right", "suggestion"
    )
