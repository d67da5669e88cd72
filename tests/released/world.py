"""The site that the frozen crawls came from, and the ways to read them.

Stored URLs name a port that no later test could be sure to get, so the site is reached as a proxy.
"""

import gzip
import json

from tests.support.pdfs import pdf, served
from tests.support.site import Reply, page, plain, redirect, words

MANUAL = "http://127.0.0.1:18001"
SHOP = "http://127.0.0.1:18002"
NEWS = "http://127.0.0.1:18003"
ITEMS = [f"{SHOP}/item/{letter}" for letter in "abcdefghijkl"]
QUERIES = ("kettles", '"soft water" -filter', "Häuser", "warranty type:pdf", "desc*")
STATUS_KEYS = ("state", "run", "counts", "statuses", "failed", "skipped", "changes", "options")


def article(title, text, *links, language="en"):
    return page(*links, text=text, head=f"<html lang={language}><title>{title}</title><h1>{title}</h1>")


def with_etag(body):
    def reply(hit):
        if hit.headers.get("if-none-match") == '"1"':
            return Reply(status=304)
        return Reply(body, headers={"ETag": '"1"'})

    return reply


def routes(edition):
    """The replies of all three sites, by URL. The manual and the news change from edition 1 to 2, and again in 3."""
    links = ("/kettle", "/water", "/de", "/packed", "/old", "/leaving", "/broken", "/private", "/terms.pdf", "/a.zip")
    packed = gzip.compress(article("Descaling", f"Descale it with vinegar. {words('packed', 400)}").encode(), mtime=0)
    manual = {
        "/": article("The manual", "All about the kettle.", *links, "https://example.org/", "mailto:a@example.org"),
        "/robots.txt": plain("User-agent: *\nDisallow: /private"),
        "/sitemap.xml": plain(f"{MANUAL}/orphan"),
        "/orphan": article("Orphan", words("orphan")),
        "/kettle": article("The kettle", f"It boils a litre. <b class=price>{20 + edition}</b>", "/water#soft"),
        "/water": with_etag(article("Water", "Soft water leaves no scale.", "/kettle")),
        "/de": article("Wasserkocher", "In jedem Haus steht einer.", language="de"),
        "/packed": Reply(packed, headers={"Content-Encoding": "gzip"}),
        "/old": redirect("/kettle", 301),
        "/leaving": article("Filter", "A filter gives soft water too.") if edition == 1 else Reply("Gone", 410),
        "/broken": Reply("Oops", 500),
        "/terms.pdf": served(pdf("Terms of sale", "The warranty lasts two years", title="Terms")),
    }
    return {
        **{MANUAL + path: reply for path, reply in manual.items()},
        f"{SHOP}/": article("The shop", "Things to buy.", *ITEMS),
        **{url: article(f"Item {url[-1]}", words(url)) for url in ITEMS},
        f"{NEWS}/": article("News", f"Edition {'abc'[edition - 1] * 5}"),
    }


def lines_of(deployment, *command):
    """The JSON lines that a command prints."""
    return [json.loads(line) for line in deployment.cli(*command).stdout.splitlines()]


def search(deployment, query):
    answer = json.loads(deployment.cli("search", query, "--name", "manual", "--json").stdout)
    return sorted([result["url"], result["title"]] for result in answer["results"])


def snapshot(deployment):
    """All that a user can read of the finished crawl."""
    status = deployment.status("manual")
    records = deployment.records(None, "manual")
    history = lines_of(deployment, "export", "manual", "--history")
    return {
        "status": {key: status[key] for key in STATUS_KEYS},
        "records": records,
        "history": {f"{version['url']} {version['run']}": version for version in history},
        "changes": lines_of(deployment, "changes", "manual"),
        "searches": {query: search(deployment, query) for query in QUERIES},
    }
