"""The site that the frozen crawls came from, and the ways to read them.

Stored URLs name a port that no later test could be sure to get, so the site is reached as a proxy.
"""

import gzip
import json

from tests.support.pdfs import pdf, served
from tests.support.site import Reply, page, plain, redirect, words

MANUAL, SHOP, NEWS = (f"http://127.0.0.1:{port}" for port in (18001, 18002, 18003))
ITEMS = [f"{SHOP}/item/{letter}" for letter in "abcdefghijkl"]
QUERIES = ("kettles", '"soft water" -filter', "Häuser", "warranty type:pdf", "desc*")


def article(title, text, *links, language="en"):
    return page(*links, text=text, head=f"<html lang={language}><title>{title}</title><h1>{title}</h1>")


def tagged(body):
    return lambda hit: (
        Reply(status=304) if hit.headers.get("if-none-match") == '"1"' else Reply(body, headers={"ETag": '"1"'})
    )


def routes(edition):
    """The manual has changed between editions 1 and 2, and again in 3."""
    links = ("/kettle", "/water", "/de", "/packed", "/old", "/leaving", "/broken", "/private", "/terms.pdf", "/a.zip")
    packed = gzip.compress(article("Descaling", f"Descale it with vinegar. {words('packed', 400)}").encode(), mtime=0)
    manual = {
        "/": article("The manual", "All about the kettle.", *links, "https://example.org/", "mailto:a@example.org"),
        "/robots.txt": plain("User-agent: *\nDisallow: /private"),
        "/sitemap.xml": plain(f"{MANUAL}/orphan"),
        "/orphan": article("Orphan", words("orphan")),
        "/kettle": article("The kettle", f"It boils a litre. <b class=price>{20 + edition}</b>", "/water#soft"),
        "/water": tagged(article("Water", "Soft water leaves no scale.", "/kettle")),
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
    return [json.loads(line) for line in deployment.cli(*command).stdout.splitlines()]


def readings(deployment):
    """All that a user can read of the finished crawl."""

    def found(query):
        answer = json.loads(deployment.cli("search", query, "--name", "manual", "--json").stdout)
        return sorted([each["url"], each["title"]] for each in answer["results"])

    status = deployment.status("manual")
    kept = ("state", "run", "counts", "statuses", "failed", "skipped", "changes", "options")
    return {
        "status": {key: status[key] for key in kept},
        "records": deployment.records(None, "manual"),
        "history": {
            f"{each['url']} {each['run']}": each for each in lines_of(deployment, "export", "manual", "--history")
        },
        "changes": lines_of(deployment, "changes", "manual"),
        "searches": {query: found(query) for query in QUERIES},
    }
