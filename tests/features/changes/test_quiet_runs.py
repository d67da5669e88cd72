"""The feed, diffs, counts and history agree about whole runs, however those end."""

import itertools
import json

import pytest

import crawler
from crawler.core.states import RunState
from crawler.engine.downloader import loop
from crawler.engine.pages import announcer
from crawler.engine.parser.loop import parse
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import submit
from crawler.extensions import EXTENSIONS
from crawler.models import edits, events, runs
from tests.engine.freshness.recrawling import DAY, article, on_both, on_sqlite, star  # noqa: F401
from tests.support.site import Reply, words

PAGES = 8


def built(day, edited=(), clock=None):
    """Every page has the day of its build, and perhaps a counter."""

    def route(body):
        return lambda _: f"{body}<p>Built on day {day}</p>" + (f"<p>Served {next(clock)} times</p>" if clock else "")

    return {path: route(body + "<p>Now with tusks.</p>" * (path in edited)) for path, body in star(PAGES).items()}


def summary(changes):
    return sorted((each["pages"], [line for line in each["diff"].splitlines() if line[0] == "+"]) for each in changes)


def test_a_date_a_counter_and_an_edit_are_two_changes_wherever_one_looks(both):
    clock = itertools.count()
    site = both.first(built(1, clock=clock), every="auto", index=True)
    assert both.run.plan.announce_at is None
    site.routes |= built(2, edited=["/3"], clock=clock)

    assert both.again(force=True) == {"/": "changed", "/3": "changed"}

    expected = [(1, ["+Now with tusks."]), (PAGES + 1, ["+Built on day 2"])]
    assert summary(both.changes) == summary(crawler.diff(data=both.data)) == expected
    assert (both.run.counts.changed, both.run.counts.done, len(site.paths)) == (2, PAGES + 1, PAGES + 1 + 3)
    assert both.changes[-1]["urls"] == sorted(site.origin + path for path in site.routes)
    each_page = [each for each in crawler.changes(each_page=True, data=both.data) if each["run"] == 2]
    assert summary(each_page) == summary(crawler.diff(each_page=True, data=both.data))
    assert len(each_page) == PAGES + 2
    assert both.search("tusks") == ["/3"]

    export = both.export
    assert both.again(force=True) == {}
    assert list(crawler.diff(data=both.data)) == []
    assert summary(crawler.diff(old=1, data=both.data)) == summary(crawler.diff(new=2, data=both.data)) == expected
    for path, record in both.export.items():
        assert record["text"] != export[path]["text"]
        assert record["changed_at"] == export[path]["changed_at"]
    history = [(each["run"], each["parts"]) for each in crawler.history(data=both.data)]
    assert history == [(1, []), (2, ["text"])] * (PAGES + 1)
    periods = both.db.read(lambda db: db.column("SELECT period FROM pages WHERE until IS NULL ORDER BY period"))
    assert periods == pytest.approx([DAY * 0.4 * 1.6] + [DAY * 1.6 * 1.6] * PAGES)
    assert both.rebuilt() == both.export


def test_consumers_hear_of_a_changed_page_once_and_a_budget_allows_no_probe(crawl):
    site = crawl.first(built(1))
    site.routes |= built(2)
    crawl.again(max_pages=PAGES + 1)
    assert (summary(crawl.changes), len(site.paths)) == ([(PAGES + 1, ["+Built on day 2"])], PAGES + 1)
    last = crawl.db.read(events.last, crawl.crawl_id)
    assert crawl.db.read(events.after, crawl.crawl_id, last - 2, 100).url_ids == set()


def story(name, more=""):
    return f"<title>{name}</title><main><h1>Story</h1><p>{words(name)}</p><p>{words(name + 'b')}</p>{more}</main>"


def box(heading, paths):
    return f"<h2>{heading}</h2><ul>" + "".join(f"<li><a href={path}>{words(path)[:30]}</a>" for path in paths) + "</ul>"


