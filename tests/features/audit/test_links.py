"""What is tested besides a page's plain links, and what counts as broken."""

import gzip

import pytest
import turbohtml

import crawler
from crawler.extract.embeds import embeds_of
from crawler.features.audit.audit import open_audit
from crawler.features.audit.survey.languages import is_language_tag
from crawler.features.audit.survey.malformed import why_malformed
from crawler.features.audit.survey.problems import names_a_place
from tests.engine.freshness.recrawling import article, sitemap, tagged
from tests.features.audit.conftest import short
from tests.support.site import Reply, plain, redirect, words

PNG = b"\x89PNG\r\n\x1a\n"


def typed(body, media_type, **headers):
    return Reply(body, headers={"Content-Type": media_type, **headers})


def reported(rig, kind, *columns, outside=None):
    names = {rig.site.origin: ""} | ({outside.origin: "out:"} if outside else {})
    return sorted(short(crawler.report(kind, data=rig.data), names, *columns), key=str)


def gaps(rig, kind):
    with open_audit([kind], name=None, data=rig.data) as audit:
        return [gap.sentence for gap in audit.findings[kind].gaps]


def images(*sources):
    return "".join(f'<img src="{source}">' for source in sources)


def hreflang(**hrefs):
    tags = (f'<link rel=alternate hreflang={code.replace("_", "-")} href="{href}">' for code, href in hrefs.items())
    return "".join(tags)


def canonical(href):
    return f'<link rel=canonical href="{href}">'


@pytest.mark.parametrize("option", ["check_files", "assets"])
def test_an_own_file_must_be_a_file(crawl, serve, option):
    outside = serve({"/shy.png": Reply("", 403), "/bucket.png": Reply("", 403), "/page.png": article("no hotlinks")})
    broken = images("/home.png", "/moved.png", "/saved.png", "/about", "/403.png", "/401", "/bucket.png")
    broken += "<script src=/app.js></script><link rel=stylesheet href=/style.css>"
    sound = images("/chart.php", "/pixel", outside.url + "shy.png", outside.url + "page.png")
    sound += "<object data=/map></object><embed src=/map><svg><use href='/#icon'/></svg>"
    sound += "<meta property=og:video content=/player><link rel=preload as=fetch href=/part>"
    home = article("home", "/about", more=broken + sound)
    routes = {
        "*": home,
        "/sitemap.xml": Reply("", 404),
        "/about": article("about"),
        "/moved.png": redirect("/"),
        "/saved.png": typed(article("an error page"), "image/png"),
        "/403.png": Reply("", 403),
        "/401": Reply("", 401),
        "/bucket.png": redirect(outside.url + "bucket.png"),
        "/chart.php": Reply(PNG),
        "/pixel": Reply(""),
    }
    crawl.first(routes, check_external=True, **{option: True})
    assert reported(crawl, "broken", "url", "problem", "linked_from", outside=outside) == [
        ("/401", "error", ["/"]),
        ("/403.png", "error", ["/"]),
        ("/about", "not_a_file", ["/"]),
        ("/app.js", "not_a_file", ["/"]),
        ("/home.png", "not_a_file", ["/"]),
        ("/moved.png", "not_a_file", ["/"]),
        ("/saved.png", "not_a_file", ["/"]),
        ("/style.css", "not_a_file", ["/"]),
        ("out:/bucket.png", "error", ["/"]),
        ("out:/shy.png", "refused", ["/"]),
    ]


def test_a_download_may_have_a_page_about_it_and_may_be_rate_limited(crawl, monkeypatch):
    monkeypatch.setattr("crawler.rules.throttle._MAX_GAP", 0)
    routes = {
        "/home.pdf": lambda _: home,
        "/notes.txt": lambda _: home,
        "/members.pdf": redirect("/login"),
        "/login": article("Sign in"),
        "/private.zip": Reply("", 403),
        "/busy.zip": Reply("", 429),
        "/latest.zip": article("Thank you", "/mirror/tool-2.zip"),
        "/src/main/logo.png": article("tool/logo.png at main"),
        "/blob/main/data.csv": article("A table"),
        "/x.py": article("A script"),
        "/source.txt": plain("<!doctype html><p>An example"),
    }
    home = article("home", *routes)
    crawl.first(routes | {"/": home}, check_files=True)
    assert reported(crawl, "broken", "url", "problem") == [
        ("/busy.zip", "refused"),
        ("/home.pdf", "not_a_file"),
        ("/members.pdf", "not_a_file"),
        ("/notes.txt", "not_a_file"),
        ("/private.zip", "error"),
    ]


