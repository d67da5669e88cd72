"""Many workers build one index, and it comes right whatever befalls them."""

import shutil

import pytest
from msgspec.structs import replace

import crawler
from crawler.engine.consumers import has_work
from crawler.engine.frontier.leases import end_lease
from crawler.features.search import index_turn
from crawler.features.search.index import documents, draft, merges, versions
from crawler.features.search.index.draft import Draft
from crawler.features.search.index.index_registry import IndexRegistry
from crawler.features.search.publication import wait_for_index
from crawler.models import backlog, consumer_parts, crawls
from crawler.models.consumers import ConsumerName
from tests.engine.contract.index_parts import (
    EVERY_CRAWL,
    FOOTERS,
    assert_settled,
    contents,
    crash_before_advancing,
    do,
    end_run,
    hand_out,
    newest,
    remove,
    save,
    take_part,
    wait_for_turns,
)
from tests.engine.contract.index_parts import small_parts as small_parts
from tests.engine.contract.rig import SITE, pages, race
from tests.engine.contract.test_indexing import index, leased, reindex, status, turn, walruses, work
from tests.engine.contract.test_query_plans import plan_of
from tests.support.searching import found
from tests.support.site import words

on_one_database = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)  # For what has no SQL of its own.


@pytest.fixture
def built(monkeypatch):
    """The URLs of the pages that are indexed, once for each time."""
    urls = []
    original = documents.searchable_document

    def note(listing, *rest):
        if not listing.site_record:
            urls.append(listing.url)
        return original(listing, *rest)

    monkeypatch.setattr(documents, "searchable_document", note)
    return urls


def test_parts_are_built_at_once_and_published_in_order(rig, built):
    save(rig, leased(rig, 9))
    index(rig, *turn(rig))
    assert rig.db.read(backlog.figures)["parse"] == 9 + 1
    takings = race(4, lambda _: take_part(rig))
    order = [part.token for part in rig.db.read(consumer_parts.states, rig.crawl_id, ConsumerName.INDEX)]
    first, second, third = sorted((each for each in takings if each[1]), key=lambda each: order.index(each[1].token))

    do(rig, *third)
    assert turn(rig)[1] is None
    do(rig, *first)
    work(rig)
    assert (len(walruses(rig)), status(rig)["up_to_date"]) == (3, False)
    assert not rig.db.read(has_work, EVERY_CRAWL)

    do(rig, *second)
    shutil.rmtree(rig.settings.cache)  # The publisher is on another machine.
    work(rig)
    assert walruses(rig) == sorted(built) == pages(9)
    assert_settled(rig)


@on_one_database
def test_pages_that_change_between_building_and_publishing_end_as_they_are(rig):
    rows = leased(rig, 4)
    save(rig, rows)
    for part in hand_out(rig, 2):
        do(rig, *part)
    save(rig, rows[:1], "seal")
    remove(rig, rows[1:2])

    wait_for_turns(rig)

    assert (walruses(rig), found(rig.settings.data, "seal")) == (pages(4)[2:], pages(1))
    assert_settled(rig)


@on_one_database
def test_of_copies_in_different_splits_one_is_shown_and_the_next_can_take_its_place(rig):
    rows = leased(rig, 8)
    save(rig, rows, "walrus")
    wait_for_turns(rig)
    assert (walruses(rig), status(rig)["pages"]) == (pages(1), 1)

    remove(rig, rows[:2])
    wait_for_turns(rig)
    assert walruses(rig) == [f"{SITE}/2"]


def test_the_publisher_makes_up_for_parts_that_are_lost(rig):
    save(rig, leased(rig, 9))
    (frozen, late_part), spoilt, good = hand_out(rig, 3)
    end_lease(rig.db, frozen.id, lost=True)
    do(rig, *spoilt)
    (piece,) = rig.settings.data.glob(f"store/indexes/pieces/*/{spoilt[1].token}-*")
    piece.unlink()
    shutil.rmtree(rig.settings.cache)
    do(rig, *good)
    with pytest.raises(crawler.CrawlerError, match="silent for too long"):
        do(rig, frozen, late_part)

    work(rig)

    assert (walruses(rig), status(rig)["fault"]) == (pages(9), None)
    assert_settled(rig)


@on_one_database
def test_parts_that_keep_failing_make_the_index_stuck(rig):
    save(rig, leased(rig, 4))
    index(rig, *turn(rig))
    obstacle = rig.settings.data / "store/indexes/pieces"
    obstacle.write_text("A file where a folder should be.")
    for _ in range(3):
        work(rig)
    assert "store" in status(rig)["fault"]

    obstacle.unlink()
    work(rig, 20)
    assert walruses(rig) == pages(4)


