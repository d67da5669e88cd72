"""Data that a released version wrote must open, whole, in this one. Data from a later one must be left alone."""

import json
import shutil
import sqlite3
from contextlib import closing

import psycopg2
import pytest

import crawler
from crawler.models.schema_version import HEAD, VERSION_TABLE
from tests.released import world
from tests.released.freeze import FORMATS
from tests.support.deployment import one_line
from tests.support.servers import find_program

pytestmark = pytest.mark.no_tables


def version_numbers(version):
    return [int(number) for number in version.split(".")]


VERSIONS = sorted((folder.name for folder in FORMATS.iterdir()), key=version_numbers)
every_version = pytest.mark.parametrize("version", VERSIONS)


class Thawed:
    """A deployment whose database and store are those that a release wrote."""

    def __init__(self, deployment, kind, version, site):
        self.deployment = deployment
        self.site = site
        self.is_cluster = kind == "cluster"
        self.expected = json.loads((FORMATS / version / f"{kind}.json").read_text())

        shutil.unpack_archive(FORMATS / version / f"{kind}.zip", deployment.folder)
        deployment.environment["http_proxy"] = site.url
        if self.is_cluster:
            self.store = deployment.folder / "store"
            deployment.environment["CRAWLER_STORE_URL"] = str(self.store)
            self.url = deployment.environment["CRAWLER_DATABASE_URL"]
            restore = find_program("initdb").resolve().with_name("pg_restore")
            deployment.run(restore, "--no-owner", f"--dbname={self.url}", "crawler.dump")
        else:
            self.store = deployment.data / "store"

    def start_workers(self):
        if self.is_cluster:
            self.deployment.worker("fetch,parse", "-c", 2)

    def execute(self, sql):
        connection = psycopg2.connect(self.url) if self.is_cluster else sqlite3.connect(self._sqlite)
        with closing(connection), connection:
            cursor = connection.cursor()
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def lose_database(self):
        if self.is_cluster:
            self.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        for file in self.deployment.data.glob("crawler.db*"):
            file.unlink()

    def files(self):
        return {path: path.read_bytes() for path in self.store.rglob("*") if path.is_file()}

    def database(self):
        if not self.is_cluster:
            return self._sqlite.read_bytes()
        tables = self.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {name: sorted(self.execute(f"SELECT row::text FROM {name} row")) for (name,) in tables}

    @property
    def _sqlite(self):
        return self.deployment.data / "crawler.db"


@pytest.fixture(params=["laptop", "cluster"])
def thaw(request, serve):
    deployment = request.getfixturevalue(request.param)
    return lambda version: Thawed(deployment, request.param, version, serve(world.routes(3)))


def as_then(now, then):
    """`now` without the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_then(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_then, now, then))
    return now


def assert_same(now, then):
    assert (now["records"].keys(), now["history"].keys()) == (then["records"].keys(), then["history"].keys())
    assert as_then(now, then) == then


@every_version
def test_it_opens_and_is_searched(thaw, version):
    old = thaw(version)

    assert_same(world.snapshot(old.deployment), old.expected)
    assert all(old.expected["searches"].values())
    assert "boils a litre" in old.deployment.cli("export", "manual", "-o", "-", "--fields", "markdown").stdout
    assert old.site.hits == []


@every_version
def test_its_work_goes_on(thaw, version):
    old = thaw(version)
    deployment = old.deployment
    cursor = old.expected["changes"][-1]["cursor"]
    records = deployment.records(None, "shop")
    left = [url for url, record in records.items() if record["state"] in ("queued", "fetching")]
    old.start_workers()

    deployment.cli("resume", "shop")
    assert sorted(path for path in old.site.paths if path.startswith(f"{world.SHOP}/item")) == sorted(left) != []
    status = deployment.status("shop")
    assert (status["state"], status["counts"]["done"], status["index"]["pages"]) == ("complete", 13, 13)

    deployment.crawl("--name", "manual")
    (change,) = world.lines_of(deployment, "changes", "manual", "--since", cursor)
    assert change["fields"] == {"price": {"old": "22", "new": "23"}}
    assert [hit.headers.get("if-none-match") for hit in old.site.hits if hit.path.endswith("/water")] == ['"1"']

    deployment.cli("watch", "run", "--once")
    assert [event["kind"] for event in world.lines_of(deployment, "changes", "watches")] == ["added", "changed"]


@every_version
def test_its_store_alone_rebuilds_it(thaw, version):
    old = thaw(version)
    old.lose_database()

    old.deployment.cli("rebuild")

    now = world.snapshot(old.deployment)
    assert_same(now | {"changes": []}, old.expected | {"changes": []})  # A rebuilt feed has new cursors.
    assert len(old.deployment.records(None, "shop")) == 13
    assert old.site.hits == []


def test_a_release_has_frozen_its_schema(thaw):
    """When you raise the version, run `python -m tests.released.freeze`. Until then the schema may be ahead."""
    ((frozen,),) = thaw(VERSIONS[-1]).execute(f"SELECT version_num FROM {VERSION_TABLE}")
    if crawler.__version__ == VERSIONS[-1]:
        assert frozen <= HEAD
    else:
        assert frozen == HEAD


def test_a_newer_database_is_refused_and_left_untouched(thaw):
    new = thaw(VERSIONS[-1])
    new.execute(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    before = new.files(), new.database()

    for command in ("status", f"crawl {world.SHOP}", "export", "rebuild", "delete shop --yes", "watch run --once"):
        assert "newer crawler-cluster" in one_line(new.deployment.cli(*command.split(), status=2))
    if new.is_cluster:
        worker = new.deployment.worker("fetch,parse", wait=False)
        assert worker.wait() and "newer crawler-cluster" in worker.output

    assert (new.files(), new.database(), new.site.hits) == (*before, [])


def test_a_newer_store_is_refused_and_left_untouched(thaw):
    new = thaw(VERSIONS[-1])
    new.lose_database()
    for file in (*new.store.glob("crawls/*/runs/*/manifests/*"), *new.store.glob("indexes/versions/*")):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 9999}))
    before = new.files()

    for command in ("search kettle", "rebuild"):
        result = new.deployment.cli(*command.split(), status=None)
        assert result.returncode and "newer crawler-cluster" in one_line(result)

    assert new.files() == before
