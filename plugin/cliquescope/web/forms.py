"""Takes the reviewer's decisions, fixes and undoings, and sends them on to the next page."""

from collections.abc import Callable
from typing import cast, get_args

import polars as pl
from flask import (
    Blueprint,
    abort,
    copy_current_request_context,
    redirect,
    render_template,
    request,
    url_for,
)
from flask.typing import ResponseReturnValue

from cliquescope.core.decisions import Decision
from cliquescope.core.errors import OptionError
from cliquescope.features.review import actions
from cliquescope.features.review.actions import Move
from cliquescope.features.review.worklist import UNDECIDED, Worklist
from cliquescope.outliers.wording import plural
from cliquescope.web import addresses
from cliquescope.web.jobs import Job
from cliquescope.web.state import review, worklist

routes = Blueprint("forms", __name__)
_EXAMPLES = 5


@routes.post("/audit")
def audit() -> ResponseReturnValue:
    with review().deciding:
        return redirect(addresses.progress(review().start_audit()), 303)


@routes.post("/causes/<cause>/decide")
def decide(cause: str) -> ResponseReturnValue:
    """Make a move on the whole cause, on the ticked findings, or else on the current one."""
    form, desk = request.form, review().desk
    move, value, is_whole = cast(Move, form["move"]), form.get("value", "").strip(), "whole" in form
    if move not in get_args(Move):
        abort(400)
    if move == "set" and not value:
        raise OptionError("No value was typed", "type one, or press Clear to remove the value.")
    with review().deciding:
        review().jobs.require_none()
        work = worklist()
        listed = work.listed(addresses.filter_within(cause), "finding")
        named = form.getlist("ticked") or form.getlist("current")
        chosen = listed if is_whole else work.named(named)
        actions.require_seen(
            work, chosen.clear() if is_whole else chosen, form["audit"], form["seen"]
        )
        findings = actions.open_to(work, chosen, move, is_whole)
        is_out_of_sight = not is_whole and named != form.getlist("current")
        if (len(chosen) > 1 or is_out_of_sight) and form.get("count", type=int) != len(findings):
            examples = findings.head(_EXAMPLES).to_dicts()
            counts = {"count": len(findings), "passed_over": len(chosen) - len(findings)}
            return render_template("ask.html", move=move, value=value, examples=examples, **counts)
        actions.require_seen(work, findings, form["audit"], form["seen"])
        reviewer = desk.reviewer(work, form.get("note", "").strip() or None)

        def act() -> str:
            made = actions.act(reviewer, work, findings, move, value)
            return _address_after(made, listed, findings["row"][0], stays=move == "reopen")

        return _carry_out(act, len(findings))


@routes.post("/undo")
def undo() -> ResponseReturnValue:
    with review().deciding:
        review().jobs.require_none()
        work, named = worklist(), request.form.getlist("decision")
        numbers = [number for number, one in enumerate(work.decisions) if one.id in named]
        if not numbers:
            abort(404)
        decisions = [work.decisions[number] for number in numbers]
        count = sum(len(decision.findings) for decision in decisions)
        if count > 1 and request.form.get("count", type=int) != count:
            return render_template(
                "ask.html", move="undo", value="", examples=[], count=count, passed_over=0
            )
        desk = review().desk

        def act() -> str:
            made = actions.undo(desk.reviewer(work, "Undone"), work, numbers, desk.cancelled)
            first = work.named(decisions[0].findings[:1])
            return _address_after(made, first, first["row"][0], stays=True)

        return _carry_out(act, count)


def _carry_out(act: Callable[[], str], count: int) -> ResponseReturnValue:
    """Act as a job, and go on to the address that this gives, or to its progress if it is slow."""

    @copy_current_request_context
    def work(job: Job) -> None:
        job.next_address = act()

    job = Job(f"Saving the decision on {plural(count, 'finding')}", changes_data=True)
    review().jobs.start(job, work)
    if not job.wait():
        return redirect(addresses.progress(job), 303)
    if job.error:
        raise job.error
    return redirect(str(job.next_address), 303)


def _address_after(made: list[Decision], listed: pl.DataFrame, row: int, stays: bool) -> str:
    """Give the view that the form came from, at the next undecided finding unless it `stays`."""
    work = cast(Worklist, review().desk.worklist(*made))
    done = ["undo"] if request.endpoint == "forms.undo" else [decision.id for decision in made]
    if request.form.get("view") == "history":
        return url_for("views.history", done=done)
    if not stays:
        rows = listed["row"].filter(work.findings["status"].gather(listed["row"]).is_in(UNDECIDED))
        row = next(iter([*rows.filter(rows > row)[:1], *rows[:1]]), row)
    finding, cause = work.findings.select("finding", "cause").row(row)
    if request.form.get("view") == "finding":
        return addresses.filtered("views.finding", id=finding, done=done)
    return addresses.filtered("views.cause", cause=cause, finding=finding, done=done)
