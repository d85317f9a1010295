"""The findings and the fixes as CSV files for a spreadsheet."""

from collections.abc import Iterator

import polars as pl
from flask import Blueprint, Response

from cliquescope.export.cells import csv_rows
from cliquescope.features.audit.causes import FINDING_COLUMNS
from cliquescope.features.review.listing import fixes_needed
from cliquescope.web import addresses
from cliquescope.web.state import review, worklist

routes = Blueprint("downloads", __name__)
_ROWS_PER_PART = 20_000


def _download(table: pl.DataFrame, name: str) -> Response:
    def parts() -> Iterator[str]:
        yield csv_rows(table.clear().to_dict(), True).write_csv(
            include_header=False, include_bom=True
        )
        for part in table.iter_slices(_ROWS_PER_PART):
            yield csv_rows(part.to_dict(), True)[1:].write_csv(include_header=False)

    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(parts(), mimetype="text/csv", headers=headers)


@routes.get("/findings.csv")
def findings() -> Response:
    listed = worklist().listed(addresses.filter_for_causes(), *FINDING_COLUMNS)
    return _download(listed.drop("row").cast({"status": pl.String}), "findings.csv")


@routes.get("/fixes.csv")
def fixes() -> Response:
    needed = fixes_needed(review().desk.session, worklist().standing)
    return _download(needed.to_polars(), "fixes.csv")
