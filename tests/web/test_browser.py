"""The review page in a real Chromium, served by the real command."""

import csv
import io
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from kit.review_page import serving
from tests.audit.shop import Steward
from tests.other_clients import SqlClient
from tests.support import value

NAME = "<img src=x onerror=\"document.title='run'\"></td></script>&amp;{{7*7}}"
NOTE = "=1+1 <b>asked</b> the shop"
expect.set_options(timeout=60_000)


class Tab:
    """A tab that is used with keys alone, and remembers what it asked for and what failed."""

    def __init__(self, context, address):
        self.page, self.requests, self.errors = context.new_page(), [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", self.errors.append)
        self.page.goto(address)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            expect(self.page.locator("[aria-busy], [data-running]")).to_have_count(0)

    def type(self, key, text):
        self.press(key)
        self.page.keyboard.type(text)
        self.press("Enter")

    def open_cause(self, words):
        self.press("g")
        self.type("/", words)
        self.press("Enter")

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def download(self, key):
        with self.page.expect_download() as download:
            self.press(key)
        return list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))


def shop_with_a_hostile_name(db, folder):
    steward = Steward(db, folder)
    for row in (60, 61, 62):
        steward.tables["sales"][row]["product_id"] = "piano"
    steward.tables["sales"][70]["product_id"] = NAME
    steward.deliver()
    return steward


def test_a_whole_review_outlasts_a_restart(other, connect, browser, tmp_path):
    steward = shop_with_a_hostile_name(connect(), tmp_path)
    total, environment = str(steward.tables["sales"][30]["total"]), {}
    if isinstance(other, SqlClient):
        location = other.path
    else:
        location, environment = other.server.uri, {"NEO4J_PASSWORD": other.server.auth[1]}
    context = browser.new_context()

    with serving(location, "--by", "Ada", environment=environment) as address:
        tab = Tab(context, address)
        tab.sees("h1", "8 findings to review")  # After the progress of the first audit.

        tab.open_cause("abredeen")
        tab.sees(".picture", "this record")
        tab.type("n", NOTE)
        tab.press("a")
        tab.sees("#notice", "1 finding fixed")

        tab.open_cause("4100")
        tab.page.keyboard.type("cndata ok")  # Faster than the answer to its first key.
        expect(tab.page.locator("[name=note]")).to_have_value("data ok")
        tab.press("Escape")
        tab.press("Enter")
        tab.sees(".values .suspect", "4100")
        tab.type("e", "old")
        tab.sees("#problem", "holds integer values")
        tab.press("Escape")
        tab.type("e", "41")
        tab.sees("#notice", "1 finding fixed")
        tab.press("u")
        tab.sees("#notice", "Undone")
        assert value(steward.db, "MATCH (c {customer_id: 'c013'}) RETURN c.age") == 4100
        tab.type("e", "42")
        tab.sees("#notice", "1 finding fixed")

        tab.open_cause("unknown product")
        tab.sees(".findings", NAME)
        tab.press("a", "x", "j", "x", "d")
        tab.sees("#question", "Dismiss 2 findings?")
        tab.press("Enter")
        tab.sees("#notice", "2 findings dismissed")
        tab.press("w", "c")
        tab.sees("#question", "Confirm 2 findings?")
        tab.press("Enter", "Enter")
        tab.sees("h1", "-> Product piano")
        tab.page.go_back()
        tab.sees("h1", "names an unknown Product")
        tab.page.reload()
        tab.sees("main", "all decided")

        tab.open_cause(total)
        second = Tab(context, tab.page.url)
        tab.press("c")
        second.press("d")
        second.sees("#problem", "Ada decided this meanwhile")
        second.sees(".findings", "confirmed")
        second.press("d")
        second.sees("#notice", "1 finding dismissed")

        assert tab.errors == second.errors == []
        assert {urlsplit(url).netloc for url in tab.requests} == {urlsplit(address).netloc}

    expected = {("Abredeen", "fixed"), ("4100", "fixed"), ("Mirror", "fixed"), (total, "dismissed")}
    expected |= {("piano", "dismissed"), ("piano", "confirmed"), (NAME, "confirmed")}
    with serving(location, environment=environment) as later:
        tab = Tab(context, later)
        tab.sees("h1", "Nothing is left to review")
        shown, fixes = tab.download("f"), tab.download("F")
        tab.press("h")
        tab.sees("main", NOTE)
        assert tab.page.locator("main img, main b, main script").count() == 0

    assert {(row["value"], row["status"]) for row in shown} == expected
    audited = {row["finding"]: row["status"] for row in steward.db.audit().findings}
    assert {row["finding"]: row["status"] for row in shown} == audited
    assert [(row["line"], row["fixed"], row["who"], row["note"]) for row in fixes] == [
        ("10", "Aberdeen", "Ada", f"'{NOTE}"),
        ("15", "42", "Ada", ""),
        ("52", "mirror", "Ada", ""),
    ]


@pytest.fixture
def address(db, path, tmp_path):
    shop_with_a_hostile_name(db, tmp_path).audit()
    with serving(path) as printed:
        yield printed


def test_strangers_are_refused_and_views_fit_a_tablet(address, db, browser):
    context = browser.new_context(viewport={"width": 768, "height": 1024}, color_scheme="dark")
    tab, home = Tab(context, address), address.partition("?")[0]
    token = address.partition("=")[2]

    def fits():
        return tab.page.evaluate("document.documentElement.scrollWidth") <= 768

    assert fits()
    tab.open_cause("onerror")
    assert fits()
    form = tab.page.evaluate("document.querySelector('#decide').outerHTML")
    tab.press("Enter")
    tab.sees("h1", NAME)
    assert fits()
    assert tab.page.locator("img").count() == 0
    assert tab.page.title().endswith(f"{NAME} · cliquescope")

    stranger = context.new_page()
    for query in ("", "?token=wrong"):
        assert stranger.goto(home + query).status == 403
        assert token not in stranger.content()
        assert "network.db" not in stranger.content()

    # To a browser, `localhost` is another site. This one has even learnt the token.
    page = form.replace('action="/', f'action="{home}').replace(
        "</form>", '<input name="move" value="dismiss"></form>'
    )
    stranger.route(
        "**/other-site", lambda route: route.fulfill(content_type="text/html", body=page)
    )
    stranger.goto(home.replace("127.0.0.1", "localhost") + "other-site")
    with stranger.expect_response(lambda response: response.request.method == "POST") as posted:
        stranger.evaluate("document.forms[0].submit()")
    assert posted.value.status == 403
    assert "another site" in posted.value.text()
    assert len(db.decisions()) == 0

    tab.press("g", "A")
    tab.sees("main", "Nothing is new since the audit before")
