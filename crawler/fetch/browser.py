"""Headless Chromium, with no network of its own. It is given the page that was fetched, and a relay for the rest.

Playwright's blocking interface cannot give up on a page whose script never ends, so its asynchronous one runs here in
a thread of its own.
"""

import asyncio
import logging
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar

from crawler.core.errors import NoBrowserError
from crawler.core.options import Options
from crawler.fetch.relay import Answer, Relay, Scripts
from crawler.rules.urls import is_web

T = TypeVar("T")
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge")
_ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
# What cannot be intercepted, such as a WebSocket, must have nowhere to go.
_FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-quic", "--disable-gpu"]
_FLAGS += ["--force-webrtc-ip-handling-policy=disable_non_proxied_udp", "--js-flags=--max-old-space-size=1024"]
_FLAGS += ["--webrtc-ip-handling-policy=disable_non_proxied_udp", "--blink-settings=imagesEnabled=false"]
_LOADED = ("script", "stylesheet", "xhr", "fetch")
_QUIET, _PATIENCE, _RESTLESS = 0.3, 2.0, 5.0
_PAGES = 200  # After these it is started afresh, to bound its memory.
_SIZE = "[document.getElementsByTagName('*').length, (document.body?.innerText ?? '').length, document.readyState]"
_DOM = """most => {
    for (const each of document.querySelectorAll('noscript')) each.remove();
    const flatten = root => {
        for (const host of [...root.querySelectorAll('*')].filter(each => each.shadowRoot).reverse()) {
            flatten(host.shadowRoot);
            for (const slot of host.shadowRoot.querySelectorAll('slot')) {
                if (slot.assignedNodes().length) slot.replaceWith(...slot.assignedNodes());
            }
            host.prepend(...host.shadowRoot.childNodes);
        }
    };
    flatten(document);
    const text = '<!doctype html>' + document.documentElement.outerHTML;
    return text.length > most ? null : text;
}"""


class Rendered(NamedTuple):
    dom: bytes = b""
    leads_to: str | None = None  # Where a script tried to send the visitor.
    fault: str | None = None


def find_browser() -> str:
    if not find_spec("playwright"):
        raise NoBrowserError("Rendering needs Playwright. Install it with: pip install 'crawler-cluster[browser]'")
    given = os.environ.get("CRAWLER_BROWSER", "").strip()
    if path := next(filter(None, map(shutil.which, [given] if given else [*_NAMES, _ON_MACOS])), None):
        return path
    if given:
        raise NoBrowserError(f"CRAWLER_BROWSER names {given}, which is not a program.")
    raise NoBrowserError("Rendering needs Chromium or Chrome on PATH, or in CRAWLER_BROWSER. Try: apt install chromium")


