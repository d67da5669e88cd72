"""The edges of the dashboard's forms and buttons."""

import re
from contextlib import closing
from html import unescape

import pytest

import crawler
from crawler.api.runner_lock import RunnerLock
from crawler.core.options import Options
from crawler.core.settings import Settings
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import submit
from crawler.models import backlog, crawls
from crawler.models.schema import open_database
from crawler.web.schedule_runner import ScheduleRunner
from tests.support.deployment import wait_until
from tests.support.site import Reply, page, tree, words
from tests.web.support import BEARER, HERE, KEY, client_of, faults, register

SEED = "http://127.0.0.1:9/"  # It is only stored.
ROOT = "/dashboard/shop"


@pytest.fixture(autouse=True)
def no_scheduler(monkeypatch):
    monkeypatch.setattr(ScheduleRunner, "run", lambda _: None)


@pytest.fixture
def client(tmp_path):
    with client_of(tmp_path, BEARER, allow_private=True) as made:
        yield made


def text_of(response):
    return " ".join(unescape(re.sub("<[^>]+>", " ", response.text)).split())


def stored_options(data):
    with closing(open_database(Settings.load(data))) as database:
        return database.read(crawls.named, "shop").options


def interrupted(data, **options):
    """The crawl `shop`, whose runner has gone."""
    lock = RunnerLock(Settings.load(data), "shop")
    register(data, SEED, name="shop", **options)
    lock.acquire()
    lock.release()


def options_form(client):
    """As a browser would send it back untouched."""
    found = re.findall(r'name="was-(\w+)" value="([^"]*)"', client.get(f"{ROOT}/options").text)
    return {prefix + name: unescape(text) for name, text in found for prefix in ("", "was-")}


def ended(client, response):
    assert response.status_code in (200, 202, 303), response.text
    return wait_until(lambda: (status := client.get("/api/crawls/shop").json())["ended_at"] and status, "the end")


def test_no_button_lifts_a_budget(client, tmp_path, serve):
    paths = [f"/p/{number}" for number in range(9)]
    routes = {"/": page(*paths)} | {path: page(text=words(path)) for path in paths}
    site = serve(routes | {"/bad": Reply("x", headers={"Content-Length": 10**8})})
    seeds = [site.url, f"{site.origin}/bad"]
    crawler.crawl(seeds, name="shop", max_pages=3, rate=0, index=False, processes=1, data=tmp_path)
    first_three = site.paths

    for action in ("resume", "retry"):
        for form in ({}, {"max_pages": "2"}):
            assert "the run has used 3" in faults(client.post(f"{ROOT}/{action}", data=form))["max_pages"]
    assert faults(client.post(f"{ROOT}/resume", data={"max_pages": "x"})).keys() == {"max_pages"}
    assert (site.paths, client.get("/api/crawls/shop").json()["counts"]["failed"]) == (first_three, 1)

    status = ended(client, client.post("/api/crawls/shop/retry"))
    assert (status["state"], site.paths) == ("limited", [*first_three, "/bad"])

    status = ended(client, client.post(f"{ROOT}/again"))
    assert (status["run"], status["state"], len(site.paths)) == (2, "limited", 7)

    client.post(f"{ROOT}/cancel")
    assert "The run is cancelled" in text_of(client.post(f"{ROOT}/retry", data={"max_pages": "9"}))


def test_a_start_names_all_its_bad_fields_by_their_labels(client, tmp_path):
    form = {"url": "ftp://x", "name": "a/b", "exclude": "ok\n(", "max_depth": "-1", "every": "often", "rate": "2"}
    response = client.post("/dashboard", data=form)

    labels = {name: message.partition(":")[0] for name, message in faults(response).items()}
    assert labels == {
        "url": "URLs to start from",
        "name": "Name",
        "exclude": "Skip URLs that match",
        "max_depth": "Most clicks deep",
        "every": "Crawl again every",
    }
    assert (response.status_code, "--" in text_of(response), 'value="often"' in response.text) == (400, False, True)
    assert faults(client.post("/dashboard", data={"url": " "})).keys() == {"url"}
    assert crawler.list_crawls(data=tmp_path) == []


