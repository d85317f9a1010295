"""Puts the page together, and words what goes wrong."""

import datetime as dt

from flask import Flask, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, SecurityError

from cliquescope.core.errors import CliquescopeError
from cliquescope.features import pages
from cliquescope.features.review.actions import DecidedMeanwhileError, moves_for
from cliquescope.features.review.changes import Change
from cliquescope.web import addresses, downloads, forms, views
from cliquescope.web.guard import guard, has_token
from cliquescope.web.state import NoAuditError, Review

_ADVICE = {
    404: "The last audit has no such page. It may have been run again since.",
    500: "Something went wrong. The terminal in which the review runs shows what.",
}


def make_app(review: Review) -> Flask:
    app = Flask(__name__)
    app.extensions["review"] = review
    guard(app)
    for module in (views, forms, downloads):
        app.register_blueprint(module.routes)
    app.add_url_rule("/style.css", "style", _style)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(SecurityError, lambda _: ("This host name is not served.", 400))
    app.register_error_handler(CliquescopeError, _problem)
    app.register_error_handler(NoAuditError, lambda _: redirect(url_for("views.progress")))

    environment = pages.set_up(app.jinja_env, "cliquescope.web")
    environment.filters["local_time"] = _local_time
    environment.globals |= {
        "review": review,
        "addresses": addresses,
        "has_token": has_token,
        "moves_for": moves_for,
        "new_value_in": lambda detail: Change.from_json(detail["change"]).new,
    }
    for name in environment.list_templates():  # So that no first visit waits for this.
        environment.get_template(name)
    return app


def _style() -> Response:
    return Response(render_template("review.css"), mimetype="text/css")


def _local_time(moment: str) -> str:
    return f"{dt.datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"


def _refusal(error: HTTPException) -> ResponseReturnValue:
    code = error.code or 500
    problem = _ADVICE.get(code, error.description)
    return render_template(
        "problem.html", title=error.name, problem=problem, hint="", code=code
    ), code


def _problem(error: CliquescopeError) -> ResponseReturnValue:
    code = 422 if request.method == "POST" else 503
    code = 409 if isinstance(error, DecidedMeanwhileError) else code
    page = render_template(
        "problem.html",
        title="That did not work",
        problem=f"{error.problem}.",
        hint=error.hint,
        code=code,
    )
    return page, code
