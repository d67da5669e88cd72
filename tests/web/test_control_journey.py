"""An operator starts, limits, edits and deletes a crawl in Chromium, on one machine and on the cluster."""

import re

from playwright.sync_api import expect

from tests.support.site import Gate, page, words
from tests.web.screens import inspect, press
from tests.web.support import KEY, launch

NAME = "my shop?#%41"


def test_a_crawl_is_run_from_the_dashboard_alone(dashboard, tab, serve):
    paths = ["/gone", *(f"/p/{number}" for number in range(1, 9))]
    routes = {"/": page(*paths)} | {path: page(text=words(path)) for path in paths[1:]}
    gate = Gate(routes, "/")
    site = serve(routes)

    mend_the_start_form(tab, site)
    pause_and_think_better_of_cancelling(tab, gate)
    run_into_the_cap(tab, site)
    edit_the_options(tab, site)
    raise_the_cap(tab, site)
    start_it_twice(tab, site)
    add_and_drop_a_seed(tab, site)
    outlive_the_server_and_the_session(dashboard, tab)
    stop_the_schedule_and_delete(tab)


def state(tab):
    return tab.locator("h1 .state")


def mend_the_start_form(tab, site):
    tab.get_by_label("URLs to start from").fill(site.url)
    tab.get_by_text("Options", exact=True).click()
    tab.get_by_label("Name").fill(NAME)
    tab.get_by_label("Skip URLs that match").fill("(")
    tab.get_by_label("Most pages").fill("few")
    tab.get_by_label("Requests a second").fill("0")
    tab.get_by_label("Check files").check()
    press(tab, "Start crawl")

    expect(tab.get_by_label("Skip URLs that match")).to_have_accessible_description(re.compile("^Skip URLs that match"))
    expect(tab.get_by_label("Most pages")).to_have_accessible_description(re.compile("^Most pages: "))
    inspect(tab, "start-refused")
    tab.get_by_label("Skip URLs that match").fill("")
    tab.get_by_label("Most pages").fill("3")
    press(tab, "Start crawl")
    expect(tab.locator("#options")).to_contain_text("Check files")


def pause_and_think_better_of_cancelling(tab, gate):
    gate.wait()
    tab.reload()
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
    expect(tab.locator("#budget")).to_contain_text("Resume can fetch nothing until you raise that")
    inspect(tab, "limited")
    press(tab, "Resume")
    expect(tab.locator(".fault")).to_have_text("Most pages: the run has used 3, so it needs more to fetch anything.")
    inspect(tab, "budgets")
    press(tab, NAME, "link")
    assert len(site.paths) == 3


def edit_the_options(tab, site):
    unfetched = sorted({f"/p/{number}" for number in range(1, 9)} - set(site.paths))
    press(tab, "Options", "link")
    tab.get_by_label("Skip URLs that match").fill("\n".join(unfetched[:2]))
    tab.get_by_label("Check files").uncheck()
    tab.get_by_text("Freshness").click()
    tab.get_by_label("Time of day").fill("02:00")
    press(tab, "Save")
    expect(tab.locator(".fault")).to_contain_text("Time of day: it needs “Crawl again every”")
    inspect(tab, "options")
    tab.get_by_label("Time of day").fill("")
    tab.get_by_label("Crawl again every").fill("weekly")
    press(tab, "Save")
    expect(tab.locator("#options dt")).to_have_text(
        ["Skip URLs that match", "Most pages", "Requests a second", "Crawl again every"]
    )
    expect(state(tab)).to_have_text("limited")


def raise_the_cap(tab, site):
    tab.get_by_label("Most pages").fill("20")
    press(tab, "Resume")
    expect(state(tab)).to_have_text("complete")
    assert len(site.paths) == 8
    expect(tab.locator(".tiles a")).to_have_text(
        ["8 done", "1 of them with an HTTP error", "0 failed", "0 queued", "2 skipped"]
    )
    inspect(tab, "with-errors")
    press(tab, "1 of them with an HTTP error", "link")
    expect(tab.locator("tbody th a")).to_have_text([f"{site.origin}/gone"])


def start_it_twice(tab, site):
    press(tab, "Dashboard", "link")
    expect(tab.locator("td.bad")).to_have_text("1")
    inspect(tab, "overview")
    tab.get_by_label("URLs to start from").fill(site.url)
    tab.get_by_text("Options", exact=True).click()
    tab.get_by_label("Name").fill(NAME)
    press(tab, "Start crawl")
    expect(tab.locator("dl")).to_contain_text("20 → No limit")
    inspect(tab, "name-taken")
    press(tab, NAME, "link")
    expect(tab.locator("#progress")).to_contain_text("Run 1")


def add_and_drop_a_seed(tab, site):
    press(tab, "Seeds", "link")
    tab.get_by_label("URLs").fill(f"{site.origin}/spare")
    press(tab, "Add them")
    tab.get_by_role("checkbox", name="/spare").check()
    inspect(tab, "seeds")
    press(tab, "Drop the ticked seeds")
    inspect(tab, "drop-seeds")
    press(tab, "Drop it")
    expect(tab.locator(".lines label")).to_have_text([site.url])
    press(tab, NAME, "link")


def outlive_the_server_and_the_session(dashboard, tab):
    crawl_page = tab.url
    dashboard.process.kill_all()
    expect(tab.locator("#stale")).to_contain_text("The server does not answer. This page is out of date")
    inspect(tab, "stale")

    launch(dashboard.deployment, "--allow-private", "--port", dashboard.url.rpartition(":")[2], CRAWLER_API_KEY=KEY)
    tab.get_by_label("API key").fill(KEY)  # The new key has ended the session, and the page has noticed.
    press(tab, "Sign in")
    assert tab.url == crawl_page


def stop_the_schedule_and_delete(tab):
    press(tab, "Stop the schedule")
    expect(tab.locator("#progress")).not_to_contain_text("The next run")
    onlooker = tab.context.browser.new_context(storage_state=tab.context.storage_state()).new_page()
    onlooker.goto(tab.url)

    press(tab, "Delete", "link")
    inspect(tab, "delete")
    press(tab, "Delete the crawl")
    expect(tab.locator("#crawls")).to_contain_text("There are no crawls yet")
    expect(onlooker.get_by_role("alert")).to_have_text(f"There is no crawl named {NAME!r}.")
    inspect(onlooker, "deleted")