def test_a_start_changes_an_existing_crawl_only_when_told_to(client, tmp_path, serve):
    site = serve(tree(3))
    name = site.origin.removeprefix("http://")
    register(tmp_path, site.url, exclude="/p/1", max_pages=1, timeout=5, index=False)
    register(tmp_path, site.url, name=f"{name}-2")
    form = {"url": site.url, "exclude": "", "max_pages": "", "rate": "0"}

    for other in ({}, {"name": name}, {"existing": "another"}):
        asked = client.post("/dashboard", data=form | other)
        assert (asked.status_code, f'value="{name}-3"' in asked.text, site.hits) == (409, True, [])
    assert "/p/1 → Not set Most pages 1 → No limit" in text_of(asked)
    assert "no field for Timeout 5s" in text_of(asked)

    client.post("/dashboard", data=form | {"existing": name})
    wait_until(lambda: crawler.status(name, data=tmp_path)["state"] == "complete", "the end")
    assert crawler.status(name, data=tmp_path)["options"] == {"rate": 0, "timeout": 5, "index": False}
    assert sorted(site.paths) == ["/", "/p/1", "/p/2"]


def test_the_options_form_has_what_the_server_allows(tmp_path):
    register(tmp_path, SEED, name="shop", proxy="http://127.0.0.1:9")
    with client_of(tmp_path, BEARER, allow_private=True, allow_files=True, allow_hooks=True) as client:
        assert options_form(client).keys() >= Options.model_fields.keys()

    with client_of(tmp_path, BEARER, crawl_host=("127.0.0.1",)) as client:
        form = options_form(client)
        hooks = {"page_hook", "url_hook", "login_hook", "sink_hook", "hook_path"}
        others = {"cookies", "ca_file", "allow_private", "private_seeds", "crawl_host"}
        assert Options.model_fields.keys() - form.keys() == hooks | others

        forbidden = {"page_hook": "mine:hook", "cookies": "jar.txt", "allow_private": "on", "auth": "env:SECRET"}
        refused = client.post(f"{ROOT}/options", data=form | forbidden | {"scope": "any", "rate": "1"})
        assert (refused.status_code, faults(refused).keys()) == (403, {*forbidden, "scope"})
        assert faults(refused)["allow_private"].endswith("started with --allow-private.")

        client.post(f"{ROOT}/options", data=form | {"proxy": ""})
    assert stored_options(tmp_path) == {}


def test_secrets_are_not_shown_or_lost_or_sent_elsewhere(client, tmp_path):
    secrets = {"auth": "ann:hunter1", "webhook": f"{SEED}hunter2", "webhook_secret": "hunter3"}
    register(tmp_path, SEED, name="shop", header=["X-Key: hunter4", "X-Key: hunter5", "Accept: a/b"], **secrets)
    before = stored_options(tmp_path)
    assert "hunter" not in client.get(f"{ROOT}/options").text + client.get(ROOT).text
    form = options_form(client)

    for name, text in {"header": "X-Other: ***", "auth": "bob:***"}.items():
        assert "Type the whole" in faults(client.post(f"{ROOT}/options", data=form | {name: text}))[name]
    leak = {"auth": "", "header": "X-Key: ***", "proxy": "http://127.0.0.1:9"}
    assert "could send the credentials" in text_of(client.post(f"{ROOT}/options", data=form | leak))
    refused = client.post(f"{ROOT}/options", data=form | {"auth": "bob:hunter6", "rate": "fast"})
    assert ("hunter" in refused.text, faults(refused).keys()) == (False, {"rate", "auth"})
    assert stored_options(tmp_path) == before

    client.post(f"{ROOT}/options", data=form | {"header": "X-Key: ***\r\nX-Key: ***\r\nDNT: 1"})
    assert stored_options(tmp_path) == before | {"header": ["X-Key: hunter4", "X-Key: hunter5", "DNT: 1"]}


