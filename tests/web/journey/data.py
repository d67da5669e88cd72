"""Read a crawl's audit, changes and pages, export it, and keep a watch."""

import csv
from zipfile import ZipFile

from playwright.sync_api import expect

from tests.web.journey.screens import download, go_to, inspect, press
from tests.web.journey.shop import LOADS, product

_FILE_NAME = "café shop-#%41"


def read_the_audit(tab):
    """It ends at the option that the audit asks for."""
    go_to(tab, "Audit")
    inspect(tab, "audit")
    saved = download(tab, "Download this page", "link")
    assert (saved.suggested_filename, "/café" in saved.path().read_text()) == (f"{_FILE_NAME}-audit.html", True)
    with tab.expect_navigation():
        tab.get_by_role("link", name="“Check files”").first.click()


def read_the_changes(tab, site):
    press(tab, "3 changed", "link")
    expect(tab.locator(".chips a")).to_have_text(["all 5", "changed 3", "added 1", "removed 1"])
    expect(tab.locator("article")).to_have_count(3)
    expect(tab.locator("article").first).to_contain_text("The same edit on 7 pages")
    expect(tab.locator("ins strong")).to_have_text(["Mondays", "12"])
    tab.get_by_text("2 runs").click()
    inspect(tab, "changes")
    with tab.expect_navigation():
        tab.locator("h2").get_by_role("link", name=f"{site.origin}/p/1").click()


def open_the_stored_page(tab, site):
    asked_before = len(site.hits)
    expect(tab.locator(".prose")).to_contain_text("costs 12 coins")
    inspect(tab, "page-text")
    press(tab, "Stored body", "link")
    expect(tab.locator("pre").last).to_contain_text(LOADS)
    inspect(tab, "page-body")
    assert download(tab, "Download 1.html.txt", "link").path().read_text() == site.routes["/p/1"]
    assert len(site.hits) == asked_before


def export(tab, site):
    go_to(tab, "Export")
    tab.get_by_role("radio", name="Markdown").check()
    with ZipFile(download(tab, "Download").path()) as archive:
        assert len([name for name in archive.namelist() if name.endswith(".md")]) == 11

    tab.get_by_role("radio", name="CSV").check()
    tab.get_by_label("HTTP status").fill("gone")
    tab.get_by_text("Options of some formats").click()
    tab.get_by_label("Only these fields").fill("url, status")
    press(tab, "Download")
    expect(tab.locator("#status-fault")).to_contain_text("HTTP status: 'gone' is not")
    inspect(tab, "export")

    tab.get_by_label("HTTP status").fill("410")
    table = download(tab, "Download")
    assert table.suggested_filename == f"{_FILE_NAME}.csv"
    assert list(csv.reader(table.path().read_text().splitlines())) == [["url", "status"], [f"{site.origin}/p/2", "410"]]


def add_a_watch(tab, watched):
    press(tab, "Watches", "link")
    tab.get_by_label("URL to watch").fill(watched.url)
    tab.get_by_text("Options").click()
    tab.get_by_label("Name").fill("jam / price")
    tab.get_by_label("Only this part").fill(".price")
    tab.get_by_label("Longest interval").fill("0.5s")
    inspect(tab, "add-watch")
    press(tab, "Add watch")
    expect(tab.locator("article .state")).to_have_text("working")


def read_and_remove_the_watch(tab, watched):
    press(tab, "Pause polling")
    expect(tab.locator("article .state")).to_have_text("paused")
    watched.routes["/"] = product("/p/1", price=15)
    press(tab, "Resume polling")
    expect(tab.locator("article")).to_contain_text("1 change in")
    inspect(tab, "watches")
    press(tab, "jam / price", "link")
    expect(tab.locator(".diff > div")).to_have_text(["−Removed: 10", "+Added: 15"])
    inspect(tab, "watch-changes")

    tab.go_back()
    press(tab, "Remove jam / price", "link")
    inspect(tab, "watch-removal")
    press(tab, "Remove watch")
    expect(tab.get_by_text("There are no watches")).to_be_visible()
