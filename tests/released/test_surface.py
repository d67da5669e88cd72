"""What a release has made public stays as it was."""

import pytest

from tests.released import surface


@pytest.fixture(scope="module")
def today():
    return surface.today()


def test_nothing_that_was_released_has_gone_or_changed(today):
    """Mend the code and not surface.txt: somebody's program relies on each of these."""
    assert sorted(surface.pinned() - today) == []


def test_what_is_new_has_been_pinned(today):
    """Once you are content with these names for good, run `python -m tests.released.surface`."""
    assert sorted(today - surface.pinned()) == []