def blog(build, more):
    """Its home page lists the three latest stories, and each build adds three."""
    news = [f"/news{number}" for number in range(3 * build + 3)]
    menu = "<nav>" + "".join(f"<a href=/{number}>{number}</a>" for number in range(PAGES)) + "</nav>"
    routes = {f"/{number}": story(f"/{number}", more(number, news[-3:])) for number in range(PAGES)}
    return (
        routes | {path: story(path) for path in news[-3:] + news[:3]} | {"/": menu + story("/", box("New", news[-3:]))}
    )


def test_a_home_pages_news_is_not_taken_for_the_box_that_rotates_on_the_other_pages(both):
    def related(build):
        return lambda number, _: box("Related", [f"/{(number + step + 3 * build) % PAGES}" for step in (1, 2, 3)])

    site = both.first(blog(0, related(0)))
    site.routes |= blog(1, related(1))
    expected = {"/": "changed", "/news3": "added", "/news4": "added", "/news5": "added"}
    assert both.again() == both.kinds(list(crawler.diff(data=both.data))) == expected


def test_a_list_of_the_latest_stories_on_every_page_is_one_change(crawl):
    site = crawl.first(blog(0, lambda _, news: box("New", news)))
    site.routes |= blog(1, lambda _, news: box("New", news))
    crawl.again()
    for changes in (crawl.changes, crawler.diff(data=crawl.data)):
        assert [each["pages"] for each in changes if each["kind"] == "changed"] == [PAGES + 1]


@pytest.mark.parametrize("has_quote", [False, True])
def test_a_page_that_lacks_the_heading_of_the_random_quote_is_asked_about_by_itself(crawl, has_quote):
    quotes = (words(f"quote {number}")[:60] for number in itertools.count())

    def routes(notice):
        pages = {path: lambda _, path=path: story(path, f"<h2>Quote</h2>{next(quotes)}") for path in star(PAGES)}
        home = {"/0": lambda _: story("/0", next(quotes) if has_quote else notice)}
        return pages | home | {"/": star(PAGES)["/"]}

    site = crawl.first(routes("We are open as usual."), host_concurrency=1)
    site.routes |= routes("Closed until May!")
    assert crawl.again() == ({} if has_quote else {"/0": "changed"})


def test_a_page_that_is_gone_when_asked_again_does_not_change_after_its_removal(both):
    site = both.first({path: story(path, "Price: 5") + body for path, body in star(PAGES).items()})
    for number in range(PAGES):
        answers = iter([story(f"/{number}", f"Price: 1{number}") + star(PAGES)[f"/{number}"]])
        site.routes[f"/{number}"] = lambda _, answers=answers: next(answers, Reply(status=404))
    assert sorted(both.again().values()) == ["changed"] * (PAGES - 3) + ["not_found"] * 3


def leave_edits_waiting(crawl):
    """A second run has had all its pages but one, which is to be tried again much later."""
    site = crawl.first(built(1), retries=5)
    site.routes |= built(2, edited=["/3"]) | {"/5": Reply(status=500)}
    crawl.let_pass(DAY)
    start(crawl.db, submit(site.origin + "/", {"name": "crawl"}), is_local=True)
    worker = crawl.worker()
    for _ in range(50):
        loop.fetch(worker, EXTENSIONS)
        parse(worker, EXTENSIONS)
        if crawl.run.counts.done == PAGES:
            break
    assert (crawl.run.state, crawl.news()) == (RunState.RUNNING, {})
    assert "tusks" in crawl.export["/3"]["text"]
    return [(1, ["+Now with tusks."]), (PAGES, ["+Built on day 2"])]


def force_a_new_run(crawl):
    start(crawl.db, submit(crawl.site.origin + "/", {"name": "crawl", "force": True}), is_local=True)


def finish_a_page_while_paused(crawl):
    crawl.db.write(runs.change, crawl.run.id, state=RunState.PAUSED.value)
    crawl.write(lambda _: None)
    parse(crawl.worker(), EXTENSIONS)


def go_on_for_hours(crawl):
    for _ in range(3):
        crawl.let_pass(edits.LONGEST_WAIT)
        crawl.write(lambda _: None)
        parse(crawl.worker(), EXTENSIONS)
        loop.fetch(crawl.worker(), EXTENSIONS)
        parse(crawl.worker(), EXTENSIONS)
    assert crawl.run.state == RunState.RUNNING


