import json
import threading

import pytest

import crawler
from crawler.models import leases
from tests.engine.freshness.recrawling import article, star, tagged
from tests.support.site import Reply


def test_what_a_page_hook_may_give(crawl, code):
    cases = {
        "{'a': decimal.Decimal('1.5'), 'on': datetime.date(2020, 1, 2)}": {"a": "1.5", "on": "2020-01-02"},
        "collections.namedtuple('Item', 'name')('spade')": {"name": "spade"},
        "dataclasses.make_dataclass('Item', ['name'])('spade')": {"name": "spade"},
        "{'name': type('Text', (str,), {})('spade')}": {"name": "spade"},
        "[{'n': 1}, None, 'mailto:a@b.test', *page.links, {'n': 2}]": [{"n": 1}, {"n": 2}],
        "None": None,
    }
    faults = {
        "1 / 0": "ZeroDivisionError: division by zero (mine.py, line",
        "sys.exit(3)": "SystemExit: 3",
        "7": "not int",
        "{'a': object()}": "cannot be stored",
        "page.first('a[')": "a[",
        "itertools.repeat({'a': 'x' * 10**6})": "more than 10 MB",
    }
    source = f"""
        import collections, dataclasses, datetime, decimal, itertools
        def hook(page):
            return eval({[*cases, *faults]!r}[int(page.title[1:])]) if page.depth else None
    """
    routes = star(len(cases) + len(faults))
    crawl.first(routes | {"/4": article("/4", "/")}, page_hook=code(source))
    export = crawl.export
    records = [export[path] for path in list(routes)[1:]]
    assert (crawl.run.state, len(export)) == ("complete", len(routes))
    assert [(each["data"], each["error"]) for each in records[: len(cases)]] == [(v, None) for v in cases.values()]
    for record, said in zip(records[len(cases) :], faults.values(), strict=True):
        assert said in record["error"]
        assert record["text"]


def test_a_json_api_is_paged_through_and_again_when_it_answers_304(both, code):
    def api(number, item):
        body = json.dumps({"items": [{"id": item}], "next": f"/api.json?page={number + 1}" if number < 3 else None})
        return tagged(body, Content_Type="application/json")

    hook = code("""
        def hook(page):
            note(page.url)
            yield from page.json()["items"]
            yield page.json()["next"]
    """)
    site = both.first({"/": api(0, 0)} | {f"/api.json?page={n}": api(n, n) for n in (1, 2, 3)}, page_hook=hook)
    assert len(code.take_notes()) == 4
    site.routes["/api.json?page=3"] = api(3, 33)
    both.again()
    assert code.take_notes() == [f"{site.origin}/api.json?page=3"]
    assert sorted(record["data"][0]["id"] for record in both.export.values()) == [0, 1, 2, 33]
    assert both.rebuilt()["/api.json?page=3"]["data"] == [{"id": 33}]


def test_a_page_whose_hook_raised_is_tried_again_despite_a_304(crawl, code):
    crawl.first({"/": tagged(article("home")), "/more": article("more")}, page_hook=code("def hook(page): 1 / 0"))
    code("def hook(page): return [{'title': page.title}, '/more']")
    assert crawl.again() == {"/more": "added"}
    assert (crawl.export["/"]["data"], crawl.export["/"]["error"]) == ([{"title": "home"}], None)


def test_a_url_hook_refuses_links_and_redirects_but_no_seed_and_why_says_so(both, code):
    hook = code("def hook(url): return {'0': True, '1': False, '3': True, '4': None}[url[-1]]")
    site = both.first(star(4) | {"/3": Reply("", 302, {"Location": "/4"})}, url_hook=hook)
    reasons = {path: record["reason"] for path, record in both.export.items() if record["reason"]}
    assert (reasons, sorted(site.paths)) == ({"/1": "hook", "/2": "hook_error", "/4": "hook"}, ["/", "/0", "/3"])
    assert "mine:hook refused it" in str(crawler.why(f"{site.origin}/1", data=both.data))
    assert "KeyError" in str(crawler.why(f"{site.origin}/2", data=both.data))
    both.again(reset="url-hook")
    assert len(site.paths) == 6


@pytest.mark.parametrize("option", ["page_hook", "url_hook", "sink_hook"])
def test_a_slow_hook_keeps_its_lease(crawl, code, monkeypatch, option):
    """The hook moves the clock on, and ends only when the lease has been renewed meanwhile."""
    renewed = []

    def slow():
        crawl.let_pass(leases.DURATION - 1)
        for _ in range(5000 * (not renewed)):
            if crawl.db.query("SELECT 1 FROM leases WHERE expires_at > :soon", soon=crawl.db.now() + 5):
                renewed.append(True)
                break
            threading.Event().wait(0.002)

    monkeypatch.setattr(crawler, "slow", slow, raising=False)
    monkeypatch.setattr("crawler.engine.frontier.leases._KEEP_EVERY", 0.01)
    crawl.first(star(1), **{option: code("import crawler\ndef hook(_): crawler.slow()")})
    assert renewed
