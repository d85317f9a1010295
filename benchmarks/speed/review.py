"""The review page with 100,000 findings: how long each page and each action takes.

`python -m benchmarks.speed.review neo4j` puts the network into a Neo4j.
"""

import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode, urljoin, urlsplit

import numpy as np
import polars as pl
from bs4 import BeautifulSoup

import cliquescope
from benchmarks.measure import print_row
from kit.review_page import serving
from kit.servers import VERSIONS, any_server

CUSTOMERS, PRODUCTS, SALES, DANGLING = 100_000, 2_000, 300_000, 50_000
RULES = {
    "ages": "// Ages\nMATCH (c:Customer) WHERE c.age >= 65 RETURN c, 'age' AS property, 64 AS suggestion",
    "prices": "// Prices\nMATCH ()-[r:BOUGHT]->() WHERE r.price > 91 RETURN r, 'price' AS property, 91 AS suggestion",
}
CAUSES = {"node values": "Ages", "link values": "Prices", "dangling rows": "unknown+Product"}
RUNS = 5


def load(db: cliquescope.Database, folder: Path) -> None:
    """Load a shop with 50,000 dangling rows, and 25,000 or more breaches of each of two rules."""
    rng, rows = np.random.default_rng(0), SALES + DANGLING
    products = rng.integers(PRODUCTS, size=rows) + PRODUCTS * (np.arange(rows) >= SALES)
    tables = {
        "customers": {"id": np.arange(CUSTOMERS), "age": rng.integers(20, 80, CUSTOMERS)},
        "products": {"id": np.arange(PRODUCTS), "weight": rng.integers(1, 50, PRODUCTS)},
        "sales": {
            "customer": rng.integers(CUSTOMERS, size=rows),
            "product": products,
            "price": rng.integers(1, 101, rows),
        },
    }
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv")
    db.load_nodes(folder / "customers.csv", label="Customer", key="id")
    db.load_nodes(folder / "products.csv", label="Product", key="id")
    db.load_edges(
        folder / "sales.csv",
        type="BOUGHT",
        source=("Customer", "customer"),
        target=("Product", "product"),
        on_missing="skip",
    )
    (folder / "rules").mkdir()
    for name, query in RULES.items():
        (folder / "rules" / f"{name}.cypher").write_text(query)
    print(db.audit(rules=folder / "rules").verdict(), "\n")


class Visitor:
    """Asks for pages and sends forms as a browser does, and times the answers."""

    def __init__(self, home: str) -> None:
        self.home, self.address, self.page = home, home, BeautifulSoup()
        self.content = b""
        self.answered = 0.0
        self.first = self.whole = 0.0
        """The seconds to the first answer, and to the page that shows the outcome."""

    def _ask(self, address: str, fields: dict[str, str] | None) -> str | None:
        """Make one request, and give the address that it points to."""
        parts = urlsplit(urljoin(self.home, address))
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        with closing(HTTPConnection(parts.netloc)) as connection:
            connection.request(
                "POST" if fields else "GET",
                f"{parts.path}?{parts.query}",
                fields and urlencode(fields),
                headers,
            )
            answer = connection.getresponse()
            self.answered = time.perf_counter()
            self.content = answer.read()
        assert answer.status < 400, self.content
        self.address = address
        return answer.headers["Location"]

    def open(self, address: str, fields: dict[str, str] | None = None) -> None:
        started = time.perf_counter()
        further = self._ask(address, fields)
        self.first = self.answered - started
        while further or b"data-running" in self.content[:5000]:
            further = self._ask(further or self.address, None)
        self.whole = time.perf_counter() - started
        if b"<html" in self.content[:100]:
            self.page = BeautifulSoup(self.content, "html.parser")

    def link(self, selector: str) -> str:
        return self.page.select_one(selector)["href"]

    def open_cause(self, words: str) -> str:
        self.open(f"{self.home}&search={words}")
        self.open(re.sub("search=[^&]*&", "", self.link("[data-row]")))
        return self.address

    def send(self, selector: str, **more: str) -> None:
        """Send a form, and say yes if the page asks."""
        form = self.page.select_one(selector)
        self.open(form["action"], {field["name"]: field["value"] for field in form("input")} | more)
        if self.page.select_one("#question"):
            self.send("#question form")

    def report(
        self,
        title: str,
        step: Callable[[], None],
        runs: int = RUNS,
        then: Callable[[], None] = lambda: None,
    ) -> None:
        firsts, wholes = [], []
        for _ in range(runs):
            step()
            firsts.append(self.first)
            wholes.append(self.whole)
            then()
        figures = statistics.median(firsts), max(firsts), statistics.median(wholes)
        print_row(title, *(f"{1000 * seconds:,.0f}" for seconds in figures))


def visit_pages(visitor: Visitor) -> None:
    home = visitor.home
    pages = {"Causes": home, "A search": f"{home}&search=price+customer+77"}
    visitor.open(home)
    pages |= {
        "Findings as CSV": visitor.link("[data-key=f]"),
        "History": visitor.link("[data-key=h]"),
    }
    for title, words in CAUSES.items():
        cause = visitor.open_cause(words)
        pages[f"Page 900 of {title}"] = f"{cause}&page=900"
        pages[f"A record of {title}"] = visitor.link("[data-row]")
    visitor.open(pages["A record of link values"])
    pages["A node"] = visitor.link(".neighbors a")
    for title, address in pages.items():
        visitor.report(title, partial(visitor.open, address))


def act_on(visitor: Visitor, title: str, words: str) -> None:
    decide, undo = partial(visitor.send, "#decide"), partial(visitor.send, "#notice form")

    def fix_and_undo() -> None:
        decide(move="set", value="7")
        undo()

    visitor.open_cause(words)
    visitor.report(f"Confirm one of {title}", partial(decide, move="confirm"))
    visitor.report(f"Fix one of {title}", partial(decide, move="set", value="7"))
    visitor.report("Undo that", fix_and_undo)
    visitor.report(f"Dismiss all {title}", partial(decide, move="dismiss", whole="on"), then=undo)


def main(store: str = "sqlite") -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        location, environment = (
            str(folder / "shop.db"),
            {"XDG_DATA_HOME": str(folder), "XDG_CACHE_HOME": str(folder)},
        )
        if store == "neo4j":
            server = stack.enter_context(any_server(next(iter(VERSIONS))))
            location = server.uri
            environment |= {"NEO4J_USERNAME": server.auth[0], "NEO4J_PASSWORD": server.auth[1]}
        os.environ.update(environment)
        with cliquescope.connect(location) as db:
            load(db, folder)
        visitor = Visitor(stack.enter_context(serving(location)))
        time.sleep(3)  # About as long as a browser takes to start.
        print_row("Page or action", "Answer (ms)", "Slowest", "With the outcome's page")
        visit_pages(visitor)
        for title, words in CAUSES.items():
            act_on(visitor, title, words)
        for title, words in list(CAUSES.items())[:2]:
            visitor.open_cause(words)
            fix_all = partial(visitor.send, "#decide", move="accept", whole="on")
            visitor.report(f"Fix all {title}", fix_all, runs=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
