"""When the next run is, and what is refused as a time."""

import pytest

import crawler
from crawler.core.errors import UsageError
from crawler.core.options import check
from crawler.rules.schedules import next_run
from tests.engine.schedules.support import DAY, HOUR, moment

BERLIN = "02:30 Europe/Berlin"


@pytest.mark.parametrize(
    ("slot", "now", "period", "at", "expected"),
    [
        ("03-04 12:00", "03-04 12:07", DAY, None, "03-05 12:00"),  # Lateness does not add up.
        ("03-04 12:00", "03-09 08:00", DAY, None, "03-10 08:00"),
        ("03-04 15:00", "03-04 15:00", DAY, "02:00", "03-05 02:00"),
        ("03-04 02:00", "03-04 02:00", DAY, "02:00", "03-05 02:00"),
        ("03-04 02:00", "03-09 08:00", DAY, "02:00", "03-10 02:00"),
        ("03-04 02:00", "03-05 09:00", 7 * DAY, "02:00", "03-11 02:00"),  # It stays on Mondays.
        ("03-04 09:00", "03-04 09:00", 6 * HOUR, "02:00", "03-04 14:00"),
        ("03-04 00:30", "03-04 00:30", 6 * HOUR, "02:00", "03-04 02:00"),
        ("03-04 22:00", "03-04 22:00", 5 * HOUR, "02:00", "03-05 02:00"),
        ("03-04 12:00", "03-04 12:00", DAY, "02:00 Asia/Tokyo", "03-04 17:00"),
        ("03-30 01:30", "03-30 01:30", DAY, BERLIN, "03-31 01:30"),  # That night has no 02:30.
        ("03-31 01:30", "03-31 01:30", DAY, BERLIN, "04-01 00:30"),
        ("10-27 00:30", "10-27 00:30", DAY, BERLIN, "10-28 01:30"),  # That night has two.
        ("10-21 00:30", "10-21 00:30", 7 * DAY, BERLIN, "10-28 01:30"),
        ("10-26 14:00", "10-26 14:00", 12 * HOUR, "04:00 Europe/Berlin", "10-27 03:00"),
    ],
)
def test_the_next_run_in_utc(slot, now, period, at, expected):
    assert next_run(moment(f"2030-{slot}"), moment(f"2030-{now}"), period, at) == moment(f"2030-{expected}")


@pytest.mark.parametrize(("period", "count"), [(DAY, 365), (12 * HOUR, 730), (7 * DAY, 53)])
def test_a_year_with_daylight_saving_neither_gains_nor_loses_a_run(period, count):
    times = [moment("2030-01-01 02:30+01:00")]
    while times[-1] < moment("2031-01-01 02:30+01:00"):
        times.append(next_run(times[-1], times[-1] + 1, period, BERLIN))
    assert len(times) - 1 == count


def test_periods_and_times_as_people_write_them():
    assert check({"every": " Weekly", "at": "2:00 utc"}) == {"every": 7 * DAY, "at": "02:00"}
    assert check({"every": "monthly", "at": "23:59:00"}) == {"every": 30 * DAY, "at": "23:59"}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"every": "fortnightly"}, "Bad --every: .*hourly, daily, weekly, monthly and auto"),
        ({"every": "0s"}, "Bad --every: .*from a second to a year"),
        ({"every": "400d"}, "Bad --every: .*from a second to a year"),
        ({"every": True}, "Bad --every: it takes a value"),
        ({"every": "daily", "at": "24:00"}, "Bad --at: write it as 02:00"),
        ({"every": "daily", "at": "2am"}, "Bad --at: write it as 02:00"),
        ({"every": "daily", "at": "02:00 Mars/Olympus"}, "'Mars/Olympus' is not a time zone"),
        ({"every": "daily", "at": "02:00 Europe"}, "'Europe' is not a time zone"),
        ({"at": "02:00"}, "--at needs --every"),
        ({"refresh": "often"}, "Bad --refresh: .*often"),
        ({"field": "price"}, "Bad --field: write it as NAME=SELECTOR"),
        ({"field": "price=div["}, r"Bad --field.*div\["),
        ({"field": "price=//a["}, r"Bad --field.*//a\["),
        ({"ignore_selector": "p >>> ["}, "Bad --ignore-selector"),
        ({"webhook": "http://127.0.0.1/hook"}, "--webhook needs --webhook-secret"),
    ],
)
def test_a_bad_value_is_refused_with_the_reason_and_nothing_is_stored(world, serve, options, reason):
    with pytest.raises(UsageError, match=reason):
        world.begin(serve({}).url, **options)
    assert world.db.query("SELECT name FROM crawls") == []
    assert crawler.list_crawls(data=world.settings.data) == []
