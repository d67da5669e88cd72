"""Pages change, and workers take, finish and lose the work on their index, in a seeded order."""

from random import Random

import pytest

from crawler.core.states import Stage
from crawler.engine.consumers import take_work
from crawler.engine.frontier.leases import end_lease
from crawler.features.search import index_turn
from crawler.features.search.index import merges
from crawler.models import consumers
from tests.engine.contract.index_parts import (
    EVERY_CRAWL,
    FOOTERS,
    assert_settled,
    contents,
    crash_before_advancing,
    do,
    end_run,
    remove,
    save,
)
from tests.engine.contract.index_parts import small_parts as small_parts
from tests.engine.contract.test_indexing import leased, reindex, work
from tests.support.searching import INDEX_INTERVAL


def change_some(rig, chance, rows):
    some = chance.sample(rows, chance.randint(1, 7))
    kind = chance.choice(["own", "own", "own", "copy", "canonical", "gone"])
    if kind == "own":
        save(rig, some, footer=chance.choice(FOOTERS[:1] * 3 + FOOTERS[1:]))
    elif kind == "copy":
        save(rig, some[:3], f"walrus {chance.randint(0, 1)}")
    elif kind == "canonical":
        save(rig, some[:2], "walrus 0", canonical=chance.choice(rows).url)
    else:
        remove(rig, some[:2])


def do_somehow(rig, chance, lease, taken):
    fate = chance.random()
    if fate < 0.1:
        end_lease(rig.db, lease.id, lost=True)
    elif fate < 0.2 and isinstance(taken, consumers.Cursor):
        crash_before_advancing(rig, lease, taken)
    else:
        do(rig, lease, taken)


@pytest.mark.parametrize(("settings", "seed"), [("sqlite", 1), ("postgres", 2)], indirect=["settings"])
def test_any_order_of_work_ends_as_one_writer_would(rig, monkeypatch, seed):
    chance = Random(seed)
    monkeypatch.setattr(merges, "_CHEAP_MERGE", 4)
    rows = leased(rig, 16)
    held = []
    for _ in range(60):
        (step,) = chance.choices(["change", "take", "do", "reindex"], weights=[15, 45, 39, 1])
        if step == "change":
            change_some(rig, chance, rows)
        elif step == "take":
            rig.let_pass(INDEX_INTERVAL)
            lease = rig.lease(Stage.PARSE)
            taken = lease.write(take_work, lease.id, EVERY_CRAWL, parts_first=chance.random() < 0.5)
            held += [(lease, taken)] if taken else []
        elif step == "do" and held:
            do_somehow(rig, chance, *held.pop(chance.randrange(len(held))))
        elif step == "reindex":
            reindex(rig)
    for lease, taken in held:
        do(rig, lease, taken)
    end_run(rig)
    work(rig, 20)
    assert_settled(rig)
    of_many = contents(rig)

    monkeypatch.setattr(index_turn, "_FEW_PAGES", 100)
    monkeypatch.setattr(merges, "_CHEAP_MERGE", 100)
    reindex(rig)
    work(rig)

    assert of_many == contents(rig)
    assert of_many[1]
