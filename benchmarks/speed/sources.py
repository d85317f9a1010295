"""What it adds to a load to record each record's file and line: the same loads with and without."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

import cliquescope
from benchmarks.measure import print_row, require_equal, timed
from cliquescope.core.loads.origins import node_marks
from cliquescope.stores import changes, merge_edges
from cliquescope.stores.lineage import Lineage
from kit import wikipedia

_ROUNDS = 5


def without_sources() -> ExitStack:
    nothing = node_marks(np.empty(0, np.int64))
    stack = ExitStack()
    stack.enter_context(patch.object(changes, "_log_step", lambda *_: None))
    stack.enter_context(patch.object(merge_edges, "_marks", lambda *_: nothing))
    stack.enter_context(patch.object(Lineage, "revise", lambda *_: None))
    return stack


def load(source: Path, is_recorded: bool) -> float:
    with (
        tempfile.TemporaryDirectory() as scratch,
        cliquescope.connect(Path(scratch) / "network.db") as db,
        ExitStack() if is_recorded else without_sources(),
    ):
        seconds, report = timed(lambda: db.load(source))
        lines = db.sources(label=report.nodes[0].table).to_polars()["line"]
        require_equal("whether lines are known", not lines.has_nulls(), is_recorded)
    return seconds


def main() -> None:
    print_row("Source", "With sources", "Without", "Added")
    network, rng = wikipedia.generate(1, attributes=3), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        sources = {}
        for format in ("csv", "parquet"):
            (folder := Path(scratch) / format).mkdir()
            sources[f"Wikipedia shape, {format}"] = network.write_manifest(folder, format)
        ends = {end: rng.integers(0, 200_000, 2_000_000) for end in ("source", "target")}
        weighted = Path(scratch) / "weighted.csv"
        pl.DataFrame(ends | {"weight": rng.random(2_000_000)}).write_csv(weighted)
        sources["2M weighted links, csv"] = weighted
        for name, source in sources.items():
            rounds = [(load(source, True), load(source, False)) for _ in range(_ROUNDS)]
            recorded, bare = map(min, zip(*rounds, strict=True))
            print_row(name, recorded, bare, f"{recorded / bare - 1:.0%}")


if __name__ == "__main__":
    main()
