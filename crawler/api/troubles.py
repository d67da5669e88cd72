"""What a bad answer, a failed request or a site that was given up means, and what would mend it."""

import math
from http import HTTPStatus
from typing import NamedTuple

from crawler.api.remedies import Ask, Remedy, asking, changing, raising
from crawler.core.notes import Cause
from crawler.core.options import Options
from crawler.core.quantities import show_size
from crawler.core.records import UrlRow
from crawler.core.states import SOFT_404
from crawler.models.sites import Site
from crawler.rules.walls import LOCKED, WALL

_MOST_REDIRECTS = 100
_ONCE_MENDED = "once the site is mended"
_ONCE_PASSED = "once the cause has passed"
_BAD_CERTIFICATE = (
    "Its certificate is self-signed, out of date or for another name, so browsers warn of it too. "
    "A file of certificates to trust takes the place of the public ones, for every site of the crawl."
)
_SIGN_IN = "The site gives it only to those who have signed in, or not to robots."
_BY_STATUS = {
    401: _SIGN_IN,
    403: _SIGN_IN,
    404: "The site has no page at this address. Correct the links to it, put the page back, or redirect the address.",
    410: "The site says that the page is gone for good. Remove the links to it, or redirect the address.",
}
_BY_REASON = {
    SOFT_404: (
        "This is a soft 404: a notice, or the page that the site gives for any address, sent as a success. "
        "Correct the links to it, and have the site answer 404 for what it does not have."
    ),
    "server_error": "The fault is the site's own, and may pass. If it stays, the site's error log will name the cause.",
    "throttled": "The site says that it is being asked too often.",
    "dns": "Its host name was not found. It may be mistyped, or the domain may have lapsed.",
    "pdf_locked": "The crawler cannot open a PDF that needs a password.",
    WALL: "The site sent a bot check or a form in its place. Ask its owner to admit the crawler, or sign in yourself.",
    LOCKED: "It is only for those who have signed in. If that takes a form, give the crawl a --login-hook.",
}
_WITH_COOKIES = asking("Sign in with cookies", "cookies", "FILE", "from your own sign-in")
_WITH_PASSWORD = asking("Sign in with a password", "auth", "USER:PASSWORD", "if the site takes basic authentication")


class Trouble(NamedTuple):
    """What something means, and the ways out."""

    advice: str | None
    remedies: list[Remedy]


def of_answer(row: UrlRow, reason: str) -> Trouble:
    """For a URL that is done, with a 4xx or a soft 404."""
    status = row.status or 0
    advice = _BY_REASON.get(reason) or _BY_STATUS.get(status)
    advice = advice or "The site refuses this request. Check the address, and the links to it."

    starts = []
    if status == HTTPStatus.UNAUTHORIZED:
        starts = [_WITH_PASSWORD, _WITH_COOKIES]
    elif status == HTTPStatus.FORBIDDEN:
        starts = [_WITH_COOKIES]
    return Trouble(advice, [*_then_retry(starts, row), _retry(row, _ONCE_MENDED)])


def of_failure(row: UrlRow, detail: str, options: Options) -> Trouble:
    """For a URL that has failed, with the `detail` of its last attempt."""
    reason = row.reason or ""
    advice = _BY_REASON.get(reason)
    if reason == "too_large":  # No retry would help.
        return Trouble(advice, _then_retry(_higher_sizes(detail, options), row))
    if reason == "pdf_locked":
        return Trouble(advice, [])

    remedies = _then_retry(_starts_for(reason, detail, options), row)
    if _is_bad_certificate(detail):
        return Trouble(_BAD_CERTIFICATE, remedies)
    return Trouble(advice, [*remedies, _retry(row, _ONCE_PASSED)])


