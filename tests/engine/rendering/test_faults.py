"""Browsers that hang, die or are missing, and commands that are stopped."""

import os
import signal

from tests.engine.rendering.app import HANG, app, browsers, living, scripted
from tests.support.deployment import one_line, wait_until
from tests.support.site import page, words

# It hangs as soon as the site has heard from it.
STUCK = scripted("await fetch('/stuck'); while (true);")
CRAWL = ("crawler", "crawl", "--rate", 0, "--render", "auto", "--processes", 1)


def test_a_killed_renderer_browser_or_driver_costs_one_page(laptop, serve):
    victims = {
        "/renderer": lambda command: "--type=renderer" in command,
        "/browser": lambda command: "--remote-debugging-pipe" in command and "--type" not in command,
        "/driver": lambda command: "run-driver" in command,
    }
    site = serve(app("/last") | dict.fromkeys(victims, STUCK) | {"/": page(*victims, "/last")})
    site.routes["/robots.txt"] = None
    command, seen = laptop.spawn(*CRAWL, site.url, "--host-concurrency", 1), {}

    for number, is_victim in enumerate(victims.values(), 1):
        wait_until(lambda n=number: site.paths.count("/stuck") == n, "a page to hang")
        seen |= (running := browsers(command))
        for pid in (pid for pid, process in running.items() if is_victim(process)):
            os.kill(pid, signal.SIGKILL)

    assert command.wait() == 0, command.output
    records = laptop.records(site)
    assert all("the browser failed" in records[path]["error"] for path in victims)
    assert records["/last"]["text"] == words("/last", 20)
    wait_until(lambda: not living(seen), "the browsers to end")


def test_a_hung_page_is_read_as_it_came(laptop, serve):
    site = serve(app("/hangs", "/last") | {"/hangs": HANG})

    laptop.crawl(site.url, "--render", "auto", "--timeout", 4, "--processes", 1)

    records = laptop.records(site)
    assert (records["/hangs"]["text"], records["/last"]["text"]) == ("Loading", words("/last", 20))
    assert "did not finish in 4 s" in records["/hangs"]["error"]


def test_no_browser_outlives_a_command_that_is_stopped_and_the_crawl_resumes(laptop, serve):
    site = serve({"/": scripted("if ((await fetch('/stuck')).ok) while (true); say('free')"), "/stuck": "yes"})

    for count, number in enumerate((signal.SIGINT, signal.SIGKILL), 1):
        command = laptop.spawn(*CRAWL, site.url)
        wait_until(lambda n=count: site.paths.count("/stuck") == n, "the page to hang")
        started = browsers(command)
        assert started
        command.signal_all(number)
        command.wait()
        assert number == signal.SIGKILL or not living(started)
        wait_until(lambda pids=started: not living(pids), "the browser to end")
    del site.routes["/stuck"]

    assert laptop.crawl(site.url)["state"] == "complete"
    assert (laptop.records(site)["/"]["text"], site.paths.count("/")) == ("free", 1)


def test_a_cancel_does_not_wait_for_a_hung_page(laptop, serve):
    site = serve({"/": page("/a", "/b"), "/a": STUCK, "/b": STUCK})
    command = laptop.spawn(*CRAWL, site.url, "--timeout", 600)
    wait_until(lambda: "/stuck" in site.paths, "a page to hang")

    laptop.cli("cancel")
    command.wait()

    assert (laptop.status()["counts"]["queued"], site.paths.count("/stuck")) == (2, 1)


def test_a_missing_browser_is_named_before_any_request(laptop, serve):
    site = serve(app())
    crawl = ("crawl", site.url, "--render", "auto")
    hidden = f"import sys, crawler; sys.modules['playwright'] = None\ntry: crawler.crawl({site.url!r}, render='auto')"

    assert "CRAWLER_BROWSER" in one_line(laptop.cli(*crawl, status=None, CRAWLER_BROWSER="no-such-browser"))
    assert "[browser]" in one_line(laptop.python(hidden + "\nexcept crawler.CrawlerError as e: exit(e)", status=1))
    assert not site.hits
    assert "does not start" in laptop.cli(*crawl, status=None, CRAWLER_BROWSER="false").stderr
