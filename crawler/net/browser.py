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
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from crawler.core.errors import NoBrowserError
from crawler.core.options import Options
from crawler.net.browser_flags import FLAGS
from crawler.net.relay import BrowserResponse, Relay, ScriptCache
from crawler.net.visit import Rendered, Visit

if TYPE_CHECKING:
    from playwright.async_api import Browser as Chromium
    from playwright.async_api import BrowserContext, Playwright

T = TypeVar("T")
_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_PAGES_BEFORE_RESTART = 200  # This bounds its memory.
_RELAY_THREADS = 16
_LONGEST_MESSAGE = 200
_HTTP_ONLY = "#HttpOnly_"
_COOKIE_FIELDS = 7
_LAUNCH_TIMEOUT_MS = 60_000

# In seconds.
_IDLE_TIMEOUT = 20.0  # Starting it costs more than a page, and the next page often waits only for the rate.
_GRACE = 2  # Beyond --timeout, to read a page that has used all of it.
_CLOSE_TIMEOUT = 3
_DRIVER_STOP_TIMEOUT = 5
_TICK_EVERY = 0.2


def find_browser() -> str:
    """The path of the program to render with. Raises NoBrowserError if that or Playwright is missing."""
    if not find_spec("playwright"):
        raise NoBrowserError("Rendering needs Playwright. In the crawler's clone, run: pip install '.[browser]'")

    chosen = os.environ.get("CRAWLER_BROWSER", "").strip()
    if chosen:
        path = shutil.which(chosen)
        if not path:
            raise NoBrowserError(f"CRAWLER_BROWSER names {chosen}, which is not a program.")
        return path

    for program in _PROGRAMS:
        path = shutil.which(program)
        if path:
            return path
    raise NoBrowserError("Rendering needs Chromium or Chrome on PATH, or in CRAWLER_BROWSER. Try: apt install chromium")


