"""What an audit of the raw Lahman files finds, and how much it moves when rows are added."""

import tempfile
from pathlib import Path

import cliquescope
from benchmarks.measure import print_row
from kit import audits


def first_causes() -> None:
    with tempfile.TemporaryDirectory() as folder, cliquescope.connect(f"{folder}/a.db") as db:
        found = audits.audit_files(db, audits.FIRST_RELEASE, f"{folder}/a.toml")
    print(
        f"Known errors in the first 20 causes: {audits.known_errors_found(found)} of {len(audits.known_errors())}"
    )
    for cause in list(found)[:20]:
        print_row(cause["count"], cause["summary"])


def stability(seeds: int = 5) -> None:
    print_row("Seed", "Findings before", "Flipped")
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder, cliquescope.connect(f"{folder}/a.db") as db:
            audits.write_thinned(audits.FIRST_RELEASE, thinned := Path(folder, "thinned"), seed)
            before = audits.audit_files(db, thinned, f"{folder}/a.toml")
            later = audits.audit_files(db, audits.FIRST_RELEASE, f"{folder}/a.toml")
            print_row(seed, len(before.findings), len(audits.flips(later, thinned)))


if __name__ == "__main__":
    first_causes()
    stability()
