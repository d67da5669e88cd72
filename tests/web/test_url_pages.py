"""The dashboard's list of URLs and its explanations, in this process."""

import re
from html import unescape

import pytest

import crawler
from crawler.api import control
from crawler.api.pagination import page_slice
from crawler.api.url_list import UrlQuery, list_urls
from crawler.models import url_listing
from crawler.rules.url_text import UrlText
from crawler.ui.server.crawl_links import linked
from crawler.web import actions
from crawler.web.schedule_runner import ScheduleRunner
from tests.engine.freshness.recrawling import article, on_both, on_sqlite, star  # noqa: F401
from tests.support.site import Reply, page, redirect
from tests.web.support import BEARER, client_of, faults

ROOT = "/dashboard/crawl"
WHY = f"{ROOT}/why"


def buttons(response):
    """What each remedy's button would send, by its label."""
    offers = re.findall(r'name="effect" value="([^"]*)".*?name="remedy" value="([^"]*)"', response.text, re.DOTALL)
    return {label: {"remedy": label, "effect": unescape(effect)} for effect, label in offers}


def test_each_link_of_a_crawl_s_page_keeps_the_tabs_and_opens_a_list_of_its_figure(crawl):
    routes = star(9) | {"/sick": Reply(status=500)}
    routes["/"] += page("/sick", "/a.zip")
    crawl.first(routes)
    routes |= {f"/{number}": routes[f"/{number}"] + "<p>We have moved to a new shop" for number in range(8)}
    routes |= {"/": routes["/"] + "<p>News" + page("/new"), "/new": article("new"), "/8": Reply(status=410)}
    crawl.again()

    figures = []
    with client_of(crawl.data, BEARER) as client:
        for path, words in dict(re.findall(f'href="({ROOT}[^"]*)"[^>]*>(.*?)</a>', client.get(ROOT).text)).items():
            opened = client.get(unescape(path))
            assert (opened.status_code, 'aria-label="This crawl"' in opened.text) == (200, True), path
            if figure := re.search(r"(?:<b>|^)(\d+)(?:</b>| )", words):
                total = re.search(r"<b>(\d+) URLs?</b>", opened.text)
                figures.append((int(figure[1]), int(total[1]) if total else opened.text.count("<article")))
    assert figures == [(count, count) for count in (1, 2, 1, 11, 1, 1, 0, 1, 1, 1, 1)]


def test_each_figure_of_a_second_run_opens_a_list_of_that_many(both):
    routes = {
        "/": article("home", "/moved", "/gone", "/sick", "/loop", "/shut", "/wall", "/a.zip", "/old.zip", "/CAF%C3%89"),
        "/moved": redirect("/"),
        "/sick": Reply(status=500),
        "/loop": redirect("/loop"),
        "/shut": Reply(status=403),
        "/wall": Reply("", 403, {"cf-mitigated": "challenge"}),
    }
    both.first(routes, check_files=True, every="7d")
    routes["/"] = routes["/"].replace("/old.zip", "/")
    both.again(force=True)
    both.again()
    status = crawler.status(data=both.data)
    assert (status["statuses"]["302"], status["statuses"]["403"], status["not_due"] > 0) == (1, 1, True)
    assert status["failed"] == {"redirects": 1, "server_error": 1, "wall": 1}

    def total(**filters):
        return list_urls("crawl", UrlQuery(**filters), None, 1, data=both.data).total

    assert total() == status["discovered"]
    assert {state: total(state=state) for state in status["counts"]} == status["counts"]
    assert {code: total(status=code) for code in status["statuses"]} == status["statuses"]
    for state in ("failed", "skipped"):
        assert {reason: total(state=state, reason=reason) for reason in status[state]} == status[state]

    assert (total(runs="earlier"), total(runs="all")) == (1, status["discovered"] + 1)
    assert (total(status="4xx,5xx"), total(state="failed", status="4xx"), total(reason="\0")) == (4, 1, 0)
    found = {"café": 1, "GON": 1, "g_ne": 0, "\\": 0, "\0": 0, "%": 1}
    assert {text: total(contains=text) for text in found} == found
    assert len(page_slice("crawl", None, 5, contains="café", status="4xx,5xx", data=both.data)["items"]) == 1


def test_the_list_is_in_one_order_both_ways(both, serve, monkeypatch):
    monkeypatch.setattr(url_listing, "_FIRST_ROWS", 2)
    monkeypatch.setattr(url_listing, "_ROWS_PER_QUERY", 3)
    other = serve({"/": article("other", "/Z", "/a")})
    both.first(star(10), url=other.url)
    records = list(crawler.pages(data=both.data))

    for order in ("url", "depth"):
        query = UrlQuery(order=order)
        parts = [list_urls("crawl", query, None, 4, data=both.data)]
        while parts[-1].next:
            parts.append(list_urls("crawl", query, parts[-1].next, 4, data=both.data))

        expected = sorted(records, key=lambda record, order=order: (record[order], record["url"]))
        assert [item.record["url"] for part in parts for item in part.items] == [each["url"] for each in expected]
        assert [(part.skipped, part.total) for part in parts] == [(0, 14), (4, 14), (8, 14), (12, 14)]
        assert [list_urls("crawl", query, part.previous, 4, data=both.data) for part in parts[1:]] == parts[:-1]
        assert parts[0].previous is None


@pytest.mark.parametrize("typed", ["café", "CAFÉ", "cafe\u0301", "caf%c3%a9", "xn--caf-dma"])
def test_text_is_found_in_any_spelling(typed):
    urls = ["a.test/caf%C3%A9", "a.test/CAF%C3%89", "a.test/?q=cafe%CC%81", "a.test/%63af%E9", "www.xn--caf-dma.test/"]
    assert [url for url in urls if not UrlText(typed).is_in(f"https://{url}")] == []
    assert not UrlText(typed).is_in("https://a.test/cafe?a=%20&b=C3%")