class Browser:
    """Renders pages, one at a time. Chromium starts with the first, and ends when it has been idle for a while."""

    def __init__(self) -> None:
        self.scripts = ScriptCache()
        self._lock = threading.Lock()
        self._relay_threads = ThreadPoolExecutor(_RELAY_THREADS)
        self._idle_timer: threading.Timer | None = None

        self._driver: Playwright | None = None
        self._chromium: Chromium | None = None
        self._pid = 0
        self._page_count = 0

        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="browser", daemon=True).start()

    def render(
        self,
        url: str,
        page: BrowserResponse,
        relay: Relay,
        options: Options,
        cookies: Sequence[str] = (),
        tick: Callable[[], object] = lambda: None,
        *,
        is_patient: bool = True,
    ) -> Rendered:
        """Run a page's scripts. `cookies` are Netscape lines. `tick` is called meanwhile, and may raise to give up.

        Unless it `is_patient`, the page is not waited for beyond the time when it is ready.
        """
        with self._lock:
            if self._idle_timer:
                self._idle_timer.cancel()
            try:
                visit = Visit(url, page, relay, options, self._relay_threads, is_patient=is_patient)
                rendered = self._run_in_loop(self._render(visit, options, cookies), tick)
                if relay.error:
                    raise relay.error
                return rendered
            finally:
                relay.close()
                self._idle_timer = threading.Timer(_IDLE_TIMEOUT, self.close)
                self._idle_timer.daemon = True
                self._idle_timer.start()

    def close(self) -> None:
        """End Chromium. It starts again if it is given another page."""
        with self._lock:
            self._run_in_loop(self._stop(), tick=lambda: None)

    def _run_in_loop(self, work: Coroutine[Any, Any, T], tick: Callable[[], object]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not wait([future], timeout=_TICK_EVERY).done:
                tick()
        finally:
            future.cancel()
        return future.result()

    async def _render(self, visit: Visit, options: Options, cookies: Sequence[str]) -> Rendered:
        chromium = await self._running_chromium()
        self._page_count += 1
        context = None
        try:
            async with _timeout_of(visit):
                context = await chromium.new_context(
                    user_agent=options.user_agent, service_workers="block", accept_downloads=False
                )
                for line in cookies:
                    await _add_cookie(context, line)
                return await visit.run(context)
        except TimeoutError:
            return Rendered(fault=f"its scripts did not finish in {options.timeout:g} s")
        except Exception as error:  # A driver that has died raises the base class.
            return Rendered(fault=f"the browser failed: {_first_line(error)}")
        finally:
            await self._close_context(context)

    async def _close_context(self, context: "BrowserContext | None") -> None:
        """A Chromium that could not open the context, or cannot close it, is ended."""
        if context is None:
            await self._stop()
            return
        try:
            await asyncio.wait_for(context.close(), _CLOSE_TIMEOUT)
        except Exception:
            await self._stop()

    async def _running_chromium(self) -> "Chromium":
        if self._chromium and self._chromium.is_connected() and self._page_count < _PAGES_BEFORE_RESTART:
            return self._chromium
        await self._stop()
        return await self._start()

    async def _start(self) -> "Chromium":
        from playwright.async_api import Error, async_playwright

        path = find_browser()
        self._driver = await async_playwright().start()
        self._page_count = 0
        try:
            self._chromium = await _launch(self._driver, path)
            self._pid = await _pid_of(self._chromium)
        except Error as error:
            await self._stop()
            raise NoBrowserError(f"{path} does not start: {_first_line(error)}") from None
        return self._chromium

    async def _stop(self) -> None:
        chromium = self._chromium
        driver = self._driver
        self._chromium = None
        self._driver = None

        if chromium:
            await _close_or_kill(chromium, self._pid)
        if driver:
            with suppress(Exception):
                await asyncio.wait_for(driver.stop(), _DRIVER_STOP_TIMEOUT)


@asynccontextmanager
async def _timeout_of(visit: Visit) -> AsyncIterator[None]:
    """As `asyncio.timeout`, but by a visit's own clock and deadline, which both move."""
    loop = asyncio.get_running_loop()
    visit.next_deadline()

    async def follow_the_clock(timeout: asyncio.Timeout) -> None:
        while not timeout.expired():
            timeout.reschedule(loop.time() + visit.deadline + _GRACE - visit.clock.now())
            await asyncio.sleep(_TICK_EVERY)

    async with asyncio.timeout(None) as timeout:
        follower = asyncio.create_task(follow_the_clock(timeout))
        try:
            yield
        finally:
            follower.cancel()


async def _launch(driver: "Playwright", path: str) -> "Chromium":
    from playwright.async_api import Error

    launch = partial(
        driver.chromium.launch,
        executable_path=path,
        args=list(FLAGS),
        timeout=_LAUNCH_TIMEOUT_MS,
        # Its worker decides when to stop.
        handle_sigint=False,
        handle_sigterm=False,
        handle_sighup=False,
    )
    is_root = os.geteuid() == 0
    if not is_root:  # Chromium has no sandbox for root, nor in most containers.
        with suppress(Error):
            return await launch(chromium_sandbox=True)
    logging.getLogger("crawler").info("Chromium runs without its sandbox.")
    return await launch()


async def _pid_of(chromium: "Chromium") -> int:
    session = await chromium.new_browser_cdp_session()
    reply = await session.send("SystemInfo.getProcessInfo")
    return next(int(process["id"]) for process in reply["processInfo"] if process["type"] == "browser")


async def _close_or_kill(chromium: "Chromium", pid: int) -> None:
    try:
        await asyncio.wait_for(chromium.close(), _CLOSE_TIMEOUT)
    except TimeoutError:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    except Exception:
        pass  # It has gone already.


async def _add_cookie(context: "BrowserContext", line: str) -> None:
    """Give the browser the cookie of a Netscape line, unless it has expired or is not accepted."""
    from playwright.async_api import Error

    fields = line.removeprefix(_HTTP_ONLY).split("\t")
    while len(fields) < _COOKIE_FIELDS:
        fields.append("")
    domain, for_subdomains, path, secure, expiry, name, value = fields[:_COOKIE_FIELDS]
    is_for_session = expiry in ("", "0")
    if not is_for_session and int(expiry) <= time.time():
        return

    domain = domain.lstrip(".")
    if for_subdomains == "TRUE":
        domain = f".{domain}"
    with suppress(Error):
        await context.add_cookies(
            [
                {
                    "name": name,
                    "value": value,
                    "domain": domain,
                    "path": path,
                    "secure": secure == "TRUE",
                    "httpOnly": line.startswith(_HTTP_ONLY),
                }
            ]
        )


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:_LONGEST_MESSAGE]
