"""Store and remove watches, together with their queued polls and their cookies."""

import json
import random
from collections.abc import Sequence

from crawler.core.runs import Run
from crawler.core.states import Seeded
from crawler.features.watches import poll_queue, sql
from crawler.features.watches.sql import NewWatch, Watch
from crawler.features.watches.target import StoredTarget
from crawler.models import runs, sites
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.urls import origin_of

_COMPARISON_OPTIONS = ("url", "compare", "selector", "ignore_selector", "json_path")
_FIRST_POLLS_PER_SECOND = 200  # Many new watches are spread out, so that they do not stay in step.


def store(db: Session, run: Run, targets: Sequence[StoredTarget], *, total: int, may_be_private: bool) -> None:
    """Add these targets, which are some of `total` that are being added.

    A watch with the same name keeps its history, unless it is now to compare something else.
    """
    site_ids = sites.create(db, run.crawl_id, dict.fromkeys(origin_of(target["url"]) for target in targets))
    if may_be_private:
        sites.mark_seeded(db, dict.fromkeys(site_ids.values(), (Seeded.GIVEN, None)))
    transaction = RunTransaction(db, run)
    known = sql.named(db, [target["name"] for target in targets])

    new = []
    replaced = []
    updated = []
    for target in targets:
        old = known.get(target["name"])
        if old and _compares_the_same(old, target):
            if old.target != _as_text(target):
                updated.append(_update(db, old, target))
            continue
        if old:
            replaced.append(old)
        new.append(_new_watch(target, site_ids[origin_of(target["url"])], db.now, total))

    _delete(transaction, replaced)
    sql.drop_cookies(db, run.crawl_id, updated)  # Their credentials may be another's now.
    created = sql.create(db, new)
    poll_queue.enqueue(transaction, updated + created)
    transaction.close()


def remove(db: Session, crawl_id: int, watches: Sequence[Watch]) -> None:
    run = runs.latest(db, crawl_id)
    if run:
        transaction = RunTransaction(db, run)
        _delete(transaction, watches)
        transaction.close()


def _compares_the_same(watch: Watch, target: StoredTarget) -> bool:
    old_target = json.loads(watch.target)
    return all(old_target.get(name) == target.get(name) for name in _COMPARISON_OPTIONS)


def _update(db: Session, watch: Watch, target: StoredTarget) -> Watch:
    interval = target["interval"]
    watch = watch._replace(target=_as_text(target), seconds=interval, next_at=min(watch.next_at, db.now + interval))
    sql.save_target(db, watch)
    return watch


def _new_watch(target: StoredTarget, site_id: int, now: float, total: int) -> NewWatch:
    spread = min(target["interval"], total // _FIRST_POLLS_PER_SECOND)
    return NewWatch(
        name=target["name"],
        target=_as_text(target),
        site_id=site_id,
        seconds=target["interval"],
        next_at=now + random.random() * spread,
    )


def _delete(transaction: RunTransaction, watches: Sequence[Watch]) -> None:
    poll_queue.dequeue(transaction, watches)  # URL rows are locked first, as a parser locks them.
    sql.drop_cookies(transaction.db, transaction.run.crawl_id, watches)
    sql.delete(transaction.db, watches)


def _as_text(target: StoredTarget) -> str:
    return json.dumps(target, sort_keys=True)
