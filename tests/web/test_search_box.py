"""Results as one types, in Chromium: the box on an owner's site, and the server's own search page."""

import re
from contextlib import closing
from itertools import count
from typing import NamedTuple

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import Chromium
from tests.support.deployment import Deployment, wait_until
from tests.support.site import Reply, Site, page, words
from tests.web.support import MARKUP, launch

HOSTILE_CSS = """<style>
  html { font-size: 3px; color-scheme: only light }
  body { transform: scale(1); height: 3000px }
  html > :not(body), dialog, input, a, mark { display: none !important; opacity: 0 !important }
  * { color: red !important; letter-spacing: 9px !important; text-transform: uppercase !important }
</style>"""
TOOLS = f"""<!doctype html><meta charset=utf-8><title>Tools</title><h1>Tools</h1><p>{words(20)}
  <h2 id=prune>🌳 prune(&lt;branch&gt;)</h2><p>Shortens it. Never prune in frost.
  <h2 id=care>Care</h2><p>Oil the secateurs."""
READABLE = {"Access-Control-Allow-Origin": "*"}
expect.set_options(timeout=30_000)


class Owner(NamedTuple):
    """A site, and the server that has its public crawl, `docs`."""

    site: Site
    server: str
    numbers: count

    def tag(self, attributes='data-name="docs"'):
        return f'<script src="{self.server}/search.js" {attributes} defer></script>'

    def host(self, html="", tag=None, **headers):
        """The URL of a new page of the site that has the box."""
        path = f"/host/{next(self.numbers)}"
        self.site.routes[path] = Reply(f"<!doctype html>{tag or self.tag()}<body>{html}", headers=headers)
        return self.site.origin + path

    def answer(self, query, **parameters):
        parameters = {"name": "docs", "q": query, "typing": True} | parameters
        return httpx.get(f"{self.server}/api/search", params=parameters, verify=False).json()


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    routes = {f"/{n}": page(text=f"Watering tomatoes. {words(n)}", head=f"<title>Bed {n}</title>") for n in range(12)}
    routes["/jam"] = page(text="🍐🍐 Quince jam from the café", head="<title>Preserves</title>")
    routes["/he"] = page(text="ריבת חבושים", head="<title>ריבה</title>")
    routes["/tools"] = Reply(TOOLS)
    routes["/"] = page(*routes, text="Welcome")
    with closing(Site(routes)) as site, closing(Deployment(tmp_path_factory.mktemp("box"))) as deployment:
        deployment.crawl(site.url, "--name", "docs", "--public", "--processes", 1)
        yield Owner(site, launch(deployment)[1], count())


@pytest.fixture(scope="module")
def browser():
    with Chromium().driven() as browser:
        yield browser


@pytest.fixture(scope="module")
def shared_tab(browser):
    """A new tab for each test would take most of their time."""
    return browser.new_page()


@pytest.fixture
def tab(shared_tab):
    errors = []
    shared_tab.on("pageerror", lambda error: errors.append(error))
    shared_tab.set_viewport_size({"width": 800, "height": 500})
    yield shared_tab
    shared_tab.unroute_all()
    assert errors == []


def field_of(tab):
    return tab.get_by_role("combobox", name="Search")


def open_box(tab, url, query):
    tab.goto(url)
    tab.keyboard.press("Control+k")
    tab.keyboard.insert_text(query)


def places_in(answer):
    return [place["section_url"] for each in answer["results"] for place in (each, *each["other_sections"])]


def links(locator):
    return locator.evaluate_all("(links) => links.map((link) => link.getAttribute('href'))")


def expect_active(tab, choice):
    expect(choice).to_have_attribute("aria-selected", "true")
    expect(tab.locator("[aria-selected=true]")).to_have_count(1)
    expect(field_of(tab)).to_have_attribute("aria-activedescendant", choice.get_attribute("id"))
    expect(field_of(tab)).to_be_focused()
    expect(choice).to_be_in_viewport()


class HeldSearch:
    """Types a query, and holds its request back."""

    def __init__(self, tab, query):
        self._tab = tab
        self._routes = []
        tab.route(f"**/*q={query}*", lambda route: self._routes.append(route))
        field_of(tab).fill(query)
        while not self._routes:
            tab.wait_for_timeout(10)

    def release(self):
        with self._tab.expect_event("requestfinished", lambda request: request == self._routes[0].request):
            for route in self._routes:
                route.continue_()
        self._tab.wait_for_timeout(100)  # For the page to do what it should not.


