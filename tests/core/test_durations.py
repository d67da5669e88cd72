"""Months are not minutes, wherever a duration is read."""

import pytest

import crawler
from crawler.core.options import check
from crawler.core.quantities import parse_duration
from crawler.engine.runs.submission import submit
from crawler.features.watches.target import Target

DAY = 86400
BOTH_SPELLINGS = "6mo for months or 6m for minutes"


@pytest.mark.parametrize(
    ("seconds", "spellings"),
    [
        (180 * DAY, ["6mo", "6 months", "6MO", "6 Month"]),
        (730 * DAY, ["2y", "2 years", "2Y", "2yrs"]),
        (360, ["6m", "6 minutes", "6 MIN", "6mins"]),
        (395 * DAY, ["1y1mo", "1 year 1 month"]),
        (8 * DAY + 3601, ["1 week 1 day 1 hour 1 second"]),
    ],
)
def test_units_have_short_and_long_names(seconds, spellings):
    assert {parse_duration(text) for text in spellings} == {seconds}


@pytest.mark.parametrize("text", ["6M", " 6 M ", "1y6M", "1H6M"])
def test_a_capital_m_is_refused(text):
    with pytest.raises(ValueError, match=BOTH_SPELLINGS):
        parse_duration(text)


@pytest.mark.parametrize("option", ["every", "max_time", "cooldown", "give_up_after", "timeout", "refresh"])
def test_options_refuse_it_and_take_up_to_a_year(option):
    with pytest.raises(crawler.UsageError, match=f"{BOTH_SPELLINGS}.$"):
        check({option: "6M"})
    with pytest.raises(crawler.UsageError, match="a year"):
        check({option: "2y"})
    assert check({option: "1y"}) == {option: 365 * DAY}


def test_every_other_reader_refuses_it(tmp_path, monkeypatch, serve):
    site = serve({})
    config = tmp_path / "crawl.toml"
    config.write_text('every = "6M"')
    monkeypatch.setenv("CRAWLER_SCRAPE_MAX_AGE", "6M")
    readers = [
        lambda: submit(site.url, {"config": config}),
        lambda: check({"url": site.url, "interval": "6M"}, Target),
        lambda: crawler.prune(older_than="6M", data=tmp_path),
        lambda: crawler.report("slow", slower_than="6M", data=tmp_path),
        lambda: crawler.scrape(site.url, data=tmp_path),
    ]
    for read in readers:
        with pytest.raises(crawler.UsageError, match=BOTH_SPELLINGS):
            read()


@pytest.mark.parametrize("age", [-1, float("nan"), True, [], ""])
def test_prune_refuses_an_age_that_is_none(age, tmp_path):
    with pytest.raises(crawler.UsageError, match="--older-than"):
        crawler.prune(older_than=age, data=tmp_path)
