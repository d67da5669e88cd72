from contextlib import closing

import pytest

from crawler.core.settings import Settings
from tests.engine.schedules.support import World


@pytest.fixture
def world(tmp_path):
    with closing(World(Settings(tmp_path, None))) as world:
        yield world


@pytest.fixture
def anywhere(settings):
    """The same on each database, for the scenarios that between them run every statement."""
    with closing(World(settings)) as world:
        yield world
