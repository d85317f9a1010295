"""The file that lists the rows which a load skipped."""

from dataclasses import replace
from pathlib import Path

from cliquescope.core.errors import CliquescopeError, LoadError, file_errors
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.paths import drafting, is_folder, is_replaceable
from cliquescope.export.cells import write_table

_HEADER = "\ufeffsource,line,table,reason".encode()


def require_room_for_rejects(path: Path) -> None:
    """Refuse a path where the list cannot go. Only an earlier such list may be replaced."""
    with file_errors(f"write {path}", LoadError):
        if not is_folder(path.absolute().parent):
            raise LoadError(f"There is no folder {path.parent}")
        if not path.is_dir() and is_replaceable(path, _HEADER):
            return
    raise LoadError(f"{path} exists, and is no list of rejects", "choose another name.")


def with_rejects_file(report: LoadReport, path: Path, always: bool) -> LoadReport:
    """Write the skipped rows to a file, and give the report that names it.

    The load is stored by now, so a file that cannot be written gives only a note.
    """
    if report.skipped_rows.is_empty() and not always:
        return report
    try:
        require_room_for_rejects(path)
        with drafting(path) as draft:
            write_table(draft, report.skipped_rows.to_dict())
    except CliquescopeError as error:
        return replace(
            report, notes=[*report.notes, f"The skipped rows could not be listed: {error}"]
        )
    return replace(report, rejects=str(path) if len(report.skipped_rows) else None)
