"""Loads raw files for an audit: the first time by a drafted manifest, and later by the same one."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import tomlkit
from rapidfuzz.distance import Prefix
from tomlkit.exceptions import TOMLKitError

from cliquescope.core.errors import LoadError, StoreError, file_errors
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.loads.tables import LoadMode
from cliquescope.core.paths import drafting, exists
from cliquescope.features import administration
from cliquescope.features.loading import load_any
from cliquescope.features.session import Session
from cliquescope.ingest.drafting import draft_manifest
from cliquescope.ingest.files import read_file
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.text import decode

_WHOLE_NEW_VERSION = LoadMode.of(remove_absent=True)._replace(is_delivery=True)
_SECTIONS = "graphs", "nodes", "tables", "edges"


def load_delivery(
    session: Session, files: Sequence[Path], manifest: Path, options: ReadOptions
) -> LoadReport:
    """Make the database hold just what the files do, apart from its fixes."""
    with file_errors(f"read {manifest}", LoadError):
        is_first = not exists(manifest)
    for file in files:  # Before the manifest is pointed at it.
        with file_errors(f"read {file}", LoadError):
            file.stat()
    if is_first:
        if session.store.exists() and administration.info(session)["labels"]:
            raise StoreError(
                f"The database holds a network already, and there is no {manifest}",
                "audit the database itself, or name a new one as --db.",
            )
        _save(manifest, draft_manifest(files, manifest.parent, options))
    else:
        before = decode(read_file(manifest), None)
        if (text := _with_files(before, files, manifest)) != before:
            _save(manifest, text)
    try:
        return load_any(session, manifest, None, {}, None, _WHOLE_NEW_VERSION)
    except LoadError as error:
        hint = f"{error.hint} The settings are in {manifest}.".strip()
        raise LoadError(error.problem, hint) from None


def _save(manifest: Path, text: str) -> None:
    with drafting(manifest) as draft:
        draft.write_text(text, "utf-8")


def _series(name: str) -> str:
    """Reduce a file's name to what later deliveries keep: all but its numbers, case and suffix."""
    return re.sub(r"[\d\W_]+", "", Path(name).name.partition(".")[0].casefold())


def _with_files(text: str, files: Sequence[Path], manifest: Path) -> str:
    """Point a manifest's entries at a delivery's files. An entry that has none keeps its own."""
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise LoadError(f"{manifest} is not valid TOML: {error}") from None
    sections = (document.get(section) for section in _SECTIONS)
    entries = [entry for section in sections if isinstance(section, list) for entry in section]
    entries = [entry for entry in entries if isinstance(entry, dict) and "file" in entry]
    given = [Path(os.path.relpath(file, manifest.parent)).as_posix() for file in files]
    chosen: list[list[str]] = [[] for _ in entries]
    for file in dict.fromkeys(given):
        places = _entries_for(file, entries)
        if not places:
            raise LoadError(
                f"{Path(file).name} is not among the files in {manifest}",
                "add an entry for it there, or audit these files into a new database with --db.",
            )
        for place in places:
            chosen[place].append(file)
    for entry, own in zip(entries, chosen, strict=True):
        if own and own != _files_of(entry):
            entry["file"] = own[0] if len(own) == 1 else own
    return tomlkit.dumps(document)


def _files_of(entry: dict[str, Any]) -> list[str]:
    return list(map(str, entry["file"] if isinstance(entry["file"], list) else [entry["file"]]))


def _entries_for(file: str, entries: list[dict[str, Any]]) -> list[int]:
    """Find the entries that have a file's path, or else its name, or else a name of its series.

    Where several tables do, it goes to the one whose name starts most like it.
    """
    name = Path(file).name
    tests = (
        lambda known: known == file,
        lambda known: Path(known).name == name or fnmatchcase(name, Path(known).name),
        lambda known: _series(known) == _series(name),
    )
    for is_alike in tests:
        likeness = {
            place: max(Prefix.similarity(name, Path(known).name) for known in alike)
            for place, entry in enumerate(entries)
            if (alike := list(filter(is_alike, _files_of(entry))))
        }
        places = [place for place in likeness if likeness[place] == max(likeness.values())]
        if (
            len({tuple(_files_of(entries[place])) for place in places}) > 1
            and is_alike is not tests[0]
        ):
            raise LoadError(
                f"{name} could be of several tables", "give it the name of its table's last file."
            )
        if places:
            return places
    return []
