"""Get cookies from the user's login hook: before a site's first request, and again when its sign-in lapses."""

import re
from collections.abc import Collection, Iterator, Mapping
from http.cookiejar import Cookie
from typing import Any

from crawler.core import hooks
from crawler.core.errors import HookError
from crawler.core.notes import Cause, has_cause
from crawler.engine.jobs.context import JobContext
from crawler.models import cookies, sites
from crawler.models.sites import Site
from crawler.models.transaction import RunTransaction
from crawler.rules import jars
from crawler.rules.urls import split_origin


def sign_in(job: JobContext, some: Collection[Site]) -> None:
    """A hook that takes an argument is called with each site's origin."""
    run_context, lines = job.run_context, list[str]()
    if run_context.options.login_hook and some:
        hook = hooks.load(run_context.options.login_hook, run_context.options.hook_path)
        try:
            with job.lease.kept_alive():
                shared = None if hooks.wants_origin(hook) else _listed(hook())
                for site in some:
                    lines += _lines(shared or _listed(hook(site.origin)), site.origin)
        except hooks.FAULTS as error:
            raise HookError(f"The login hook failed: {hooks.describe(error)}.") from None

    def write(transaction: RunTransaction) -> None:
        cookies.save(
            transaction.db,
            run_context.crawl.id,
            {(jars.signed_jar_of(each), jars.identity(each)): each for each in lines},
        )
        sites.lock(transaction.db, [site.id for site in some])
        for site in some:
            if site.blocked:
                transaction.edit_site(site.id, blocked=None)

    job.commit(write)


def sign_in_again(job: JobContext, site_ids: list[int]) -> None:
    found = job.context.db.read(sites.get, site_ids).values()
    sign_in(job, [site for site in found if has_cause(site.blocked, Cause.SIGNING_IN)])


def _listed(result: Any) -> list[Mapping[str, Any]]:
    """From a dict, a cookie jar, a session or response that has one, or a list of cookies as Playwright gives them."""
    result = getattr(result, "cookies", result)
    result = result() if callable(result) else result  # A Playwright context.
    result = getattr(result, "jar", result)  # httpx
    if isinstance(result, Mapping) and not hasattr(result, "set_cookie"):
        result = [{"name": name, "value": getattr(value, "value", value)} for name, value in result.items()]
    if isinstance(result, str | bytes) or not (found := list(result or ())):
        raise ValueError("it gave no cookies, such as {'session': 'abc'}")
    return [_of_jar(each) if isinstance(each, Cookie) else each for each in found]


def _of_jar(cookie: Cookie) -> dict[str, Any]:
    return {
        "name": cookie.name,
        "value": cookie.value or "",
        "domain": cookie.domain,
        "path": cookie.path,
        "secure": cookie.secure,
    }


def _lines(given: list[Mapping[str, Any]], origin: str) -> Iterator[str]:
    host = split_origin(origin)[0].strip("[]")
    for each in given:
        domain = re.sub(r"[][]", "", str(each.get("domain") or host))
        domain = host if domain == f"{host}.local" else domain  # Python's name for a host with no dot.
        flags = [str(bool(flag)).upper() for flag in (domain.startswith("."), each.get("secure"))]
        fields = [domain, flags[0], str(each.get("path") or "/"), flags[1], "0", str(each["name"]), str(each["value"])]
        if each["value"] is None:
            raise ValueError(f"the cookie {fields[5]!r} has no value")
        if re.search(r"[^\x20-\x7e\xa0-\xff]", "".join(fields)):
            raise ValueError(f"the cookie {fields[5]!r} holds a character that a header cannot")
        yield "\t".join(fields)