def test_what_only_styles_and_previews_name_is_tested_also_when_added_later(both, serve):
    outside = serve({})
    head = """<link rel=stylesheet href=/a.css><meta property="og:image" content="/og.png">
        <meta name="twitter:image" content="card.png"><img srcset="/fine.png, /2x.png 2x"><img src="htp://a/b.png">
        <p style="background: url(/inline.png)">"""
    sheet = (
        f"@import 'b/b.css'; @namespace url(/ns); /* {'x' * 100_000} */ p {{ x: url(late.png), url({outside.url}) }}"
    )
    routes = {
        "/": tagged(article("home", "http://", more=head + canonical("/lost") + hreflang(de="/de"))),
        "/a.css": tagged(sheet, Content_Type="text/css"),
        "/b/b.css": typed(
            gzip.compress(b"@font-face { src: url(f.woff2) }"), "text/plain", **{"Content-Encoding": "gzip"}
        ),
        "/fine.png": typed(PNG, "image/png"),
    }
    site = both.first(routes)
    assert (site.paths, reported(both, "broken", "url")) == (["/"], ["http://"])
    for _ in range(2):
        assert both.again(check_files=True) == {}
        assert "if-none-match" in next(hit for hit in site.hits if hit.path == "/").headers
        assert reported(both, "broken", "url", "linked_from") == [
            ("/2x.png", ["/"]),
            ("/b/f.woff2", ["/b/b.css"]),
            ("/card.png", ["/"]),
            ("/de", ["/"]),
            ("/inline.png", ["/"]),
            ("/late.png", ["/a.css"]),
            ("/lost", ["/"]),
            ("/og.png", ["/"]),
            ("htp://a/b.png", ["/"]),
            ("http://", ["/"]),
        ]
    assert (outside.hits, list(both.export)) == ([], ["/"])


@pytest.mark.parametrize(
    ("srcset", "urls"),
    [
        ("a 1x,b 2x", ["a", "b"]),
        ("a, b 1.5x ,\n c\t300w,", ["a", "b", "c"]),
        ("w_1,h_2/a 1x, w_3,h_4/a 2x", ["w_1,h_2/a", "w_3,h_4/a"]),
        ("data:image/gif;base64,R0lG 1x, b 2x", ["b"]),
        ("at\u202fnoon.png 2x", ["at\u202fnoon.png"]),
        ("a_{width}x.png 1x, ${b} 2x", []),
    ],
)
def test_the_forms_of_srcset(srcset, urls):
    for markup in (f'<img srcset="{srcset}">', f'<picture><source srcset="{srcset}"></picture>'):
        assert [href for href, _ in embeds_of(turbohtml.parse(markup))] == urls


