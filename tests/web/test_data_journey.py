"""An operator in Chromium reads a crawl's changes and pages, exports it, and keeps watches."""

import csv
from zipfile import ZipFile

from playwright.sync_api import expect

from tests.support.site import Reply, page, tree, words
from tests.web.screens import inspect, press

NAME = "café & co"
LOADS = "<img src=/pixel.png><script src=/spy.js></script>"


def shop(notice, price):
    pages = {path: f"{html}<p>{notice}</p>" for path, html in tree(12, fan=11).items()}
    pages["/p/1"] += f"<p>A jar of quince jam costs {price} coins today.</p><b class=price>{price}</b>{LOADS}"
    return pages


def crawl_twice(deployment, site):
    options = ("--name", NAME, "--no-index", "--field", "price=.price")
    deployment.crawl(site.url, *options)
    site.routes |= shop("The shop is closed on Mondays", 12)
    site.routes["/p/2"] = Reply("Gone", 410)
    site.routes["/p/3"] += page("/new")
    site.routes["/new"] = page(text=words("new"), head="<title>Novelties</title>")
    deployment.crawl(*options, "--force")


def read_the_changes(tab, root, site):
    tab.goto(f"{root}/changes")
    expect(tab.locator(".chips a")).to_have_text(["all 5", "site-wide 1", "changed 2", "added 1", "removed 1"])
    expect(tab.locator("article").first).to_contain_text("The same edit on 11 pages")
    expect(tab.locator("ins strong")).to_have_text(["Mondays", "12"])
    tab.get_by_text("2 runs").click()
    inspect(tab, "changes")

    tab.get_by_label("To run").fill("7")
    press(tab, "Compare")
    expect(tab.get_by_label("To run")).to_have_accessible_description("“To run” should be a run from 1 to 2.")
    press(tab, "Run 2", "link")
    press(tab, "changed 2", "link")
    press(tab, f"{site.origin}/p/1", "link")


def open_the_stored_page(tab, site):
    asked_before = len(site.hits)
    expect(tab.locator(".prose")).to_contain_text("costs 12 coins")
    inspect(tab, "page-text")
    press(tab, "Fields and data", "link")
    expect(tab.locator("dl").last).to_have_text("price12")
    press(tab, "Links (1)", "link")
    inspect(tab, "page-links")
    press(tab, "Stored body", "link")
    expect(tab.locator("pre").last).to_contain_text(LOADS)
    inspect(tab, "page-body")
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download 1.html.txt").click()
    assert download.value.path().read_text() == site.routes["/p/1"]
    assert len(site.hits) == asked_before


def download(tab):
    with tab.expect_download() as started:
        tab.get_by_role("button", name="Download").click()
    return started.value


def export(tab, root, site):
    tab.goto(f"{root}/export")
    inspect(tab, "export")
    tab.get_by_label("HTTP status").fill("gone")
    tab.get_by_text("Options of some formats").click()
    tab.get_by_label("Only these fields").fill("url, status")
    press(tab, "Download")
    expect(tab.locator("#status-fault")).to_contain_text("Bad “HTTP status”")
    inspect(tab, "export-fault")

    tab.get_by_label("HTTP status").fill("4xx")
    table = download(tab)
    assert table.suggested_filename == f"{NAME}.csv"
    assert list(csv.reader(table.path().read_text().splitlines())) == [["url", "status"], [f"{site.origin}/p/2", "410"]]

    tab.goto(f"{root}/export")
    tab.get_by_role("radio", name="Markdown").check()
    with ZipFile(download(tab).path()) as archive:
        assert len([name for name in archive.namelist() if name.endswith(".md")]) == 12


def add_a_watch(tab, site):
    press(tab, "Watches", "link")
    tab.get_by_label("URL to watch").fill(f"{site.origin}/p/1")
    tab.get_by_text("Options").click()
    tab.get_by_label("Name").fill("jam / price")
    tab.get_by_label("Only this part").fill(".price[")
    tab.get_by_label("Longest interval").fill("0.5s")
    press(tab, "Add watch")
    expect(tab.locator("#selector-fault")).to_contain_text("Bad “Only this part”")
    inspect(tab, "watch-fault")
    tab.get_by_label("Only this part").fill(".price")
    press(tab, "Add watch")
    expect(tab.locator("article .state")).to_have_text("working")


def read_and_remove_the_watch(tab, site):
    press(tab, "Pause polling")
    expect(tab.locator("article .state")).to_have_text("paused")
    site.routes |= shop("", 15)
    press(tab, "Resume polling")
    expect(tab.locator("article")).to_contain_text("1 change in")
    inspect(tab, "watches")
    press(tab, "jam / price", "link")
    expect(tab.locator(".diff > div")).to_have_text(["−Removed: 12", "+Added: 15"])
    inspect(tab, "watch-changes")

    tab.go_back()
    press(tab, "Remove jam / price", "link")
    inspect(tab, "watch-removal")
    press(tab, "Remove watch")
    expect(tab.get_by_text("There are no watches")).to_be_visible()


def test_changes_stored_pages_exports_and_watches(dashboard, tab, serve):
    site = serve(shop("The shop is closed on Sundays", 10))
    watched = serve(shop("", 12))
    complaints = []
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.on("request", lambda request: request.url.startswith(dashboard.url) or complaints.append(request.url))

    add_a_watch(tab, watched)
    crawl_twice(dashboard.deployment, site)
    root = f"{dashboard.url}/dashboard/{NAME}"
    read_the_changes(tab, root, site)
    open_the_stored_page(tab, site)
    export(tab, root, site)
    press(tab, "Watches", "link")
    read_and_remove_the_watch(tab, watched)
    assert complaints == []
