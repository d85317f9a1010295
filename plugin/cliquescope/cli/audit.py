"""The `audit` command."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from cliquescope.cli import output
from cliquescope.cli.administration import Flag
from cliquescope.cli.location import DEFAULT_LOCATION, Location
from cliquescope.cli.output import Format
from cliquescope.cli.reading import DEFAULT_READING, ReadFlags
from cliquescope.core.errors import CliquescopeError, spell_controls
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.paths import expanded
from cliquescope.outliers.wording import plural
from cliquescope.results.audit import Audit
from cliquescope.stores.sqlite.file import is_sqlite

NEW_FINDINGS = 4
_DEFAULT_DB = "audit.db"
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_DETAILS_PER_CAUSE = 10

Row = dict[str, Any]


def audit(
    *sources: str,
    db: str | None = None,
    details: Flag = False,
    rules: Path | None = None,
    reviewed: Path | None = None,
    fail_on_new: Flag = False,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 20,
    format: Format = "table",
    reading: ReadFlags = DEFAULT_READING,
    location: Location = DEFAULT_LOCATION,
) -> None:
    """List what is probably wrong in a database or in raw files, by cause, and what is new.

    Parameters
    ----------
    sources
        A database or, with no manifest, files of tables.
    db
        The database that files are loaded into, as a whole new version. By default, audit.db.
    details
        List the findings, in place of their causes.
    rules
        A folder of your own queries. Each row that one returns is a finding.
    reviewed
        A list of findings, whose marks under `dismissed` become decisions.
    fail_on_new
        Exit with code 4 if something is probably wrong that the last audit did not list.
    limit
        How many causes a table shows, beside new ones. CSV and JSON have all.
    format
        How to print the rows.
    """
    if not sources:
        raise CliquescopeError("Name a database, or the files to audit")
    is_database = len(sources) == 1 and _is_database(sources[0])
    if is_database and (db or reading.options):
        raise CliquescopeError(
            f"{sources[0]} is a database, but --db and the reading flags are for files"
        )
    target = sources[0] if is_database else db or _DEFAULT_DB
    files = [] if is_database else _files(sources, target)
    with location.connect(target) as database:
        if files:
            manifest = _manifest_of(target)
            report = database.load_delivery(files, manifest, **reading.options)
            _say(f"Loaded {plural(len(files), 'file')} into {target} by {manifest}.")
            _say_notes(report)
        found = database.audit(rules=rules, reviewed=reviewed)
    if format == "table":
        _print_tables(found, details, limit)
    else:
        output.print_result(found.findings if details else found, format)
    sys.stdout.flush()
    _say(found.verdict())
    if fail_on_new and found.summary["newCount"]:
        sys.exit(NEW_FINDINGS)


def _say(text: str) -> None:
    print(spell_controls(text), file=sys.stderr)


def _say_notes(report: LoadReport) -> None:
    """Say what a load noted. That `NA` and the like mean no value is summed up."""
    placeholders = {
        guess.text: guess.value for guess in report.guesses if guess.kind == "placeholder"
    }
    for note in report.notes:
        if note not in placeholders:
            _say(f"Note: {note}")
    for table in (*report.nodes, *report.relationships):
        if table.deleted > table.added:
            _say(f"Note: {table.table} has {plural(table.deleted - table.added, 'record')} fewer.")
        if table.cleared:
            _say(f"Note: {table.table} has lost {plural(table.cleared, 'value')}.")
    if placeholders:
        spellings = ", ".join(sorted({*map(repr, placeholders.values())}))
        _say(f"Note: in {plural(len(placeholders), 'column')}, {spellings} was taken for missing.")


def _is_database(source: str) -> bool:
    path = expanded(source)
    return "://" in source or path.suffix.lower() in _DATABASE_SUFFIXES or is_sqlite(path)


def _manifest_of(db: str) -> Path:
    if "://" in db:
        return Path(re.sub(r"\W+", "-", db.partition("://")[2]).strip("-") + "-manifest.toml")
    return expanded(f"{db}-manifest.toml")


def _files(sources: Sequence[str], db: str) -> list[Path]:
    """List the files to load. A pattern such as *.csv also finds those that an audit left."""
    ours = (
        re.escape(str(expanded(db).resolve()))
        + r"(-(manifest\.toml|rejects\.csv|derived|wal|shm))?"
    )
    files = [path for path in map(expanded, sources) if not re.fullmatch(ours, str(path.resolve()))]
    for path in files:
        if path.suffix.lower() == ".toml" or path.is_dir() or _is_database(str(path)):
            raise CliquescopeError(
                f"{path} is no file of a table",
                "name one database, or else files. Load a manifest first, and audit its database.",
            )
    if not files:
        raise CliquescopeError("Name the files to audit")
    return files


def _chosen(causes: list[Row], limit: int) -> list[Row]:
    """Choose the first causes, and of the others as many that have news."""
    if all(cause["status"] == "new" for cause in causes):
        return causes[:limit]
    return causes[:limit] + [cause for cause in causes[limit:] if cause["status"] == "new"][:limit]


def _print_tables(found: Audit, details: bool, limit: int) -> None:
    """Print what is probably wrong, and below it what is only rare."""
    causes = list(found)
    wrong = _chosen([cause for cause in causes if cause["kind"] != "rare"], limit)
    rare = _chosen([cause for cause in causes if cause["kind"] == "rare"], limit)
    for title, chosen in (("", wrong), ("Rare, but perhaps right:", rare)):
        if title and chosen:
            print(f"\n{title}" if wrong else title)
        if chosen and details:
            names = [
                "finding",
                "status",
                "record",
                "property",
                "value",
                "suggestion",
                "reason",
                "place",
            ]
            output.print_table(
                names, ([row[name] or "" for name in names] for row in _details(found, chosen))
            )
        elif chosen:
            rounded = (row | {"probability": f"{row['probability']:.2f}"} for row in chosen)
            output.print_table(found.columns, (row.values() for row in rounded))
    if more := len(causes) - len(wrong) - len(rare):
        print(f"\nAnd {plural(more, 'more cause')}. --limit or --format csv shows all.")
    sys.stdout.flush()
    output.warn(found.summary)


def _details(found: Audit, causes: list[Row]) -> Iterator[Row]:
    """List the first findings of each cause, and say how many more it has."""
    totals = Counter(found.findings.to_polars()["cause"])
    seen = Counter({cause["cause"]: 0 for cause in causes})
    for row in found.findings:
        if (cause := row["cause"]) not in seen:
            continue
        seen[cause] += 1
        if seen[cause] <= _DETAILS_PER_CAUSE:
            yield row | {"place": row["file"] and f"{Path(row['file']).name}:{row['line']}"}
        elif seen[cause] == totals[cause]:
            more = f"And {seen[cause] - _DETAILS_PER_CAUSE:,} more of the cause {cause}"
            yield dict.fromkeys([*row, "place"]) | {"record": more}