def test_targets_are_asked_for_once_and_change_no_orphan(crawl, serve):
    outside = serve({})
    routes = {
        "/": article("home", "/a", "/b", "/c", "/d", more=canonical("/deep")),
        "/a": article("a", "/deep", more=canonical("/gone")),
        "/b": article("b", more=canonical("/old")),
        "/c": article("c", more=canonical(outside.url)),
        "/d": article("d", more=canonical("/unlinked")),
        "/deep": article("deep"),
        "/old": redirect("/orphan"),
        "/orphan": article("orphan"),
        "/unlinked": article("unlinked", "/onward"),
        "/sitemap.xml": lambda _: sitemap(crawl.site, "/orphan"),
    }
    site = crawl.first(routes)
    pages = sorted(site.paths)
    assert [sentence.partition("tested. ")[2] for sentence in gaps(crawl, "metadata")] == [
        "Crawl with --check-files for that.",
        "Crawl with --check-external for that.",
    ]

    crawl.again(check_files=True)
    assert (sorted(site.paths), outside.hits) == (sorted([*pages, "/gone", "/old", "/unlinked"]), [])
    assert reported(crawl, "broken", "url", "linked_from") == [("/gone", ["/a"])]
    assert [url for url, problem in reported(crawl, "metadata", "url", "problem") if "bad" in problem] == ["/a", "/b"]
    assert reported(crawl, "orphans", "url") == ["/orphan"]

    crawl.again(check_external=True)
    assert reported(crawl, "broken", "url", outside=outside) == ["/gone", "out:/"]
    assert gaps(crawl, "broken") == []


def test_hreflang(crawl, serve):
    def listing(_):
        link = f'<x:link rel="alternate" hreflang="en" href="{site.url}"/>'
        return plain(
            f'<urlset xmlns:x="http://www.w3.org/1999/xhtml"><url><loc>{site.url}it</loc>{link}</url></urlset>'
        )

    outside = serve({"/": article("outside", more="</head>")})
    others = hreflang(de="/de", fr="/fr", es="/es", it="/it", nl="/nl", pl="/pl", sv="/sv", fi="/fi", da=outside.url)
    home = article("home", "/index.html", "/de", "/fr", "/es", "/x", more=hreflang(en="/", x_default="/pick") + others)
    routes = {
        "/": home,
        "/index.html": home.replace(others, hreflang(de="/de")),
        "/de": article("de", more=hreflang(en="/", de="/de")),
        "/fr": article("fr", more=hreflang(fr="/fr")),
        "/es": Reply(
            article("es"), headers={"Link": '</>; rel="alternate"; hreflang="en", </es>; hreflang=es; rel=alternate'}
        ),
        "/it": article("it"),
        "/nl": article("nl", more=hreflang(en="/")),
        "/pl": article("pl"),
        "/sv": redirect("/de"),
        "/fi": article("fi", more=hreflang(en="/") + canonical("/")),
        "/pick": redirect("/"),
        "/x": article("x", more=hreflang(en_UK="/de", pt="/gone") + hreflang(pt="/fr")),
        "/sitemap.xml": listing,
    }
    site = crawl.site = serve(routes)
    crawl.again(rate=0, index=False)
    among_pages = [
        ("/", "no_return_link", "/fr"),
        ("/x", "bad_language", "/de"),
        ("/x", "language_conflict", "/fr"),
        ("/x", "language_conflict", "/gone"),
        ("/x", "no_self_reference", None),
    ]
    assert reported(crawl, "hreflang", "url", "problem", "target") == among_pages
    assert len(gaps(crawl, "hreflang")) == 2

    crawl.again(check_external=True)
    assert set(reported(crawl, "hreflang", "url", "problem", "target", outside=outside)) == {
        *among_pages,
        ("/", "no_return_link", "/pl"),
        ("/", "no_return_link", "out:/"),
        ("/", "alternate_redirects", "/sv"),
        ("/", "alternate_not_indexed", "/fi"),
    }
    assert (gaps(crawl, "hreflang"), len(site.paths)) == ([], len(set(site.paths)))
    (gone,) = crawler.report("broken", data=crawl.data)
    assert gone["linked_from"] == [{"url": site.url + "x", "text": "<link hreflang=pt>"}]


def test_language_tags():
    assert all(map(is_language_tag, ["de", "en-GB", "zh-Hant-TW", "es-419", "fil", "ca-valencia", "X-Default"]))
    assert not any(map(is_language_tag, ["", "jp", "en-UK", "en_US", "english", "en-", "default"]))