def of_long_chain(last_hop: UrlRow, options: Options) -> Trouble:
    """For redirects that did not come back on themselves, as far as they were followed."""
    advice = "Browsers give up after about 20 redirects. Have the first address redirect straight to the last."
    if options.max_redirects >= _MOST_REDIRECTS:
        return Trouble(advice, [])
    further = raising("Follow more redirects", "max_redirects", now=options.max_redirects, to=_MOST_REDIRECTS)
    return Trouble(advice, _then_retry([further], last_hop))


def of_site(site: Site, options: Options, *, crawl_delay: float) -> Trouble:
    """For the queued URLs of a site that was given up."""
    assert site.blocked
    cause = site.blocked.cause
    without_robots = changing("Stop obeying robots.txt", options, {"robots": False})

    if cause == Cause.SIGNING_IN:
        return Trouble(None, [])
    if cause == Cause.LONG_CRAWL_DELAY:
        patience = raising("Wait that long", "give_up_after", now=crawl_delay, to=2 * math.ceil(crawl_delay))
        return Trouble(None, [patience, without_robots])
    if cause in (Cause.SIGN_IN_LAPSED, Cause.WALLED):
        reason = WALL if cause == Cause.WALLED else LOCKED
        return Trouble(_BY_REASON[reason], _starts_for(reason, "", options))

    fault = site.read_health().fault or ""
    detail = site.blocked.detail
    remedies = _starts_for(fault, detail, options)
    if _is_bad_certificate(detail):  # It would be refused again.
        return Trouble(_BAD_CERTIFICATE, remedies)

    condition = "after that time" if cause == Cause.LONG_RETRY_AFTER else _ONCE_PASSED
    remedies.append(Remedy("Try the site again", resume=True, condition=condition))
    if cause == Cause.ROBOTS_UNREACHABLE or "robots.txt gave" in detail:
        remedies.append(without_robots)
    return Trouble(_BY_REASON.get(fault), remedies)


def _starts_for(reason: str, detail: str, options: Options) -> list[Remedy]:
    """The changes of options that may mend a failed request."""
    if reason in ("timeout", "render"):
        return [raising("Wait longer", "timeout", now=options.timeout, to=math.ceil(4 * options.timeout))]
    if reason == "throttled":
        return [Remedy("Ask more slowly", options={"rate": options.rate / 4 or 1}, asks=(Ask("rate"),))]
    if reason == "proxy" or (reason == "connect" and options.proxy):
        direct = [changing("Drop the proxy", options, {"proxy": None})] if options.proxy else []
        return [asking("Use another proxy", "proxy", "URL"), *direct]
    if reason == WALL:
        return [_WITH_COOKIES]
    if reason == LOCKED:
        return [_WITH_COOKIES, _WITH_PASSWORD]
    if _is_bad_certificate(detail):
        trusting = asking("Trust its certificate", "ca_file", "FILE", "if it is self-signed, or by your own authority")
        return [trusting, changing("Stop checking certificates", options, {"verify_tls": False})]
    return []


def _is_bad_certificate(detail: str) -> bool:
    """Other faults of TLS have the same reason, but no option helps with them."""
    return "--no-verify-tls" in detail


def _higher_sizes(detail: str, options: Options) -> list[Remedy]:
    """The detail ends with the limit that was passed, unless that was on tags, which no option raises."""
    limits = {"max_page_size": options.max_page_size, "max_pdf_size": options.max_pdf_size}
    passed = {option: limit for option, limit in limits.items() if detail.endswith(f" {show_size(limit)}")}
    if not passed:
        return []
    higher = {option: 10 * limit for option, limit in passed.items()}
    asks = tuple(Ask(option, above=limit) for option, limit in passed.items())
    return [Remedy("Take larger answers", options=higher, asks=asks)]


def _retry(row: UrlRow, condition: str) -> Remedy:
    return Remedy("Ask for it again", retry=row.url, condition=condition)


def _then_retry(starts: list[Remedy], row: UrlRow) -> list[Remedy]:
    """A run that goes on with other options does not ask again for what it has finished with."""
    return [start._replace(retry=row.url) for start in starts]