def test_a_crash_after_publishing_loses_nothing_and_builds_nothing_twice(rig, built):
    save(rig, leased(rig, 4))
    crash_before_advancing(rig, *turn(rig))  # The version names parts that the database never got.
    for part in hand_out(rig, 2):
        do(rig, *part)
    crash_before_advancing(rig, *turn(rig))  # The database has parts that the version has taken in.

    wait_for_turns(rig)

    assert walruses(rig) == sorted(built) == pages(4)
    assert_settled(rig)


@on_one_database
def test_a_store_that_is_restored_gives_up_the_parts_that_it_does_not_know(rig, tmp_path):
    rows = leased(rig, 9)
    save(rig, rows[:1])
    work(rig)
    indexes = rig.settings.data / "store/indexes"
    shutil.copytree(indexes, tmp_path / "backup")
    save(rig, rows[1:5])
    wait_for_turns(rig)
    save(rig, rows[5:])
    work(rig)
    shutil.rmtree(indexes)
    shutil.copytree(tmp_path / "backup", indexes)

    wait_for_turns(rig)

    assert walruses(rig) == pages(9)


@on_one_database
def test_checks_against_a_new_template_outlast_a_crash(rig):
    rows = leased(rig, 8)
    save(rig, rows[:5], footer=FOOTERS[0])
    wait_for_turns(rig)
    assert len(found(rig.settings.data, "narwhal")) == 5
    save(rig, rows[5:], footer=FOOTERS[0])
    crash_before_advancing(rig, *turn(rig))

    wait_for_turns(rig)

    assert len(found(rig.settings.data, "narwhal")) == 1


def test_a_reindex_drops_the_parts_that_are_out_and_the_old_index_answers_meanwhile(rig):
    rows = leased(rig, 6)
    save(rig, rows[:1])
    work(rig)
    save(rig, rows[1:])
    late_parts = hand_out(rig, 2)
    reindex(rig)
    first, second = hand_out(rig, 2)
    for part in (*late_parts, first):
        do(rig, *part)
    work(rig)
    assert walruses(rig) == pages(1)

    do(rig, *second)
    work(rig)
    assert walruses(rig) == pages(6)
    assert_settled(rig)


@pytest.mark.parametrize("removal", ["delete", "no index"])
def test_a_late_builder_leaves_nothing_of_an_index_that_has_been_removed(rig, monkeypatch, removal):
    save(rig, leased(rig, 4))
    early, late = hand_out(rig, 2)
    do(rig, *early)
    snapshot = Draft.snapshot

    def remove_first(*arguments):
        if removal == "delete":
            crawler.delete("crawl", data=rig.settings.data)
        else:
            rig.start(index=False)
            work(rig)
        return snapshot(*arguments)

    if rig.settings.database_url:
        monkeypatch.setenv("CRAWLER_DATABASE_URL", rig.settings.database_url)
    monkeypatch.setattr("crawler.features.retention.api._MOST_POLLS", 0)
    monkeypatch.setattr(Draft, "snapshot", remove_first)
    do(rig, *late)

    assert list(rig.worker().store.names("indexes")) == []
    assert not rig.db.query("SELECT 1 FROM consumer_parts")


def test_new_pages_do_not_wait_for_a_merge_but_the_end_of_a_run_does(rig, monkeypatch):
    monkeypatch.setattr(merges, "_CHEAP_MERGE", 8)
    rows = leased(rig, 10)
    save(rig, rows[:9])
    work(rig)
    end_run(rig)
    (merge,) = hand_out(rig, 1)
    assert len(walruses(rig)) == 9
    assert not status(rig)["up_to_date"] and not rig.db.read(has_work, EVERY_CRAWL)

    save(rig, rows[9:])
    work(rig, 0)
    assert walruses(rig) == pages(10)
    do(rig, *merge)
    remove(rig, rows[:1])
    wait_for_index(rig.settings, rig.db, rig.run)

    assert contents(rig)[1:] == ([(url, f"walrus {words(url)}") for url in pages(10)[1:]], 9)
    assert len(newest(rig).snapshot.meta["segments"]) == 2
    assert_settled(rig)


