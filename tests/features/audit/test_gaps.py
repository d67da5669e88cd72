"""Orphans, and what each kind of report owns up to not having tested."""

import pytest

import crawler
from crawler.features.audit.audit import open_audit
from crawler.features.audit.kinds import ALL
from tests.engine.freshness.recrawling import USUAL, article, sitemap
from tests.features.audit.conftest import short
from tests.support.site import Reply, plain, redirect

PRODUCTION = "https://www.example.invalid"  # It is only named, and never asked.
SHELL = "<title>App</title><div id=app>Loading the shop</div><script src=/app.js></script>"
STUB = '<meta http-equiv=refresh content="0; url=/"><script>location = "/"</script>Redirecting'


def reported(rig, kind, *columns):
    return short(crawler.report(kind, data=rig.data), {rig.site.origin: ""}, *columns or ["url"])


def gaps(rig, *kinds):
    with open_audit(list(kinds), None, data=rig.data) as audit:
        assert len(audit.caveats()) == len(set(audit.caveats()))
        return {kind: findings.gaps for kind, findings in audit.findings.items()}


def listing(rig, *paths):
    return {"/sitemap.xml": lambda _: sitemap(rig.site, *paths)}


def test_orphans_are_the_pages_that_no_clicks_lead_to(crawl):
    hrefs = ("/shy", "/short", "/gone", "/loop", "/a.zip", "/no/b.pdf", "/cart/add?id=1", "/docs/index.html")
    # None of these hides links that a search engine could follow.
    hrefs += ("/forbidden", "/error", "/refused", "/stub", "/cdn-cgi/l/email-protection")
    short_page = "<p>A page with a script, which says all that it has to say in one line.<script>count()</script>"
    routes = {
        "/": article("home", *hrefs),
        "/shy": article("shy", "/hop", more='<meta name="robots" content="nofollow">'),
        "/robots.txt": plain("User-agent: *\nDisallow: /forbidden"),
        "/error": Reply("", 500),
        "/refused": Reply("", 403),
        "/stub": STUB,
        "/old": STUB,
        "/short": short_page,
        "/loop": redirect("/loop"),
        "/hop": redirect("/behind"),
        "/behind": article("behind", "/further"),
        "/further": article("further"),
        "/docs/": article("docs"),
        "/docs/index.html": article("docs"),
        "/lone": article("lone", "/lone", "/child", "/no/page"),
        "/child": article("child"),
        "/one": article("one", "/two"),
        "/two": article("two", "/one"),
        "/moved": redirect("/new"),
        "/new": article("new"),
        "/renamed": redirect("/short"),
    }
    listed = ("/hop", "/docs/", "/lone", "/one", "/two", "/moved", "/renamed", "/delisted", "/old")
    crawl.first(routes | listing(crawl, *listed), exclude=["/no/", "/cart/"])
    assert reported(crawl, "orphans", "problem", "url", "sitemap") == [
        ("orphan", "/lone", "/sitemap.xml"),
        ("orphan", "/new", "/sitemap.xml"),
        ("cut_off", "/child", None),
        ("cut_off", "/one", "/sitemap.xml"),
        ("cut_off", "/two", "/sitemap.xml"),
    ]
    assert (reported(crawl, "unlinked"), gaps(crawl, "orphans")) == ([], {"orphans": []})


@pytest.mark.parametrize(
    ("routes", "options"),
    [
        ({}, {"exclude": ["/hub"]}),
        ({"/hub": article("hub", "/leaf", more="x" * 20_000)}, {"max_page_size": 10_000}),
        ({"/hub": SHELL}, {}),
    ],
    ids=["excluded", "too large", "shell"],
)
def test_a_page_that_an_unread_one_may_link_to_is_no_orphan(crawl, routes, options):
    site = {"/": article("home", "/hub"), "/hub": article("hub", "/leaf"), "/leaf": article("leaf")}
    crawl.first(site | listing(crawl, "/leaf") | routes, **options)
    assert (reported(crawl, "orphans"), reported(crawl, "unlinked")) == ([], ["/leaf"])
    (gap,) = gaps(crawl, "orphans")["orphans"]
    assert f"{crawl.site.origin}/hub" in gap.sentence and not gap.is_total


