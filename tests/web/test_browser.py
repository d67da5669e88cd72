"""An operator and a visitor in Chromium, on a phone's screen."""

from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.deployment import Deployment
from tests.support.site import Reply, page, tree
from tests.web.screens import inspect, press
from tests.web.support import BEARER, KEY, launch, printed_link

NAME = "my docs?#%41"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with closing(Deployment(tmp_path_factory.mktemp("server"), CRAWLER_API_KEY=KEY)) as deployment:
        yield launch(deployment, "--allow-private")[1]


def test_the_printed_link_signs_in_and_its_token_goes_no_further(laptop, tab):
    process, url = launch(laptop)
    link = printed_link(process)
    token = link.partition("?token=")[2]
    requests = []
    tab.on("request", lambda request: requests.append(request))

    tab.goto(link)

    expect(tab).to_have_url(f"{url}/dashboard")
    expect(tab.get_by_role("button", name="Sign out")).to_be_visible()
    assert [each.url for each in requests if token in each.url + str(each.all_headers())] == [link]
    tab.go_back()
    assert token not in tab.url

    tab.goto(f"{url}/sign-in?token=from-an-earlier-start")
    expect(tab.get_by_role("alert")).to_contain_text("not the one that this server printed")


def test_from_signing_in_to_a_search_box_on_one_s_own_site(url, tab, serve):
    long = "/" + "long" * 40
    routes = tree(8, fan=7) | {"/p/2": page("/gone", long, "/sick", text="Quince jam", head="<title>Preserves</title>")}
    routes |= {long: page(text="Quince " + "w" * 200), "/sick": Reply("x", headers={"Content-Length": 10**8})}
    site, complaints = serve(routes), []
    tab.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.on("request", lambda request: request.url.startswith(f"{url}/") or complaints.append(request.url))

    tab.goto(f"{url}/dashboard")
    inspect(tab, "sign-in")
    tab.get_by_label("API key").fill(KEY)
    press(tab, "Sign in")
    tab.get_by_label("URLs to start from").fill(site.url)
    tab.get_by_text("Options", exact=True).click()
    tab.get_by_label("Name").fill(NAME)
    inspect(tab, "start")
    press(tab, "Start crawl")

    tab.evaluate("window.isSamePage = true")
    expect(tab.locator("h1 .state")).to_have_text("complete")
    expect(tab.get_by_role("img", name="Pages done or failed over the run: 11 at the last")).to_be_visible()
    expect(tab.get_by_role("link", name="Search 9 pages")).to_be_visible()
    assert (tab.evaluate("window.isSamePage"), tab.locator("polyline").count()) == (True, 3)
    inspect(tab, "complete")
    press(tab, "Make public")

    press(tab, "Browse all URLs", "link")
    inspect(tab, "urls")
    tab.get_by_label("HTTP status").fill("404")
    press(tab, "Filter")
    expect(tab.locator("tbody th a")).to_have_text([f"{site.origin}/gone"])
    press(tab, f"{site.origin}/gone", "link")
    expect(tab.locator("dd ol a")).to_contain_text([site.url, f"{site.origin}/p/2"])
    tab.get_by_label("A URL to explain").fill(site.origin + long)
    press(tab, "Ask why")
    inspect(tab, "why")
    for link in ("API", "Dashboard"):
        press(tab, link, "link")
        inspect(tab, link.lower())

    press(tab, "Search", "link")
    inspect(tab, "home")
    press(tab, NAME, "link")
    tab.get_by_text("Put this search box").click()
    inspect(tab, "embed")
    box = tab.locator("#embed pre").last.inner_text()
    tab.get_by_role("combobox", name="Search").fill("quince")
    expect(tab.locator(".results mark")).to_have_text(["Quince"] * 2)
    inspect(tab, "results")
    assert complaints == []

    # Another port is another origin but the same site, so the browser does send the operator's cookie.
    action = tab.url.partition("?")[0].replace("/search/", "/dashboard/") + "/unpublish"
    html = f'{box}<form method="post" action="{action}"><button>Win</button></form>'
    other = serve({"/": Reply(html, headers={"Content-Type": "text/html; charset=windows-1252"})})
    tab.goto(other.url)
    tab.evaluate("(to) => fetch(to, {method: 'POST', mode: 'no-cors', credentials: 'include'})", action)
    press(tab, "Win")
    expect(tab.get_by_role("alert")).to_have_text("Another site's page may not make this request.")
    inspect(tab, "refused")
    assert httpx.get(f"{url}/api/crawls", headers=BEARER).json()["items"][0]["index"]["public"] is True

    tab.goto(url)
    press(tab, "Sign out")
    tab.goto(other.url)
    tab.get_by_role("searchbox").fill("jám")
    press(tab, "Search")
    expect(tab.locator(".results h2")).to_contain_text(["Preserves"])
    expect(tab.get_by_role("combobox", name="Search")).to_have_value("jám")
    expect(tab.get_by_role("link", name="Dashboard")).to_have_count(0)
