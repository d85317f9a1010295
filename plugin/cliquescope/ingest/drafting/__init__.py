"""Drafts a manifest from files, by looking for their keys and for columns that refer to them.

`tables` reads the files by their `headers`, and `columns` says what each holds. `keys` lists what
could identify a table's rows, and `references` finds the foreign keys, with `evidence` and `names`.
`entities` picks the repeating columns that are things of their own. `entries` turns all that into
the manifest's entries, and `writing` into TOML.
"""

from collections.abc import Sequence
from pathlib import Path

from cliquescope.ingest.drafting.entries import Entry, entries_of
from cliquescope.ingest.drafting.keys import propose_key
from cliquescope.ingest.drafting.references import find_references
from cliquescope.ingest.drafting.tables import read_files
from cliquescope.ingest.drafting.writing import manifest_text
from cliquescope.ingest.options import ReadOptions


def draft_manifest(paths: Sequence[Path], folder: Path, options: ReadOptions) -> str:
    """Write the text of a manifest for these files. File names in it are relative to `folder`."""
    tables, graphs = read_files(paths, folder, options)
    for table in tables:
        propose_key(table)
    find_references(tables)
    entries = [entry for table in tables for entry in entries_of(table, tables)]
    if graphs:
        entries.append(Entry("graphs", ["These say themselves what they hold."], {"file": graphs}))
    return manifest_text(entries)
