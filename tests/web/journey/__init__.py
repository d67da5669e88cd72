"""The steps of an operator's journey through the dashboard, which test_browser.py takes in turn."""

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{name}" for name in ("control", "data", "screens", "why")))
