"""How a crawl or a scrape reads its pages: its options, made ready for that."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any

from crawler.core import hooks
from crawler.core.options import EMBEDDING, EXTRACTING, Options
from crawler.core.records import Link
from crawler.rules.links import Linker
from crawler.rules.robots import agent_of
from crawler.rules.urls import Normaliser, as_requested, digest, is_web


class ExtractionConfig:
    def __init__(self, options: Options, kinds: Collection[str] | None = None) -> None:
        self.options, self.kinds = options, options.extract if kinds is None else kinds
        self.normalise = Normaliser(options.ignore_param, options.keep_param)
        self.linker = Linker(self.normalise, by_domain=options.scope == "domain")
        self._spelled = Linker(as_requested, by_domain=options.scope == "domain")
        how = {name: value for name in (*EXTRACTING, *EMBEDDING) if (value := getattr(options, name))}
        self.mark = digest(repr(how)).hex()[:8] if how else ""
        self.agent = agent_of(options)
        self._keep = [re.compile(pattern) for pattern in options.keep]
        self._hooks: dict[str, Callable[..., Any]] = {}

    def keeps(self, url: str) -> bool:
        return not self._keep or any(pattern.search(url) for pattern in self._keep)

    @cached_property
    def hook_mark(self) -> int:
        """Changes when the page hook's file is edited. 0 without a hook. Raises HookError."""
        hook = self.hook("page_hook")
        return hooks.mark_of(hook) if hook else 0

    def embeds(self, url: str, base: str, written: Iterable[tuple[str, str]]) -> list[Link]:
        """They keep every parameter, because a replayed page will ask for them as it spells them."""
        links = self._spelled.links(url, base, "utf-8", ((href, element, False) for href, element in written))
        return [link for link in links if is_web(link.url)]

    def hook(self, option: str) -> Callable[..., Any] | None:
        """Raises HookError. Only parsers ask, so no other process needs the user's code."""
        if option not in self._hooks and (name := getattr(self.options, option)):
            self._hooks[option] = hooks.load(name, self.options.hook_path)
        return self._hooks.get(option)
