import gzip
import threading
from base64 import b64encode

import pytest

from tests.support.deployment import wait_until
from tests.support.site import Reply, page, redirect, words
from tests.support.web import hits_on, hub, leaves, outcome

BASIC = b64encode(b"me:hush-auth").decode()
SIGN_OUTS = ["/logout", "/user/sign_out", "/index.php?action=LogOff"]
PAGES = [f"/p/{number}" for number in range(30)]


def members(is_member):
    def answer(hit):
        return page(text=words(hit.path)) if is_member(hit) else redirect(f"/login?next={hit.path}")

    return hub(dict.fromkeys(PAGES, answer)) | {"*": page(text="Please sign in")}


@pytest.fixture(scope="module")
def signed(module_web):
    web = module_web
    other = web.add("other", leaves("/", "/landing"), seed=None)
    routes = hub(leaves("/a", *SIGN_OUTS) | {"/hop": redirect(other.url + "landing")})
    routes["/a"] = Reply(page(other.url), headers={"Set-Cookie": "session=hush-renewed"})
    web.add("seed", routes)
    (web.laptop.folder / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\thush-cookie\n")
    headers = ["--header", "X-Key: hush-header", "--header", "X-Env: env:KEY", "--header", "Accept-Language: fr"]
    options = [*headers, "--auth", "me:hush-auth", "--cookies", "cookies.txt", "--scope", "any"]
    web.printed = web.laptop.cli("crawl", *web.seeds, *options, KEY="hush-variable")
    return web


def test_the_seeds_origin_gets_the_credentials(signed):
    sent = hits_on(signed["seed"], "/")[0].headers

    assert (sent["x-key"], sent["x-env"]) == ("hush-header", "hush-variable")
    assert (sent["authorization"], sent["cookie"]) == (f"Basic {BASIC}", "session=hush-cookie")


def test_another_origin_gets_only_harmless_headers(signed):
    assert sorted(signed["other"].paths) == ["/", "/landing"]
    for hit in signed["other"].hits:
        assert hit.headers["accept-language"] == "fr"
        assert hit.headers.keys().isdisjoint({"x-key", "x-env", "authorization", "cookie"})


def test_credentials_are_neither_shown_nor_stored_with_the_pages(signed):
    laptop = signed.laptop
    texts = [signed.printed.stdout, signed.printed.stderr]
    texts += [laptop.cli(*command).stdout for command in (["status", "--json"], ["export"])]
    stored = [path for path in laptop.data.glob("*/**/*") if path.is_file()]
    for path in stored:
        texts.append((gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode("l1"))

    assert any(path.suffix == ".gz" for path in stored)
    assert [text for text in texts if "hush" in text or BASIC in text] == []


def test_sign_out_links_are_skipped(signed):
    records = signed.laptop.records(signed["seed"])

    assert {outcome(records[path]) for path in SIGN_OUTS} == {("skipped", "sign_out")}
    assert set(signed["seed"].paths).isdisjoint(SIGN_OUTS)


def test_a_cookie_header_and_the_sites_own_cookies_are_sent_as_one(web):
    site = web.add("site", {"/": Reply(page("/a"), headers={"Set-Cookie": ["theme=dark", "session=0"]})})

    web.crawl("--header", "Cookie: session=1")

    assert sorted(hits_on(site, "/a")[0].headers["cookie"].split("; ")) == ["session=1", "theme=dark"]


def test_a_missing_variable_is_named_and_nothing_is_sent(laptop, serve):
    site = serve(leaves("/"))

    result = laptop.cli("crawl", site.url, "--auth", "env:SITE_LOGIN", status=None)

    assert result.returncode != 0
    assert "SITE_LOGIN" in result.stdout + result.stderr
    assert site.hits == []


def test_lapsed_credentials_block_the_run_and_new_ones_finish_it(web):
    site = web.add("site", members(lambda hit: hit.headers["x-key"] == "new" or len(site.paths) <= 6))

    web.crawl("--header", "X-Key: old", "--host-concurrency", 1, status=1)
    assert web.status["state"] == "blocked"
    assert "/login" in web.status["note"]
    early = site.paths[1:6]
    assert {path for path in PAGES if web.records("site")[path]["state"] != "queued"} == set(early)

    web.crawl("--header", "X-Key: new")
    assert (web.status["state"], web.status["run"]) == ("complete", 1)
    assert {web.records("site")[path]["status"] for path in PAGES} == {200}
    assert len(hits_on(site, early[0])) == 1


def test_credentials_can_be_replaced_during_a_run(laptop, serve):
    replaced = threading.Event()

    def chain(hit):
        """Leads on for as long as the old key is sent."""
        if hit.headers["x-key"] == "new":
            replaced.set()
        return page(*[] if replaced.is_set() else [f"/{len(site.hits)}"], text=words(hit.path))

    site = serve({"*": chain})
    first = laptop.spawn("crawler", "crawl", site.url, "--header", "X-Key: old")
    wait_until(lambda: site.paths, "the first page")

    laptop.cli("crawl", site.url, "--header", "X-Key: new")

    assert first.wait() == 0
    assert replaced.is_set()
    assert len(hits_on(site, "/")) == 1


def test_public_pages_do_not_hide_lapsed_credentials(web):
    paths = [f"/p/{number}" for number in range(60)]

    def answer(hit):
        return redirect(f"/login?next={hit.path}") if len(site.hits) % 6 else page(text=words(hit.path))

    site = web.add("site", {"/": page(*paths), "*": page(text="Please sign in")} | dict.fromkeys(paths, answer))

    web.crawl("--header", "X-Key: old", "--host-concurrency", 1, status=None)

    assert web.status["state"] == "blocked"
    assert "302" not in web.status["statuses"]
