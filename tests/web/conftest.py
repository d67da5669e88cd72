import fcntl
import json
import os
from contextlib import ExitStack, closing
from html import escape

import pytest

import crawler
from tests.support.site import Site, page, plain, redirect, words
from tests.web.support import BEARER, KEY, MARKUP, ODD_NAME, Crawled, client_of


def _crawl_all(data):
    guide = {
        f"/guide/{n}": page(text=f"Watering tomatoes. {words(n)}", head=f"<title>Chapter {n}</title>")
        for n in range(23)
    }
    guide |= {"/notes": plain("Tomatoes like compost."), "/": page(*guide, "/notes", "/gone", text="Welcome")}
    odd = "/a%22%3E%3Cimg%20src=x%3E?q='%3Cscript%3E"
    hostile = {
        "/": page(odd, "/away", "/broken", text=f"gremlin {escape(MARKUP)}", head=f"<title>{escape(MARKUP)}</title>"),
        "/away": redirect(f"javascript:{MARKUP}"),
        "/broken": f"HTTP/1.1 {MARKUP}\r\n\r\n".encode(),
        "*": lambda hit: page(text=f"gremlin {'w' * 300}") if hit.path.startswith("/a") else None,
    }
    staff = {"/": page(text="Salaries and tomatoes", head="<title>Payroll</title>")}
    with ExitStack() as stack:
        routes = (guide, {"/": page(text="Second shed")}, {"/": page(text="Third barn")}, hostile, staff)
        origins = [stack.enter_context(closing(Site(each))).origin for each in routes]
        common = {"data": data, "rate": 0, "retries": 0, "processes": 1}
        crawler.crawl(origins[:3], name="manual", public=True, **common)
        crawler.crawl(origins[3], name=ODD_NAME, user_agent=MARKUP, public=True, **common)
        crawler.crawl(origins[4], name="staff", auth="ann:hunter2", **common)
    return Crawled(str(data), origins[:3], *origins[3:])


@pytest.fixture(scope="session")
def crawled(tmp_path_factory):
    """Made once for all of pytest's processes, so no test may change it."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with (folder / "served.json").open("a+") as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        note.seek(0)
        if known := note.read():
            return Crawled(*json.loads(known))
        json.dump(made := _crawl_all(folder / "served"), note)
        return made


@pytest.fixture(scope="module")
def visitor(crawled):
    with client_of(crawled.data, key=KEY) as client:
        yield client


@pytest.fixture(scope="module")
def operator(crawled):
    with client_of(crawled.data, BEARER, key=KEY) as client:
        yield client
