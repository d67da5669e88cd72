"""A stand-in for an earlier release's reading, and pages that it reads otherwise than today's code does."""

from contextlib import ExitStack, contextmanager
from itertools import count
from unittest.mock import patch

from crawler.core.readings import READING_VERSION
from crawler.extract.content.reader import Reading
from tests.support.site import words

_KNOW_THE_VERSION = ("core.readings", "models.runs", "models.endings", "engine.handlers.catch_all")
HERO = "Welcome to the heroic shop"  # Only today's reading has this,
MENU = words("menu", 40)  # and only the earlier one has this.


def _read_main(document, content):
    main = document.select_one("main") or document.select_one("body")
    reading = Reading(main, "\n".join(block.text for block in main.select("nav, p, li")), [])
    return reading, reading


@contextmanager
def earlier_release():
    with ExitStack() as stack:
        stack.enter_context(patch("crawler.extract.html.read_with_default", _read_main))
        for module in _KNOW_THE_VERSION:
            stack.enter_context(patch(f"crawler.{module}.READING_VERSION", READING_VERSION - 1))
        yield


def product(name, *hrefs, price=20, more=""):
    links = "".join(f'<a href="{href}"></a>' for href in hrefs)
    return f"""<!doctype html><title>{name}</title><h1>{HERO}</h1><main><nav>{MENU}</nav>
        <p>walrus {words(name)}</p>{more}<p>It costs <b class=price>{price}</b></p>{links}</main>"""


def with_nonce(body):
    """A route whose bytes are never the same twice."""
    nonces = count()
    return lambda _: f"{body}<script>nonce = {next(nonces)}</script>"


def edit_in(change):
    return [line for line in change["diff"].splitlines() if line.startswith(("-", "+"))]
