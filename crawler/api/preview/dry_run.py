"""Say what a start would change."""

import logging
from collections.abc import Iterator
from contextlib import closing

from crawler.api.lookup import has_database
from crawler.api.preview.comparison import Comparison
from crawler.api.preview.fields import try_fields
from crawler.api.preview.rules import Rules
from crawler.api.preview.sitemaps import add_sitemap_entries
from crawler.api.preview.walk import Walk
from crawler.core import logs
from crawler.core.chunks import CHUNK
from crawler.core.credentials import masked
from crawler.core.errors import NotFoundError, UsageError
from crawler.core.options import BUDGETS, STEPS, Options, check_together
from crawler.core.results import OptionChange, Preview
from crawler.core.runs import Run
from crawler.core.settings import Settings
from crawler.core.states import RunState
from crawler.engine.context import find_store
from crawler.engine.frontier.outlinks import wants_sitemaps
from crawler.engine.run_context import RunContext
from crawler.engine.runs.choice import should_continue
from crawler.engine.runs.configuration import Reconfiguration, budgets_in, reconfigured
from crawler.engine.runs.seed_updates import check_drops
from crawler.engine.runs.stand_ins import check_stand_ins
from crawler.engine.runs.submission import Submission
from crawler.models import cluster, crawls, runs, seeds
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.schema import stored_version
from crawler.models.schema_version import HEAD, refuse_newer
from crawler.models.session import Session
from crawler.output.scratch import scratch
from crawler.rules.seeds import mark_of
from crawler.store.base import Store

_MANY_PAGES = 100_000
_ASKING = ("auth", "cookies", "header", "login_hook", "render", "user_agent", *STEPS, "max_loads")


def preview(settings: Settings, submission: Submission) -> Preview:
    """What the submission would do to its crawl. Raises NotFoundError if that has fetched nothing yet."""
    if submission.single:
        raise UsageError("--dry-run judges a whole crawl, and --single fetches only the URLs given. Leave one out.")
    if not has_database(settings):
        raise _nothing_stored(submission)

    with closing(Database(settings)) as database:  # `open_database` would make or upgrade the tables.
        _check_schema(database, submission)
        crawl, run = database.read(_find, submission)
        change = reconfigured(crawl, run, submission)
        check_together(change.options)
        database.read(check_drops, crawl.id, submission)
        database.read(check_stand_ins, crawl.name, submission.options, submission.seeds)
        if run.counts.done > _MANY_PAGES:
            logs.about(crawl.name, logging.WARNING, "following its stored links, which may take minutes")
        return _compare(database, _visible_store(settings, database), change, run)


def _check_schema(database: Database, submission: Submission) -> None:
    version = database.read(stored_version)
    if version is None:
        raise _nothing_stored(submission)
    refuse_newer(database, version)
    if version != HEAD:
        raise UsageError(f"{database.name} needs an upgrade, which a dry run does not make. `crawler list` makes it.")


def _find(db: Session, submission: Submission) -> tuple[Crawl, Run]:
    crawl = crawls.named(db, submission.name)
    run = runs.latest(db, crawl.id) if crawl else None
    has_store = cluster.fact(db, "store") is not None  # Otherwise `find_store` would make one.
    if not crawl or not run or run.state == RunState.SCHEDULED or not has_store:
        raise _nothing_stored(submission)
    return crawl, run


def _nothing_stored(submission: Submission) -> NotFoundError:
    return NotFoundError(
        f"Nothing is stored of {submission.name!r} for a dry run to judge by. "
        "Crawl some of it first, such as with --max-pages 200, or check --name and --data."
    )


def _visible_store(settings: Settings, database: Database) -> Store | None:
    """A machine that starts crawls on a cluster need not see the workers' store."""
    try:
        return find_store(settings, database)
    except UsageError:
        return None


def _compare(database: Database, store: Store | None, change: Reconfiguration, run: Run) -> Preview:
    submission = change.submission
    old = Rules(database, database.read(RunContext, run, change.before))
    new = Rules(database, database.read(RunContext, run, change.crawl))

    with scratch() as db:
        walk = Walk(db, database, new)
        _add_seeds(walk, database, run.crawl_id, submission)
        comparison = Comparison(db, database, walk, old, new)
        comparison.count_visits()
        lost_sitemaps = add_sitemap_entries(walk, database, store, change.before, change.options)
        comparison.count_visits()
        comparison.count_unfound()

    notes = list(_unknowns(change, old.options))
    if lost_sitemaps:
        notes.append(
            f"The store here lacks {lost_sitemaps:,} of its sitemaps, which may lead to URLs that seem cut off."
        )

    fields = []
    if change.options.field and (submission.overrides("field") or submission.overrides("keep")):
        if store:
            fields = try_fields(store, change.options, [(url, page) for _, url, page in comparison.sample])
        if not fields:
            notes.append("No field was tried: the store here has no body of an HTML page that --keep takes.")

    budgets = budgets_in(change.crawl.options | submission.options)
    is_new_run = not database.read(should_continue, run, submission, budgets)
    return Preview(
        name=submission.name,
        run=run.number + 1 if is_new_run else run.number,
        is_new_run=is_new_run,
        options=_option_changes(change),
        dropped=change.dropped,
        unchanged=comparison.unchanged,
        added=comparison.added.largest_first(),
        refused=comparison.refused.largest_first(),
        unlinked=comparison.unlinked.largest_first(),
        keep=comparison.keep.largest_first(),
        extracted=comparison.extracted,
        fields=fields,
        notes=notes,
    )


def _add_seeds(walk: Walk, database: Database, crawl_id: int, submission: Submission) -> None:
    """Give the walk the seeds that the crawl would have after the start, and those that it would lose."""
    to_drop = set(map(mark_of, submission.drop_seed))
    with submission.seed_list.distinct() as listed:
        last_key = b""
        while stored := database.read(seeds.in_force, crawl_id, after=last_key, limit=CHUNK):
            last_key = max(stored)
            for seed in stored.values():
                is_unlisted = submission.sync_seeds and seed.url not in listed
                if is_unlisted or mark_of(seed.url) in to_drop:
                    walk.dropped_seeds.add(mark_of(seed.url))
                elif not seed.single:
                    walk.add_seed(seed.url)
        for seed in listed:
            if mark_of(seed.url) not in to_drop:
                walk.add_seed(seed.url)


def _option_changes(change: Reconfiguration) -> dict[str, OptionChange]:
    old = masked(change.before.options)
    new = masked(change.crawl.options)
    return {name: OptionChange(old=old.get(name), new=new.get(name)) for name in sorted(change.changed_options)}


def _unknowns(change: Reconfiguration, old: Options) -> Iterator[str]:
    """What the start would change that stored pages cannot show."""
    new = change.options
    changed = change.changed_options
    if wants_sitemaps(new) and not wants_sitemaps(old):
        yield "Its sitemaps would be read again, and may add more."
    if new.page_hook and not changed.isdisjoint(("page_hook", "keep")):
        yield "The page hook was not called. The URLs that it gave last time stand in for what it would give."
    if set(old.ignore_param) - set(new.ignore_param) or set(new.keep_param) - set(old.keep_param):
        yield "Links are stored without their ignored parameters, so the URLs that those would add are not counted."
    if not changed.isdisjoint(_ASKING):
        yield "The site would be asked in another way, and may give other pages and links than the stored ones."
    if any(change.submission.options.get(name) for name in (*BUDGETS, "max_host_pages")):
        yield "Budgets and --max-host-pages are not counted: which URLs they leave out depends on the run."
