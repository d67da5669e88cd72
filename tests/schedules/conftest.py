from contextlib import closing

import pytest

from crawler.core.settings import Settings
from tests.schedules.support import World


@pytest.fixture
def world(tmp_path):
    with closing(World(Settings(tmp_path, None))) as world:
        yield world


@pytest.fixture(params=["sqlite", "postgres"])
def anywhere(request, tmp_path):
    """The same on each database, for the scenarios that between them run every statement."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    with closing(World(Settings(tmp_path, url))) as world:
        yield world
