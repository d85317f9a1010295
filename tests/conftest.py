import os
import shutil
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

import cliquescope
from kit.servers import VERSIONS, any_server
from tests.other_clients import CypherClient, SqlClient
from tests.support import required

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


SLOWEST = {"test_plugin", "test_neo4j_faults", "test_cypher", "test_cluster"}


def pytest_addoption(parser):
    parser.addoption(
        "--thorough", action="store_true", help="run every test, and on every version of Neo4j"
    )


def pytest_collection_modifyitems(config, items):
    # The slowest files go first, so that neither test process is left to run one alone.
    items.sort(key=lambda item: item.path.stem not in SLOWEST)
    for item in items:
        if _starts_a_server(item):
            item.add_marker("server")
    if not config.getoption("thorough"):
        left_out = list(filter(_is_thorough, items))
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


def _starts_a_server(item):
    store = getattr(item, "callspec", None) and item.callspec.params.get("other")
    needed = {"servers", "server", "own_server", "jar", "cluster", "team_url"} & {
        *item.fixturenames
    }
    return bool(needed) and store != "sqlite"


def _is_thorough(item):
    """Whether a test is marked so, or only repeats another on a later Neo4j."""
    if item.get_closest_marker("thorough"):
        return True
    _, *later = VERSIONS
    is_repeat = any(version in item.name for version in later)
    return is_repeat and not item.get_closest_marker("every_version")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "network.db"


@pytest.fixture
def db(path):
    with cliquescope.connect(path) as database:
        yield database


@pytest.fixture(scope="session")
def servers():
    """Starts each version once, when a test first needs it."""
    with ExitStack() as stack:
        yield cache(lambda version: stack.enter_context(required(any_server, version)))


@pytest.fixture(params=VERSIONS)
def server(request, servers):
    started = servers(request.param)
    started.clear()
    return started


@pytest.fixture(params=["sqlite", *VERSIONS])
def other(request, servers, tmp_path):
    """Another client of one empty store of each kind."""
    if request.param == "sqlite":
        return SqlClient(tmp_path / "network.db")
    client = CypherClient(servers(request.param))
    client.clear()
    return client


@pytest.fixture
def connect(other, tmp_path):
    """Connects to that store. Every client has to read it all for itself."""
    with ExitStack() as stack:

        def new_client():
            for folder in tmp_path.rglob("*-derived"):
                shutil.rmtree(folder)
            return stack.enter_context(other.connect())

        yield new_client


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "Chromium is not installed"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        file = tmp_path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write_file