def test_a_bad_url_or_status_has_its_fault_beside_the_field(operator):
    refused = operator.get("/dashboard/manual/urls?status=lost")
    assert faults(refused) == {"status": "HTTP status: 'lost' is not an HTTP status such as 404 or 4xx."}
    for typed, fault in {"": "Give a URL", "not a url": "is not a URL", "ftp://a.test/": "cannot be crawled"}.items():
        response = operator.get("/dashboard/manual/why", params={"url": typed})
        assert (response.status_code, fault in faults(response)["url"]) == (400, True)
    assert operator.get("/api/crawls/manual/why?url=gone").json()["status"] == 404

    stored, gone = (operator.get(f"/dashboard/manual/why?url={path}").text for path in ("/notes", "/gone"))
    assert ("/page?url=" in stored, "/page?url=" in gone, "kind=inlinks" in gone) == (True, False, True)


def test_what_a_message_would_have_one_type_is_a_link():
    message = "<b> /--rate '--rate' is outside --scope site. `crawler report skipped` has more. Use `crawler crawl`."
    assert linked(message, ROOT) == (
        "&lt;b&gt; /--rate &#39;--rate&#39; is outside "
        f'<a href="{ROOT}/options?show=scope#scope-input">“Follow links within”</a> site. '
        f'<a href="{ROOT}/report?kind=skipped">“Skipped”</a> has more.'
    )


def test_a_remedy_that_the_server_forbids_names_the_setting_and_has_no_button(crawl):
    routes = {"/": article("home", "/shut"), "/shut": Reply(status=403)}
    crawl.first(routes, crawl_host="127.0.0.1")
    forbidden = {
        "/shut": ("Sign in with cookies", "--allow-files"),
        "http://127.0.0.1:1/": ("Add it as a seed", "--allow-private"),
        "https://b.test/": ("Allow its host and add it as a seed", "--crawl-host"),
    }

    with client_of(crawl.data, BEARER, crawl_host=["127.0.0.1"]) as client:
        assert "Add it as a seed" in buttons(client.get(f"{WHY}?url=/unlinked"))
        for url, (label, setting) in forbidden.items():
            response = client.get(WHY, params={"url": url})
            assert re.search(f"<b>{label}</b>.*\n.*This server cannot do that[^<]*{setting}", response.text)
            assert label not in buttons(response)


@pytest.fixture
def presser(crawl, monkeypatch):
    """An operator's client, whose runs are done in this process before it answers."""

    def run(_, submission, *, reopen):
        crawl.run_to_end(submission, reopen=reopen)
        return crawler.status(data=crawl.data)

    monkeypatch.setattr(control, "run", run)
    monkeypatch.setattr(actions, "run", run)
    monkeypatch.setattr(actions, "_start_in_thread", lambda config, name, work: work())
    monkeypatch.setattr(ScheduleRunner, "run", lambda _: None)
    with client_of(crawl.data, BEARER, allow_private=True) as client:
        yield client


def press(client, path, label, **typed):
    button = buttons(client.get(f"{WHY}?url={path}"))[label]
    assert client.post(f"{WHY}?url={path}", data=button | typed).status_code == 303


@pytest.mark.parametrize("by", ["its remedy", "the API"])
def test_a_resume_keeps_a_budget_that_was_raised_in_the_options(crawl, presser, by):
    site = crawl.first(star(9), max_pages=1)
    presser.post(f"{ROOT}/options", data={"max_pages": "3"})
    if by == "the API":
        presser.post("/api/crawls/crawl/resume")
    else:
        press(presser, "/0", "Resume the run")
    assert (len(site.paths), crawl.run.state) == (3, "limited")


def test_a_remedy_takes_the_budget_that_was_typed_and_a_retry_asks_for_one_url(crawl, presser):
    site = crawl.first(star(9) | {"/0": Reply(status=404)}, max_pages=1, priority="/0$=1")
    press(presser, "/0", "Resume the run and raise the budget", max_pages="4")
    assert (len(site.paths), crawl.run.state) == (4, "limited")

    site.hits.clear()
    press(presser, "/0", "Ask for it again")
    assert site.paths == ["/0"]


def test_nothing_is_done_for_a_bad_value_or_a_stale_page(crawl):
    routes = {"/": article("home", "/shut", "/x", "/y"), "/shut": Reply(status=403), "/x": article("x")}
    crawl.first(routes, max_pages=2, priority="shut=1")

    with client_of(crawl.data, BEARER, allow_files=True) as client:
        button = buttons(client.get(f"{WHY}?url=/x"))["Resume the run and raise the budget"]
        assert button["effect"].startswith("This goes on with run 1, and all that it has queued. “Most pages”, now 2")
        for typed, fault in {"": "fill this in", "many": "it should be a whole number", "2": "more than 2"}.items():
            response = client.post(f"{WHY}?url=/x", data=button | {"max_pages": typed})
            assert re.match(f"Most pages: .*{fault}", faults(response)["max_pages"])

        signing_in = buttons(client.get(f"{WHY}?url=/shut"))["Sign in with cookies and raise the budget"]
        response = client.post(f"{WHY}?url=/shut", data=signing_in | {"cookies": "absent.txt", "max_pages": "9"})
        assert faults(response)["cookies"].startswith("Cookie file: ")

        crawler.cancel(data=crawl.data)
        assert client.post(f"{WHY}?url=/x", data=button | {"max_pages": "9"}).status_code == 409

    assert (crawl.run.number, crawl.run.state) == (1, "cancelled")
