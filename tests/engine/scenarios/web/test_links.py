"""Links and redirects are read as a browser reads them."""

import pytest

from tests.support.site import Reply, page, redirect
from tests.support.web import hits_on, hub, leaves, outcome, tls_for

LATIN = Reply('<a href="/café?q=é">x</a>'.encode("latin-1"), headers={"Content-Type": "text/html; charset=iso-8859-1"})
LINKS = {
    "base": (page("a", "../b", head='<base href="/x/y/">'), ["/x/y/a", "/x/b"]),
    "frames": ('<frameset><frame src="/a"></frameset>', ["/a"]),
    "iframe and area": ('<iframe src="/a"></iframe><map><area href="/b"></map>', ["/a", "/b"]),
    "refresh": ("<meta http-equiv=Refresh content=\"5; URL='/a'\">", ["/a"]),
    "sloppy": ("<A HREF=/a>x</html><a href=' /b\n'>y<a href='\\c\\.\\d'>z", ["/a", "/b", "/c/d"]),
    "not links": ('<!-- <a href="/a"> --><script>"<a href=/b>"</script>' + page("javascript:go()", "mailto:a"), []),
    "escapes": (page("/a b", "/a%20b", "/c?x=1&amp;y=2", "/d|e[1]{2}"), ["/a%20b", "/c?x=1&y=2", "/d|e[1]%7B2%7D"]),
    "charset": (LATIN, ["/caf%C3%A9?q=%E9"]),
    "same page": (page("/a", "/a#top", "/a?utm_source=x", "/a?gclid=1", "/a;jsessionid=0123456789ABCDEF"), ["/a"]),
    "other pages": (page("/a", "/a/", "/A", "/a?p=1"), ["/a", "/a/", "/A", "/a?p=1"]),
    "ignored": (page("/a?sort=up", "/a?view_as=x", "/a?p=1&sort=up"), ["/a", "/a?p=1"]),
    "kept": (page("/a?utm_term=x&utm_source=y"), ["/a?utm_term=x"]),
}


def gate(hit):
    return page(text="inside") if "seen=1" in hit.headers.get("cookie", "") else redirect("/stamp")


@pytest.fixture(scope="module")
def web(module_web, authority, ca_file):
    web = module_web
    for name, (home, _) in LINKS.items():
        web.add(name, {"/": home})
    outside = web.add("outside", leaves("/"), seed=None)
    starts = {f"/{status}": redirect(f"to/{status}#part", status) for status in (301, 302, 303, 307, 308)}
    starts |= {"/loop": redirect("/pool"), "/gate": gate, "/far/0": redirect("/far/1"), "/away": redirect(outside.url)}
    starts |= {"/nowhere": Reply(status=302), "/mail": redirect("mailto:a"), "/raw": redirect("/caf\xc3\xa9")}
    rest = {"/pool": redirect("/loop"), "/stamp": redirect("/gate", Set_Cookie="seen=1")}
    rest |= {f"/far/{number}": redirect(f"/far/{number + 1}") for number in range(1, 9)}
    web.add("redirects", hub(starts) | rest | {"*": page(text="target")})
    secure = web.add("secure", leaves("/twin"), tls=tls_for(authority))
    secure.routes["/"] = page(secure.origin.replace("https", "http") + "/twin")
    moved = web.add("moved", hub(leaves("/a")), seed=None, tls=tls_for(authority))
    web.add("old", {"*": redirect(moved.url, 301)})
    parameters = ["--ignore-param", "sort", "--ignore-param", "view_*", "--keep-param", "utm_term"]
    return web.crawl(*parameters, "--ca-file", ca_file, "--max-redirects", 3)


@pytest.mark.parametrize("name", LINKS)
def test_links_lead_to_these_requests(web, name):
    assert sorted(web[name].paths) == sorted(["/", *LINKS[name][1]])


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_done_and_its_target_has_the_same_depth(web, status):
    start, target = (web.records("redirects")[path] for path in (f"/{status}", f"/to/{status}"))

    assert (start["state"], start["status"], start["redirect_to"]) == ("done", status, target["url"])
    assert (target["status"], target["depth"]) == (200, 1)


def test_a_loop_and_a_long_chain_fail(web):
    failed = {
        path: record["reason"] for path, record in web.records("redirects").items() if record["state"] == "failed"
    }

    assert failed == {"/pool": "redirects", "/far/3": "redirects"}
    assert len(hits_on(web["redirects"], "/loop")) == 1


def test_a_hop_back_is_followed_with_the_cookie_that_was_set(web):
    assert web.records("redirects")["/gate"]["text"] == "inside"


@pytest.mark.parametrize("path", ["/away", "/nowhere", "/mail"])
def test_a_redirect_that_cannot_be_followed_is_still_done(web, path):
    assert outcome(web.records("redirects")[path]) == ("done", None)
    assert web["outside"].hits == []


def test_raw_bytes_in_a_location_are_escaped(web):
    assert "/caf%C3%A9" in web["redirects"].paths


def test_an_insecure_link_is_marked_and_its_twin_fetched(web):
    (link,) = web.records("secure")["/"]["links"]

    assert link["insecure"] and link["url"].startswith("http:")
    assert web["secure"].paths == ["/", "/twin"]


def test_a_seed_that_redirects_takes_the_scope_along(web):
    assert web["moved"].paths == ["/", "/a"]
    assert f"redirects to {web['moved'].origin}" in web.laptop.cli("status").stdout
