"""Visits the review page without a browser or a socket."""

import csv
import io

from bs4 import BeautifulSoup

from cliquescope.features.review.desk import Desk
from cliquescope.web.app import make_app
from cliquescope.web.state import Review


class Visitor:
    def __init__(self, db, read_only=False, rules=None):
        self.review = Review(Desk(db._session, rules, "Ada", read_only))
        self.client = make_app(self.review).test_client()

    def _read(self, answer):
        self.status, self.page = answer.status_code, BeautifulSoup(answer.text, "html.parser")
        if self.page.select_one("[data-running]"):
            return self._read(self.client.get(answer.request.full_path, follow_redirects=True))
        return self.page

    def open(self, path, **query):
        if "token=" in path:
            return self._read(self.client.get(path, follow_redirects=True))
        query["token"] = self.review.token
        return self._read(self.client.get(path, query_string=query, follow_redirects=True))

    def text(self, selector):
        return " ".join(self.page.select_one(selector).text.split())

    def send(self, selector, **more):
        """Send a form, and say yes if the page asks."""
        form, fields = self.page.select_one(selector), {}
        for field in form("input"):
            fields.setdefault(field["name"], []).append(field["value"])
        self._read(self.client.post(form["action"], data=fields | more, follow_redirects=True))
        if self.page.select_one("#question"):
            self.send("#question form")
        return self.status

    def act(self, finding, move, **more):
        self.open(f"/findings/{finding}")
        return self.send("#decide", move=move, **more)

    def findings(self, **filters):
        query = {"token": self.review.token, "status": "all"} | filters
        text = self.client.get("/findings.csv", query_string=query).text
        return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))

    def statuses(self):
        return {row["value"]: row["status"] for row in self.findings()}