@on_one_database
@pytest.mark.parametrize("cheap_merge", [4, 100])
def test_a_merge_that_keeps_failing_holds_up_nothing_and_is_made_later(rig, monkeypatch, cheap_merge):
    def fail(*_):
        raise ValueError("its segments could not be merged")

    monkeypatch.setattr(merges, "_CHEAP_MERGE", cheap_merge)
    monkeypatch.setattr(index_turn, "_PAGES_PER_SPLIT", 1)
    rows = leased(rig, 10)
    with monkeypatch.context() as patch:
        patch.setattr(Draft, "merge", fail)
        for some in (rows[:8], rows[8:9]):
            save(rig, some)
            wait_for_turns(rig)
        end_run(rig)
        work(rig)
    assert (walruses(rig), status(rig)["fault"]) == (pages(9), None)
    assert_settled(rig)

    save(rig, rows[9:])
    work(rig)
    assert len(newest(rig).snapshot.meta["segments"]) == 1


@on_one_database
def test_a_page_that_changes_while_it_is_indexed_and_then_changes_back_ends_as_it_is(rig, monkeypatch):
    rows = leased(rig, 1)
    save(rig, rows, description="seal")
    add = Draft.add

    def change_meanwhile(*arguments):
        save(rig, rows, description="narwhal")
        add(*arguments)
        save(rig, rows, description="seal")

    with monkeypatch.context() as patch:
        patch.setattr(Draft, "add", change_meanwhile)
        index(rig, *turn(rig))
    work(rig)

    assert (found(rig.settings.data, "seal"), found(rig.settings.data, "narwhal")) == (pages(1), [])


@on_one_database
def test_new_filters_and_boosts_apply_to_the_parts_that_are_out_and_a_late_one_leaves_nothing(rig):
    save(rig, leased(rig, 4))
    early, late = hand_out(rig, 2)
    do(rig, *early)
    rig.start(keep=["/[1-3]$"], boost=["/1$=2"], synonyms=["walrus, morse"])
    wait_for_turns(rig)

    do(rig, *late)

    listings, _, _ = contents(rig)
    assert [listing.boost for listing in listings] == [2, 1, 1]
    assert found(rig.settings.data, "morse") == pages(4)[1:]
    assert_settled(rig)


@on_one_database
def test_a_split_too_large_for_a_writer_keeps_each_text_with_its_page(rig, monkeypatch):
    monkeypatch.setattr(draft, "_WRITER_HEAP", 15_000_000)
    monkeypatch.setattr(index_turn, "_FEW_PAGES", 4)
    rows = leased(rig, 3)
    for number, row in enumerate(rows):
        save(rig, [row], f"walrus page{number}. " + " ".join(f"w{number}x{each}" for each in range(60_000)))
    work(rig)

    assert len(newest(rig).snapshot.meta["segments"]) > 1
    assert [snippet.split()[1] for _, snippet in contents(rig)[1]] == ["page0.", "page1.", "page2."]


@on_one_database
def test_an_index_of_the_first_format_is_served_and_doubted_until_its_replacement_is_whole(rig, tmp_path):
    save(rig, leased(rig, 4))
    wait_for_turns(rig)
    store = rig.worker().store
    last = newest(rig)
    versions.publish(store, replace(last, format=1, number=last.number + 1, snapshot=replace(last.snapshot, format=1)))
    rig.db.write(lambda db: db.execute("UPDATE consumers SET position = position - 1"))  # As the migration does.

    def served():
        registry = IndexRegistry(store, tmp_path / "server", verify_public=True)
        registry.refresh()
        searched = registry.indexes["crawl"]
        return searched.version.served.format, searched.is_public, len(walruses(rig))

    first, second = hand_out(rig, 2)
    do(rig, *first)
    work(rig)
    assert served() == (1, False, 4)  # The store has no answer that shows the site's address.

    do(rig, *second)
    work(rig)
    assert served() == (versions.FORMAT, True, 4)
    assert_settled(rig)


def test_a_long_backlog_holds_up_no_other_crawl_and_no_statement_reads_every_part(rig):
    rows = {name: leased(rig, count, name=name) for name, count in (("large", 16), ("small", 4))}
    for name in rows:
        rig.crawl_id = rig.db.read(crawls.named, name).id
        save(rig, rows[name])
        index(rig, *turn(rig))

    lease, part = take_part(rig)
    assert part.crawl_id == rig.crawl_id
    steps = plan_of(lambda: do(rig, lease, part)) + plan_of(lambda: take_part(rig)) + plan_of(lambda: turn(rig))
    whole = [step for step in steps if step.table in ("consumer_parts", "parts", "others") and not step.condition]
    assert {step.index for step in whole} <= {"consumer_parts_unfinished"}
    assert "consumer_parts_order" in {step.index for step in steps}
