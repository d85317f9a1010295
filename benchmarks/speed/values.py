"""`suspectValues`, `rules` and `suspectDuplicates` on large and wide tables, and beside Raha.

Raha needs an older pandas, so give it an environment of its own:

    python -m venv raha && raha/bin/pip install raha 'pandas<3'
    python -m benchmarks.speed.values raha/bin/python
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import cliquescope
from benchmarks.measure import compare, first_call, output_of, print_row, timed
from kit import tables, wikipedia
from kit.networks import SHARED_DATA

_RAHA = """
import json, sys, time
import raha
if __name__ == "__main__":
    files = {"name": "table", "path": sys.argv[1] + "/dirty.csv", "clean_path": sys.argv[1] + "/clean.csv"}
    started = time.perf_counter()
    cells = raha.Detection().run(files)
    seconds = time.perf_counter() - started
    print(json.dumps([seconds, raha.Dataset(files).get_data_cleaning_evaluation(cells)[2]]))
"""


def beside_raha(python: str, folder: Path) -> None:
    """Both go from the CSV file to the wrong cells, in a process that has done its imports."""
    (script := folder / "run_raha.py").write_text(_RAHA)
    for name in ("flights", "hospital"):
        files = shutil.copytree(SHARED_DATA / "labelled" / name, folder / name)
        theirs, their_f1 = output_of(python, script, files)
        dirty, clean = tables.labelled(name)
        tables.suspects_in(dirty.head(100))  # For the imports.
        ours, found = timed(lambda dirty=dirty: tables.suspects_in(dirty))
        compare(f"{name}, from its file", ours, "Raha", theirs, 20)
        print(f"F1 {tables.cell_scores(dirty, clean, found).f1:.3f}, and Raha's {their_f1:.3f}")


def measure(name: str, path: Path) -> None:
    """Run each procedure in a new process, with no derived data."""
    for procedure in ("suspect_values", "rules", "suspect_duplicates"):
        print_row(name, procedure, *first_call(path, f"{procedure}()"))


def at_scale(folder: Path) -> None:
    print_row("Data", "Procedure", "Seconds", "Again", "Peak MB", "Rows")
    for scale in (0.1, 1):
        with cliquescope.connect(path := folder / f"wikipedia-{scale}.db") as db:
            wikipedia.generate(scale).load(db)
        measure(f"Wikipedia × {scale}", path)
    random = np.random.default_rng(0)
    shapes = {
        "50,000 customers": lambda: tables.with_errors(tables.customers(50_000), 0.002),
        "500,000 customers": lambda: tables.with_errors(tables.customers(500_000), 0.002),
        "1,000 columns": lambda: wikipedia.attributes_of(
            np.arange(20_000), random.integers(12, size=20_000), 1000, random
        ).drop("id"),
        "1,000 chained columns": lambda: tables.weakly_dependent(20_000, 1000),
    }
    for number, (name, make) in enumerate(shapes.items()):
        make().with_row_index("row").write_parquet(file := folder / "table.parquet")
        with cliquescope.connect(path := folder / f"table-{number}.db") as db:
            db.load_nodes(file, label="Row", key="row")
        measure(name, path)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        if len(sys.argv) > 1:
            beside_raha(sys.argv[1], Path(temporary))
        else:
            at_scale(Path(temporary))
