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
from typing import Any, TypeVar

from crawler.core.errors import NoBrowserError
from crawler.core.options import Options
from crawler.net.relay import Answer, Relay, Scripts
from crawler.net.visit import Rendered, Visit

T = TypeVar("T")
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge")
_ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
# What cannot be intercepted, such as a WebSocket, must have nowhere to go.
_FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-quic", "--disable-gpu"]
_FLAGS += ["--force-webrtc-ip-handling-policy=disable_non_proxied_udp", "--js-flags=--max-old-space-size=1024"]
_FLAGS += ["--webrtc-ip-handling-policy=disable_non_proxied_udp", "--blink-settings=imagesEnabled=false"]
_PAGES = 200  # After these it is started afresh, to bound its memory.
_IDLE = 20.0  # Starting it costs more than a page, and the next page often waits only for the rate.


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
    """It starts with its first page, renders one at a time, and ends when it has been idle for a while."""

    def __init__(self) -> None:
        self.scripts = Scripts()
        self._loop, self._lock = asyncio.new_event_loop(), threading.Lock()
        self._relays = ThreadPoolExecutor(16)
        self._driver: Any = None
        self._chromium: Any = None
        self._pid, self._pages = 0, 0
        self._idle: threading.Timer | None = None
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
            if self._idle:
                self._idle.cancel()
            try:
                return self._call(self._render(Visit(url, page, relay, self._relays), options, cookies), tick)
            finally:
                relay.is_open, self._idle = False, threading.Timer(_IDLE, self.close)
                self._idle.daemon = True
                self._idle.start()

    def close(self) -> None:
        """It starts again if it is given another page."""
        with self._lock:
            self._call(self._stop(), lambda: None)

    def _call(self, work: Coroutine[Any, Any, T], tick: Callable[[], object]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not wait([future], 0.2).done:
                tick()
        finally:
            future.cancel()
        return future.result()

    async def _render(self, visit: Visit, options: Options, cookies: Sequence[str]) -> Rendered:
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


def _for_browser(lines: Sequence[str]) -> Iterator[dict[str, Any]]:
    for line in lines:
        domain, wide, path, secure, expiry, name, value = (line.removeprefix("#HttpOnly_").split("\t") + [""] * 7)[:7]
        if expiry in ("", "0") or int(expiry) > time.time():
            scope = {"domain": "." * (wide == "TRUE") + domain.lstrip("."), "path": path, "secure": secure == "TRUE"}
            yield {"name": name, "value": value, "httpOnly": line.startswith("#HttpOnly_"), **scope}
