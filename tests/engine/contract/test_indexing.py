"""The event log, and the turns that make it into versions of a search index."""

import shutil
from contextlib import suppress

import pytest
from msgspec.structs import replace

from crawler.api.status import status_of
from crawler.core.errors import CrawlerError, LeaseLostError
from crawler.core.records import Content, Event
from crawler.core.states import Stage, State
from crawler.engine.consumers import take_turn
from crawler.engine.frontier.leases import Lease, end_lease
from crawler.engine.pages.parse import fingerprint
from crawler.engine.runs.subscriptions import wake_consumers
from crawler.features.search import index_turn
from crawler.features.search.index import versions
from crawler.features.search.indexer import IndexConsumer
from crawler.features.search.publication import wait_for_index
from crawler.models import batches, consumers, crawls, events, frontier, sites
from crawler.models import pages as stored
from crawler.models.consumers import ConsumerName
from crawler.models.crawl_filter import CrawlFilter
from tests.engine.contract.rig import SITE, pages, race
from tests.engine.contract.test_query_plans import plan_of
from tests.support.searching import INDEX_INTERVAL, found


class Died(BaseException):
    """As with kill -9, nothing catches it."""


def leased(rig, count, **options):
    rig.start(*pages(count), f"{SITE}/never", **options)
    rig.take(rig.lease(), count + 1)
    return [rig.rows[url] for url in pages(count)]


def commit(rig, row, text=None):
    """As the parse stage does."""
    text = text or f"walrus {row.url}"
    known = (row.url_id.site, row.url_id.key, 1, row.run, None, 0, 200, 0, 0, None, 0, "text/html", "segment", 0, 0)
    page = stored.PageVersion(*known, fingerprint=fingerprint(text), content=stored.pack(Content(text, [])))

    def write(transaction):
        frontier.move(transaction, [(row, replace(row, state=State.DONE, status=200))])
        stored.record(transaction.db, [page])
        transaction.events.append(Event(row.url_id))

    rig.write(write)


def take(rig, lease):
    return lease.write(lambda db: consumers.take(db, lease.id, CrawlFilter.cluster()))


def turn(rig):
    """Take the index as soon as it is due, and give the lease and what was taken."""
    rig.let_pass(INDEX_INTERVAL + 1)
    return (lease := rig.lease(Stage.PARSE)), take(rig, lease)


def work(rig, seconds=INDEX_INTERVAL + 1):
    rig.let_pass(seconds)
    rig.do_jobs()


def walruses(rig, name="crawl"):
    return found(rig.settings.data, "walrus", name)


def status(rig):
    return rig.db.read(status_of, rig.settings, rig.db.read(crawls.get, rig.crawl_id), rig.run)["index"]


def reindex(rig):
    rig.db.write(consumers.start_again, rig.crawl_id, ConsumerName.INDEX)
    rig.db.write(wake_consumers, rig.run)


def index(rig, lease, cursor):
    take_turn(rig.worker(), lease, IndexConsumer(), cursor)


def test_a_reader_of_the_log_misses_nothing_while_many_write(rig):
    rows, read = leased(rig, 48), set()

    def write_or_read(number):
        position = 0
        for row in rows[number::6] if number < 6 else ():
            commit(rig, row)
        for _ in range(100_000 if number == 6 else 0):
            url_ids, position, _ = rig.db.read(events.after, rig.crawl_id, position, 5)
            read.update(url_ids)
            if position == 49:
                break

    race(7, write_or_read)

    log = rig.db.read(events.commits, rig.crawl_id, 0)
    assert [entry.number for entry in log] == list(range(1, 50))  # The start logged one too.
    assert read == {row.url_id for row in rows}
    order = [event.url_id for entry in log for event in entry.events]
    for mine in ([row.url_id for row in rows[number::6]] for number in range(6)):
        assert [url_id for url_id in order if url_id in mine] == mine


def test_a_transaction_that_fails_leaves_no_gap(rig):
    (first, second), run = leased(rig, 2), rig.run

    def fail(db):
        events.append(db, run, [Event(first.url_id)])
        raise LeaseLostError("too late")

    with suppress(LeaseLostError):
        rig.db.write(fail)
    commit(rig, second)

    assert rig.db.read(events.after, rig.crawl_id, 0, 10) == ({second.url_id}, 2, True)


def test_an_index_has_one_writer_and_what_comes_meanwhile_is_next(rig):
    first, second = leased(rig, 2)
    commit(rig, first)
    rig.let_pass(INDEX_INTERVAL + 1)
    leases = [rig.lease(Stage.PARSE) for _ in range(6)]

    takings = race(6, lambda number: take(rig, leases[number]))

    ((lease, taken),) = [pair for pair in zip(leases, takings, strict=True) if pair[1]]
    assert turn(rig)[1] is None
    index(rig, lease, taken)
    commit(rig, second)
    assert (walruses(rig), status(rig)["up_to_date"]) == (pages(1), False)
    work(rig)
    assert walruses(rig) == pages(2)
    assert status(rig) == {"pages": 2, "public": True, "up_to_date": True, "fault": None}


