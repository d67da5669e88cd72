"""`crawler doctor` names the part that is wrong, and how to mend it."""

import json

from tests.support.deployment import wait_until
from tests.support.site import refusing_port, tree

NO_BROWSER = {"CRAWLER_BROWSER": "no-such-browser"}


def checks(deployment, status, *arguments, **variables):
    result = deployment.cli("doctor", "--json", *arguments, status=status, **variables)
    return {each["part"]: (each["state"], each["message"]) for each in json.loads(result.stdout)}


def test_a_new_laptop_is_well_and_is_left_as_it_was(laptop):
    assert [state for state, _ in checks(laptop, 0).values()] == ["ok"] * 3
    assert not laptop.data.exists()


def test_a_missing_browser_is_no_fault_and_a_missing_store_is(laptop, serve):
    laptop.crawl(serve(tree(1)).url)
    found = checks(laptop, 0, **NO_BROWSER)
    assert (found["store"][0], found["browser"][0]) == ("ok", "note")
    (laptop.data / "store").rename(laptop.data / "elsewhere")
    assert "CRAWLER_STORE_URL" in checks(laptop, 1, **NO_BROWSER)["store"][1]
    assert "--data" in checks(laptop, 1, "--data", laptop.data / "crawler.db" / "x", **NO_BROWSER)["database"][1]


def test_it_says_what_a_cluster_lacks(cluster):
    cluster.worker("fetch", "-c", 1)
    said = cluster.cli("doctor", status=1, **NO_BROWSER).stdout
    assert "worker -Q parse" in said
    cluster.worker("parse", "-c", 1)
    assert checks(cluster, 0, **NO_BROWSER)["workers"] == ("ok", "On fetch, parse")
    with refusing_port() as port:
        urls = {"CRAWLER_REDIS_URL": f"redis://:secret@127.0.0.1:{port}"}
        urls["CRAWLER_DATABASE_URL"] = f"postgresql://me:secret@127.0.0.1:{port}/db"
        found = checks(cluster, 1, **urls, **NO_BROWSER)
    assert (found["database"][0], found["redis"][0]) == ("fault", "fault")
    assert "secret" not in str(found)


def test_workers_that_this_shell_would_miss_are_pointed_out(cluster, serve):
    cluster.worker("fetch", "-c", 1)
    wait_until(lambda: "fetch" not in checks(cluster, 1, **NO_BROWSER)["workers"][1], "its first beat")

    found = checks(cluster, 1, CRAWLER_REDIS_URL="", **NO_BROWSER)
    assert found["redis"][0] == "note" and "CRAWLER_REDIS_URL" in found["redis"][1]
    assert "worker -Q parse" in found["workers"][1]

    other = {"CRAWLER_REDIS_URL": cluster.environment["CRAWLER_REDIS_URL"].removesuffix("0") + "1"}
    assert "another Redis" in checks(cluster, 1, **other, **NO_BROWSER)["workers"][1]
    assert "No worker uses" in cluster.python(f"import crawler; crawler.start.delay({serve({}).url!r})", **other).stderr
