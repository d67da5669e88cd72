"""Check the targets that are to be watched, and store them."""

import hashlib
import json
import os
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from crawler.core.configfiles import read_tables
from crawler.core.errors import UsageError
from crawler.core.options import check, unknown_option
from crawler.core.runs import Run
from crawler.core.states import Seeded
from crawler.core.textfiles import file_error
from crawler.features.watches import polls
from crawler.features.watches import sql as watches
from crawler.features.watches.sql import Watch
from crawler.features.watches.target import SHARED, SHORTEST, Target
from crawler.models import runs, sites
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction
from crawler.rules.urls import origin_of, read_seed

_COMPARED = ("url", "compare", "selector", "ignore_selector", "json_path")
_FIRST_POLLS = 200  # A second. Many new watches are spread out, so that they do not stay in step.


def checked_target(given: Mapping[str, Any]) -> dict[str, Any]:
    """In its stored form, with a name, and with bounds that hold its interval."""
    from crawler.extract.selectors import check_selector
    from crawler.features.watches.comparison import check_json_path

    values = {str(name).replace("-", "_"): value for name, value in given.items() if value is not None}
    for name in values.keys() - Target.model_fields.keys():
        if name in SHARED:
            raise UsageError(
                f"{name} is shared by all watches. Give it to `crawler watch run`, or atop a targets file."
            )
        raise UsageError(unknown_option(name, Target.model_fields, "crawler watch add"))
    if "url" not in values:
        raise UsageError("A watch needs a url.")
    values = check(values | {"url": read_seed(values["url"]).partition("#")[0]}, Target)
    target = Target.model_validate(values)
    if target.selector:
        check_selector(target.selector, "--selector")
    for selector in target.ignore_selector:
        check_selector(selector, "--ignore-selector", is_css=True)
    if target.json_path:
        check_json_path(target.json_path)
    if target.json_path and (target.selector or target.compare not in ("auto", "json")):
        raise UsageError("--json-path goes only with JSON, so leave out --selector and --compare.")
    if target.selector and target.compare in ("body", "json"):
        raise UsageError(f"--selector does not go with --compare {target.compare}.")
    # Of the three, those that were not given make way for those that were.
    chosen = [values[name] for name in ("min_interval", "interval", "max_interval") if name in values]
    if chosen != sorted(chosen):
        raise UsageError("--min-interval, --interval and --max-interval must be in that order of size.")
    if chosen and chosen[0] < SHORTEST:
        raise UsageError(f"--interval and --max-interval must be at least {SHORTEST} s.")
    least = values.get("min_interval") or min([target.min_interval, *chosen])
    most = values.get("max_interval") or max([target.max_interval, *chosen])
    values |= {"min_interval": least, "max_interval": most, "interval": min(max(target.interval, least), most)}
    name = (target.name or _default_name(target)).strip()
    if not 0 < len(name.encode()) <= 2000:
        raise UsageError("Bad --name: it should have from 1 to 2,000 bytes.")
    return values | {"name": name}


def _default_name(target: Target) -> str:
    """Long ones are cut, and must still differ, or one watch would replace another."""
    name = " ".join(filter(None, (target.url, target.selector, target.json_path)))
    return name if len(name) <= 400 else f"{name[:380]}…{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def read_targets(path: str | os.PathLike[str]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The shared options at its top, and its targets. The other values at the top are the targets' defaults."""
    top, tables = read_tables(path, ("targets", "target", "watches", "watch"))
    shared = {name: top.pop(name) for name in SHARED if name in top}
    if isinstance(shared.get("ca_file"), str):
        shared["ca_file"] = str(Path(path).parent / os.path.expanduser(shared["ca_file"]))  # noqa: PTH111
    found: dict[str, dict[str, Any]] = {}
    for number, table in enumerate(tables, 1):
        try:
            target = checked_target(top | table)
            if found.setdefault(target["name"], target) != target:
                raise UsageError(f"Another is named {target['name']!r} too. Give each a name of its own.")
        except UsageError as error:
            raise file_error(path, f"target {number}: {error}") from None
    try:
        check(shared)
    except UsageError as error:
        raise file_error(path, str(error)) from None
    return shared, list(found.values())


def store(db: Session, run: Run, targets: Sequence[dict[str, Any]], total: int, *, may_be_private: bool) -> None:
    """A watch with the same name keeps its history, unless it is now to compare something else."""
    ids = sites.create(db, run.crawl_id, dict.fromkeys(origin_of(target["url"]) for target in targets))
    if may_be_private:
        sites.mark_seeded(db, dict.fromkeys(ids.values(), (Seeded.GIVEN, None)))
    transaction, known = RunTransaction(db, run), watches.named(db, [target["name"] for target in targets])
    new, replaced, retimed = [], [], []
    for target in targets:
        text, old = json.dumps(target, sort_keys=True), known.get(target["name"])
        if old and all(json.loads(old.target).get(name) == target.get(name) for name in _COMPARED):
            if old.target != text:
                next_at = min(old.next_at, db.now + target["interval"])
                retimed.append(old._replace(target=text, seconds=target["interval"], next_at=next_at))
                watches.retarget(db, retimed[-1])
            continue
        replaced += [old] if old else []
        first = db.now + random.random() * min(target["interval"], total // _FIRST_POLLS)
        new.append((target["name"], text, ids[origin_of(target["url"])], target["interval"], first))
    _forget(transaction, replaced)
    watches.drop_cookies(db, run.crawl_id, retimed)  # Their credentials may be another's now.
    polls.queue(transaction, [*retimed, *watches.create(db, new)])
    transaction.close()


def remove(db: Session, crawl_id: int, some: Sequence[Watch]) -> None:
    if run := runs.latest(db, crawl_id):
        _forget(transaction := RunTransaction(db, run), some)
        transaction.close()


def _forget(transaction: RunTransaction, some: Sequence[Watch]) -> None:
    polls.unqueue(transaction, some)  # URL rows are locked first, as a parser locks them.
    watches.drop_cookies(transaction.db, transaction.run.crawl_id, some)
    watches.delete(transaction.db, some)
