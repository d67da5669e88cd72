import sys

import pytest

from tests.engine.freshness.recrawling import on_both, on_sqlite  # noqa: F401
from tests.engine.hooks.support import Code


@pytest.fixture
def code(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    return Code(tmp_path / "code")
