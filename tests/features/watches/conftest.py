from contextlib import closing

import pytest

from crawler.core.settings import Settings
from tests.features.watches.rig import Receiver, Watcher


@pytest.fixture
def watcher(tmp_path):
    with closing(Watcher(Settings(tmp_path))) as watcher:
        yield watcher


@pytest.fixture
def anywhere(settings):
    """A watcher on each database."""
    with closing(Watcher(settings)) as watcher:
        yield watcher


@pytest.fixture
def receiver():
    with closing(Receiver()) as receiver:
        yield receiver
