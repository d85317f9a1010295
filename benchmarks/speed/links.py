"""`suspectLinks` and the top 10 cliques, on many types, on a large network, and on wide labels."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import cliquescope
from benchmarks.measure import first_call, print_row
from kit import links, wikipedia

_ALL_LINKS = "suspect_links()"
_TOP_10 = """query('''MATCH CLIQUE c = (:Person), (:Place), (:Film)
    RETURN c, outlierness(c) AS score, reasons(c) ORDER BY score DESC LIMIT 10''')"""


def load_with_a_hub(db: cliquescope.Database) -> None:
    """Load the Wikipedia-size network, and link 200,000 of its nodes to one place."""
    network = wikipedia.generate()
    network.load(db)
    for label, count in (("Person", 120_000), ("Film", 80_000)):
        ends = {"from": network.nodes[label]["id"][:count], "to": network.nodes["Place"]["id"][0]}
        db.load_edges(pl.DataFrame(ends), type="IN", source=(label, "from"), target=("Place", "to"))


def load_wide(db: cliquescope.Database, columns: int) -> None:
    network = wikipedia.generate(0.04, attributes=columns)
    nodes = {label: network.nodes[label] for label in ("Person", "Place", "Film")}
    wikipedia.Network(nodes, network.edges).load(db)


def main(folder: Path) -> None:
    networks = {
        "CoDEx-S": (links.load_codex, [_ALL_LINKS]),
        "Wikipedia-size": (load_with_a_hub, [_ALL_LINKS, _TOP_10]),
        "300 columns": (lambda db: load_wide(db, 300), [_ALL_LINKS, _TOP_10]),
        "1,000 columns": (lambda db: load_wide(db, 1000), [_ALL_LINKS, _TOP_10]),
    }
    print_row("Network", "Call", "Seconds", "Again", "Peak MB", "Rows")
    for number, (name, (load, calls)) in enumerate(networks.items()):
        with cliquescope.connect(path := folder / f"{number}.db") as db:
            load(db)
        for call in calls:
            print_row(
                name, "All links" if call == _ALL_LINKS else "Top 10", *first_call(path, call)
            )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
