"""Every test here runs twice: on SQLite, and on real Postgres."""

from contextlib import closing

import pytest

from tests.engine.contract.rig import Rig


@pytest.fixture
def rig(settings):
    with closing(Rig(settings)) as rig:
        yield rig