def test_the_keyboard_alone_opens_searches_chooses_and_closes(owner, tab):
    tab.goto(owner.host("<a href=/>Home</a><script>keys = []; onkeydown = (event) => keys.push(event.key)</script>"))
    tab.get_by_role("link").focus()
    tab.keyboard.press("Meta+k")
    field = field_of(tab)
    expect(field).to_have_attribute("aria-expanded", "false")

    tab.keyboard.type("tomatoes")
    tab.keyboard.press("Escape")
    expect(tab.get_by_role("dialog")).to_be_hidden()
    expect(tab.get_by_role("link", name="Home")).to_be_focused()
    assert tab.evaluate("keys") == ["Meta"]

    tab.keyboard.press("Control+k")
    expect(tab.get_by_role("status")).to_have_text("12 results")
    expect(tab.locator("dialog.waiting")).to_have_count(0)
    expect(field).to_have_attribute("aria-expanded", "true")
    options = tab.locator(f"[role=listbox]#{field.get_attribute('aria-controls')}").get_by_role("option")
    first_ten = places_in(owner.answer("tomatoes"))
    assert links(options) == [*first_ten, None]
    expect_active(tab, options.first)
    tab.keyboard.press("ArrowDown")
    expect_active(tab, options.nth(1))
    tab.keyboard.press("ArrowUp")
    tab.keyboard.press("ArrowUp")
    expect_active(tab, tab.get_by_role("option", name="Show more results"))

    tab.keyboard.press("Enter")
    expect(tab.get_by_role("group")).to_have_count(12)
    every_place = places_in(owner.answer("tomatoes", limit=20))
    assert links(options) == every_place
    expect_active(tab, options.nth(len(first_ten)))
    tab.keyboard.press("Enter")
    expect(tab).to_have_url(every_place[len(first_ten)].partition(":~:")[0].rstrip("#"))


def test_the_box_says_what_it_did_to_the_query(owner, tab):
    open_box(tab, owner.host(tag=owner.tag("")), "qiunce jam -tomatoes ")
    notes = tab.locator(".notes")
    expect(notes).to_contain_text("Showing results for quince jam -tomatoes.")
    expect(notes).to_contain_text("Leaving out pages with tomatoes.")
    tab.get_by_role("button", name="Search instead for qiunce jam").click()
    expect(tab.get_by_role("status")).to_have_text("1 result with only some of the words")
    tab.get_by_role("button", name="Did you mean quince jam -tomatoes?").click()
    expect(tab.get_by_role("status")).to_have_text("1 result")
    expect(field_of(tab)).to_have_value("quince jam -tomatoes")

    field_of(tab).fill("watering tomatoes bed 7")
    expect(tab.get_by_role("status")).to_have_text("1 result with all the words, and 11 with some")
    expect(tab.get_by_text("With only some of the words")).to_be_visible()


@pytest.mark.parametrize("where", ["box", "page"])
def test_a_section_leads_if_it_has_the_words_and_is_not_said_twice(owner, tab, where):
    open_box(tab, owner.host() if where == "box" else f"{owner.server}/search/docs", "prune")
    lines = tab.locator(".text > *" if where == "box" else ".hit > :not(.address)")
    expect(lines).to_have_text(["🌳 prune(<branch>)", "Tools", re.compile("^Shortens it")])
    expect(lines.locator("mark")).to_have_text(["prune", "prune"])

    field_of(tab).fill("secateurs")
    expect(lines).to_have_text(["Tools", "Care", "Oil the secateurs."])
    tab.keyboard.press("ArrowDown")
    with tab.context.expect_page() as opened:
        tab.keyboard.press("Control+Enter")
    with closing(opened.value) as new_tab:
        expect(new_tab).to_have_url(f"{owner.site.origin}/tools#care")


@pytest.mark.parametrize("where", ["box", "page"])
def test_a_late_answer_never_replaces_a_newer_one(owner, tab, where):
    tab.goto(owner.host() if where == "box" else f"{owner.server}/search/docs")
    tab.keyboard.press("Control+k")
    status = tab.get_by_role("status")
    for slow, newer, shown in (("tomatoes", "quince", "1 result"), ("watering", "", "")):
        held = HeldSearch(tab, slow)
        field_of(tab).fill(newer)
        expect(status).to_have_text(shown)
        held.release()
        assert status.text_content() == shown


def test_enter_waits_for_the_answer_to_what_was_typed(owner, tab):
    open_box(tab, owner.host(), "tomatoes")
    expect(tab.get_by_role("status")).to_have_text("12 results")
    field_of(tab).fill("quince")
    tab.keyboard.press("Enter")
    expect(tab).to_have_title("Preserves")


