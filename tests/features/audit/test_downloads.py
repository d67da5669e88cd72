"""The report in the dashboard, and the files that it gives."""

import re
from html import unescape
from urllib.parse import unquote
from xml.etree import ElementTree

from crawler.features.audit.formats import html_report
from crawler.ui.server.downloads import attachment
from tests.engine.freshness.recrawling import article
from tests.web.support import BEARER, ODD_NAME, client_of


def href_of(text, page):
    return unescape(re.search(rf'<a [^>]*?href="([^"]*)">{text}</a>', page)[1])


def test_a_pages_links_lead_to_the_same_report_and_to_why(audited):
    url = audited.site.url + "gone"
    with client_of(audited.laptop.data, BEARER) as client:
        page = client.get("/dashboard/site/report", params={"kind": "inlinks", "url": url}).text
        assert client.get(href_of("All as CSV", page)).text.startswith("url,text,fragment")
        download = client.get(href_of("Download this page", page))
        assert re.findall(r'<section class="card" id="(\w+)', download.text) == ["inlinks"]
        assert download.headers["content-disposition"] == 'attachment; filename="site-inlinks.html"'
        assert "/dashboard/" not in download.text

        page = client.get("/dashboard/site/report", params={"kind": "slow,inlinks", "url": url, "slower_than": "0.4s"})
        assert "/slow," in client.get(href_of("All as CSV", page.text)).text

        why = href_of("Why", client.get("/dashboard/site/report?kind=broken").text)
        assert unquote(why) == f"/dashboard/site/why?url={url}"
        assert client.get(why).status_code == 200

        junit = client.get("/api/crawls/site/reports/broken?format=junit")
        assert ElementTree.fromstring(junit.content).find(".//failure") is not None
        assert "::error title=Broken links::" in client.get("/api/crawls/site/reports/broken?format=github").text


def test_a_download_holds_every_broken_link_with_its_pages(crawl, monkeypatch):
    routes = {f"/p{n}": article(f"p{n}", "/gone") for n in range(12)}
    routes["/"] = article("home", *routes, *(f"/lost{n}" for n in range(201)))
    crawl.first(routes, traps=False, keep_bodies=False)

    with client_of(crawl.data, BEARER) as client:

        def linked_paths():
            download = client.get("/dashboard/crawl/report?kind=broken&download=1")
            assert download.headers["crawler-partly-tested"] == "broken"
            return set(re.findall(r">(/\w+)</a>", download.text))

        assert len(linked_paths()) == 1 + 12 + 201
        monkeypatch.setattr(html_report, "_MOST_LINKING_PAGES", 210)
        assert len(linked_paths()) == 1 + 9 + 201


def test_an_odd_name_stays_text_in_the_header():
    assert attachment("a:80-audit.html") == {"Content-Disposition": 'attachment; filename="a-80-audit.html"'}
    header = attachment(f"../{ODD_NAME}\r\n\u202e\ud800.csv")["Content-Disposition"]

    plain, encoded = re.fullmatch(
        r"""attachment; filename="([\w .-]+)"; filename\*=UTF-8''([\w%.-]+)""", header
    ).groups()
    assert plain.isascii()
    assert unquote(encoded) == "-a b-c#d%e&-'--img src=x-ñ語.csv"
