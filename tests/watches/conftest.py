from contextlib import closing

import pytest

from crawler.core.settings import Settings
from tests.watches.rig import Receiver, Watcher


@pytest.fixture
def watcher(tmp_path):
    with closing(Watcher(Settings(tmp_path))) as watcher:
        yield watcher


@pytest.fixture(params=["sqlite", "postgres"])
def anywhere(request, tmp_path):
    """A watcher on each database."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    with closing(Watcher(Settings(tmp_path, url))) as watcher:
        yield watcher


@pytest.fixture
def receiver():
    with closing(Receiver()) as receiver:
        yield receiver