def test_a_strict_policy_a_legacy_charset_and_a_second_tag_change_nothing(owner, tab):
    policy = f"default-src 'none'; script-src {owner.server}; connect-src {owner.server}"
    headers = {
        "Content-Security-Policy": f"{policy}; require-trusted-types-for 'script'",
        "Content-Type": "text/html; charset=windows-1251",
        "Cross-Origin-Embedder-Policy": "require-corp",
    }
    complaints = []
    tab.on("console", lambda message: "favicon" in str(message.location) or complaints.append(message.text))
    tab.goto(owner.host(owner.tag(), **headers))
    tab.get_by_role("button", name="Search").click()
    tab.keyboard.insert_text("café quince")

    expect(tab.locator(".snippet")).to_have_text(owner.answer("café quince")["results"][0]["snippet"])
    assert tab.locator(".snippet mark").all_text_contents() == ["Quince", "café"]  # They follow astral characters.
    expect(tab.locator(".hints")).to_contain_text("↑")
    expect(tab.locator(".panel")).to_have_css("max-width", "700px")
    tab.mouse.click(5, 5)
    expect(tab.get_by_role("button", name="Search")).to_be_focused()
    assert complaints == []


def test_styles_neither_leak_nor_break_on_a_phone_or_in_the_dark(owner, tab):
    def ground():
        return tab.locator(".bar").evaluate("(bar) => getComputedStyle(bar).backgroundColor")

    tab.emulate_media(color_scheme="dark")
    tab.goto(owner.host(HOSTILE_CSS))
    expect(tab.get_by_role("button", name="Search")).to_be_in_viewport()
    tab.get_by_role("button", name="Search").click()
    tab.keyboard.insert_text("quince")
    for name, value in {"font-size": "13.5px", "letter-spacing": "normal", "text-transform": "none"}.items():
        expect(tab.locator(".snippet")).to_have_css(name, value)
    expect(tab.locator(".snippet mark")).to_be_visible()
    assert ground() == "rgb(255, 255, 255)"

    tab.set_viewport_size({"width": 320, "height": 600})
    open_box(tab, owner.host("<html dir=rtl><p class=panel>Own text"), "חבושים")
    expect(tab.get_by_role("group")).to_have_css("direction", "rtl")
    assert tab.locator("dialog .panel").bounding_box() == {"x": 0, "y": 0, "width": 320, "height": 600}
    assert ground() == "rgb(30, 37, 49)"
    expect(tab.get_by_text("Own text")).to_have_css("display", "block")
    field_of(tab).fill("quince")
    expect(tab.get_by_role("group")).to_have_css("direction", "ltr")


def test_it_fills_a_phone_s_screen_on_a_page_that_does_not_fit_there(owner, browser):
    def on_screen(selector):
        """An element's left, top, right and bottom, in the screen's own pixels."""
        return phone.locator(selector).evaluate("""(element) => {
            const { left, top, right, bottom } = element.getBoundingClientRect();
            const { offsetLeft: x, offsetTop: y, scale } = visualViewport;
            return [left - x, top - y, right - x, bottom - y].map((length) => Math.round(length * scale));
        }""")

    def expect_corner(selector, corner):
        wait_until(lambda: on_screen(selector)[2:] == corner, f"{selector} to end at {corner}", seconds=30)

    too_wide = "<meta name=viewport content='initial-scale=1'><p style='margin: -8px; width: 900px; height: 4000px'>"
    with closing(browser.new_page(viewport={"width": 320, "height": 600}, is_mobile=True)) as phone:
        phone.goto(owner.host(too_wide))
        expect_corner(".opener", [300, 580])
        phone.locator("p").evaluate("(tall) => tall.scrollIntoView(false)")
        expect_corner(".opener", [300, 580])

        for html in (too_wide, "<p>This page has no viewport tag."):
            open_box(phone, owner.host(html), "")
            assert on_screen(".panel") == [0, 0, 320, 600]
            assert on_screen(".bar") == [0, 0, 320, 58]

        phone.set_viewport_size({"width": 600, "height": 320})
        expect_corner(".panel", [600, 320])
        doubled = {"pageScaleFactor": 2 * phone.evaluate("visualViewport.scale")}
        phone.context.new_cdp_session(phone).send("Emulation.setPageScaleFactor", doubled)
        phone.wait_for_timeout(100)  # For the box to undo the pinch, as it should not.
        left, _, right, _ = on_screen(".panel")
        assert right - left == pytest.approx(1200, abs=2)


def test_the_owner_s_own_input_or_button_opens_it(owner, tab):
    form = "<form id=find><input type=search aria-label=Find></form>"
    tab.goto(owner.host(form, owner.tag('data-name="docs" data-trigger="#find"')))
    own_input = tab.get_by_label("Find")
    own_input.focus()
    expect(tab.get_by_role("button")).to_have_count(0)
    tab.keyboard.type("quince")
    expect(field_of(tab)).to_have_value("quince")
    tab.keyboard.press("Escape")
    expect(own_input).to_be_focused()
    expect(own_input).to_have_value("quince")
    tab.keyboard.press("Escape")
    expect(own_input).to_have_value("")
    expect(tab.get_by_role("dialog")).to_be_hidden()

    tab.goto(owner.host())
    expect(tab.get_by_role("button")).to_contain_text("Search")
    tab.evaluate("document.body.innerHTML = '<button data-crawler-search><b>Find</b></button>'")
    tab.get_by_role("button").click()
    expect(field_of(tab)).to_be_focused()


