"""The review page with 100,000 findings: each page, and each action up to the page that follows it.

`python -m benchmarks.speed.review neo4j` puts the network into a Neo4j.
"""

import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode, urljoin
from urllib.request import urlopen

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
        "sales": {"customer": rng.integers(CUSTOMERS, size=rows), "product": products, "price": rng.integers(1, 101, rows)},
    }
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv")
    db.load_nodes(folder / "customers.csv", label="Customer", key="id")
    db.load_nodes(folder / "products.csv", label="Product", key="id")
    db.load_edges(folder / "sales.csv", type="BOUGHT", source=("Customer", "customer"), target=("Product", "product"), dangling="skip")
    (folder / "rules").mkdir()
    for name, query in RULES.items():
        (folder / "rules" / f"{name}.cypher").write_text(query)
    print(db.audit(rules=folder / "rules").verdict(), "\n")


class Visitor:
    """Asks for pages and sends forms as a browser does, and times each answer."""

    def __init__(self, home: str) -> None:
        self.home, self.page, self.seconds = home, BeautifulSoup(), 0.0

    def open(self, address: str, fields: dict[str, str] | None = None) -> None:
        started = time.perf_counter()
        with urlopen(urljoin(self.home, address), fields and urlencode(fields).encode()) as answer:
            content, self.seconds = answer.read(), time.perf_counter() - started
            if answer.headers.get_content_type() == "text/html":
                self.page, self.address = BeautifulSoup(content, "html.parser"), answer.url

    def link(self, selector: str, attribute: str = "href") -> str:
        return self.page.select_one(selector)[attribute]

    def send(self, selector: str, **more: str) -> None:
        form = self.page.select_one(selector)
        self.open(form["action"], {field["name"]: field["value"] for field in form("input")} | more)

    def send_for_all(self, move: str) -> None:
        self.send("#decide", move=move, whole="on")
        self.send("#question form")

    def report(self, title: str, step: Callable[[], None]) -> None:
        times = []
        for _ in range(RUNS):
            step()
            times.append(1000 * self.seconds)
        print_row(title, f"{statistics.median(times):.0f} ms", f"{max(times):.0f} ms")


def visit_pages(visitor: Visitor) -> None:
    home = visitor.home
    pages = {"Causes": home, "A search": f"{home}&search=price+customer+77"}
    visitor.open(home)
    pages |= {"Findings as CSV": visitor.link("[data-key=f]"), "History": visitor.link("[data-key=h]")}
    for title, words in CAUSES.items():
        visitor.open(f"{home}&search={words}")
        visitor.open(cause := re.sub("search=[^&]*&", "", visitor.link("[data-row]")))
        pages[f"Page 900 of {title}"] = f"{cause}&page=900"
        pages[f"A record of {title}"] = visitor.link("[data-row]")
    visitor.open(pages["A record of link values"])
    pages["A node"] = visitor.link(".neighbors a")
    for title, address in pages.items():
        visitor.report(title, lambda address=address: visitor.open(address))


def act_on(visitor: Visitor, title: str, words: str) -> None:
    visitor.open(f"{visitor.home}&search={words}")
    visitor.open(re.sub("search=[^&]*&", "", visitor.link("[data-row]")))

    def fix_and_undo() -> None:
        visitor.send("#decide", move="set", value="7")
        visitor.send("#notice form")

    def dismiss_all() -> None:
        visitor.send_for_all("dismiss")
        seconds = visitor.seconds
        visitor.send("#notice form")
        visitor.send("#question form")
        visitor.seconds = max(seconds, visitor.seconds)

    visitor.report(f"Confirm one of {title}", lambda: visitor.send("#decide", move="confirm"))
    visitor.report(f"Fix one of {title}", lambda: visitor.send("#decide", move="set", value="7"))
    visitor.report("Undo that", fix_and_undo)
    visitor.report(f"Dismiss all {title}, or undo that", dismiss_all)


def fix_all(visitor: Visitor, title: str, words: str) -> None:
    visitor.open(f"{visitor.home}&search={words}")
    visitor.open(visitor.link("[data-row]"))
    started = time.perf_counter()
    visitor.send_for_all("accept")
    first = visitor.seconds
    while visitor.page.select_one("[data-running]"):
        time.sleep(0.4)
        visitor.open(visitor.address)
    assert "fixed" in visitor.page.select_one("#notice").text
    print_row(f"Fix all {title}", f"{1000 * first:.0f} ms", f"done in {time.perf_counter() - started:.1f} s")


def main(store: str = "sqlite") -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        location, environment = str(folder / "shop.db"), {"XDG_DATA_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
        if store == "neo4j":
            server = stack.enter_context(any_server(next(iter(VERSIONS))))
            location = server.uri
            environment |= {"NEO4J_USERNAME": server.auth[0], "NEO4J_PASSWORD": server.auth[1]}
        os.environ.update(environment)
        with cliquescope.connect(location) as db:
            load(db, folder)
        visitor = Visitor(stack.enter_context(serving(location)))
        time.sleep(3)  # About as long as a browser takes to start.
        print_row("Page or action", "Median", "Slowest")
        visit_pages(visitor)
        for title, words in CAUSES.items():
            act_on(visitor, title, words)
        for title, words in list(CAUSES.items())[:2]:
            fix_all(visitor, title, words)


if __name__ == "__main__":
    main(*sys.argv[1:])
