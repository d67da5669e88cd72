"""How a crawl or a scrape reads its pages."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from crawler.core import hooks
from crawler.core.options import EMBEDDING, EXTRACTING, SPELLING, Options
from crawler.core.readings import ReadingMark, reading_mark
from crawler.core.records import Link, UrlRow
from crawler.rules.links import Linker
from crawler.rules.normaliser import Normaliser
from crawler.rules.robots import agent_of
from crawler.rules.urls import digest, is_web

_MARK_LENGTH = 8


class LoadedHook(NamedTuple):
    """A function for pages, with a checksum that changes when its file is edited."""

    function: Callable[..., Any]
    checksum: int


class ExtractionConfig:
    """The options that bear on reading a page, with their patterns compiled and their hooks loaded on demand.

    `kinds` names the extractors to run, in place of the option `extract`.
    """

    def __init__(self, options: Options, kinds: Collection[str] | None = None) -> None:
        self.options = options
        self.kinds = options.extract if kinds is None else kinds
        self.agent = agent_of(options)
        self.reading = reading_mark(options.content, options.ignore_selector)
        self.mark = _mark_of(options, self.reading)
        self.normalise = Normaliser.of(options)

        by_domain = options.scope == "domain"
        self.linker = Linker(self.normalise, by_domain=by_domain)
        self._embed_linker = Linker(self.normalise.with_all_parameters, by_domain=by_domain)
        self._keep_patterns = [re.compile(pattern) for pattern in options.keep]
        self._hooks: dict[str, Callable[..., Any]] = {}
        self._callbacks: dict[str, LoadedHook] = {}

    def keeps(self, url: str) -> bool:
        """Whether `--keep` lets this page through to the extractors, the page hook and the index."""
        return not self._keep_patterns or any(pattern.search(url) for pattern in self._keep_patterns)

    def keeps_row(self, row: UrlRow) -> bool:
        """Likewise. A page that was asked for with a callback is always wanted."""
        return bool(row.request and row.request.callback) or self.keeps(row.url)

    def embeds(self, url: str, base: str, written: Iterable[tuple[str, str]]) -> list[Link]:
        """The links to a page's images, scripts and styles, given each one's address as written and its element.

        They keep every parameter, because a replayed page will ask for them as it spells them.
        """
        nofollow = False
        anchors = ((href, element, nofollow) for href, element in written)
        links = self._embed_linker.links(url, base, "utf-8", anchors)
        return [link for link in links if is_web(link.url)]

    def hook(self, option: str) -> Callable[..., Any] | None:
        """The user's function that an option such as `page_hook` names, if any. Raises HookError.

        It is loaded at the first call. Only parsers call this, so no other process needs the user's code.
        """
        name = getattr(self.options, option)
        if name and option not in self._hooks:
            self._hooks[option] = hooks.load(name, self.options.hook_path)
        return self._hooks.get(option)

    @cached_property
    def page_hook(self) -> LoadedHook | None:
        """Raises HookError."""
        hook = self.hook("page_hook")
        return LoadedHook(hook, hooks.source_checksum(hook)) if hook else None

    def callback(self, name: str) -> LoadedHook:
        """The function that a request names. Raises HookError."""
        if name not in self._callbacks:
            function = hooks.load(name, self.options.hook_path)
            self._callbacks[name] = LoadedHook(function, hooks.source_checksum(function))
        return self._callbacks[name]


def _mark_of(options: Options, reading: ReadingMark) -> str:
    """A short hash of all that changes what a body gives. Each stored page has the one it was read with."""
    chosen = {name: getattr(options, name) for name in (*EXTRACTING, *EMBEDDING, *SPELLING) if getattr(options, name)}
    return digest(repr((reading.version, chosen))).hex()[:_MARK_LENGTH]
