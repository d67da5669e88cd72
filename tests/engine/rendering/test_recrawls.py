"""Rendered pages over several runs, and in the store."""

import json
import shutil

from warcio.archiveiterator import ArchiveIterator

from tests.engine.rendering.app import app, data, scripted
from tests.support.site import Reply, words

NO_BROWSER = {"CRAWLER_BROWSER": "no-such-browser"}


def changes(laptop, site):
    events = map(json.loads, laptop.cli("changes").stdout.splitlines())
    return sorted((event["run"], event["url"].removeprefix(site.origin), event["kind"]) for event in events)


def pages(laptop, site):
    names = ("state", "reason", "text", "rendered", "error", "depth", "found_on", "changed_at")
    return {url: {name: record[name] for name in names} for url, record in laptop.records(site).items()}


def test_a_recrawl_tells_edits_from_outages_and_the_store_remembers_which(laptop, serve):
    """Two of the pages make a request that always fails."""
    noisy = "fetch('/broken'); const answer = await fetch('/api' + location.pathname);"
    noisy += "say(answer.ok ? (await answer.json()).text : 'Something went wrong. Please try again in a while.')"
    site = serve(app("/edited", "/down", "/plain", "/noisy"))
    site.routes |= {"/plain": scripted("", "Costs ten"), "/noisy": scripted(noisy), "/broken": Reply(status=500)}
    site.routes["/down"] = scripted(noisy)
    laptop.crawl(site.url, "--render", "always")
    site.routes |= {"/api/edited": data("new"), "/api/noisy": data("newer"), "/api/down": Reply(status=503)}
    site.routes["/plain"] = scripted("", "Costs six")

    laptop.crawl(site.url)

    records, log, asked = pages(laptop, site), changes(laptop, site), len(site.hits)
    assert [change for change in log if change[0] == 2] == [
        (2, path, "changed") for path in ("/edited", "/noisy", "/plain")
    ]
    assert (records["/down"]["reason"], records["/down"]["text"]) == ("render", words("/down", 20))
    assert "/broken gave HTTP 500" in records["/noisy"]["error"]

    kinds = set()
    for path in laptop.data.rglob("*.warc.gz"):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                record.content_stream().read()
                kinds.add(record.rec_type)
    assert "conversion" in kinds

    def rebuilt():
        for path in laptop.data.iterdir():
            if path.name != "store":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        laptop.cli("rebuild", **NO_BROWSER)
        return pages(laptop, site)

    assert rebuilt() == records
    assert changes(laptop, site) == log
    laptop.cli("prune", **NO_BROWSER)
    laptop.cli("reparse", "--field", "first=p", **NO_BROWSER)
    assert (pages(laptop, site), changes(laptop, site)) == (records, log)
    assert laptop.records(site)["/down"]["fields"] == {"first": words("/down", 20)}
    assert {url: page["text"] for url, page in rebuilt().items()} == {
        url: page["text"] for url, page in records.items()
    }
    assert len(site.hits) == asked


def test_max_pages_holds_and_no_body_is_kept_if_so_asked(laptop, serve):
    site = serve(app("/a", "/b", "/c"))

    status = laptop.crawl(site.url, "--render", "auto", "--no-keep-bodies", "--max-pages", 2)

    assert (status["state"], status["rendered"]) == ("limited", 2)
    assert not list(laptop.data.rglob("*.warc.gz"))
