"""Options, and the durations and sizes in them."""

from datetime import timedelta

import pytest

from crawler.core.errors import UsageError
from crawler.core.options import Options, check, flag
from crawler.core.quantities import parse_duration, parse_size, show_duration, show_size


def test_the_published_defaults():
    defaults = {"scope": "site", "rate": 10, "host_concurrency": 2, "timeout": 30, "retries": 3, "max_redirects": 10}
    defaults |= {"max_page_size": 10**7, "cooldown": 60, "robots": True, "verify_tls": True, "allow_private": False}
    assert Options().model_dump(include=set(defaults)) == defaults


def test_only_given_options_are_stored_in_a_form_that_reads_back():
    stored = check({"include": "a", "timeout": timedelta(minutes=1), "max_bytes": "2GB", "header": {"X-A": " b "}})
    assert stored == {"include": ["a"], "timeout": 60, "max_bytes": 2 * 10**9, "header": ["X-A: b"]} == check(stored)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rate", -1),
        ("rate", "nan"),
        ("max_pages", 0),
        ("max_pages", True),
        ("max_pages", 2**31),
        ("max_bytes", "9" * 400),
        ("max_time", "9" * 400),
        ("scope", "world"),
        ("exclude", "("),
        ("user_agent", "a\r\nX-B: c"),
        ("header", "Bearer hunter2"),
        ("header", "X-A: hunter2\nX-B: c"),
        ("auth", "hunter2"),
        ("proxy", "ftp://me:hunter2@proxy.test"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_value_gets_one_line_with_its_flag_and_no_secret(name, value):
    with pytest.raises(UsageError, match=f"^Bad {flag(name)}: [^\n]+$") as caught:
        check({name: value})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("max_page", "'max_pages'"), ("User-Agent", "'user_agent'"), ("no_robots", "false"), ("zzz", "--help")],
)
def test_a_misspelt_option_gets_a_hint(name, hint):
    with pytest.raises(UsageError, match=hint):
        check({name: 1})


def test_durations():
    seconds = {"90": 90, " .5s ": 0.5, "250ms": 0.25, "10 MIN": 600, "1h30m": 5400, "1d 1s": 86401, "1w": 604800}
    assert {text: parse_duration(text) for text in seconds} == seconds


def test_sizes():
    sizes = {"500": 500, "5b": 5, "800 KB": 800_000, "1.005k": 1005, "2g": 2 * 10**9, "1MiB": 2**20}
    assert {text: parse_size(text) for text in sizes} == sizes


@pytest.mark.parametrize("parse", [parse_duration, parse_size])
@pytest.mark.parametrize("text", ["", "m", "-1", "1,5", "1.5.5", "1 000", "1h30", "1e3", "inf", "3 parsecs"])
def test_a_doubtful_quantity_is_refused_rather_than_guessed(parse, text):
    with pytest.raises(ValueError, match="such as"):
        parse(text)


def test_shown_quantities_round_into_the_next_unit():
    assert [show_duration(each) for each in (-1, 59.96, 3599.6)] == ["0.0 s", "1 min 0 s", "1 h 0 min"]
    assert [show_size(each) for each in (999, 1000, 999_999, 10**12)] == ["999 bytes", "1.0 KB", "1.0 MB", "1.0 TB"]


@pytest.mark.parametrize("name", ["rate", "global_rate"])
def test_a_rate_whose_interval_is_beyond_any_due_time_is_refused(name):
    with pytest.raises(UsageError):
        check({name: 1e-13})
