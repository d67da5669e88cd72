import gc
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from crawler.core.settings import Settings
from crawler.models.schema import open_database
from tests.support.deployment import Deployment
from tests.support.forked import fork_supervisors
from tests.support.servers import Postgres, Redis
from tests.support.site import Site

_ORIGINAL_ENVIRONMENT = dict(os.environ)
_LONG_FOLDERS = ("chaos", "cluster", "packaging", "released", "web")

# A script's background job ignores Ctrl-C, and so would every command that a test means to interrupt.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

# Python's own thresholds would have this process spend an eighth of its time looking for cycles.
gc.set_threshold(20_000, 20, 20)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Begin with the folders that have the longest files, so that no core is idle while the last of those runs."""
    first = [config.rootpath / "tests" / name for name in _LONG_FOLDERS]
    items.sort(key=lambda item: item.path.parent not in first)


def pytest_collection_finish() -> None:
    gc.freeze()


@pytest.fixture(scope="session")
def original_environment() -> dict[str, str]:
    """The environment pytest started with, for tools such as pip that may need its proxy."""
    return dict(_ORIGINAL_ENVIRONMENT)


@pytest.fixture(scope="session", autouse=True)
def clean_environment() -> Iterator[None]:
    """Keep tests away from the developer's own cluster and proxy. Session-wide, so it covers wider fixtures too."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("CRAWLER_", "CELERY_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session", autouse=True)
def forked_supervisors(clean_environment: None) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        fork_supervisors(patch)
        yield


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def migrated_url(postgres: Postgres, tmp_path_factory: pytest.TempPathFactory) -> str:
    """A database to copy, which is quicker than to migrate another."""
    url = postgres.create_database()
    open_database(Settings(tmp_path_factory.mktemp("migrated"), url)).close()
    return url


@pytest.fixture
def postgres_url(request: pytest.FixtureRequest, postgres: Postgres) -> Iterator[str]:
    """A fresh database. It has the tables, unless the test is marked `no_tables`."""
    if request.node.get_closest_marker("no_tables"):
        url = postgres.create_database()
    else:
        url = postgres.create_database(copy_of=request.getfixturevalue("migrated_url"))
    yield url
    postgres.start()  # The test may have left it stopped.
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request: pytest.FixtureRequest, tmp_path: Path) -> Settings:
    """Names a database that has no data yet. A test that uses it runs once on each kind."""
    return Settings(tmp_path, request.getfixturevalue("postgres_url") if request.param == "postgres" else None)


@pytest.fixture
def redis_server() -> Iterator[Redis]:
    with Redis() as server:
        yield server


@pytest.fixture
def serve() -> Iterator[Callable[..., Site]]:
    """Starts sites, and closes them after the test."""
    with ExitStack() as stack:
        yield lambda routes, **options: stack.enter_context(closing(Site(routes, **options)))


@pytest.fixture
def laptop(tmp_path: Path) -> Iterator[Deployment]:
    """One machine with no servers."""
    with closing(Deployment(tmp_path / "laptop")) as deployment:
        yield deployment


@pytest.fixture
def cluster(tmp_path: Path, postgres_url: str, redis_server: Redis) -> Iterator[Deployment]:
    """Postgres, Redis and a store, with no workers yet."""
    settings = {"DATABASE": postgres_url, "REDIS": redis_server.url, "STORE": str(tmp_path / "store")}
    with closing(
        Deployment(tmp_path / "cluster", **{f"CRAWLER_{k}_URL": v for k, v in settings.items()})
    ) as deployment:
        yield deployment