@pytest.mark.parametrize(
    ("module", "step", "searchable"), [(versions, "publish", 1), (consumers, "advance", 2)], ids=["before", "after"]
)
def test_a_writer_that_dies_around_publishing_loses_nothing(rig, module, step, searchable):
    rows = leased(rig, 3)
    commit(rig, rows[0])
    work(rig)
    commit(rig, rows[1])
    lease, taken = turn(rig)

    def die(*_, **__):
        raise Died

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Died):
        patch.setattr(module, step, die)
        index(rig, lease, taken)

    assert walruses(rig) == pages(searchable)
    end_lease(rig.db, lease.id, lost=True)
    shutil.rmtree(rig.settings.cache)  # The next writer is on another machine.
    commit(rig, rows[2])
    work(rig)
    assert (walruses(rig), status(rig)["pages"]) == (pages(3), 3)


def test_a_writer_that_thaws_after_its_lease_changes_nothing(rig):
    first, second = leased(rig, 2)
    commit(rig, first)
    frozen, taken = turn(rig)
    end_lease(rig.db, frozen.id, lost=True)
    commit(rig, second)
    work(rig)
    before = versions.newest(rig.worker().store)

    with pytest.raises(LeaseLostError):
        index(rig, frozen, taken)

    assert (versions.newest(rig.worker().store), walruses(rig)) == (before, pages(2))


@pytest.mark.parametrize("obstacle", ["cache/indexes/{}", "store/indexes/pieces/{}"], ids=["cache", "store"])
def test_a_stuck_index_is_reported_holds_up_nothing_and_recovers(rig, obstacle):
    commit(rig, *leased(rig, 1))
    path = rig.settings.data / obstacle.format(rig.db.read(crawls.get, stuck := rig.crawl_id).uid)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("A file where a folder should be.")
    rig.start("https://b.test/", name="other")
    rig.take(rig.lease())
    commit(rig, rig.rows["https://b.test/"])
    rig.crawl_id = stuck

    for _ in range(3):
        work(rig)

    assert walruses(rig, "other") == ["https://b.test/"]
    assert not rig.db.read(batches.any_waiting, CrawlFilter.cluster())
    assert str(rig.settings.data) in status(rig)["fault"]
    with pytest.raises(CrawlerError, match="The index is stuck"):
        wait_for_index(rig.settings, rig.db, rig.run)
    path.unlink()
    work(rig, 20)
    assert (walruses(rig), status(rig)["fault"]) == (pages(1), None)


def test_the_old_index_is_searched_until_the_new_one_is_whole(rig, monkeypatch):
    for row in leased(rig, 3):
        commit(rig, row)
    work(rig)
    seal = stored.pack(Content("seal", []))
    rig.db.write(lambda db: db.rows("UPDATE pages SET content = :seal", seal=seal))
    monkeypatch.setattr(index_turn, "_PAGES_PER_SPLIT", 1)
    monkeypatch.setattr(index_turn, "_SPLITS_PER_TURN", 2)
    reindex(rig)
    seen = []

    while not status(rig)["up_to_date"]:
        index(rig, *turn(rig))
        seen.append((len(walruses(rig)), len(found(rig.settings.data, "seal")), status(rig)["pages"]))

    assert seen == [(3, 0, 3), (0, 3, 3)]


def test_a_reindex_asked_for_while_a_writer_is_busy_is_not_forgotten(rig):
    commit(rig, *leased(rig, 1))
    lease, taken = turn(rig)
    reindex(rig)

    index(rig, lease, taken)

    assert rig.db.read(consumers.get, rig.crawl_id, ConsumerName.INDEX).position == 0
    work(rig)
    assert (walruses(rig), status(rig)["up_to_date"]) == (pages(1), True)


def test_an_index_that_the_store_has_lost_is_built_again(rig):
    first, second = leased(rig, 2)
    commit(rig, first)
    work(rig)
    shutil.rmtree(rig.settings.data / "store/indexes/pieces")
    shutil.rmtree(rig.settings.cache)

    commit(rig, second)
    work(rig)

    assert walruses(rig) == pages(2)


def test_pages_leave_when_their_site_turns_out_to_answer_every_path_alike(rig):
    rig.start(f"{SITE}/")
    rig.enqueue(pages(3))
    rig.take(rig.lease())
    for url, text in zip(pages(3), ["A real walrus", "Try our walrus", "Try our walrus"], strict=True):
        commit(rig, rig.rows[url], text)
    work(rig)
    assert walruses(rig) == pages(2)

    site = rig.db.read(sites.find, rig.crawl_id, [SITE])[SITE]
    rig.write(lambda transaction: transaction.edit_site(site, catch_all=fingerprint("Try our walrus")))
    work(rig)

    assert walruses(rig) == pages(1)


def test_long_work_that_keeps_committing_is_not_taken_for_a_hang(rig):
    worker, armed_at = rig.worker(), [rig.db.now()]
    worker.watchdog = lambda _: armed_at.append(rig.db.now())
    lease = Lease(worker, Stage.PARSE)

    for _ in range(10):
        rig.let_pass(2)
        lease.step()
        lease.write(lambda _: None)

    assert len(armed_at) == 11


def test_the_statements_of_indexing_use_indexes(rig):
    rows = leased(rig, 200)
    steps = plan_of(lambda: commit(rig, rows[0])) + plan_of(lambda: work(rig))

    assert walruses(rig) == pages(1)
    assert {"events", "pages"} <= {step.table for step in steps}
    assert "consumers_behind" in {step.index for step in steps}
    whole = [step for step in steps if step.table in ("events", "pages", "urls", "consumers") and not step.condition]
    assert [step for step in whole if step.index != "consumers_behind"] == []  # That one holds only those with work.
