"""An operator in Chromium, on a phone's screen, does every job of the dashboard from an empty start."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import Chromium
from tests.support.site import Gate
from tests.web.journey import control, data, search, shop, why
from tests.web.journey.screens import press
from tests.web.support import KEY, launch, printed_link

# Live pages then renew themselves every 0.4 s, and not every 2 s.
_QUICK_TIMERS = "{ const set = setTimeout; setTimeout = (call, delay) => set(call, Math.min(delay, 400)); }"


@pytest.fixture(scope="module")
def browser():
    with Chromium().driven() as driven:
        yield driven


@pytest.fixture
def tab(browser):
    with closing(browser.new_context(viewport={"width": 360, "height": 740})) as context:
        context.set_default_timeout(90_000)
        context.add_init_script(_QUICK_TIMERS)
        yield context.new_page()


def sign_in_by_the_printed_link(tab, server, url):
    link = printed_link(server)
    token = link.partition("?token=")[2]
    requests = []
    tab.on("request", lambda request: requests.append(request))
    tab.goto(f"{url}/sign-in?token=from-an-earlier-start")
    expect(tab.get_by_role("alert")).to_contain_text("not the one that this server printed")

    tab.goto(link)
    expect(tab).to_have_url(f"{url}/dashboard")
    assert [each.url for each in requests if token in each.url + str(each.all_headers())] == [link]
    tab.go_back()
    assert token not in tab.url
    tab.go_forward()


@pytest.mark.timeout(600)
@pytest.mark.parametrize("where", ["laptop", "cluster"])
def test_the_dashboard_does_the_whole_job(request, where, tab, serve):
    deployment = request.getfixturevalue(where)
    if where == "cluster":
        deployment.worker("fetch,parse", wait=False)
    server, url = launch(deployment, "--allow-private")
    routes = shop.routes()
    gate = Gate(routes, "/")
    site = serve(routes)
    watched = serve({"/": shop.product("/p/1")})

    complaints = []
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.on("console", lambda message: "Content Security Policy" in message.text and complaints.append(message.text))
    tab.on("request", lambda request: request.url.startswith(f"{url}/") or complaints.append(request.url))

    sign_in_by_the_printed_link(tab, server, url)
    control.start(tab, site)
    control.pause_and_think_better_of_cancelling(tab, gate)
    control.run_into_the_cap(tab, site)
    control.raise_the_cap_and_retry(tab, site)

    why.page_through_the_list(tab, site)
    why.find_a_broken_page(tab, site)
    why.ask_about_a_loop(tab, site)
    data.read_the_audit(tab)
    control.edit_the_options(tab)

    shop.edit(site)
    control.crawl_again(tab)
    data.read_the_changes(tab, site)
    data.open_the_stored_page(tab, site)
    data.export(tab, site)
    why.stop_excluding_a_page(tab, site)
    data.add_a_watch(tab, watched)
    data.read_and_remove_the_watch(tab, watched)

    control.start_it_twice(tab, site)
    control.add_and_drop_a_seed(tab, site)
    port = url.rpartition(":")[2]
    control.outlive_the_server_and_the_session(
        tab, server, lambda: launch(deployment, "--allow-private", "--port", port, CRAWLER_API_KEY=KEY)
    )
    if where == "laptop":  # The search pages are the same on a cluster.
        crawl_page = tab.url
        search.use_the_box_on_another_site(tab, serve, search.publish(tab))
        tab.goto(crawl_page)
        tab.get_by_label("API key").fill(KEY)
        press(tab, "Sign in")
    control.stop_the_schedule_and_delete(tab)
    assert complaints == []
