"""One site with a known instance of every finding, crawled once."""

import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

import crawler
from tests.engine.freshness.recrawling import article, on_both, on_sqlite, sitemap  # noqa: F401
from tests.support.deployment import Deployment
from tests.support.site import Reply, Site, plain, redirect, refusing_port, words

HOSTILE = "=1+1 \x1b[31m\u202e&lt;img src=x onerror=alert(1)&gt;"


def described(name, *hrefs, more=""):
    return article(name, *hrefs, more='<meta name="description" content="About it">' + more)


def slowly(_):
    time.sleep(0.5)
    return described("slow")


def flawed(serve, dead):
    """The site, and the one outside it."""
    outside = serve(
        {
            "/robots.txt": plain("User-agent: *\nDisallow: /private"),
            "/fine": article("outside", "/onward"),
            "/moved": redirect("/lost"),
            "/shy": Reply("", 403),
            "/error": Reply("", 500),
        }
    )
    away = [outside.origin + path for path in ("/fine", "/moved", "/shy", "/error", "/private")]
    own = (
        "/a /b /slow /bare /copy1 /copy2 /hidden /canon /miscanon /error /secret /old /chain /to-gone /self /ping /pong"
    )
    own += " /round /download /manual.pdf /lost.zip /a#here /a#nowhere /old#neither /a#top /a#/route /a#caf%C3%A9"
    contacts = ("mailto:ann@example.org?subject=Hi", "tel:+15550100", "javascript:alert(1)")
    copy = f"<title>Copy</title><meta name=description content=x><p>{words('copy')}"
    routes = {
        "/robots.txt": plain("User-agent: *\nDisallow: /secret"),
        "/": described("home", *own.split(), *away, dead, *contacts, more='<img src="/logo.png"><img src="/no.png">'),
        "/a": described("a", "/gone?utm_source=a", "#here ", away[0], more='<p id="here"><a name="café"></a>'),
        "/b": described("b", "/hop", more=f'<a href="/g%6Fne">{HOSTILE}</a>'),
        "/slow": slowly,
        "/bare": f"<p>{words('bare')}",
        "/copy1": copy,
        "/copy2": copy,
        "/hidden": described("hidden", more='<meta name="robots" content="noindex">'),
        "/canon": described("canon", more='<link rel="canonical" href="/a">'),
        "/miscanon": described("miscanon", more='<link rel="canonical" href="/old">'),
        "/orphan": described("orphan", "/orphan"),
        "/error": Reply("", 500),
        "/old": redirect("/a", 301),
        "/chain": redirect("/hop"),
        "/hop": redirect("/old"),
        "/to-gone": redirect("/gone"),
        "/self": redirect("/self"),
        "/ping": redirect("/pong"),
        "/pong": redirect("/ping"),
        "/round": redirect("/about"),
        "/about": redirect("/round"),
        "/download": redirect("/setup.zip"),
        "/manual.pdf": Reply(b"%PDF" * 50_000, headers={"Content-Type": "application/pdf"}),
        "/logo.png": Reply(b"png", headers={"Content-Type": "image/png"}),
    }
    site = serve(routes)
    routes["/sitemap.xml"] = sitemap(site, "/", "/a", "/orphan", "/delisted")
    return site, outside


CHECKING = ("--check-external", "--check-files", "--retries", 0, "--auth", "ann:secret", "--header", "X-Token: secret")


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    with ExitStack() as stack:
        dead = f"http://127.0.0.1:{stack.enter_context(refusing_port())}"
        site, outside = flawed(lambda routes: stack.enter_context(closing(Site(routes))), dead)
        laptop = stack.enter_context(closing(Deployment(tmp_path_factory.mktemp("audited"))))
        status = laptop.crawl(site.url, "--name", "site", *CHECKING, "--fail-on", "broken", status=3)
        names = {site.origin: "", outside.origin: "out:", dead: "dead:"}

        def report(kind, *columns, **options):
            return short(crawler.report(kind, data=laptop.data, **options), names, *columns)

        yield SimpleNamespace(site=site, outside=outside, laptop=laptop, status=status, report=report)


def short(findings, names, *columns):
    """These columns of each finding, with origins abbreviated and each linking page as its URL."""

    def cut(value):
        if isinstance(value, list):
            return [cut(each["url"] if isinstance(each, dict) else each) for each in value]
        for origin, name in names.items() if isinstance(value, str) else ():
            value = value.replace(f"{origin}/", f"{name}/")
        return value

    rows = [tuple(cut(finding[column]) for column in columns) for finding in findings]
    return rows if len(columns) > 1 else [value for (value,) in rows]
