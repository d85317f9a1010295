"""How well `suspectLinks` finds known wrong links, and what each kind of evidence adds."""

from collections.abc import Iterator

import polars as pl

import cliquescope
from benchmarks.measure import print_row
from cliquescope.outliers.tuning import Tuning, tuned
from kit import links
from kit.evaluation import database, evaluate
from kit.faults import SHARED_NETWORKS, load_shared
from kit.networks import NETWORKS

EVIDENCE = {
    "Nothing": (),
    "The ends' values": ("EndValues",),
    "Its own properties": ("OwnValues",),
    "Rules": ("BrokenRules",),
    "Other links": ("Prediction",),
    "Shared neighbors": ("SharedNeighbors",),
    "Other relationships": ("Companions",),
    "A link too many": ("ExcessDegree",),
}


def _salaries(db: cliquescope.Database) -> tuple[int, int]:
    found = links.namesake_salaries(db.suspect_links().to_polars())
    return int((found["rank"] <= 30).sum()), int((found["right"] == found["suggestion"]).sum())


def _planted() -> Iterator[float]:
    for build in NETWORKS.values():
        yield from evaluate(build(), "changed", 0, ["learned"])


def gains() -> None:
    print_row(
        "Without", "AUROC", "Top 100", "Sparse AUROC", "Top 100", "Salaries", "Suggested", "Planted"
    )
    with database() as codex, database() as sparse, database() as lahman:
        links.load_codex(codex)
        links.load_codex(sparse, kept=0.1)
        load_shared(lahman, "lahman")
        for name, unused in EVIDENCE.items():
            with tuned(Tuning(unused_evidence=unused)):
                judged = [links.judge(db.suspect_links().to_polars()) for db in (codex, sparse)]
                planted = pl.Series(list(_planted())).mean()
                print_row(name, *judged[0], *judged[1], *_salaries(lahman), planted)
        print(links.calibration(codex.suspect_links().to_polars()))
        print(
            "Other seeds:",
            [links.judge(codex.suspect_links(seed=seed).to_polars()) for seed in range(1, 5)],
        )


def unlabelled() -> None:
    print_row("Network", "Links", "At 0.5 or more")
    for name in SHARED_NETWORKS:
        with database() as db:
            load_shared(db, name)
            probabilities = db.suspect_links(explained=0).to_polars()["probability"]
            print_row(name, len(probabilities), int((probabilities >= 0.5).sum()))


if __name__ == "__main__":
    gains()
    unlabelled()
