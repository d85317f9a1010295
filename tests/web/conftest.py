import pytest

from tests.audit.shop import Steward
from tests.web.visitor import Visitor


@pytest.fixture
def steward(db, tmp_path):
    steward = Steward(db, tmp_path)
    steward.deliver()
    return steward


@pytest.fixture
def visitor(steward):
    steward.audit()
    return Visitor(steward.db)
