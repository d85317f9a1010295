"""CoDEx-S, a part of Wikidata with links that people checked and found false, and its measures."""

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


def load_codex(db: cliquescope.Database) -> None:
    """Load one label, with a relationship type per relation, and no sign of which links are false."""
    triples = codex()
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