@pytest.mark.parametrize(
    ("routes", "options", "cause"),
    [
        ({}, {"max_depth": 5}, "--reset max-depth"),
        ({}, {"sitemaps": False}, "--no-sitemaps"),
        ({}, {"follow": False}, "--no-follow"),
        ({}, {"max_pages": 2}, "the run is limited"),
        ({"/sitemap.xml": Reply("", 404)}, {}, "no sitemap"),
        ({"/sitemap.xml": article("catch-all")}, {}, "no sitemap"),
        ({"/sitemap.xml": Reply("", 404), "/robots.txt": plain("Sitemap: /map.xml")}, {}, "/map.xml (404)"),
        ({"/sitemap.xml": plain(f"{PRODUCTION}/lone")}, {}, f"--alias {PRODUCTION}."),
    ],
)
def test_orphans_that_were_not_looked_for(crawl, routes, options, cause):
    site = {"/": article("home", "/a"), "/a": article("a"), "/lone": article("lone")}
    crawl.first(site | listing(crawl, "/a", "/lone") | routes, **options)
    (gap,) = gaps(crawl, "orphans")["orphans"]
    assert cause in gap.sentence and gap.is_total
    assert reported(crawl, "orphans") == []


def test_a_single_page_has_no_orphans_tested_unless_a_whole_run_came_before(crawl, serve):
    crawl.site = serve({"/": article("home"), "/lone": article("lone")} | listing(crawl, "/lone"))
    crawl.again(**USUAL, single=True)
    assert all("--single" in gap.sentence for (gap,) in gaps(crawl, "orphans", "slow").values())
    crawl.again()
    crawl.again(single=True)
    assert (reported(crawl, "orphans"), gaps(crawl, "orphans")) == (["/lone"], {"orphans": []})


@pytest.mark.parametrize("answer", [Reply("", 404), None], ids=["missing", "there"])
def test_robots_txt_that_names_the_sitemap_of_production(crawl, serve, answer):
    production = serve({"/map.xml": lambda _: answer or sitemap(production, "/lone")})
    crawl.first({"/": article("home"), "/robots.txt": plain(f"Sitemap: {production.url}map.xml")})
    (gap,) = gaps(crawl, "orphans")["orphans"]
    assert f"--alias {production.origin}." in gap.sentence and gap.is_total


def test_a_preview_whose_links_lead_to_production(crawl):
    def built(path, *hrefs):
        return "<title>Same</title>" + article(path, *hrefs, more=f'<link rel=canonical href="{PRODUCTION}{path}">')

    routes = {"/": built("/", "/a.html", f"{PRODUCTION}/b"), "/a.html": built("/a"), "/b": built("/b")}
    crawl.first(routes | listing(crawl, "/b"))
    advice = f"--alias {PRODUCTION}."
    found = gaps(crawl, "orphans", "broken")
    assert [gap.is_total for kind in found for gap in found[kind] if advice in gap.sentence] == [True, False]
    assert reported(crawl, "orphans") == []
    assert reported(crawl, "duplicates", "urls") == [["/", "/a.html", "/b"]]
    assert "canonical" not in reported(crawl, "metadata", "problem")
    sentences = {gap.sentence for found in gaps(crawl, "broken", "metadata", "hreflang").values() for gap in found}
    assert [sum(flag in sentence for sentence in sentences) for flag in ("--alias", "--check-external")] == [1, 1]


def test_canonical_links_with_the_wrong_scheme_make_no_preview(crawl):
    def home(hit):
        return article("home", more=f'<link rel=canonical href="https://{hit.headers["host"]}/">')

    crawl.first({"/": home})
    assert "canonical" in reported(crawl, "metadata", "problem")


def test_every_kind_says_what_it_did_not_test(crawl):
    routes = {"/": article("home", "/a"), "/a": article("a")} | listing(crawl, "/", "/a")
    crawl.first(routes, check_files=True, check_external=True)
    assert {kind for kind, found in gaps(crawl, *ALL).items() if found} == {"insecure"}

    crawl.again(keep_bodies=False)
    total = {kind: gap.problems for kind, found in gaps(crawl, *ALL).items() for gap in found if gap.is_total}
    assert total == {"broken": ("fragment",), "insecure": (), "metadata": ("no_h1",), "images": ("no_alt",)}

    crawl.again(max_pages=1)
    assert all("run is limited" in found[0].sentence for found in gaps(crawl, *ALL).values())
