import os
from contextlib import closing
from types import SimpleNamespace

import boto3
import pytest
import requests
from moto.server import DomainDispatcherApplication, ThreadedMotoServer

import crawler
from crawler.core.errors import UnavailableError
from crawler.store.base import ID_FILE, open_store
from tests.support.deployment import Deployment
from tests.support.site import tree, words


@pytest.fixture
def aws(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    boto3.Session().client("s3").create_bucket(Bucket="bucket")
    yield variables
    requests.post(f"{variables['AWS_ENDPOINT_URL']}/moto-api/reset", timeout=10)  # Buckets outlive their server.
    server.stop()


@pytest.fixture
def older_s3(aws, monkeypatch):
    """The server wants Content-MD5, knows no newer checksum and ignores conditions. It may forbid a method."""
    policy = SimpleNamespace(forbids=None)
    answer = DomainDispatcherApplication.__call__

    def refusal(environ):
        if environ["REQUEST_METHOD"] == policy.forbids:
            return "403 Forbidden", "AccessDenied"
        if environ["REQUEST_METHOD"] in ("PUT", "POST") and "HTTP_CONTENT_MD5" not in environ:
            return "400 Bad Request", "MissingContentMD5"
        if any(name.startswith("HTTP_X_AMZ") and "CHECKSUM" in name for name in environ):
            return "400 Bad Request", "InvalidArgument"
        return None

    def answer_or_refuse(application, environ, start_response):
        environ.pop("HTTP_IF_NONE_MATCH", None)
        refused = refusal(environ)
        if not refused:
            return answer(application, environ, start_response)
        status, code = refused
        start_response(status, [])
        return [f"<Error><Code>{code}</Code><Message>Refused</Message></Error>".encode()]

    monkeypatch.setattr(DomainDispatcherApplication, "__call__", answer_or_refuse)
    return policy


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_both_stores_keep_the_same_contract(kind, older_s3, tmp_path):
    store = open_store("s3://bucket/contract" if kind == "s3" else str(tmp_path / "store"))
    for name in (ID_FILE, "a/2/z", "a/1/y", "ab/x"):
        store.put(name, name.encode())

    assert (store.get("a/1/y"), store.get("a/1/y", 2, 1), store.get("a/none")) == (b"a/1/y", b"1", None)
    assert list(store.names("a")) == ["a/1/y", "a/2/z"]
    assert (store.folders(""), store.folders("a"), store.folders("none")) == (["a", "ab"], ["1", "2"], [])
    assert list(store.names("a", prefix="2")) == ["a/2/z"]

    assert (store.create("ab/w", b"first"), store.create("ab/w", b"second"), store.stamps("a")) == (True, False, {})
    before = store.stamps("ab")
    store.put("ab/x", b"changed")
    assert [stamp == before[name] for name, stamp in store.stamps("ab").items()] == [True, False]

    store.remove("ab/w")
    store.remove("a/1/y")
    assert list(store.names("a")) == ["a/2/z"]
    store.delete("a")
    assert (list(store.names("a")), list(store.names("ab"))) == ([], ["ab/x"])


def test_a_folder_is_deleted_although_another_process_removes_some_of_it(tmp_path, monkeypatch):
    store = open_store(str(tmp_path))
    for name in (ID_FILE, "a/1", "a/2"):
        store.put(name, b"")
    unlink = os.unlink

    def unlink_too_late(*arguments, **options):
        unlink(*arguments, **options)
        unlink(*arguments, **options)

    monkeypatch.setattr(os, "unlink", unlink_too_late)
    store.delete("a")
    assert store.folders("") == []


def test_a_delete_that_is_refused_says_so_and_can_be_finished(older_s3, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("CRAWLER_STORE_URL", "s3://bucket/refusing")
    crawler.crawl(serve(tree(2)).url, name="zoo", rate=0, processes=1, data=tmp_path)

    older_s3.forbids = "DELETE"
    with pytest.raises(UnavailableError, match=r"AccessDenied.* must be allowed .* delete 'zoo' again"):
        crawler.delete("zoo", data=tmp_path)

    older_s3.forbids = None
    crawler.delete("zoo", data=tmp_path)
    assert list(open_store("s3://bucket/refusing").names("")) == [ID_FILE]


def test_a_missing_bucket_is_named(aws):
    with pytest.raises(UnavailableError, match=r"s3://absent/x.*NoSuchBucket"):
        open_store("s3://absent/x").put(ID_FILE, b"")


def test_workers_that_share_no_disk_crawl_through_s3(aws, cluster, serve, tmp_path):
    site = serve(tree(120))
    cluster.environment |= aws | {"CRAWLER_STORE_URL": ""}
    cluster.worker("fetch", "-c", 1, CRAWLER_STORE_URL="s3://bucket/crawls", CRAWLER_DATA=str(tmp_path / "one"))
    cluster.worker("parse", "-c", 1, CRAWLER_DATA=str(tmp_path / "two"))  # It learns of the store from the database.

    name = cluster.crawl(site.url)["name"]

    assert sorted(site.paths) == sorted(site.routes)
    assert not list(tmp_path.rglob("*.warc.gz"))
    assert f"{site.origin}/p/77\n" in cluster.cli("search", words(77, 1)).stdout
    with closing(Deployment(tmp_path / "elsewhere")) as elsewhere:
        elsewhere.cli("rebuild", "--source", "s3://bucket/crawls")
        assert elsewhere.records() == cluster.records()
    cluster.cli("delete", name, "--yes")
    assert list(open_store("s3://bucket/crawls").names("crawls")) == []
    assert list(open_store("s3://bucket/crawls").names("indexes")) == []