def test_an_input_method_keeps_its_keys(owner, tab):
    url = owner.host()
    open_box(tab, url, "toma")
    tab.context.new_cdp_session(tab).send(
        "Input.imeSetComposition", {"text": "toes 7", "selectionStart": 6, "selectionEnd": 6}
    )
    expect(tab.get_by_role("status")).to_have_text("1 result with all the words, and 11 with some")
    for key in ("ArrowDown", "Enter", "Escape"):
        field_of(tab).dispatch_event("keydown", {"key": key, "isComposing": True})
    expect_active(tab, tab.get_by_role("option").first)
    assert tab.url == url


@pytest.mark.parametrize("fragment", ["#far", "#:~:text=Far%20below"])
def test_a_site_s_text_stays_text_and_a_link_within_the_page_closes_the_box(owner, tab, fragment):
    url = owner.host("<p style='margin-top: 3000px' id=far>Far below")
    answer = owner.answer("quince")
    script = {"section": "Script", "section_url": "javascript:alert(1)"}
    hostile = answer["results"][0] | {"title": MARKUP, "snippet": MARKUP, "highlights": [[3, 9]]}
    hostile |= {"section": f"In {MARKUP}", "section_url": url + fragment, "other_sections": [script]}
    answer |= {"results": [hostile, hostile | script], "did_you_mean": MARKUP, "excluded": [MARKUP]}
    tab.route("**/api/search?*", lambda route: route.fulfill(json=answer, headers=READABLE))

    open_box(tab, url, "quince")
    expect(tab.locator(".text > *")).to_have_text([MARKUP, f"In {MARKUP}", MARKUP])
    expect(tab.locator("dialog :is(img, script)")).to_have_count(0)
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("dialog")).to_be_hidden()
    expect(tab.get_by_text("Far below")).to_be_in_viewport()


def test_a_fault_is_told_and_the_search_can_be_tried_again(owner, tab):
    open_box(tab, owner.host(tag=owner.tag('data-name="dogs"')), "quince")
    expect(tab.get_by_role("dialog")).to_contain_text("There is no search for 'dogs' here.")

    gateway = {"status": 502, "body": "<h1>Bad gateway", "headers": READABLE}
    open_box(tab, owner.host(), "")
    for query, fail in (("quince", lambda route: route.abort()), ("jam", lambda route: route.fulfill(**gateway))):
        tab.route("**/api/search?*", fail, times=1)
        field_of(tab).fill(query)
        expect(tab.get_by_role("dialog")).to_contain_text("Search is not available just now.")
        expect(field_of(tab)).to_have_attribute("aria-expanded", "false")
        tab.get_by_role("button", name="Try again").click()
        expect(tab.get_by_role("status")).to_have_text("1 result")


def test_the_search_page_answers_as_one_types_and_back_gives_the_search_before(owner, tab):
    def expect_search(query, status):
        expect(field_of(tab)).to_have_value(query)
        expect(tab.get_by_role("status")).to_have_text(status)

    complaints = []
    tab.on("console", lambda message: complaints.append(message.text))
    tab.goto(owner.server)
    field_of(tab).fill("tomatoes")
    expect_search("tomatoes", "12 results")
    assert links(tab.locator("#results a")) == places_in(owner.answer("tomatoes"))
    tab.keyboard.press("Enter")
    expect(tab).to_have_url(f"{owner.server}/search?q=tomatoes")

    for query in ("jam", "quince"):
        field_of(tab).fill(query)
        expect(tab).to_have_url(f"{owner.server}/search?q={query}&typing=true")
    tab.keyboard.press("ArrowDown")
    expect_active(tab, tab.get_by_role("gridcell").first)
    tab.keyboard.press("Enter")
    expect(tab).to_have_title("Preserves")
    for query, status in (("quince", "1 result"), ("tomatoes", "12 results"), ("", "")):
        tab.go_back()
        expect_search(query, status)
    assert [text for text in complaints if "404" not in text] == []  # The site has no icon.

    tab.route("**/search?*", lambda route: route.abort())
    field_of(tab).fill("jam")
    expect(tab.get_by_role("status")).to_contain_text("Search is not available just now.")


def test_the_search_page_works_without_scripts(owner, browser):
    with closing(browser.new_page(java_script_enabled=False)) as tab:
        tab.goto(f"{owner.server}/search/docs?q=tomatoes")
        tab.get_by_role("searchbox").fill("quince")
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("status")).to_have_text("1 result")
        tab.go_back()
        expect(tab.get_by_role("status")).to_have_text("12 results")
        expect(tab.get_by_role("searchbox")).to_have_value("tomatoes")
