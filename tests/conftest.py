import shutil

import pytest
from hypothesis import HealthCheck, settings

import cliquescope

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "network.db"


@pytest.fixture
def db(path):
    with cliquescope.connect(path) as database:
        yield database


@pytest.fixture
def reopen(path):
    """Another client, which has to read everything from the store."""

    def connect():
        shutil.rmtree(f"{path}-derived", ignore_errors=True)
        return cliquescope.connect(path)

    return connect


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        file = tmp_path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write_file