@pytest.mark.parametrize(
    "stop",
    [
        lambda crawl: crawler.pause(data=crawl.data),
        lambda crawl: crawler.cancel(data=crawl.data),
        force_a_new_run,
        finish_a_page_while_paused,
        go_on_for_hours,
    ],
    ids=["pause", "cancel", "force", "at rest", "long"],
)
def test_a_run_that_does_not_come_to_its_end_strands_no_change(crawl, stop):
    expected = leave_edits_waiting(crawl)
    stop(crawl)
    crawl.news()
    assert summary(crawl.changes) == expected
    assert {each["run"] for each in crawl.changes} == {2}
    assert not crawl.db.read(edits.exist, crawl.crawl_id)


def test_a_single_page_does_not_wait_for_the_run_that_it_joins(crawl):
    leave_edits_waiting(crawl)
    crawl.site.routes |= {"/1": built(2, edited=["/1"])["/1"]}
    start(crawl.db, submit(crawl.site.origin + "/1", {"name": "crawl", "single": True, "force": True}), is_local=True)
    parse(crawl.worker(), EXTENSIONS)
    loop.fetch(crawl.worker(), EXTENSIONS)
    parse(crawl.worker(), EXTENSIONS)
    assert (crawl.news(), crawl.run.state) == ({"/1": "changed"}, RunState.RUNNING)


def test_a_crash_while_announcing_changes_nothing(both, monkeypatch):
    expected = leave_edits_waiting(both)
    monkeypatch.setattr(announcer, "_PAGES_PER_STEP", 3)
    commits = []

    def commit_twice(work):
        if len(commits) == 2:
            raise KeyboardInterrupt
        commits.append(both.write(work))

    with pytest.raises(KeyboardInterrupt):
        announcer.announce_edits(both.db, both.run, commit_twice, lambda: None, lambda _: False)
    crawler.cancel(data=both.data)
    both.news()
    assert summary(both.changes) == expected


HOOKS = """
import json, crawler

def page(page):
    yield {"length": len(page.body)}
    for sku in ("secret-a", "secret-b"):
        yield crawler.Request("/stock", method="POST", body=sku.encode(), callback=stock)

def stock(page):
    return {"left": json.loads(page.body)["stock"] * FACTOR}

FACTOR = %d
"""


def test_a_hooks_data_and_the_answers_to_its_posts_count_but_an_edited_hook_does_not(crawl, tmp_path):
    stock = {b"secret-a": 5, b"secret-b": 5}
    hooks = tmp_path / "stock_hooks.py"
    hooks.write_text(HOOKS % 1)
    routes = {
        "/": article("home"),
        "/stock": lambda hit: Reply(
            json.dumps({"stock": stock[hit.body]}), headers={"Content-Type": "application/json"}
        ),
    }
    crawl.has_requests = True
    site = crawl.first(routes, page_hook=f"{hooks}:page")
    ids = {each["request"]["id"] for each in crawl.changes if each["request"]}
    assert len(ids) == 2

    stock[b"secret-b"] = 4
    site.routes["/"] += "<!-- -->"
    assert crawl.again() == {"/": "changed", "/stock": "changed"}
    by_path = {crawl.path(each): each for each in crawl.changes}
    assert by_path["/"]["parts"] == ["data"]
    assert by_path["/stock"]["values"] == {"data.left": {"old": 5, "new": 4}, "answer.stock": {"old": 5, "new": 4}}
    assert by_path["/stock"]["request"]["id"] in ids
    history = list(crawler.history(data=crawl.data))
    assert [(each["data"], each["parts"]) for each in history if each["request_id"] and each["version"] == 2] == [
        ({"left": 4}, ["data", "answer"])
    ]
    assert "secret" not in json.dumps([crawl.changes, history])

    hooks.write_text(HOOKS % 100)
    site.routes["/"] += "<!-- -->"
    assert crawl.again() == {"/": "changed"}
    assert crawl.export["/stock"]["data"] in ({"left": 400}, {"left": 500})
