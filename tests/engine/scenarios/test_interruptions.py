"""Stopping a crawl on one machine, gently or not, and going on."""

import os
import signal
from collections import Counter

import pytest

from tests.support.deployment import wait_until
from tests.support.site import Gate, tree

PAGES = 120


def halfway(laptop, serve):
    """A crawl that is under way, and cannot end before the gate opens."""
    routes = tree(PAGES)
    gate, site = Gate(routes, f"/p/{PAGES - 1}"), serve(routes, delay=0.02)
    command = laptop.spawn("crawler", "crawl", site.url, "--rate", 0, "--processes", 2)
    wait_until(lambda: len(site.paths) >= PAGES // 2, "half of the pages")
    return site, gate, command


def assert_whole(status, site):
    assert (status["state"], status["run"], status["discovered"]) == ("complete", 1, PAGES)
    assert status["counts"]["done"] == PAGES
    assert set(site.paths) == set(site.routes)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_gentle_stop_repeats_no_page(laptop, serve, number):
    site, gate, command = halfway(laptop, serve)

    command.signal_all(number)
    gate.open()

    assert command.wait() == 130
    assert command.family() == []
    assert "Traceback" not in command.output
    stopped = laptop.status()
    assert (stopped["state"], stopped["counts"]["fetching"]) == ("paused", 0)
    laptop.run("sh", "-c", command.output.partition("To go on: ")[2])
    assert sorted(site.paths) == sorted(site.routes)


@pytest.mark.parametrize("victims", ["command", "group"])
def test_the_same_command_goes_on_after_a_kill(laptop, serve, victims):
    site, gate, command = halfway(laptop, serve)

    command.kill() if victims == "command" else command.signal_all(signal.SIGKILL)
    wait_until(lambda: not command.family(), "its processes to end")
    gate.open()
    finished = {path for path, record in laptop.records(site).items() if record["state"] in ("fetched", "done")}

    assert_whole(laptop.crawl(site.url), site)
    assert {count for path, count in Counter(site.paths).items() if path in finished} == {1}


@pytest.mark.parametrize("victim", [0, 1], ids=["supervisor", "fetcher"])
def test_a_killed_process_is_replaced(laptop, serve, victim):
    site, gate, command = halfway(laptop, serve)

    os.kill(sorted(set(command.family()) - {command.pid})[victim], signal.SIGKILL)
    gate.open()

    assert command.wait() == 0
    assert command.family() == []
    assert_whole(laptop.status(), site)


def two_commands(laptop, serve):
    """One is held up at /p/3, and the other follows it."""
    routes = tree(30)
    gate, site = Gate(routes, "/p/3"), serve(routes)
    first = laptop.spawn("crawler", "crawl", site.url, "--rate", 0)
    gate.wait()
    second = laptop.spawn("crawler", "crawl", site.url)
    wait_until(lambda: "another command is running" in second.output, "the second command to join")
    return gate, site, first, second


def test_a_second_command_follows_and_then_takes_over(laptop, serve):
    gate, site, first, second = two_commands(laptop, serve)
    assert second.family() == [second.pid]
    assert site.paths.count("/p/3") == 1
    first.kill_all()
    wait_until(lambda: site.paths.count("/p/3") == 2, "the second command to take over")
    gate.open()

    assert second.wait() == 0
    assert laptop.status()["counts"]["done"] == 30


def test_a_follower_that_took_over_does_not_say_that_the_crawl_goes_on(laptop, serve):
    _, site, first, second = two_commands(laptop, serve)
    first.kill_all()
    wait_until(lambda: site.paths.count("/p/3") == 2, "the second command to take over")

    second.signal_all(signal.SIGINT)

    assert second.wait() == 130
    assert "To go on: crawler resume" in second.output
