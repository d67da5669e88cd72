"""Publish a crawl's search, and put its box on another site."""

from playwright.sync_api import expect

from tests.support.site import Reply
from tests.web.journey.screens import inspect, press
from tests.web.journey.shop import NAME


def publish(tab):
    """Gives the HTML of its search box."""
    press(tab, "Make public")
    press(tab, "API", "link")
    inspect(tab, "api")
    press(tab, "Search", "link")
    inspect(tab, "home")
    press(tab, NAME, "link")
    tab.get_by_text("Put this search box").click()
    inspect(tab, "embed")
    box = tab.locator("#embed pre").last.inner_text()
    tab.get_by_role("combobox", name="Search").fill("quince")
    expect(tab.locator(".results mark")).to_have_text(["Quince"] * 2, ignore_case=True)
    inspect(tab, "results")
    return box


def use_the_box_on_another_site(tab, serve, box):
    """Another port is another origin but the same site, so the browser does send the operator's cookie."""
    action = tab.url.partition("?")[0].replace("/search/", "/dashboard/") + "/unpublish"
    html = f'{box}<form method="post" action="{action}"><button>Win</button></form>'
    other = serve({"/": Reply(html, headers={"Content-Type": "text/html; charset=windows-1252"})})
    visitor = tab.context.new_page()
    visitor.goto(other.url)
    visitor.evaluate("(to) => fetch(to, {method: 'POST', mode: 'no-cors', credentials: 'include'})", action)
    press(visitor, "Win")
    expect(visitor.get_by_role("alert")).to_have_text("Another site's page may not make this request.")
    inspect(visitor, "refused")

    press(tab, "Sign out")
    visitor.goto(other.url)
    visitor.get_by_role("searchbox").fill("jám")
    press(visitor, "Search")
    expect(visitor.locator(".results h2")).to_contain_text(["Jar 1"])  # So it is still public.
    expect(visitor.get_by_role("combobox", name="Search")).to_have_value("jám")
    expect(visitor.get_by_role("link", name="Dashboard")).to_have_count(0)
    visitor.close()
