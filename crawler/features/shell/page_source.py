"""Get the shell's pages: from a crawl's store, or by a scrape with the crawl's session."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from crawler.api.lookup import Data, open_crawl
from crawler.core.credentials import is_secret_header
from crawler.core.errors import CrawlerError
from crawler.core.options import Options
from crawler.core.times import iso_time
from crawler.engine.context import find_store
from crawler.extract.page import Page
from crawler.features.scrape import arguments
from crawler.features.scrape.access import Access
from crawler.features.scrape.api import scrape_page
from crawler.features.scrape.results import SCRAPE_DEFAULTS, Scrape
from crawler.features.scrape.user_hooks import Hook, SignIn, load_hook, sign_in
from crawler.features.shell.known_urls import CrawlSession, KnownUrl, find_url, session_for, stored_page
from crawler.rules import walls
from crawler.rules.browser_steps import needs_browser
from crawler.rules.links import is_trusted
from crawler.rules.seeds import read_seed
from crawler.rules.urls import origin_of

_READING_OPTIONS = ("content", "field", "ignore_selector")  # Any other asks for an answer that may not be stored.
_CREDENTIALS = ("auth", "cookies", "login_hook")


class LoadedPage(NamedTuple):
    """A page, and where it came from."""

    page: Page
    source: str  # In words.
    warning: str | None = None


class _CrawlView(NamedTuple):
    """All that the crawl has to say about one URL. It is empty if there is no crawl."""

    options: Mapping[str, Any] = {}  # Less the credentials, unless the origin is trusted with them.
    ca_pem: str | None = None
    session: CrawlSession = CrawlSession()
    known: KnownUrl | None = None


class PageSource:
    """Gives the pages of one shell. `flags` are a scrape's options, whose credentials are for the origin of `url`."""

    def __init__(self, url: str, name: str | None, data: Data, flags: Mapping[str, Any]) -> None:
        self._name = name
        self._data = data
        self._home = origin_of(read_seed(url))
        self._flags = arguments.checked_options(url, flags)
        self._login_hook = load_hook("login_hook", flags)
        self._uses_store = all(option in _READING_OPTIONS for option in flags)
        self._sign_ins: dict[str, SignIn] = {}  # By origin. Each Access shares this dict.

    def load(self, url: str, *, force_refresh: bool) -> LoadedPage:
        """Raises CrawlerError if there is no page."""
        url = read_seed(url).partition("#")[0]
        crawl = self._look_up(url)
        access = self._access(origin_of(url), crawl)

        if self._uses_store and not force_refresh:
            stored = self._from_store(access.options, crawl.known)
            if stored:
                return stored
        loaded = self._from_site(url, access, crawl, force_refresh=force_refresh)
        if crawl.known:
            return loaded._replace(page=_with_provenance(loaded.page, crawl.known))
        return loaded

    def _look_up(self, url: str) -> _CrawlView:
        """The crawl is read for each URL, since it may be running and have new pages and cookies."""
        if self._name is None:
            return _CrawlView()
        with open_crawl(self._name, self._data) as opened:
            crawl = opened.crawl
            session = opened.database.read(session_for, crawl, origin_of(url))
            known = opened.database.read(find_url, crawl, url)
        options = crawl.options if session.is_trusted else _without_credentials(crawl.options)
        return _CrawlView(options, crawl.ca_pem, session, known)

    def _access(self, origin: str, crawl: _CrawlView) -> Access:
        """A scrape trusts any origin that it is given, so it gets only the credentials that are meant for this one."""
        flags = self._flags.options
        cookies = list(crawl.session.cookies)
        if is_trusted(origin, self._home):
            cookies += self._flags.cookies or []
        else:
            flags = _without_credentials(flags)

        given = {**SCRAPE_DEFAULTS, **crawl.options, **flags, "keep": ()}  # The page is wanted whatever --keep says.
        if not needs_browser(given):  # Otherwise a scrape may choose to render.
            given["render"] = "never"
        options = Options.model_validate(given)
        return Access(options, self._flags.ca_pem or crawl.ca_pem, cookies, may_ask=None, sign_ins=self._sign_ins)

    def _from_store(self, options: Options, known: KnownUrl | None) -> LoadedPage | None:
        if not known or not known.version:
            return None
        with open_crawl(self._name, self._data) as opened:
            store = find_store(opened.settings, opened.database)
        page = stored_page(store, options, known, known.version)
        return LoadedPage(page, f"stored {iso_time(known.version.fetched_at)}") if page else None

    def _from_site(self, url: str, access: Access, crawl: _CrawlView, *, force_refresh: bool) -> LoadedPage:
        """A crawl's login hook is called only if the crawl has no session, or the site refuses the one it has."""
        origin = origin_of(url)
        arguments.check_usable(access, origin)
        if self._login_hook and is_trusted(origin, self._home):
            self._sign_in(origin, self._login_hook)
        elif not crawl.session.cookies:
            self._sign_in(origin, load_hook("login_hook", crawl.options))

        page, answer = scrape_page(url, access, self._data, force_refresh=force_refresh)
        if _is_refusal(answer) and self._sign_in(origin, load_hook("login_hook", crawl.options)):
            page, answer = scrape_page(url, access, self._data, force_refresh=True)

        if not page:
            raise CrawlerError(f"{url}: {answer['error']}.")
        source = f"cached {answer['fetched_at']}" if answer["cached"] else "fetched now"
        return LoadedPage(page, source, warning=answer["error"])

    def _sign_in(self, origin: str, hook: Hook | None) -> bool:
        """Give an origin a new session, unless it has had one: closed pages must not get the account locked."""
        if not hook or origin in self._sign_ins:
            return False
        result = sign_in(hook, [origin])[origin]
        if result.fault:
            raise CrawlerError(f"{origin}: {result.fault}.")
        self._sign_ins[origin] = result
        return True


def _without_credentials(options: Mapping[str, Any]) -> dict[str, Any]:
    plain = {name: value for name, value in options.items() if name not in _CREDENTIALS}
    if "header" in plain:
        plain["header"] = [line for line in plain["header"] if not is_secret_header(line)]
    return plain


def _is_refusal(answer: Scrape) -> bool:
    if answer["status"] in (401, 403):
        return True
    final_url = answer["final_url"] or answer["url"]
    return final_url != answer["url"] and bool(walls.sign_in_page(answer["url"], final_url))


def _with_provenance(page: Page, known: KnownUrl) -> Page:
    request = known.row.request
    meta = json.loads(request.meta) if request and request.meta else {}
    found_on, seed = known.provenance
    return replace(page, depth=known.row.depth, meta=meta, found_on=found_on, seed=seed)
