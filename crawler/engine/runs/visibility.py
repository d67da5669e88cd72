"""Who may search a crawl. Only an operator's choice makes a private crawl public.

That choice is the option `public`. It covers what the crawl could reach when it was made, so it is dropped when the
crawl gets new credentials or first reaches a private address. The crawl is then private by default.
"""

from typing import Any

from msgspec.structs import replace

from crawler.core.credentials import is_secret_header
from crawler.core.options import Options
from crawler.core.records import FetchResult
from crawler.core.runs import Run
from crawler.core.states import Kind, Seeded
from crawler.engine.runs.submission import Submission
from crawler.engine.runs.subscriptions import wake_consumers
from crawler.models import crawls
from crawler.models.crawls import Crawl
from crawler.models.session import Session
from crawler.models.sites import Site
from crawler.rules.addresses import is_public


def is_internal(entry: FetchResult, options: Options) -> bool:
    """Whether an answer may hold what only the crawler's own network can see."""
    if entry.row.kind != Kind.PAGE or entry.reason:
        return False
    if options.allow_private and options.render != "never":  # Its scripts may bring in text from any address.
        return True
    # There is no address if only a proxy could resolve the name, as is so for an intranet behind one.
    return not is_public(entry.address or "")


def configured(before: Crawl, crawl: Crawl, submission: Submission, last: Run | None, *, is_declared: bool) -> Crawl:
    """`crawl`, which has the submission's other options, with the visibility that follows.

    It `is_declared` by `crawler apply`, which resets every option that its file leaves out and starts no run.
    """
    choice = before.options.get("public")
    given = submission.options.get("public")
    from_file = is_declared or submission.public_from_file
    # A file says the same thing every time that it is read. Only a change in it is a new choice.
    is_repeated = from_file and (before.declared_public or choice is True)
    is_chosen = given is False or (given is True and not is_repeated)
    is_reset = given is None and "public" in submission.reset and (before.declared_public or not is_declared)
    has_new_credentials = bool(_credentials(crawl.options) - _credentials(before.options))

    if is_chosen:
        choice = given
    elif choice is True and (is_reset or has_new_credentials):
        choice = None

    if is_chosen:
        seeds_published = bool(given)
    elif is_declared or (_has_no_pages(last) and not submission.first_seed):
        seeds_published = before.seeds_published
    else:
        seeds_published = False

    declared_public = given is True if from_file else before.declared_public
    crawl = replace(crawl, seeds_published=seeds_published, declared_public=declared_public)
    return _changed(before, crawl, choice)


def chosen(crawl: Crawl, run: Run, *, public: bool) -> Crawl:
    """After `publish` or `unpublish`. A crawl that has no pages yet is published for what its seeds will give."""
    seeds_published = public and (crawl.seeds_published or _has_no_pages(run))
    return _changed(crawl, replace(crawl, seeds_published=seeds_published), public)


def reached_private(crawl: Crawl, site: Site | None) -> Crawl:
    """After its first page from a private address, which came from `site`."""
    choice = crawl.options.get("public")
    is_covered = crawl.seeds_published and site is not None and site.seeded == Seeded.GIVEN
    if choice is True and not is_covered:
        choice = None
    return _changed(crawl, replace(crawl, internal=True), choice)


def mark_internal(db: Session, crawl_id: int, site: Site) -> bool:
    """In the transaction that commits the page, so that no indexer sees it first. Gives whether the crawl closed."""
    crawl = crawls.get(db, crawl_id)
    if crawl and not crawl.internal:
        crawl = crawls.get(db, crawl_id, lock=True)
    if not crawl or crawl.internal:
        return False
    marked = reached_private(crawl, site)
    crawls.save(db, marked, None)
    return marked.is_public != crawl.is_public


def announce(db: Session, run: Run) -> None:
    """Have the index, if there is one, publish a version with the new visibility even if no page changes."""
    wake_consumers(db, run)


def follow_store(db: Session, crawl_id: int, closings: int, *, public: bool) -> None:
    """A restored or rebuilt database may not know that the crawl was closed, nor what its index has held since."""
    crawl = crawls.get(db, crawl_id, lock=True)
    if not crawl or crawl.closings >= closings:
        return
    if crawl.is_public and not public:
        crawl = _changed(crawl, crawl, False)
    crawls.save(db, replace(crawl, closings=closings), None)


def _changed(before: Crawl, crawl: Crawl, choice: bool | None) -> Crawl:
    options = {name: value for name, value in crawl.options.items() if name != "public"}
    if choice is not None:
        options["public"] = choice
    crawl = replace(crawl, options=options)
    if before.is_public and not crawl.is_public:
        return replace(crawl, closings=before.closings + 1)
    return crawl


def _credentials(options: dict[str, Any]) -> set[tuple[str, str]]:
    found = {(name, options[name]) for name in ("auth", "cookies", "login_hook") if options.get(name)}
    return found | {("header", line) for line in options.get("header", ()) if is_secret_header(line)}


def _has_no_pages(last: Run | None) -> bool:
    return last is None or (last.number == 1 and not last.counts.done)
