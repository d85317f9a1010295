"""The pages. None of them changes anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from cliquescope.features.audit.evidence import picture_of, related_to
from cliquescope.features.audit.evidence.pictures import Picture
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.review import records
from cliquescope.features.review.changes import Record
from cliquescope.features.review.ledgers import unread_decisions
from cliquescope.features.review.standing import Finding
from cliquescope.features.review.worklist import UNDECIDED
from cliquescope.web import addresses
from cliquescope.web.addresses import PAGE_SIZE, Page
from cliquescope.web.jobs import PATIENCE_SECONDS
from cliquescope.web.state import review, worklist

routes = Blueprint("views", __name__)
_NEIGHBORS_LISTED = 8


def _render(template: str, **values: Any) -> str:
    """Render a page of the worklist, with a notice of the decisions that the address names."""
    work, named = worklist(), request.args.getlist("done")
    done = [number for number, decision in enumerate(work.decisions) if decision.id in named]
    caveat = unread_decisions(review().desk.session, work.decisions)
    return render_template(
        template, work=work, done=done, is_undone="undo" in named, caveat=caveat, **values
    )


@contextmanager
def _stored() -> Iterator[StoredRecords]:
    with review().desk.session.read(quiet=True) as snapshot:
        yield StoredRecords(snapshot)


def _evidence(finding: Finding, seconds: float | None = PATIENCE_SECONDS) -> dict[str, Any]:
    """Give the evidence its picture, unless that has to wait for the store to be read again."""
    work, session = worklist(), review().desk.session

    def draw() -> Picture | None:
        with session.read(quiet=True) as snapshot:
            return picture_of(StoredRecords(snapshot), work.standing, finding, work.findings)

    try:
        return {"picture": review().drawing.submit(draw).result(seconds), "is_drawn": True}
    except TimeoutError:
        return {"picture": None, "is_drawn": False}


@routes.get("/")
def causes() -> str:
    work, filter = worklist(), addresses.filter_for_causes()
    listed = work.listed_causes(filter)
    page = Page.asked_for(len(listed))
    return _render(
        "causes.html",
        causes=listed[page.rows].to_dicts(),
        page=page,
        filter=filter,
        counts=work.counts(filter),
        undecided=work.findings["status"].is_in(UNDECIDED).sum(),
        new_count=work.findings["is_new"].sum(),
    )


@routes.get("/causes/<cause>")
def cause(cause: str) -> str:
    work = worklist()
    rank = work.causes["cause"].index_of(cause)
    if rank is None:
        abort(404)
    listed = work.listed(addresses.filter_within(cause), "finding", "status")
    is_undecided = listed["status"].is_in(UNDECIDED)
    row = listed["finding"].index_of(request.args.get("finding", ""))
    if row is None and "page" not in request.args:
        row = is_undecided.index_of(True)
    page = Page.asked_for(len(listed), row)
    findings = work.rows(listed[page.rows])
    current = findings[0 if row is None else row % PAGE_SIZE] if findings else None
    return _render(
        "cause.html",
        cause=work.causes.row(rank, named=True),
        findings=findings,
        current=current,
        page=page,
        undecided=is_undecided.sum(),
        **_causes_beside(rank),
        **(_evidence(current) if current else {}),
    )


def _causes_beside(rank: int) -> dict[str, Any]:
    """Find the causes before and after one, among those that pass the filter."""
    work = worklist()
    passing = work.listed(addresses.filter_for_causes(), "cause")["cause"].unique()
    ranked = work.causes.with_row_index("rank").filter(pl.col("cause").is_in(passing.implode()))
    before = ranked.filter(pl.col("rank") < rank)["cause"].last()
    after = ranked.filter(pl.col("rank") > rank)["cause"].first()
    return {"before": before, "after": after}


@routes.get("/findings/<id>/evidence")
def evidence(id: str) -> str:
    """Render only the part of a cause's page that follows the cursor."""
    current = worklist().finding(id) or abort(404)
    seconds = None if "wait" in request.args else PATIENCE_SECONDS
    return render_template(
        "evidence.html", work=worklist(), current=current, **_evidence(current, seconds)
    )


@routes.get("/findings/<id>")
def finding(id: str) -> str:
    work = worklist()
    current = work.finding(id) or abort(404)
    with _stored() as stored:
        described = records.describe_subject(
            stored, work.standing, current, slice(_NEIGHBORS_LISTED)
        )
    siblings = work.listed(addresses.filter_within(current["cause"]), "finding")
    return _record(
        described,
        current=current,
        **_evidence(current),
        before=siblings.filter(pl.col("row") < current["row"])["finding"].last(),
        after=siblings.filter(pl.col("row") > current["row"])["finding"].first(),
    )


@routes.get("/nodes")
def node() -> str:
    """Show a node. With `links`, page through one group of its neighbors."""
    record = Record(request.args.get("of", ""), (request.args.get("key", ""),), {})
    with _stored() as stored:
        table, row = stored.table(record.table), stored.node_row(record)
        if table is None or row is None:
            abort(404)
        described = records.describe(stored, table, row, slice(_NEIGHBORS_LISTED))
        totals = {group.title: group.total for group in described.neighbors}
        if (title := request.args.get("links")) not in totals:
            return _record(described, current=None)
        page = Page.asked_for(totals[title])
        groups = records.describe(stored, table, row, page.rows).neighbors
    (group,) = (group for group in groups if group.title == title)
    return _render("neighbors.html", described=described, group=group, page=page)


def _record(described: records.Described | None, current: Finding | None, **values: Any) -> str:
    work = worklist()
    own = pl.DataFrame({"row": [current["row"]] if current else []}, {"row": pl.UInt32})
    others = work.about(described.record).join(own, "row", how="anti") if described else own.clear()
    page = Page.asked_for(len(others))
    return _render(
        "record.html",
        described=described,
        current=current,
        others=work.rows(others[page.rows]),
        page=page,
        doubted=work.doubted(described.record, current) if described else set(),
        related=related_to(current) if current else [],
        history=work.history(pl.concat([own, others]))[:PAGE_SIZE],
        **values,
    )


@routes.get("/history")
def history() -> str:
    decisions = worklist().decisions
    numbers = [number for number, decision in enumerate(decisions) if decision.findings][::-1]
    page = Page.asked_for(len(numbers))
    return _render(
        "history.html",
        history=numbers[page.rows],
        page=page,
        undoable=worklist().undoable(review().desk.cancelled),
    )


@routes.get("/progress")
def progress() -> ResponseReturnValue:
    """Show a job that is running or has failed, or else go on."""
    job = review().jobs.find(request.args.get("job"))
    if job and (not job.wait() or job.error):
        return render_template("progress.html", job=job)
    if review().desk.worklist() is None:
        return render_template("progress.html", job=None)
    return redirect((job and job.next_address) or url_for("views.causes"))
