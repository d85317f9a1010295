"""Keeps out whoever lacks the token, and other sites in the reviewer's own browser."""

import secrets
from typing import Any

from flask import Flask, Response, abort, redirect, request, url_for
from werkzeug import Response as AnyResponse

from cliquescope.web.state import review

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # So that Back shows what holds now, and the disk keeps no data.
}
_WITHOUT_DATA = ("static", "style")


def guard(app: Flask) -> None:
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]
    app.before_request(_admit)
    app.url_defaults(_add_token)
    app.after_request(_add_headers)


def _is_given(name: str, secret: str | None) -> bool:
    given = request.args.get(name, "")
    return secret is not None and secrets.compare_digest(given.encode(), secret.encode())


def has_token() -> bool:
    return _is_given("token", review().token)


def _admit() -> AnyResponse | None:
    if request.origin not in (None, f"http://{request.host}"):  # Reading `host` checks it.
        abort(403, "This request came from another site.")
    if request.endpoint in _WITHOUT_DATA:
        return None
    if _is_given("ticket", review().ticket):
        review().ticket = None
        return redirect(url_for("views.causes"))
    if not has_token():
        abort(
            403,
            "This address has no valid token. Open the one that `cliquescope review` printed. "
            "Each start prints another.",
        )
    if request.method == "POST" and review().desk.read_only:
        abort(403, "This review is read-only. Start it without `--read-only` to change anything.")
    return None


def _add_token(endpoint: str, values: dict[str, Any]) -> None:
    """Put the token in each address. A cookie would also go to this machine's other servers."""
    if endpoint not in _WITHOUT_DATA:
        values["token"] = review().token


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