def test_saving_starts_nothing_and_undoes_no_other_change(client, tmp_path):
    interrupted(tmp_path, max_pages=10, rate=3, pdf=True)
    old_form = options_form(client)
    client.post(f"{ROOT}/options", data=old_form | {"rate": "1", "max_time": "90m"})
    client.post(f"{ROOT}/options", data=old_form | {"every": "daily", "pdf": "off"})

    status = crawler.status("shop", data=tmp_path)
    assert (
        stored_options(tmp_path) == status["options"] == {"rate": 1, "every": 86400, "max_pages": 10, "max_time": 5400}
    )
    assert (status["state"], status["run"], status["next_run_at"] > status["started_at"]) == ("paused", 1, True)

    bad = client.post(f"{ROOT}/options", data=options_form(client) | {"every": "", "at": "02:00", "retries": "x"})
    assert faults(bad).keys() == {"at", "retries"}
    assert "has a run that has not ended" in text_of(client.post(f"{ROOT}/again"))


def test_a_crawl_that_has_not_begun_is_edited_and_stays_so(client, tmp_path):
    (tmp_path / "crawls.toml").write_text(f'[[crawls]]\nname = "shop"\nurl = "{SEED}"\nevery = "daily"')
    crawler.apply(tmp_path / "crawls.toml", data=tmp_path)

    saved = client.post(f"{ROOT}/options", data={"every": "", "max_pages": "7"}, follow_redirects=True)

    assert "Its schedule was taken away before it began" in text_of(saved)
    status = crawler.status("shop", data=tmp_path)
    assert (status["state"], status["next_run_at"], status["options"]) == ("scheduled", None, {"max_pages": 7})


def test_a_stored_crawl_can_be_made_a_preview_or_a_replacement(client, tmp_path, serve):
    crawler.crawl(serve(tree(1)).url, name="old", rate=0, index=False, processes=1, data=tmp_path)
    register(tmp_path, SEED, name="shop")

    refused = client.post(f"{ROOT}/options", data={"alias": "https://a.test=https://b.test", "replaces": "old"})
    assert "no seed is on https://b.test" in faults(refused)["alias"]
    refused = client.post(f"{ROOT}/options", data={"alias": "https://a.test", "replaces": "older"})
    assert faults(refused) == {"replaces": "Old crawl that it replaces: there is no crawl named 'older'."}

    client.post(f"{ROOT}/options", data={"alias": "https://a.test", "replaces": "old"})
    assert stored_options(tmp_path) == {"alias": [f"https://a.test/={SEED}"], "replaces": "old"}


def test_a_long_list_of_seeds(client, tmp_path):
    register(tmp_path, SEED, name="shop")
    urls = [f"{SEED}{number:03}" for number in range(250)]

    def listed(**query):
        return re.findall(r'name="seed-\d+" value="([^"]+)"', client.get(f"{ROOT}/seeds", params=query).text)

    def send(do, lines, **more):
        return client.post(f"{ROOT}/seeds", data={"do": do, "urls": "\r\n".join(lines), **more})

    assert "Line 2: 'ftp://x'" in faults(send("add", [urls[0], "ftp://x"]))["urls"]
    too_many = send("add", urls * 200)
    assert (too_many.status_code, "send it in parts. Back to shop" in text_of(too_many)) == (413, True)
    assert listed() == [SEED]
    send("add", [*urls, f"{SEED}café"])
    assert listed(page=-1) + listed(page=2) + listed(page=10**30) == [SEED, *urls, f"{SEED}caf%C3%A9"]
    assert (listed(contains="CAFé"), listed(contains="_"), listed(contains="\0")) == ([f"{SEED}caf%C3%A9"], [], [])

    assert "Drop 250 seeds?" in text_of(send("sync", urls[:2]))
    assert len(listed()) == 100
    send("sync", urls[:2], confirmed="yes")
    both = send("drop", [], confirmed="yes", **{"seed-1": urls[0], "seed-2": urls[1]})
    assert (faults(both), listed()) == ({"drop": "Seeds to drop: That would leave 'shop' with no seed."}, urls[:2])

    with client_of(tmp_path, BEARER) as strict:
        refused = strict.post(f"{ROOT}/seeds", data={"do": "add", "urls": "http://127.0.0.2:9/"})
        assert (refused.status_code, "--allow-private" in faults(refused)["urls"]) == (403, True)


