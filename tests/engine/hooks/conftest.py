from tests.engine.freshness.recrawling import on_both, on_sqlite  # noqa: F401
from tests.engine.hooks.support import users_code  # noqa: F401