def test_malformed_links_and_what_only_looks_broken(crawl):
    malformed = ["file:///home/ann/a.doc", "htp://example.org/", "http://exa mple.org/", "https://example,org/"]
    harmless = ["/cdn-cgi/l/email-protection#5a33343c", "#action%3Dpopup", "sms:+15550100", "whatsapp://a b"]
    excluded = ["file:///known", "/#known", "/#b%C3%A9kend"]
    home = article("home", "http//example.org/a", *malformed, *harmless, *excluded)
    crawl.first({"/": home + canonical("file:///index.html")}, exclude=["known$", "#békend"])
    assert reported(crawl, "broken", "url", "problem", "linked_from") == [
        (url, "malformed", ["/"]) for url in ["/http//example.org/a", *malformed]
    ]
    assert ("bad_canonical", "file:///index.html") in reported(crawl, "metadata", "problem", "canonical")
    assert [link["url"] for link in crawl.export["/"]["links"] if " " in link["url"]] == []


def test_which_addresses_are_malformed():
    bad = """htps://a.org ttp://a.org hhttps://a.org htpp://a.org malto:a@b.org c:/a.doc localhost:3000/a a.org:80 //
        http:// https://?a http://a.org:port/ http://https//a.org/ https://a.orghttps//a.org/ http://.org/ http://www./
        http://a..org/ http://a.org/https//b.org http://a.org/://b.org"""
    sound = """javascript:void(0) vscode://file/a ftp://a.org/ sftp://a tftp://a ssh://a git+https://a.org/ tel:1 sms:1
        mailto:a@b.org com.example.app://a data:, //:0 http://localhost:8000/ http://[::1]/ http://a_b.org./
        https://web.archive.org/web/2020/http://a.org/ http://a.org//b"""
    assert [address for address in bad.split() if not why_malformed(address)] == []
    assert [address for address in sound.split() if why_malformed(address)] == []


def test_which_fragments_name_a_place():
    assert all(map(names_a_place, ["intro", "fn:1", "caf%C3%A9", "os.path", "10", "-v", "topic"]))
    assert not any(map(names_a_place, ["%2Fa", "%21a", "a%3Db", "%7B%22a%22", "0", ";", "_", "Top", ""]))


def test_a_fragment_with_a_slash_is_a_route_only_where_a_script_may_take_it_so(crawl):
    script = f"<p>{words('more', 200)}<script src=/app.js></script>"
    routes = {
        "/plain": article("plain"),
        "/app": article("app", more=script),
        "/manual": article("manual", more=f"{script}<p id=tab/1>"),
    }
    crawl.first(routes | {"/": article("home", "/manual#tab%2F1", *(f"{path}#tab/2" for path in routes))})
    assert reported(crawl, "broken", "url") == ["/manual#tab/2", "/plain#tab/2"]


def test_anchors_are_looked_for_behind_refreshes_and_redirects(crawl):
    def refresh(href, delay=0):
        return f'<meta http-equiv="refresh" content="{delay}; url={href}">'

    script = "<script>location.href = '/new' + location.hash</script>"
    routes = {
        "/plain": refresh("/new"),
        "/mkdocs": refresh("new") + script + "Redirecting",
        "/sphinx": f"<noscript>{refresh('/new')}</noscript>{script}",
        "/header": Reply("Moved", headers={"Refresh": "1; url=/moved"}),
        "/twice": refresh("/plain"),
        "/moved": redirect("/new"),
    }
    links = [f"{path}#{fragment}" for path in routes for fragment in ("here", "gone")]
    expected = [(f"{path}#gone", ["/"]) for path in routes]
    routes |= {
        "/": article("home", *links, "/timeout#here", "/away#a", "/loop#a", "/right#a", "/wrong"),
        "/new": article("new", more="<p id=here>"),
        "/timeout": article("timeout", more=refresh("/new", delay=900)),
        "/away": refresh("http://example.invalid/"),
        "/loop": refresh("/pool"),
        "/pool": refresh("/loop"),
        "/right": redirect("/new#here"),
        "/wrong": redirect("/new#lost"),
    }
    crawl.first(routes)
    expected += [("/timeout#here", ["/"]), ("/new#lost", ["/wrong"])]
    assert reported(crawl, "broken", "url", "linked_from") == sorted(expected)
