"""An operator goes from a crawl's figures to its URLs, asks why, and presses the remedies."""

from playwright.sync_api import expect

from tests.support.site import Reply, page, redirect, words
from tests.web.screens import inspect, press

LEAVES = [f"/{number:03}.zip" for number in range(110)]


def test_from_the_list_of_urls_to_remedies_that_work(dashboard, tab, serve):
    site = serve(
        {
            "/": page("/caf%C3%A9", "/loop", "/draft", "/secret", *LEAVES, text="home"),
            "/caf%C3%A9": lambda hit: Reply(status=404) if hit.nth <= 2 else page(text="Coffee"),
            "/loop": redirect("/round"),
            "/round": redirect("/loop"),
            "/draft": page(text=words("draft")),
            "*": lambda hit: page(text=words(hit.path)),
        }
    )
    start = {"url": site.url, "name": "shop", "rate": 0, "index": False, "exclude": ["draft", "secret"], "max_pages": 4}
    assert tab.request.post(f"{dashboard.url}/api/crawls", data=start, headers={"Origin": dashboard.url}).ok
    tab.goto(f"{dashboard.url}/dashboard/shop")
    expect(tab.locator("h1 .state")).to_have_text("complete")

    page_through_the_list(tab, dashboard, site)
    find_a_broken_page(tab, site)
    ask_about_a_loop(tab, site)
    stop_excluding_a_page(tab, site)
    ask_again_for_a_mended_page(tab, site)


def ask(tab, typed):
    tab.get_by_label("A URL to explain").fill(typed)
    press(tab, "Ask why")


def page_through_the_list(tab, dashboard, site):
    tab.goto(f"{dashboard.url}/dashboard/shop/urls?state=skipped")
    first = tab.locator("tbody th a").first
    expect(tab.locator("#total")).to_have_text("1 to 100 of 112 URLs.")
    press(tab, "Next", "link")
    expect(first).to_have_text(f"{site.origin}/100.zip")
    inspect(tab, "urls-last")
    press(tab, "Previous", "link")
    expect(first).to_have_text(f"{site.origin}/000.zip")


def find_a_broken_page(tab, site):
    tab.get_by_label("State").select_option("")
    tab.get_by_label("URL contains").fill("CAFÉ")
    tab.get_by_label("HTTP status").fill("40")
    press(tab, "Filter")
    inspect(tab, "urls-fault")
    tab.get_by_label("HTTP status").fill("4xx,5xx")
    press(tab, "Filter")
    press(tab, f"{site.origin}/café", "link")
    expect(tab.locator("#answers")).to_contain_text(f"The page {site.url} links to it.")
    inspect(tab, "why-404")


def ask_about_a_loop(tab, site):
    ask(tab, "")
    expect(tab.locator("#url-fault")).to_contain_text("Give a URL")
    inspect(tab, "why-fault")
    ask(tab, "loop")
    expect(tab.locator("#redirects-1 a")).to_have_text([site.origin + path for path in ("/loop", "/round", "/loop")])
    expect(tab.locator(".remedy")).to_have_count(0)
    inspect(tab, "why-loop")


def stop_excluding_a_page(tab, site):
    ask(tab, "/draft")
    expect(tab.locator(".remedy")).to_contain_text("This begins run 2")
    inspect(tab, "why-excluded")
    tab.get_by_label("Most pages").fill("50")
    press(tab, "Stop excluding it and raise the budget")
    expect(tab.locator("#answers .complete")).to_be_visible()
    expect(tab.locator("#answers")).to_contain_text("it answered HTTP 200")
    expect(tab.get_by_role("link", name="The stored page")).to_be_visible()
    assert "/secret" not in site.paths


def ask_again_for_a_mended_page(tab, site):
    site.hits.clear()
    ask(tab, "café")
    expect(tab.locator(".remedy")).to_contain_text("This opens run 2 again")
    press(tab, "Ask for it again")
    expect(tab.locator("#answers")).to_contain_text("it answered HTTP 200")
    assert site.paths == ["/caf%C3%A9"]
