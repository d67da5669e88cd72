"""One request of a lane, from taking its slot to the verdict on its answer."""

import random
from collections.abc import Callable
from typing import NamedTuple

from crawler.core.errors import UsageError
from crawler.core.headers import Headers
from crawler.core.records import Response, Row
from crawler.core.states import Kind
from crawler.engine.downloader.host_slots import Brief, Lane
from crawler.engine.downloader.segment_writer import Outbox
from crawler.net.transfer import Request
from crawler.rules import backoff, preferences, redirects

_SLOW = 1.0


class Flight(NamedTuple):
    lane: Lane
    row: Row | None  # None for a probe of a site in trouble.
    request: Request
    started: float
    brief: Brief


def take_off(lane: Lane, outbox: Callable[[], Outbox], now: float) -> Flight | None:
    """None if the request cannot be made. That fails a watch, and blocks a crawl's site."""
    seat, health = lane.seat, lane.health
    row = None if health.probe and health.good_url else lane.rows[0]
    url, kind = (row.requested_url, row.kind) if row else (health.good_url or "", Kind.PAGE)
    brief = lane.briefs.pop(row.ref, Brief()) if row else Brief()
    try:
        request = lane.request(url, kind, brief)
        if row:
            request = _fitted(request, row, lane)
    except UsageError as error:
        if brief.sign_in:
            refusal = Response(None, fault="credentials", detail=str(error))
            outbox().add(lane, lane.rows.popleft(), refusal, backoff.Verdict(backoff.Action.FAIL), now, None)
        else:
            health.blocked = str(error)
        return None
    if row:
        lane.rows.popleft()
    seat.lanes.remove(lane)
    seat.lanes.append(lane)  # Crawls of one host take turns.
    seat.active, lane.active, seat.pace.last_start = seat.active + 1, lane.active + 1, now
    return Flight(lane, row, request, now, brief)


def _fitted(request: Request, row: Row, lane: Lane) -> Request:
    if preferences.is_switch(row) and not lane.is_signed_in:  # Or the site might note the choice in our session.
        request = request._replace(cookies=[])
    if row.kind == Kind.PAGE and lane.view.admission.is_tried_file(row.url, row.judged_depth):
        request = request._replace(wants_only_html=True)
    return request


def land(flight: Flight, response: Response | None, outbox: Outbox, now: float) -> bool:
    """With no response, the URL is handed back as if it had not been asked for. Gives whether to commit at once."""
    lane, row, seat = flight.lane, flight.row, flight.lane.seat
    seat.active, lane.active, seat.busy_at = seat.active - 1, lane.active - 1, now
    seat.is_slow = now - flight.started > _SLOW
    if response is None:
        if row:
            outbox.hand_back(row)
        return False
    attempt = backoff.Attempt(response, flight.started, now, random.random())
    if (response.status or 0) >= 300:
        headers = Headers(response.head)
        target = redirects.target_of(flight.request.url, response.status, headers.first("location"))
        attempt = attempt._replace(retry_after=headers.first("retry-after"), redirect=target)
    if response.cookies is not None and lane.health.blocked != backoff.SIGNING_IN:  # They might undo the new sign-in.
        sent, jar = flight.request.cookies, response.cookies
        if row:
            jar = preferences.cookies_to_keep(row, attempt.redirect, sent, jar, signed=lane.is_signed_in)
        outbox.set_cookies(lane, sent, jar, flight.brief.jar)
    view, rested_until = lane.view, seat.pace.not_before
    if row:
        vital = row.kind == Kind.ROBOTS and view.options.robots and not lane.robots_read_at
        # A login hook would send its password to any origin that it was given.
        policy = lane.policy if lane.trusted else lane.policy._replace(can_sign_in=False)
        verdict = backoff.judge(row, attempt, lane.health, seat.pace, policy, vital=vital)
        if row.kind == Kind.WATCH and verdict.action != backoff.Action.KEEP:  # Its next poll is its retry.
            verdict = backoff.Verdict(backoff.Action.FAIL)
        outbox.add(lane, row, response, verdict, now, flight.brief.prior)
    else:
        backoff.judge_probe(attempt, lane.health, seat.pace, lane.policy)
    is_spent = view.run.max_bytes and view.run.bytes + outbox.downloaded >= view.run.max_bytes
    return bool(is_spent or lane.health.blocked or seat.pace.not_before > rested_until)
