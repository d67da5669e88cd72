"""Take an index through its turns and parts one at a time, with parts of a few pages."""

import pytest
from msgspec import msgpack

import crawler
from crawler.core.records import Content, Event, Meta
from crawler.core.states import RunState, Stage
from crawler.engine.consumers import do_work
from crawler.engine.frontier.leases import end_lease
from crawler.engine.pages.parse import fingerprint
from crawler.features.search import index_turn
from crawler.features.search.index import versions
from crawler.features.search.index.draft import Draft
from crawler.features.search.index.index_cache import IndexCache
from crawler.features.search.indexer import IndexConsumer
from crawler.models import consumer_parts, consumers, crawls, endings, events
from crawler.models import pages as stored
from crawler.models.crawl_filter import CrawlFilter
from tests.engine.contract.test_indexing import Died, index, status, turn, work
from tests.support.site import words

EVERY_CRAWL = CrawlFilter.cluster()
FOOTERS = ("Ask about any narwhal on 555 0100, from nine to five.", "Write to us about any seal that you have met.")


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(index_turn, "_FEW_PAGES", 1)
    monkeypatch.setattr(index_turn, "_PAGES_PER_SPLIT", 4)


def save(rig, rows, text=None, footer="", **meta):
    """Give pages a text, in one commit."""
    saved = []
    for row in rows:
        own = f"{text or f'walrus {words(row.url)}'}\n\n{footer}".strip()
        known = (row.url_id.site, row.url_id.key, 1, row.run, None, 0, 200, 0, 0, None, 0, "text/html", "segment", 0, 0)
        columns = {"meta": msgpack.encode(Meta(**meta)), "content": stored.pack(Content(own, []))}
        saved.append(stored.PageVersion(*known, fingerprint=fingerprint(own), **columns))
    _log(rig, rows, lambda db: stored.record(db, saved))


def remove(rig, rows):
    _log(rig, rows, lambda db: stored.drop(db, stored.versions(db, [row.url_id for row in rows])))


def _log(rig, rows, change):
    run = rig.run

    def write(db):
        change(db)
        events.append(db, run, [Event(row.url_id) for row in rows])

    rig.db.write(write)


def take_part(rig):
    lease = rig.lease(Stage.PARSE)
    return lease, lease.write(consumer_parts.take, lease.id, EVERY_CRAWL)


def do(rig, lease, taken):
    do_work(rig.worker(), lease, IndexConsumer(), taken)


def hand_out(rig, count):
    """Take a turn, and lease the parts that it hands out."""
    index(rig, *turn(rig))
    taken = [take_part(rig) for _ in range(count)]
    assert all(part for _, part in taken) and not rig.db.read(consumer_parts.any_waiting, EVERY_CRAWL)
    return taken


def wait_for_turns(rig):
    for _ in range(2):  # One hands out parts, and one takes them in.
        work(rig)


def end_run(rig):
    rig.db.write(endings.end, rig.run, RunState.CANCELLED, None)


def newest(rig):
    store = rig.worker().store
    uid = rig.db.read(crawls.get, rig.crawl_id).uid
    return versions.read(store, uid, versions.newest_of(store, uid))


def assert_settled(rig):
    """Nothing is left to do, and the store and the cache hold only what is served."""
    assert status(rig)["up_to_date"] and not rig.db.query("SELECT 1 FROM consumer_parts")
    version = newest(rig)
    assert (version.handed_out.tokens, version.fallback) == ([], None)
    pieces = {name.rpartition("/")[2] for name in rig.worker().store.names("indexes/pieces")}
    assert pieces == {part.piece for file in version.files for part in file.parts}
    copies = {path.name for path in (rig.settings.cache / version.uid).iterdir()}
    assert copies <= {file.id for file in version.files}


def contents(rig):
    """Each page's listing, whether it is shown or not, and the text of each that is."""
    version = newest(rig)
    cache = IndexCache(rig.settings.cache, rig.worker().store, version.uid)
    with cache.workdir() as workdir:
        keys = [row.url_id.key for row in rig.rows.values()]
        listings = Draft(cache, workdir, version.served, lambda: None).find("key", keys)
        by_url = sorted(listings, key=lambda listing: listing.url)
    hits = crawler.search("walrus", "crawl", limit=50, data=rig.settings.data)["results"]
    return by_url, sorted((hit["url"], hit["snippet"]) for hit in hits), version.served.pages


def crash_before_advancing(rig, lease, cursor):
    def die(*_):
        raise Died

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Died):
        patch.setattr(consumers, "advance", die)
        index(rig, lease, cursor)
    end_lease(rig.db, lease.id, lost=True)
