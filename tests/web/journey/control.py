"""Start, limit, edit and delete a crawl."""

import re

from playwright.sync_api import expect

from tests.web.journey.screens import go_to, inspect, press
from tests.web.journey.shop import NAME
from tests.web.support import KEY


def state(tab):
    return tab.locator("h1 .state")


def fill_the_start_form(tab, site):
    tab.get_by_label("URLs to start from").fill(site.url)
    tab.get_by_text("Options", exact=True).click()
    tab.get_by_label("Name").fill(NAME)


def start(tab, site):
    fill_the_start_form(tab, site)
    tab.get_by_label("Skip URLs that match").fill("(")
    tab.get_by_label("Most pages").fill("few")
    tab.get_by_label("Requests a second").fill("0")
    tab.get_by_label("Check outside links").check()
    press(tab, "Start crawl")

    expect(tab.get_by_label("Skip URLs that match")).to_have_accessible_description(re.compile("^Skip URLs that match"))
    expect(tab.get_by_label("Most pages")).to_have_accessible_description(re.compile("^Most pages: "))
    inspect(tab, "start-refused")
    tab.get_by_label("Skip URLs that match").fill("draft\nsecret")
    tab.get_by_label("Most pages").fill("3")
    press(tab, "Start crawl")
    expect(tab.locator("#options")).to_contain_text("Check outside links")


def pause_and_think_better_of_cancelling(tab, gate):
    gate.wait()
    expect(tab.locator(".tiles")).to_contain_text("1 under way")
    inspect(tab, "running")
    press(tab, "Pause")
    press(tab, "Cancel run", "link")
    inspect(tab, "cancel")
    press(tab, "Keep it", "link")
    expect(state(tab)).to_have_text("paused")
    press(tab, "Resume")
    gate.open()


def run_into_the_cap(tab, site):
    expect(state(tab)).to_have_text("limited")
    inspect(tab, "limited")
    press(tab, "Resume")
    expect(tab.locator(".fault")).to_have_text("Most pages: the run has used 3, so it needs more to fetch anything.")
    inspect(tab, "budgets")
    assert len(set(site.paths)) == 3


def raise_the_cap_and_retry(tab, site):
    tab.get_by_label("Most pages").fill("30")
    press(tab, "Resume")
    expect(state(tab)).to_have_text("complete")
    tiles = ["12 done", "1 of them with an HTTP error", "2 failed", "0 queued", "104 skipped"]
    expect(tab.locator(".tiles a")).to_have_text(tiles)
    expect(tab.get_by_role("img", name="Pages done or failed over the run: 14 at the last")).to_be_visible()
    inspect(tab, "complete")

    site.routes["/sick"] = "<p>Well again"
    press(tab, "Retry failed")
    expect(tab.locator(".tiles")).to_contain_text("13 done")
    expect(state(tab)).to_have_text("complete")


def edit_the_options(tab):
    """It begins at the field that the audit has led to."""
    expect(tab.get_by_label("Check files")).to_be_in_viewport()
    tab.get_by_label("Check outside links").uncheck()
    tab.get_by_text("Freshness").click()
    tab.get_by_label("Time of day").fill("02:00")
    press(tab, "Save")
    expect(tab.locator(".fault")).to_contain_text("Time of day: it needs “Crawl again every”")
    inspect(tab, "options")
    tab.get_by_label("Time of day").fill("")
    tab.get_by_label("Crawl again every").fill("weekly")
    press(tab, "Save")
    labels = ["Skip URLs that match", "Most pages", "Requests a second", "Crawl again every"]
    expect(tab.locator("#options dt")).to_have_text(labels)


def crawl_again(tab):
    press(tab, "Crawl again")
    expect(tab.locator("#progress")).to_contain_text("Run 2")
    expect(state(tab)).to_have_text("complete")
    expect(tab.locator("#progress")).to_contain_text("Most pages: 30.")
    inspect(tab, "second-run")


def start_it_twice(tab, site):
    press(tab, "Dashboard", "link")
    inspect(tab, "overview")
    fill_the_start_form(tab, site)
    press(tab, "Start crawl")
    expect(tab.locator("dl").first).to_contain_text("30 → No limit")
    inspect(tab, "name-taken")
    press(tab, NAME, "link")


def add_and_drop_a_seed(tab, site):
    go_to(tab, "Seeds")
    tab.get_by_label("URLs", exact=True).fill(f"{site.origin}/spare")
    press(tab, "Add them")
    tab.get_by_role("checkbox", name="/spare").check()
    inspect(tab, "seeds")
    press(tab, "Drop the ticked seeds")
    inspect(tab, "drop-seeds")
    press(tab, "Drop it")
    expect(tab.locator(".lines label")).to_have_text([site.url])


def outlive_the_server_and_the_session(tab, server, start_another):
    go_to(tab, "Overview")
    crawl_page = tab.url
    server.kill_all()
    expect(tab.locator("#stale")).to_contain_text("The server does not answer. This page is out of date")
    inspect(tab, "stale")

    start_another()
    expect(tab.get_by_label("API key")).to_be_visible()  # The new key has ended the session, and the page has noticed.
    inspect(tab, "sign-in")
    tab.get_by_label("API key").fill(KEY)
    press(tab, "Sign in")
    assert tab.url == crawl_page


def stop_the_schedule_and_delete(tab):
    press(tab, "Stop the schedule")
    expect(tab.locator("#progress")).not_to_contain_text("The next run")
    onlooker = tab.context.new_page()
    onlooker.goto(tab.url)

    go_to(tab, "Delete")
    inspect(tab, "delete")
    press(tab, "Delete the crawl")
    expect(tab.locator("#crawls")).to_contain_text("There are no crawls yet")
    expect(onlooker.get_by_role("alert")).to_have_text(f"There is no crawl named {NAME!r}.")
    inspect(onlooker, "deleted")
