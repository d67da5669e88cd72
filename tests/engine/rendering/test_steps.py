"""What --wait-for, --scroll and --click make of a page. One browser serves all, and a page has several lists."""

import re
import subprocess
from contextlib import closing

import pytest
import turbohtml

from crawler.core.options import Options
from crawler.net import relay as relay_module
from crawler.net.browser import Browser
from crawler.net.page_clock import PageClock
from crawler.net.relay import BrowserResponse, Relay
from tests.engine.rendering.lists import (
    CLOCK,
    CONSENT,
    FOOTER,
    api,
    listing,
    names,
    virtualised,
    with_button,
    with_sentinel,
)
from tests.features.scrape.test_relay import send
from tests.support.site import Reply, Site


@pytest.fixture(scope="module")
def site():
    with closing(Site({"*": api, "/track": Reply(status=403)})) as site:
        yield site


@pytest.fixture(scope="module")
def browser():
    with closing(Browser()) as browser:
        yield browser


@pytest.fixture(scope="module")
def render(site, browser):
    def render(*parts, **given):
        options = Options(**given)
        relay = Relay(site.url, options, None, "127.0.0.1", browser.scripts, "", trusted=True, send=send)
        page = BrowserResponse(200, {"content-type": "text/html"}, listing(*parts).encode())
        rendered = browser.render(site.url, page, relay, options)
        assert (rendered.fault, rendered.leads_to) == (None, None)
        return turbohtml.parse(rendered.dom), relay.troubles.describe(is_thin=False)

    return render


def rows(document, name):
    found = [row.text for row in document.select(f"#{name} b")]
    assert [link.attr("href") for link in document.select(f"#{name} a")] == [f"/item/{row}" for row in found]
    return found


def test_buttons_are_clicked_until_their_lists_end(render, site, monkeypatch):
    monkeypatch.setattr(relay_module, "_MOST_REQUESTS", 5)
    site.routes["/api/flaky?page=1&last=2"] = lambda hit: Reply(status=500) if hit.nth == 1 else api(hit)
    leaving = """<a class=more href=/next>Next</a>
        <form action=/search><input name=from value=4><button class=more>More</button></form>"""

    document, error = render(
        with_button("tracked", 4, before="fetch('/track');"),
        with_button("flaky", 2),
        with_button("replaced", 2, add="list.innerHTML = html;", then="button.hidden = !more;"),
        with_button("slow", 1, before="button.disabled = true; await pause(600);", then="button.disabled = !more;"),
        with_button("swapped", 2, before="button.remove();", then="if (more) list.after(button.cloneNode(true));"),
        (leaving, ""),
        CLOCK,
        CONSENT,
        click=".more",
    )

    for name, loads in {"tracked": 4, "flaky": 2, "replaced": 2, "slow": 1, "swapped": 2}.items():
        assert rows(document, name) == names(name, loads)
    assert error is None
    assert len(document.select("#clock i")) == 1
    assert {link.attr("href") for link in document.select("body > a")} == {
        f"{site.url}next",
        f"{site.url}search?from=4",
    }
    assert not {"/next", "/search?from=4"} & set(site.paths)


def test_boxes_and_the_window_are_scrolled_until_their_lists_end(render):
    document, error = render(
        virtualised("virtual", 12),
        with_sentinel("boxed", 2, "height: 300px; overflow: auto"),
        with_sentinel("outer", 2),
        FOOTER,
        CONSENT,
        scroll=True,
    )

    for name, loads in {"virtual": 2, "boxed": 2, "outer": 2}.items():
        assert rows(document, name) == names(name, loads)
    assert error is None


def test_an_endless_list_is_cut_and_says_so(render):
    late = ("", "setTimeout(() => { endlessMore.className = 'late'; }, 700);")

    document, error = render(with_button("endless", 1000), late, wait_for=".late", click=".late", max_loads=2)

    assert rows(document, "endless") == names("endless", 2)
    assert error == "its list was cut short, as it goes on beyond --max-loads; a higher --max-loads loads more"


def test_what_playwright_disables_stays_disabled(render, browser):
    render()

    command = subprocess.check_output(["ps", "-ww", "-o", "args=", "-p", str(browser._pid)], text=True)
    playwrights, ours = (set(names.split(",")) for names in re.findall(r"--disable-features=(\S+)", command))
    assert playwrights - ours == set(), "Add these to crawler/net/browser_flags.py."


def test_each_load_may_wait_as_long_for_its_turn(monkeypatch):
    now = [0]
    monkeypatch.setattr("crawler.net.page_clock.time", type("Time", (), {"monotonic": lambda: now[0]}))
    clock = PageClock()

    for _ in range(2):
        clock.forgive()
        with clock.stopped(most_lost=10):
            now[0] += 12

    assert (clock.lost, clock.lost_lately, clock.now()) == (20, 10, 4)
