from base64 import b64encode

import pytest

from tests.support.site import page
from tests.support.web import Proxy, hub, leaves, outcome, tls_for

PASSWORD = b64encode(b"me:hush-hush").decode()


@pytest.fixture
def sites(web, authority):
    return web.add("http", hub(leaves("/a"))), web.add("https", hub(leaves("/a")), tls=tls_for(authority))


def requests(proxy):
    return {" ".join(head.split()[:2]) for head in proxy.heads}


def connect(site):
    return "CONNECT " + site.origin.removeprefix("https://")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_option_sends_everything_through_the_proxy(web, sites, authority, ca_file, scheme):
    plain, secure = sites
    with Proxy(*sites, password=PASSWORD, tls=tls_for(authority) if scheme == "https" else None) as proxy:
        url = proxy.url.replace("://", "://me:hush-hush@")
        web.crawl("--proxy", url, "--ca-file", ca_file, "--header", "X-Key: for-the-site", "--retries", 0)

    assert plain.paths == secure.paths == ["/", "/a"]
    assert requests(proxy) == {connect(secure), *(f"GET {plain.origin}{hit.path}" for hit in plain.hits)}
    assert not any("for-the-site" in head for head in proxy.heads if head.startswith("CONNECT"))
    assert not any("proxy-authorization" in hit.headers for hit in secure.hits)
    assert "hush-hush" not in str(web.status)


def test_the_usual_variables_choose_a_proxy(web, sites, ca_file):
    plain, secure = sites
    direct = web.add("direct", leaves("/"), address="127.0.0.2")
    with Proxy(plain) as one, Proxy(secure) as other:
        web.crawl("--ca-file", ca_file, http_proxy=one.url, HTTPS_PROXY=other.url, no_proxy="127.0.0.2")

    assert requests(one) == {f"GET {plain.origin}{hit.path}" for hit in plain.hits}
    assert requests(other) == {connect(secure)}
    assert (plain.paths, secure.paths, direct.paths) == (["/", "/a"], ["/", "/a"], ["/"])


def test_a_proxy_that_refuses_is_not_taken_for_the_site(web, sites):
    with Proxy(*sites, password=PASSWORD) as proxy:
        web.crawl("--proxy", proxy.url, "--retries", 0, status=1)

    for name, site in web.sites.items():
        assert "the proxy answered HTTP 407" in web.status["blocked_sites"][site.origin]
        assert outcome(web.records(name)["/"]) == ("queued", None)


def test_a_malformed_proxy_variable_does_not_show_its_password(web):
    site = web.add("site", leaves("/"))

    web.crawl("--retries", 0, status=1, http_proxy="http://me:hush-hush@127.0.0.1:port")

    assert "proxy" in web.status["note"]
    assert "hush-hush" not in str(web.status)
    assert site.hits == []


def test_the_guard_checks_the_target_before_the_proxy_is_asked(web):
    inner = web.add("inner", leaves("/"), seed=None, address="127.0.0.2")
    seed = web.add("seed", {"/": page(inner.url)})
    with Proxy(seed, inner) as proxy:
        web.crawl("--proxy", proxy.url, "--scope", "any")

    assert outcome(web.records("inner")["/"]) == ("skipped", "private")
    assert not any("127.0.0.2" in head for head in proxy.heads)