def test_a_trap_is_released_and_a_seed_dropped_with_its_pages(client, tmp_path, serve):
    paths = ["/" + "more/" * depth for depth in range(10)]
    site = serve(dict.fromkeys(paths[:-1], page("more/", text="The same")))
    other = serve(tree(3))
    (pattern,) = crawler.crawl([site.url, other.url], name="shop", rate=0, processes=1, data=tmp_path)["traps"]

    assert f'value="{pattern}">Release' in unescape(client.get(ROOT).text)
    status = ended(client, client.post(f"{ROOT}/release", data={"pattern": pattern}))
    assert (site.paths, status["run"]) == (paths, 1)

    asked = client.post(f"{ROOT}/seeds", data={"do": "drop", "seed-1": other.url})
    assert "It has 3 stored pages" in text_of(asked)
    status = ended(client, client.post("/api/crawls", json={"name": "shop", "drop_seed": [other.url]}))
    assert status["changes"]["removed"] == 3


def test_a_run_that_nothing_works_on_says_so(client, tmp_path, monkeypatch):
    interrupted(tmp_path)
    with closing(open_database(Settings.load(tmp_path))) as database:
        for name in ("one", "two"):
            start(database, submit(SEED, {"name": name}), is_local=False)
    readings = []
    monkeypatch.setattr(backlog, "figures", lambda db: readings.append(db) or {})

    assert re.findall(r'class="state (\w+)"', client.get("/dashboard").text) == ["stalled", "stalled", "interrupted"]
    assert len(readings) == 1
    assert "shop interrupted Resume" in text_of(client.get(ROOT))
    assert "No worker is on the fetch queue" in client.get("/dashboard/one").text

    client.post(f"{ROOT}/delete")
    for response in (client.get(ROOT), client.post(f"{ROOT}/seeds", data={"do": "add", "urls": SEED})):
        assert (response.status_code, "`crawler" in response.text) == (404, False)


def test_signing_in_returns_only_to_a_page_of_this_server(tmp_path):
    def after_signing_in(response):
        wanted = re.search('name="next" value="([^"]*)"', client.get(response.headers["location"]).text)[1]
        return signed_in_for(unescape(wanted))

    def signed_in_for(wanted):
        response = client.post("/sign-in", data={"key": KEY, "next": wanted})
        client.cookies.clear()
        return response.headers["location"]

    with client_of(tmp_path) as client:
        wanted = "/dashboard/a%3Fb%20%C3%B1/urls?state=done&contains=%26"
        assert after_signing_in(client.get(wanted)) == wanted
        assert after_signing_in(client.post(f"{ROOT}/pause", headers={"Referer": HERE + ROOT})) == ROOT
        assert after_signing_in(client.post(f"{ROOT}/pause", headers={"Referer": "http://["})) == "/dashboard"
        for elsewhere in ("https://other.test/", "//other.test", "/\\other.test", "/\t/other.test", "javascript:1", ""):
            assert signed_in_for(elsewhere) == "/dashboard"

        wrong = client.post("/sign-in", data={"key": "guess", "next": ROOT})
        assert (faults(wrong), f'value="{ROOT}"' in wrong.text) == ({"key": "That is not the API key."}, True)
