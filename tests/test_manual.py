"""The manual's examples in Python, the shell and TOML. `test_scripts` runs those in Cypher."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cliquescope
from benchmarks.cluster import local_cluster
from cliquescope.cli.flights import flights_folder
from tests.servers import VERSIONS

ROOT = Path(__file__).parents[1]
PAGES = {each.stem: each for each in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
EDGES = gzip.compress(b"1 2\n2 3\n1 3\n")
FILES = {
    "films.csv": "id,title,year,genres,actor_1,actor_2,country\n1,Up,2009,a|b,Ann,Bob,Peru\n2,Out,1980,a,Bob,Cy,Oz\n",
    "people.csv": "id,name\n1,Ann\n2,Bob\n",
    "cast.csv": "person,film\n1,1\n2,1\n2,2\n",
    "countries.dat": "Peru,PE\nOz,OZ\n",
    "borders.csv": "first,second\nPeru,Oz\n",
    "routes.csv": "town,state,codes,stops,first flight\nRye,NY,JFK/LGA,0,1999-01-01\n",
    **dict.fromkeys(["edges.txt.gz", "part-1.gz", "part-2.gz"], EDGES),
}


def blocks(page, *languages):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)
    return [each for each in fenced if each[0] in languages]


@pytest.fixture
def folder(tmp_path, write, monkeypatch):
    for name, content in FILES.items():
        write(name, content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), os.pathsep)
    return tmp_path


def follow(page, names, replaced=("", "")):
    """Gives what the shell printed. Lines that install something are left out."""
    printed = ""
    for language, code in blocks(page, "python", "sh"):
        code = code.replace(*replaced)
        if language == "python":
            exec(code, names)
        for line in re.findall(r"(?m)^(?:cliquescope|zcat) .*", code):
            done = subprocess.run(line, shell=True, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            printed += done.stdout
    return printed


@pytest.fixture
def flights(folder):
    with cliquescope.connect("flights.db") as db:
        db.load(ROOT / "loaders" / "nycflights13.toml", data=flights_folder())
        yield {"cliquescope": cliquescope, "db": db}


def test_the_tutorial(folder):
    printed = follow("tutorial", {})
    assert "Plane N537JB has" in printed
    assert "N537JB" in (folder / "report.html").read_text()
    assert (folder / "suspects.png").stat().st_size


@pytest.mark.parametrize(
    "page",
    sorted(
        each
        for each in PAGES.keys()
        - {"tutorial", "loading", "reloading", "neo4j", "cluster", "plugin"}
        if blocks(each, "python", "sh")
    ),
)
def test_a_page(flights, page, capsys):
    before = set(flights)
    printed = follow(page, flights) + capsys.readouterr().out
    assert printed or [
        each
        for each in flights.keys() - before
        if isinstance(flights[each], cliquescope.Result) and len(flights[each])
    ]


def test_the_page_on_loading_again_shows_what_it_prints(folder, capsys):
    follow("reloading", {"cliquescope": cliquescope})
    shown = "".join(text for _, text in blocks("reloading", "text"))
    assert capsys.readouterr().out.strip() == shown.strip()


def test_the_page_on_loading_shows_what_it_prints(folder, db, write, capsys):
    write("staff.csv", blocks("loading", "csv")[0][1])
    follow("loading", {"db": db})
    assert capsys.readouterr().out == blocks("loading", "text")[0][1]


def test_the_page_on_clusters(flights):
    with local_cluster(1) as cluster:
        assert "maxScore" in follow(
            "cluster", flights, ("tcp://scheduler:8786", cluster.scheduler_address)
        )
        flights["db"].close()


def test_the_page_on_neo4j(folder, servers):
    server = servers(next(iter(VERSIONS)))
    server.clear()
    names = {"cliquescope": cliquescope, "password": server.auth[1]}
    follow("neo4j", names, ("neo4j://localhost:7687", server.uri))
    with names["db"] as db:
        assert list(db.query("RETURN 1 AS x")) == [{"x": 1}]


def test_the_manifests(folder, db, write):
    db.load_nodes(write("t.csv", "town,state\nRye,NY\n"), label="Town", key=["town", "state"])
    db.load_nodes(write("a.csv", "id,iata\n1,JFK\n2,LGA\n"), label="Airport", key="id")
    directed = write("d.csv", "who,title\nDee,Up\n")
    added = []
    for _, text in blocks("manifests", "toml"):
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
