import pytest

from tests.audit.shop import Steward


@pytest.fixture
def steward(db, tmp_path):
    steward = Steward(db, tmp_path)
    steward.deliver()
    return steward
