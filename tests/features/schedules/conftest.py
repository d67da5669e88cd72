from tests.engine.schedules.support import world_on_both, world_on_sqlite  # noqa: F401
