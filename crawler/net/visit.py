"""One page in the browser: which of its requests are made, when it is ready, and what it then holds."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from crawler.core.options import Options
from crawler.net.relay import Answer, Relay
from crawler.rules.thin_pages import LITTLE_TEXT
from crawler.rules.urls import is_web

_STATIC, _DATA = ("script", "stylesheet"), ("xhr", "fetch")
_QUIET, _QUIET_IF_EMPTY, _PATIENCE, _RESTLESS = 0.3, 0.8, 3.0, 5.0
# Before the page's own scripts: note its shadow roots, closed ones too, and the timers that may yet fill it.
_WATCH = """{
    const roots = new Map, timers = new Set, {setTimeout, clearTimeout} = window, {attachShadow} = Element.prototype;
    window[Symbol.for('crawler')] = {roots, timers};
    Element.prototype.attachShadow = function (how) {
        roots.set(this, attachShadow.call(this, how));
        return roots.get(this);
    };
    window.setTimeout = (work, delay, ...rest) => {
        const id = setTimeout(work, delay, ...rest);
        if (delay > 0 && delay <= 3000) timers.add(id), setTimeout(() => timers.delete(id), delay);
        return id;
    };
    window.clearTimeout = id => void (timers.delete(id), clearTimeout(id));
}"""
_STATE = """() => {
    const {roots, timers} = window[Symbol.for('crawler')];
    let elements = document.getElementsByTagName('*').length, text = (document.body?.innerText ?? '').length;
    for (const root of roots.values()) {
        elements += root.querySelectorAll('*').length;
        for (const each of root.children) if (each.localName != 'style') text += each.innerText?.length ?? 0;
    }
    return [elements, text, document.readyState != 'loading', timers.size];
}"""
# A copy is made in a document without scripts, because moving a custom element would run its code again.
_DOM = r"""([most, url]) => {
    const {roots} = window[Symbol.for('crawler')], inert = document.implementation.createHTMLDocument('');
    const copy = (node, parent) => {
        if (node.localName == 'noscript') return;
        const made = parent.appendChild(inert.importNode(node, false));
        // The copy is UTF-8, but a query is sent in the encoding of its page.
        if (node.localName == 'a' && /[^\0-\x7f]/.test(node.getAttribute('href')) && node.search) made.href = node.href;
        const slotted = node.localName == 'slot' && node.assignedNodes?.() || [];
        for (const each of slotted.length ? slotted : (roots.get(node) ?? node.shadowRoot ?? node).childNodes) {
            copy(each, made);
        }
    };
    inert.documentElement.remove();
    copy(document.documentElement, inert);
    if (location.href != url) {  // A router has moved the page, and its relative links with it.
        const base = inert.querySelector('base[href]') ?? inert.head?.appendChild(inert.createElement('base'));
        base?.setAttribute('href', document.baseURI);
    }
    const text = '<!doctype html>' + inert.documentElement.outerHTML;
    return text.length > most ? null : text;
}"""


class Rendered(NamedTuple):
    dom: bytes = b""
    leads_to: str | None = None  # Where a script tried to send the visitor.
    fault: str | None = None


class Visit:
    def __init__(self, url: str, page: Answer, relay: Relay, threads: ThreadPoolExecutor) -> None:
        self._url, self._given, self._relay, self._threads = url, page, relay, threads
        self._tab: Any = None
        self._is_given = False
        self._leads_to: str | None = None
        self._open: list[str] = []
        self._busy_at = time.monotonic()

    async def run(self, context: Any, options: Options) -> Rendered:
        deadline = time.monotonic() + options.timeout
        await context.route("**/*", self._route)
        await context.add_init_script(_WATCH)
        self._tab = await context.new_page()
        await self._tab.goto(self._url, wait_until="commit", timeout=0)
        await self._settle(deadline)
        dom = await self._tab.evaluate(_DOM, [options.max_page_size, self._url])
        if not isinstance(dom, str) or len(data := dom.encode(errors="replace")) > options.max_page_size:
            return Rendered(fault="its scripts made it larger than --max-page-size")
        return Rendered(data, self._leads_to)

    async def _settle(self, deadline: float) -> None:
        """Until neither requests nor the page have stirred for a moment. One with little on it is given longer."""
        last, text, changed_at, filled_at = None, 0, time.monotonic(), None
        while (now := time.monotonic()) < deadline and not self._leads_to:
            elements, text, is_loaded, timers = await self._tab.evaluate(_STATE)
            if (elements, text, is_loaded) != last:
                last, changed_at = (elements, text, is_loaded), now
            quiet = _PATIENCE if timers and text < LITTLE_TEXT else _QUIET if text >= 100 else _QUIET_IF_EMPTY
            if is_loaded and not self._open and now - max(changed_at, self._busy_at) > quiet:
                return
            filled_at = filled_at or (now if is_loaded and text >= 100 else None)
            if filled_at and now - filled_at > _RESTLESS:  # A ticker or a long poll never ends.
                break
            await asyncio.sleep(0.05)
        for url in self._open if text < LITTLE_TEXT and not self._leads_to else ():
            self._relay.blame(url, "no answer in time")

    async def _route(self, route: Any) -> None:
        answer = None
        with suppress(Exception):  # Such as a popup, whose request has no frame yet.
            answer = await self._answer(route.request)
        with suppress(Exception):  # The page may have been closed meanwhile.
            if answer:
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
        if request.resource_type not in _STATIC + _DATA or request.method not in ("GET", "POST"):
            return None
        self._open.append(request.url)
        try:
            asked = (request.method, request.url, await request.all_headers(), request.post_data_buffer)
            if "prefetch" in asked[2].get("sec-purpose", ""):
                return None
            ask = partial(self._relay.ask, *asked, is_static=request.resource_type in _STATIC)
            return await asyncio.get_running_loop().run_in_executor(self._threads, ask)
        finally:
            self._open.remove(request.url)
            self._busy_at = time.monotonic()
