"""A reader that resumes from its cursor misses nothing and sees nothing twice."""

import pytest

import crawler
from crawler.core.errors import UsageError
from crawler.core.records import Event, UrlId
from crawler.features.changes.feed import Feed
from crawler.models import crawls
from tests.engine.contract.rig import SITE, race
from tests.engine.freshness.recrawling import on_both, on_sqlite, star  # noqa: F401


def announce(rig, *urls):
    """Each comes after an event that is for the index alone."""
    url_id = UrlId(1, b"key")
    rig.write(
        lambda transaction: transaction.events.extend(
            e for url in urls for e in (Event(url_id), Event(url_id, "added", url))
        )
    )


def test_resuming_while_many_commit_and_from_every_cursor(both):
    both.first(star(0))
    finished, read = [], list(both.changes)

    def read_on():
        read.extend(crawler.changes(since=read[-1]["cursor"], data=both.data))

    def work(number):
        if number == 0:
            while len(finished) < 4:
                read_on()
            return
        try:
            for commit in range(14):
                announce(both, *(f"{SITE}/{number}/{commit}/{each}" for each in range(1 + (commit % 7 == 0))))
        finally:
            finished.append(number)

    race(5, work)
    read_on()

    assert len({each["url"] for each in read}) == len(read) == 1 + 4 * 16
    assert list(crawler.changes(data=both.data)) == read
    feed = Feed(both.db, both.db.read(crawls.get, both.crawl_id))
    for at, change in enumerate(read, 1):
        assert list(feed.read(change["cursor"])) == read[at:]
    assert list(feed.read(feed.end())) == []


def test_a_bad_cursor_is_refused_at_once(crawl):
    crawl.first(star(0))
    cursor = crawl.changes[0]["cursor"]
    mark = cursor.partition("-")[0]
    for bad in ("yesterday", "1", f"{cursor}-1", f"{mark}-{'9' * 30}-1", f"{mark}-١-1"):
        with pytest.raises(UsageError, match="not a cursor"):
            crawler.changes(since=bad, data=crawl.data)
    for foreign in ("00000000-1-1", f"{mark}-99-1"):
        with pytest.raises(UsageError, match="Begin again"):
            crawler.changes(since=foreign, data=crawl.data)


def test_the_cursor_of_a_deleted_crawl_does_not_fit_its_namesake(crawl):
    crawl.first(star(0))
    cursor = crawl.changes[0]["cursor"]
    crawler.delete("crawl", data=crawl.data)
    crawl.start(f"{SITE}/")
    announce(crawl, f"{SITE}/")
    with pytest.raises(UsageError, match="another crawl"):
        crawler.changes(since=cursor, data=crawl.data)
