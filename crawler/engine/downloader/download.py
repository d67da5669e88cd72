"""One request of a lane, from taking its slot to the verdict on its answer."""

import random
from collections.abc import Callable, Mapping
from typing import NamedTuple

from crawler.core.errors import UsageError
from crawler.core.headers import Headers
from crawler.core.notes import Cause, Note
from crawler.core.records import Response, UrlRow
from crawler.core.states import Kind
from crawler.engine.downloader.host_slots import SiteQueue
from crawler.engine.downloader.segment_writer import SegmentWriter
from crawler.engine.kinds import KindHandler, RequestExtras
from crawler.net.transfer import Request
from crawler.rules import preferences, redirects
from crawler.rules.backoff import Backoff
from crawler.rules.site_health import Action, Decision, RequestOutcome

_SLOW = 1.0


class Download(NamedTuple):
    queue: SiteQueue
    row: UrlRow | None  # None for a probe of a site in trouble.
    request: Request
    started: float
    extras: RequestExtras
    is_polled: bool


def start_download(
    queue: SiteQueue, handlers: Mapping[Kind, KindHandler], writer: Callable[[], SegmentWriter], now: float
) -> Download | None:
    """None if the request cannot be made. That fails a URL with its own credentials, and else blocks its site."""
    slot, health = queue.slot, queue.health
    row = None if health.probe and health.good_url else queue.rows[0]
    url, kind = (row.requested_url, row.kind) if row else (health.good_url or "", Kind.PAGE)
    is_polled = handlers[kind].is_polled
    extras = queue.extras_by_id.pop(row.url_id, RequestExtras()) if row else RequestExtras()
    try:
        request = queue.request(url, kind, extras)
        if row:
            request = _fitted(request, row, queue)
    except UsageError as error:
        if extras.sign_in:
            refusal = Response(None, fault="credentials", detail=str(error))
            writer().add(queue, queue.rows.popleft(), refusal, Decision(Action.FAIL), now, None, is_polled=is_polled)
        else:
            health.blocked = Note(Cause.BAD_SETUP, str(error))
        return None
    if row:
        queue.rows.popleft()
    slot.queues.remove(queue)
    slot.queues.append(queue)  # Crawls of one host take turns.
    slot.active, queue.active, slot.throttle.last_start = slot.active + 1, queue.active + 1, now
    return Download(queue, row, request, now, extras, is_polled)


def _fitted(request: Request, row: UrlRow, queue: SiteQueue) -> Request:
    if preferences.is_switch(row) and not queue.is_signed_in:  # Or the site might note the choice in our session.
        request = request._replace(cookies=[])
    if row.kind == Kind.PAGE and queue.run_context.admission.is_tried_file(row.url, row.judged_depth):
        request = request._replace(wants_only_html=True)
    return request


def finish_download(download: Download, response: Response | None, writer: SegmentWriter, now: float) -> bool:
    """With no response, the URL is handed back as if it had not been asked for. Gives whether to commit at once."""
    queue, row, slot = download.queue, download.row, download.queue.slot
    slot.active, queue.active, slot.busy_at = slot.active - 1, queue.active - 1, now
    slot.is_slow = now - download.started > _SLOW
    if response is None:
        if row:
            writer.hand_back(row)
        return False
    attempt = RequestOutcome(response, download.started, now, random.random())
    if (response.status or 0) >= 300:
        headers = Headers(response.head)
        target = redirects.target_of(download.request.url, response.status, headers.first("location"))
        attempt = attempt._replace(retry_after=headers.first("retry-after"), redirect=target)
    if response.cookies is not None and not queue.health.is_signing_in:  # They might undo the new sign-in.
        sent, jar = download.request.cookies, response.cookies
        if row and not download.is_polled:
            jar = preferences.cookies_to_keep(row, attempt.redirect, sent, jar, signed=queue.is_signed_in)
        writer.set_cookies(queue, sent, jar, download.extras.jar)
    run_context, rested_until = queue.run_context, slot.throttle.not_before
    if row:
        vital = row.kind == Kind.ROBOTS and run_context.options.robots and not queue.robots_read_at
        # A login hook would send its password to any origin that it was given.
        policy = queue.policy if queue.trusted else queue.policy._replace(can_sign_in=False)
        verdict = Backoff(queue.health, slot.throttle, policy).judge(
            row, attempt, is_vital=vital, is_polled=download.is_polled
        )
        if download.is_polled and verdict.action != Action.KEEP:  # Its next poll is its retry.
            verdict = Decision(Action.FAIL)
        writer.add(queue, row, response, verdict, now, download.extras.validators, is_polled=download.is_polled)
    else:
        Backoff(queue.health, slot.throttle, queue.policy).judge_probe(attempt)
    is_spent = (
        run_context.run.budgets.max_bytes
        and run_context.run.counts.bytes + writer.downloaded >= run_context.run.budgets.max_bytes
    )
    return bool(is_spent or queue.health.blocked or slot.throttle.not_before > rested_until)
