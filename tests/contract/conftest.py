"""Every test in this folder runs on SQLite and on each Neo4j version."""

import pytest


@pytest.fixture
def db(connect):
    return connect()
