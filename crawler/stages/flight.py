"""One request of a lane, from taking its slot to the verdict on its answer."""

import random
from typing import NamedTuple

from crawler.core.headers import Headers
from crawler.core.records import Response, Row
from crawler.core.states import Kind
from crawler.fetch.transfer import Request
from crawler.rules import backoff, redirects
from crawler.stages.outbox import Outbox
from crawler.stages.seats import Lane

_SLOW = 1.0


class Flight(NamedTuple):
    lane: Lane
    row: Row | None  # None for a probe of a site in trouble.
    request: Request
    started: float


def take_off(lane: Lane, now: float) -> Flight | None:
    """None if the request cannot be made, which blocks the site."""
    seat, health = lane.seat, lane.health
    if health.probe and health.good_url:
        row, request = None, lane.request(health.good_url, Kind.PAGE)
    else:
        row, request = lane.rows[0], lane.request(lane.rows[0].requested_url, lane.rows[0].kind)
    if not request:
        return None
    if row:
        lane.rows.popleft()
    seat.lanes.remove(lane)
    seat.lanes.append(lane)  # Crawls of one host take turns.
    seat.active, lane.active, seat.pace.last_start = seat.active + 1, lane.active + 1, now
    return Flight(lane, row, request, now)


def land(flight: Flight, response: Response | None, outbox: Outbox, now: float) -> bool:
    """With no response, the URL is handed back as if it had not been asked for. Gives whether to commit at once."""
    lane, row, seat = flight.lane, flight.row, flight.lane.seat
    seat.active, lane.active, seat.busy_at = seat.active - 1, lane.active - 1, now
    seat.is_slow = now - flight.started > _SLOW
    if response is None:
        if row:
            outbox.hand_back(row)
        return False
    if response.cookies is not None:
        outbox.set_cookies(lane, flight.request.cookies, response.cookies)
    attempt = backoff.Attempt(response, flight.started, now, random.random())
    if (response.status or 0) >= 300:
        headers = Headers(response.head)
        target = redirects.target_of(flight.request.url, response.status, headers.first("location"))
        attempt = attempt._replace(retry_after=headers.first("retry-after"), redirect=target)
    view, rested_until = lane.view, seat.pace.not_before
    if row:
        vital = row.kind == Kind.ROBOTS and view.options.robots and not lane.robots_read_at
        outbox.add(
            lane, row, response, backoff.judge(row, attempt, lane.health, seat.pace, view.policy, vital=vital), now
        )
    else:
        backoff.judge_probe(attempt, lane.health, seat.pace, view.policy)
    is_spent = view.run.max_bytes and view.run.bytes + outbox.downloaded >= view.run.max_bytes
    return bool(is_spent or lane.health.blocked or seat.pace.not_before > rested_until)
