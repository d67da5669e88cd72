"""Steps in a browser. Set SCREENSHOTS to a folder to see each page that is inspected."""

import os

from playwright.sync_api import expect

_FAULTS = """() => {
  const isNamed = (each) =>
    each.ariaLabel || each.labels?.[0]?.textContent.trim() || (!each.matches("select") && each.textContent.trim());
  const ids = [...document.querySelectorAll("[id]")].map((each) => each.id);
  return {
    unnamed: [...document.querySelectorAll("a, button, input:not([type=hidden]), select, textarea, summary, svg")]
      .filter((each) => !isNamed(each)).map((each) => each.outerHTML),
    headings: document.querySelectorAll("h1").length,
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    repeatedIds: ids.length - new Set(ids).size,
  };
}"""
expect.set_options(timeout=90_000)


def inspect(tab, name):
    tab.wait_for_load_state()
    assert tab.evaluate(_FAULTS) == {"unnamed": [], "headings": 1, "overflow": 0, "repeatedIds": 0}, name
    if folder := os.environ.get("SCREENSHOTS"):
        for width in (1200, 360):
            tab.set_viewport_size({"width": width, "height": 740})
            tab.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)


def press(tab, name, role="button", within=None):
    with tab.expect_navigation():
        (within or tab).get_by_role(role, name=name, exact=True).click()


def go_to(tab, page):
    """Open another of the crawl's pages by its tab."""
    press(tab, page, "link", within=tab.get_by_label("This crawl"))
    expect(tab.locator(".tabs [aria-current]")).to_have_text(page)


def download(tab, name, role="button"):
    with tab.expect_download() as started:
        tab.get_by_role(role, name=name, exact=True).click()
    return started.value
