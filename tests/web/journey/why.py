"""Go from a crawl's figures to its URLs, ask why, and press a remedy."""

from playwright.sync_api import expect

from tests.web.journey.screens import go_to, inspect, press


def page_through_the_list(tab, site):
    press(tab, "104 skipped", "link")
    first = tab.locator("tbody th a").first
    expect(tab.locator("#total")).to_have_text("1 to 100 of 104 URLs.")
    press(tab, "Next", "link")
    expect(first).to_have_text(f"{site.origin}/100.zip")
    inspect(tab, "urls")
    press(tab, "Previous", "link")
    expect(first).to_have_text(f"{site.origin}/000.zip")


def find_a_broken_page(tab, site):
    tab.get_by_label("State").select_option("")
    tab.get_by_label("URL contains").fill("CAFÉ")
    press(tab, "Filter")
    press(tab, f"{site.origin}/café", "link")
    expect(tab.locator("#answers")).to_contain_text(f"The page {site.url} links to it.")
    inspect(tab, "why-404")


def ask_about_a_loop(tab, site):
    tab.get_by_label("URL or path").fill("loop")
    press(tab, "Ask why")
    expect(tab.locator("#redirects-1 a")).to_have_text([site.origin + path for path in ("/loop", "/round", "/loop")])
    expect(tab.locator(".remedy")).to_have_count(0)
    inspect(tab, "why-loop")


def stop_excluding_a_page(tab, site):
    go_to(tab, "Overview")
    tab.get_by_label("What became of one?").fill("/draft")
    press(tab, "Ask why")
    expect(tab.locator(".remedy")).to_contain_text("This begins run 3")
    inspect(tab, "why-excluded")
    press(tab, "Stop excluding it")
    expect(tab.locator("#answers .complete")).to_be_visible()
    expect(tab.locator("#answers")).to_contain_text("it answered HTTP 200")
    assert "/secret" not in site.paths