class Browser:
    """It starts with its first page, and renders one at a time."""

    def __init__(self) -> None:
        self.scripts = Scripts()
        self._loop, self._lock = asyncio.new_event_loop(), threading.Lock()
        self._relays = ThreadPoolExecutor(16)
        self._driver: Any = None
        self._chromium: Any = None
        self._pid, self._pages = 0, 0
        threading.Thread(target=self._loop.run_forever, name="browser", daemon=True).start()

    def render(
        self,
        url: str,
        page: Answer,
        relay: Relay,
        options: Options,
        cookies: Sequence[str] = (),
        tick: Callable[[], object] = lambda: None,
    ) -> Rendered:
        with self._lock:
            try:
                return self._call(self._render(_Visit(url, page, relay, self._relays), options, cookies), tick)
            finally:
                relay.is_open = False

    def close(self) -> None:
        """It starts again if it is given another page."""
        with self._lock:
            self._call(self._stop(), lambda: None)

    def _call(self, work: Coroutine[Any, Any, T], tick: Callable[[], object]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not wait([future], 0.5).done:
                tick()
        finally:
            future.cancel()
        return future.result()

    async def _render(self, visit: "_Visit", options: Options, cookies: Sequence[str]) -> Rendered:
        from playwright.async_api import Error

        if not self._chromium or not self._chromium.is_connected() or self._pages >= _PAGES:
            await self._stop()
            await self._start()
        self._pages += 1
        context = None
        try:
            async with asyncio.timeout(options.timeout + 2):
                context = await self._chromium.new_context(
                    user_agent=options.user_agent, service_workers="block", accept_downloads=False
                )
                for cookie in _for_browser(cookies):
                    with suppress(Error):
                        await context.add_cookies([cookie])
                return await visit.run(context, options)
        except TimeoutError:
            return Rendered(fault=f"its scripts did not finish in {options.timeout:g} s")
        except Exception as error:  # A driver that has died raises the base class.
            return Rendered(fault="the browser failed: " + str(error).partition("\n")[0][:200])
        finally:
            try:
                await asyncio.wait_for(context.close(), 3) if context else await self._stop()
            except Exception:
                await self._stop()

    async def _start(self) -> None:
        from playwright.async_api import Error, async_playwright

        path, self._driver, self._pages = find_browser(), await async_playwright().start(), 0
        # Its worker decides when to stop.
        quiet = {"handle_sigint": False, "handle_sigterm": False, "handle_sighup": False}
        launch = partial(self._driver.chromium.launch, executable_path=path, args=_FLAGS, timeout=60_000, **quiet)
        try:
            if os.geteuid():  # Chromium has no sandbox for root, nor in most containers.
                with suppress(Error):
                    self._chromium = await launch(chromium_sandbox=True)
            if not self._chromium:
                logging.getLogger("crawler").info("Chromium runs without its sandbox.")
                self._chromium = await launch()
            found = await (await self._chromium.new_browser_cdp_session()).send("SystemInfo.getProcessInfo")
        except Error as error:
            await self._stop()
            raise NoBrowserError(f"{path} does not start: {str(error).splitlines()[0][:200]}") from None
        self._pid = next(each["id"] for each in found["processInfo"] if each["type"] == "browser")

    async def _stop(self) -> None:
        chromium, driver, self._chromium, self._driver = self._chromium, self._driver, None, None
        try:
            if chromium:
                await asyncio.wait_for(chromium.close(), 3)
        except TimeoutError:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
        except Exception:
            pass  # It has gone already.
        with suppress(Exception):
            if driver:
                await asyncio.wait_for(driver.stop(), 5)


class _Visit:
    def __init__(self, url: str, page: Answer, relay: Relay, threads: ThreadPoolExecutor) -> None:
        self._url, self._given, self._relay, self._threads = url, page, relay, threads
        self._tab: Any = None
        self._is_given = False
        self._leads_to: str | None = None
        self._open, self._busy_at = 0, time.monotonic()

    async def run(self, context: Any, options: Options) -> Rendered:
        deadline = time.monotonic() + options.timeout
        await context.route("**/*", self._route)
        self._tab = await context.new_page()
        await self._tab.goto(self._url, wait_until="commit", timeout=0)
        await self._settle(deadline)
        dom = await self._tab.evaluate(_DOM, options.max_page_size)
        if not isinstance(dom, str):
            return Rendered(fault="its scripts made it larger than --max-page-size")
        return Rendered(dom.encode(errors="replace"), self._leads_to)

    async def _settle(self, deadline: float) -> None:
        """Until neither requests nor the page have stirred for a moment. An empty page is given longer."""
        last, began, changed_at, filled_at = None, time.monotonic(), time.monotonic(), None
        while (now := time.monotonic()) < deadline and not self._leads_to:
            if (size := await self._tab.evaluate(_SIZE)) != last:
                last, changed_at = size, now
            has_text, is_loaded = size[1] >= 100, size[2] != "loading"
            filled_at = filled_at or (now if has_text and is_loaded else None)
            is_still = not self._open and now - max(changed_at, self._busy_at) > _QUIET
            if is_still and is_loaded and (has_text or self._busy_at > began + _QUIET or now - began > _PATIENCE):
                return
            if filled_at and now - filled_at > _RESTLESS:  # A ticker or a long poll never ends.
                return
            await asyncio.sleep(0.05)
        if self._open and not self._leads_to:
            self._relay.trouble = "a request of its scripts got no answer in time"

    async def _route(self, route: Any) -> None:
        with suppress(Exception):  # The page may have been closed meanwhile.
            if answer := await self._answer(route.request):
                await route.fulfill(status=answer.status, headers=answer.headers, body=answer.body)
            else:
                await route.abort("aborted")

    async def _answer(self, request: Any) -> Answer | None:
        if request.is_navigation_request():  # Any other page is the crawl's to fetch, under its rules.
            is_ours = request.frame == self._tab.main_frame
            if is_ours and not self._is_given:
                self._is_given = True
                return self._given
            if is_ours and is_web(request.url) and request.method == "GET" and request.url != self._url:
                self._leads_to = request.url
            return None
        if request.resource_type not in _LOADED or request.method not in ("GET", "POST"):
            return None
        self._open += 1
        try:
            asked = (request.method, request.url, await request.all_headers(), request.post_data_buffer)
            ask = partial(self._relay.ask, *asked, is_static=request.resource_type in _LOADED[:2])
            return await asyncio.get_running_loop().run_in_executor(self._threads, ask)
        finally:
            self._open, self._busy_at = self._open - 1, time.monotonic()


def _for_browser(lines: Sequence[str]) -> Iterator[dict[str, Any]]:
    for line in lines:
        domain, wide, path, secure, expiry, name, value = (line.removeprefix("#HttpOnly_").split("\t") + [""] * 7)[:7]
        if expiry in ("", "0") or int(expiry) > time.time():
            scope = {"domain": "." * (wide == "TRUE") + domain.lstrip("."), "path": path, "secure": secure == "TRUE"}
            yield {"name": name, "value": value, "httpOnly": line.startswith("#HttpOnly_"), **scope}
