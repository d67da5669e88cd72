"""Get cookies from the user's login hook: before a site's first request, and again when its sign-in lapses."""

from collections.abc import Collection

from crawler.core import hooks
from crawler.core.errors import HookError
from crawler.core.notes import Cause, has_cause
from crawler.engine.jobs.context import JobContext
from crawler.engine.jobs.hook_cookies import cookies_in, netscape_line
from crawler.engine.runs.configuration import save_sign_in_cookies
from crawler.models import sites
from crawler.models.sites import Site
from crawler.models.transaction import RunTransaction


def sign_in_once(job: JobContext, site_ids: set[int]) -> None:
    """Sign in to those of these sites that have not been asked for anything yet, if there is a login hook."""
    run_context = job.run_context
    if not run_context.options.login_hook or run_context.run.is_rebuilding:
        return
    unsigned = job.context.db.read(sites.get, site_ids - run_context.known_sites.signed_in)
    never_asked = [site for site in unsigned.values() if not site.health]  # The first answer gives it a record.
    _sign_in(job, never_asked)
    run_context.known_sites.signed_in.update(site_ids)


def sign_in_again(job: JobContext, site_ids: list[int]) -> None:
    """Sign in to those of these sites that are still waiting for it after a lapse."""
    sites_by_id = job.context.db.read(sites.get, site_ids)
    _sign_in(job, [site for site in sites_by_id.values() if has_cause(site.blocked, Cause.SIGNING_IN)])


def _sign_in(job: JobContext, waiting: Collection[Site]) -> None:
    """Store new cookies for some sites, and let their fetching go on."""
    lines = _call_hook(job, waiting)

    def write(transaction: RunTransaction) -> None:
        save_sign_in_cookies(transaction.db, job.run_context.crawl.id, lines)
        sites.lock(transaction.db, [site.id for site in waiting])
        for site in waiting:
            if site.blocked:
                transaction.edit_site(site.id, blocked=None)

    job.commit(write)


def _call_hook(job: JobContext, waiting: Collection[Site]) -> list[str]:
    """Returns cookie lines. A hook that takes an argument is called with each site's origin, and any other once."""
    options = job.run_context.options
    if not options.login_hook or not waiting:
        return []
    hook = hooks.load(options.login_hook, options.hook_path)

    lines = []
    try:
        with job.lease.kept_alive():
            if hooks.wants_origin(hook):
                cookies_by_origin = {site.origin: cookies_in(hook(site.origin)) for site in waiting}
            else:
                cookies_by_origin = dict.fromkeys([site.origin for site in waiting], cookies_in(hook()))
            for origin, cookies in cookies_by_origin.items():
                lines += [netscape_line(cookie, origin) for cookie in cookies]
    except hooks.FAULTS as error:
        raise HookError(f"The login hook failed: {hooks.describe(error)}.") from None
    return lines
