"""The manual's examples print what its pages show, and its links lead somewhere."""

import re
import shutil

import pytest

from kit.cluster import local_cluster
from kit.manual import PAGES, blocks, load_flights, run_page
from kit.servers import VERSIONS

FILES = {
    "films.csv": "id,title,year,genres,actor_1,actor_2,country\n1,Up,2009,a|b,Ann,Bob,Peru\n2,Out,1980,a,Bob,Cy,Oz\n",
    "countries.dat": "Peru,PE\nOz,OZ\n",
    "borders.csv": "first,second\nPeru,Oz\n",
    "routes.csv": "town,state,codes,stops,first flight\nRye,NY,JFK/LGA,0,1999-01-01\n",
}


DECIMAL = r"(-?\d+\.\d+)"


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    load_flights(path := tmp_path_factory.mktemp("manual") / "flights.db")
    return path


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_shown(examples):
    """The last digits of a fitted score depend on the machine, and with them a table's widths."""

    def parts(text):
        pieces = re.split(DECIMAL, " ".join(text.replace("─", "").split()))
        return pieces[::2], list(map(float, pieces[1::2]))

    for example in examples:
        (words, numbers), (shown_words, shown_numbers) = (
            parts(example.printed),
            parts(example.shown),
        )
        assert words == shown_words, example.code
        assert numbers == pytest.approx(shown_numbers, rel=0.01), example.code


def test_the_tutorial(tmp_path):
    assert_shown(run_page("tutorial"))
    assert "N537JB" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "suspects.png").stat().st_size


@pytest.mark.parametrize(
    "page",
    sorted(
        page
        for page in PAGES.keys() - {"tutorial", "neo4j", "cluster"}
        if blocks(page, "python")
        or blocks(page, "cypher")
        or "```output" in PAGES[page].read_text()
    ),
)
def test_a_page_shows_what_it_prints(flights, page):
    shutil.copy(flights, "flights.db")
    examples = run_page(page)
    assert any(example.printed for example in examples)
    assert_shown(examples)


def test_the_page_on_clusters(flights):
    shutil.copy(flights, "flights.db")
    with local_cluster(1) as cluster:
        assert_shown(run_page("cluster", ("tcp://scheduler:8786", cluster.scheduler_address)))


def test_the_page_on_neo4j(servers, monkeypatch):
    server = servers(next(iter(VERSIONS)))
    server.clear()
    monkeypatch.setenv("NEO4J_PASSWORD", server.auth[1])
    assert_shown(run_page("neo4j", ("neo4j://localhost:7687", server.uri)))


def test_the_manifests(db, write):
    for name, content in FILES.items():
        write(name, content)
    db.load_nodes(write("t.csv", "town,state\nRye,NY\n"), label="Town", key=["town", "state"])
    db.load_nodes(write("a.csv", "id,iata\n1,JFK\n2,LGA\n"), label="Airport", key="id")
    directed = write("d.csv", "who,title\nDee,Up\n")
    added = []
    for text in blocks("manifests", "toml"):
        added.append(sum(each.added for each in db.load(write("m.toml", text)).relationships))
        db.load_edges(
            directed,
            type="DIRECTED",
            source=("Director", "who"),
            target=("Film", "title"),
            on_missing="create",
        )
    assert added == [7, 2, 1]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^)]*)\)", PAGES[page].read_text()):
        file = PAGES[page].parent / target if target else PAGES[page]
        assert file.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [
                re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in titles
            ]
