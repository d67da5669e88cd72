"""Which spellings are the same page, and what a person meant by a seed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.core.errors import UsageError
from crawler.core.states import Kind
from crawler.rules.normaliser import Normaliser
from crawler.rules.scope import roots_for, roots_of_seed
from crawler.rules.seeds import read_seed
from crawler.rules.urls import host_of, is_file, is_web, key_of, origin_of, resolve

SITE = "https://a.test"
TOKEN = "0123456789abcdef" * 2
normalise = Normaliser()
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
PIECES = [*"/\\?#&=;@:.%[]( \t\0aé\ud800", "..", "//", "%2e", "https://", "http:", ";sid=1", "utm_x=1", "amp;"]
PIECES += [";jsessionid=1", f"/(S({TOKEN}))", f"sid={TOKEN}", "xn--", "b.test"]
spellings = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@pytest.mark.parametrize(
    ("href", "url"),
    [
        ("../../../x", f"{SITE}/x"),
        (" \n x\ty \r\n", f"{SITE}/d/xy"),
        ("\\x\\y", f"{SITE}/x/y"),
        ("?q", f"{SITE}/d/p?q"),
        ("a b/é", f"{SITE}/d/a%20b/%C3%A9"),
        ("//B.TEST:443", "https://b.test/"),
        ("http://bücher.test/", "http://xn--bcher-kva.test/"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("x\ud800", f"{SITE}/d/x%EF%BF%BD"),
        ("http://[broken/", None),
        ("http://b.test:99999/", None),
    ],
)
def test_links_resolve_as_in_a_browser(href, url):
    assert resolve(f"{SITE}/d/p", href) == url


def test_only_the_query_is_in_the_pages_encoding():
    assert resolve(SITE, "/é?é=☃#é", "cp1252") == f"{SITE}/%C3%A9?%E9=%26%239731%3B#%C3%A9"


@pytest.mark.parametrize(
    ("noisy", "plain"),
    [
        ("/p#part", "/p"),
        ("/p?", "/p"),
        ("/p?UTM_Source=x&id=1&fbclid=y", "/p?id=1"),
        ("/p?utm%5Fmedium=x", "/p"),
        ("/p?id=1&amp;utm_source=x", "/p?id=1"),
        ("/p?PHPSESSID=1", "/p"),
        (f"/p?sid={TOKEN}&t=2", "/p?t=2"),
        ("/p;JSESSIONID=AB.node1?id=1", "/p?id=1"),
        ("/p?id=1;jsessionid=AB", "/p?id=1"),
        ("/a/b/..;jsessionid=1", "/a/"),
        (f"/(S({TOKEN}))/p.aspx", "/p.aspx"),
        (f"/(X(1)S({TOKEN}))/p.aspx", "/p.aspx"),
    ],
)
def test_noise_makes_no_new_page(noisy, plain):
    assert normalise(SITE + noisy) == SITE + plain


@pytest.mark.parametrize("path", ["/P/", "//p", "/p?b=2&a=1", "/p?sid=12", "/p?session=spring", "/p;v=2", "/C_(x)/y"])
def test_everything_else_keeps_its_spelling(path):
    assert normalise(SITE + path) == SITE + path


def test_a_host_is_never_taken_for_a_session_id():
    for url in ("https://a;sid=1.test/", "https://;sid=1/"):
        assert normalise(resolve(None, url)) == url


def test_a_links_password_is_dropped():
    assert normalise("https://me:secret@a.test/@you") == f"{SITE}/@you"


def test_the_user_names_parameters_to_ignore_and_keep():
    custom = Normaliser(ignore=["sort*"], keep=["utm_id", "sort_key", "jsessionid"])
    kept = f"{SITE}/p;jsessionid=1?utm_id=1&sort_key=2&resort=3"
    assert custom(f"{kept}&SortBy=4&utm_term=5") == kept


def test_keys_tell_pages_apart_but_not_escapes():
    assert key_of(f"{SITE}/%7e%c3%a9") == key_of(f"{SITE}/~%C3%A9")
    keys = {key_of(SITE + path) for path in ("/a/b", "/a%2Fb", "/a/b/", "/A/b")} | {key_of(f"{SITE}/a/b", Kind.SITEMAP)}
    assert [len(key) for key in keys] == [16] * 5


@seeded
@given(st.sampled_from(["", "/", "/p?", "https://"]), spellings)
def test_normalising_is_idempotent_and_keeps_the_host(start, href):
    url = resolve(f"{SITE}/d/p", start + href)
    if url and is_web(url):
        once = normalise(url)
        assert normalise(once) == once == resolve(None, once)
        assert origin_of(once).partition("//")[2] == origin_of(url).partition("//")[2].rpartition("@")[2]
        assert once.isascii() and once.isprintable() and "#" not in once


def test_a_host_is_a_name_and_port_with_80_and_443_as_one():
    assert {host_of(origin) for origin in ("http://a.test", SITE, "http://a.test:443", "https://a.test.")} == {"a.test"}
    assert [host_of(origin) for origin in (f"{SITE}:8443", "http://[::1]")] == ["a.test:8443", "[::1]"]


def test_files_are_known_by_the_last_segment():
    assert all(is_file(SITE + path) for path in ("/a.PDF", "/a.tar.gz?v=1", "/a.zip;v=1", "/a;v=1/b.png"))
    assert not any(is_file(SITE + path) for path in ("/", "/zip", "/a.php?f=b.pdf", "/a.pdf/", "/v1.2"))
    assert not is_file("https://example.zip/")


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" Example.org ", "https://example.org/"),
        ("\ufeffhttps://example.org\u200b", "https://example.org/"),
        ("//example.org/@me", "https://example.org/@me"),
        ("example.org:443", "https://example.org/"),
        ("example.org:8080/a", "http://example.org:8080/a"),
        ("localhost", "http://localhost/"),
        ("[::1]:8000", "http://[::1]:8000/"),
        ("example.org/go?to=https://b.test/", "https://example.org/go?to=https://b.test/"),
    ],
)
def test_seeds_as_people_type_them(typed, url):
    assert read_seed(typed) == url


TYPOS = ["https//example.org", "http://https://example.org", "htp://example.org", f"{SITE}/ {SITE}/b", "a b.org"]


@pytest.mark.parametrize("typed", [*TYPOS, "", "./seeds.txt", "/tmp/x", "12", "file:///x", "*.example.org", 5])
def test_what_is_no_seed_is_refused(typed):
    with pytest.raises(UsageError):
        read_seed(typed)


@pytest.mark.parametrize("start", ["https://me:hunter2", "me:hunter2/x", "https://me:hunter2/@x", "ftp://hunter2"])
@pytest.mark.parametrize("length", [0, 9000])
def test_a_refused_seed_never_shows_its_password(start, length):
    with pytest.raises(UsageError) as caught:
        read_seed(f"{start}@example.org/{'a' * length}")
    assert "hunter2" not in str(caught.value)


@seeded
@given(spellings)
def test_a_seed_is_a_web_url_or_a_one_line_refusal(typed):
    try:
        url = read_seed(typed)
    except UsageError as error:
        assert str(error).isprintable()
    else:
        assert is_web(url) and resolve(None, url) == url


@pytest.mark.parametrize(
    ("scope", "seed", "inside", "outside"),
    [
        ("site", f"{SITE}/docs/", [f"{SITE}/x"], ["http://a.test/", f"{SITE}:8443/", "https://www.a.test/"]),
        ("prefix", f"{SITE}/docs", [f"{SITE}/docs?p=2", f"{SITE}/%64ocs/a/b"], [f"{SITE}/docs2", f"{SITE}/?/docs/"]),
        ("prefix", f"{SITE}/docs/intro.html", [f"{SITE}/docs/b"], [f"{SITE}/"]),
        ("prefix", SITE + "/d" * 30, [SITE + "/d" * 40], [f"{SITE}/d/"]),
        ("domain", "https://www.a.co.uk/", ["http://x.y.a.co.uk:81/"], ["https://b.co.uk/", "https://a.co.uk.test/"]),
        ("domain", "https://me.github.io/", ["https://me.github.io/x"], ["https://you.github.io/"]),
        ("domain", "http://192.0.2.1/", ["http://192.0.2.1:81/"], ["http://198.51.2.1/"]),
    ],
)
def test_scope(scope, seed, inside, outside):
    assert [url for url in (seed, *inside, *outside) if roots_of_seed(seed) & {*roots_for(url, scope)}] == [
        seed,
        *inside,
    ]
