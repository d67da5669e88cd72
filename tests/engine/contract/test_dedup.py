"""The unique key decides what is new, and the counters follow the rows."""

import random
from itertools import product

import pytest
from msgspec.structs import replace

from crawler.core.states import State
from crawler.models import frontier, runs
from tests.engine.contract.rig import SITE, pages, race

HOME = f"{SITE}/"


def test_a_url_has_one_row_for_each_crawl_however_it_is_escaped(rig):
    for name in ("one", "two"):
        rig.start(HOME, name=name)
        rig.enqueue([f"{SITE}/~a", f"{SITE}/%7Ea", f"{SITE}/~a/", HOME])
        rig.enqueue([f"{SITE}/%7ea"], depth=2)
        assert sorted(rig.rows) == [HOME, f"{SITE}/~a", f"{SITE}/~a/"]
        assert rig.counts() == {"queued": 3}


def test_a_row_keeps_its_parent_on_any_site_and_its_counts(rig):
    rig.start(HOME, "https://b.test/")
    home, other = rig.rows[HOME], rig.rows["https://b.test/"]
    for parent, count in product((None, home.url_id, other.url_id), (0, 2)):
        row = replace(home, parent=parent, attempts=3, spared=count, losses=2 * count)
        rig.write(lambda transaction, row=row: frontier.overwrite(transaction, [(home, row)]))
        assert rig.rows[HOME] == row


def test_racing_parsers_count_each_link_once(rig):
    rig.start(HOME, scope="any")
    links = [url for site in (SITE, "https://b.test", "https://c.test") for url in pages(60, site)]
    race(6, lambda number: rig.enqueue(random.Random(number).sample(links, len(links))))
    assert rig.counts() == {"queued": 181}


def test_a_batch_may_be_bigger_than_one_statement_and_a_url_longer_than_an_index_key(rig):
    rig.start(HOME)
    long = HOME + random.Random(0).randbytes(3990).hex()
    odd = f"{SITE}/:name/%s/100%?'"
    rig.enqueue([*pages(2100), long, odd])
    assert rig.counts() == {"queued": 2103}
    assert {long, odd} < rig.rows.keys()


def test_counters_and_tallies_follow_every_move(rig):
    rig.start(*pages(5), exclude="secret")
    rows = rig.take(lease := rig.lease(), 4)
    assert rig.counts() == {"queued": 1, "fetching": 4}
    rig.store(lease, rows[:1])
    rig.finish(rows[1], [f"{SITE}/new", f"{SITE}/secret", f"{SITE}/a.zip", "https://elsewhere.test/"])
    rig.finish(rows[2], status=404)
    rig.finish(rows[3], state=State.FAILED, status=None, reason="timeout")
    assert rig.counts() == {"queued": 2, "fetched": 1, "done": 2, "failed": 1, "skipped": 2}
    labels = ["done:200", "done:404", "failed:timeout", "skipped:excluded", "skipped:file"]
    assert rig.db.read(runs.tallies, rig.run.id) == dict.fromkeys(labels, 1)


def test_a_page_is_recorded_once_and_only_with_its_token(rig):
    rig.start(*pages(2))
    [row] = rig.take(rig.lease(), 1)
    assert not rig.finish(replace(row, attempts=7))
    assert rig.finish(row)
    assert not rig.finish(row, status=404)
    rig.enqueue([row.url])
    assert rig.rows[row.url].status == 200
    assert rig.counts() == {"done": 1, "queued": 1}


def test_a_failed_transaction_leaves_neither_rows_nor_counts(rig):
    rig.start(HOME)
    candidates = rig.candidates(pages(3), 1)

    def fail(transaction):
        candidates.write(transaction)
        transaction.close()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rig.write(fail)
    assert rig.counts() == {"queued": 1}
