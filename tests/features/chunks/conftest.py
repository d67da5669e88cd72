from tests.engine.freshness.recrawling import on_both, on_sqlite  # noqa: F401
