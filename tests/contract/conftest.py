"""Every test here runs twice: on SQLite, and on real Postgres."""

from contextlib import closing

import pytest

from crawler.core.settings import Settings
from tests.contract.rig import Rig


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    """Names a database that is still empty."""
    return Settings(tmp_path, request.getfixturevalue("postgres_url") if request.param == "postgres" else None)


@pytest.fixture
def rig(settings):
    with closing(Rig(settings)) as rig:
        yield rig
