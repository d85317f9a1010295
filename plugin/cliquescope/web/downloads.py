"""The findings and the fixes as CSV files for a spreadsheet."""

import io

import polars as pl
from flask import Blueprint, Response, send_file

from cliquescope.export.cells import write_csv
from cliquescope.features.audit.causes import FINDING_COLUMNS
from cliquescope.features.review.listing import fixes_needed
from cliquescope.web import addresses
from cliquescope.web.state import review, worklist

routes = Blueprint("downloads", __name__)


def _download(table: pl.DataFrame, name: str) -> Response:
    write_csv(file := io.BytesIO(), table.to_dict())
    file.seek(0)
    return send_file(file, "text/csv", as_attachment=True, download_name=name)


@routes.get("/findings.csv")
def findings() -> Response:
    listed = worklist().listed(addresses.filter_for_causes(), *FINDING_COLUMNS)
    return _download(listed.drop("row").cast({"status": pl.String}), "findings.csv")


@routes.get("/fixes.csv")
def fixes() -> Response:
    needed = fixes_needed(review().desk.session, worklist().standing)
    return _download(needed.to_polars(), "fixes.csv")
