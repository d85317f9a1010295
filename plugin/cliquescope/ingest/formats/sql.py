"""Tables and queries of any database that SQLAlchemy can reach."""

import hashlib
from dataclasses import replace
from pathlib import Path

from cliquescope.core.errors import LoadError, file_errors
from cliquescope.core.loads.tables import Origin
from cliquescope.core.paths import exists
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.python_values import table_of_objects
from cliquescope.ingest.raw_table import RawTable, checked_names


def sql_table(text: str, options: ReadOptions) -> RawTable:
    """Read a table or a query from the database at a URL.

    The transaction is never committed, and messages leave the password out.
    """
    import sqlalchemy as sql
    from sqlalchemy.exc import SQLAlchemyError

    try:
        url = sql.make_url(text)
    except SQLAlchemyError, ValueError:
        raise LoadError(
            "The database URL is not valid", "write it like postgresql://user@host/name."
        ) from None
    place = url.set(query={}).render_as_string(hide_password=True)
    if ("table" in options) == ("query" in options):
        raise LoadError(
            f"Give either `table` or `query` for {place}", "download a file first, if it is one."
        )
    is_sqlite = url.get_backend_name() == "sqlite"
    with file_errors(f"read {place}", LoadError):
        file = Path(url.database or "")
        if is_sqlite and "uri" not in url.query and not (exists(file) and file.is_file()):
            raise LoadError(f"There is no file {url.database}")
    try:
        with sql.create_engine(url, poolclass=sql.NullPool).connect() as connection:
            if is_sqlite:  # Its driver would commit a statement that changes the schema.
                connection.exec_driver_sql("PRAGMA query_only = ON")
            if "query" in options:
                result = connection.execution_options(no_parameters=True).exec_driver_sql(
                    options["query"]
                )
            else:
                schema, _, name = options["table"].rpartition(".")
                result = connection.execute(
                    sql.select(sql.text("*")).select_from(sql.table(name, schema=schema or None))
                )
            names = checked_names(list(result.keys()), place)
            rows = [dict(zip(names, row, strict=True)) for row in result]
    except ImportError as error:
        raise LoadError(f"Reading {place} needs the package {error.name}", "install it.") from None
    except SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        raise LoadError(f"Cannot read {place}: {cause}") from None
    origin = Origin.numbered(f"{place}, {options.get('table', 'the query')}", len(rows), "row")
    # A query may hold private values, and the store remembers what tells it from another.
    query = hashlib.sha256(options.get("query", "").encode()).hexdigest()[:16]
    origin = replace(origin, location=origin.source, selection=query)
    return table_of_objects(rows, origin, options, names)
