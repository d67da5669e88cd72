"""Go through the links of a crawl's pages, and copy into a survey only those that some finding may name."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from crawler.core.records import Link, UrlId
from crawler.features.audit.kinds.base import ReportKind
from crawler.features.audit.schema import Topic
from crawler.features.audit.survey.malformed import why_malformed
from crawler.features.audit.survey.own_files import EMBED, MAY_FAIL_AS_FILE
from crawler.features.audit.survey.problems import is_cdns_own, names_a_place
from crawler.models import pages, twins
from crawler.models.database import Database
from crawler.output.urlsets import target_of, url_set
from crawler.rules.twins import as_followed
from crawler.rules.urls import host_of, origin_of, plain_escapes, without_query

_PAGES_AT_A_TIME = 100
_MAX_BUFFERED = 100_000  # Fragments and hosts that are held in memory.
_LINKS_TO_PAGES = ("internal", "external")  # Another origin may be in the scope too.
_LINKS_TO_OUTSIDE = ("external", "external_file")
_INSERT_LINK = "INSERT INTO links (topic, url, source, text, fragment, nofollow, kind) VALUES (?, ?, ?, ?, ?, ?, ?)"


class PageLinks(NamedTuple):
    """The links of a page or a style sheet, with those from the page hook and those to what it embeds."""

    source: int  # Its id in the table `urls`.
    url: str
    links: list[Link]
    embeds: list[Link]  # Those of its links.
    unresolved: list[Link]  # They are no URLs, and not among its links.


def links_by_page(db: sqlite3.Connection, database: Database, crawl_id: int) -> Iterator[PageLinks]:
    """Read the links of the survey's good pages and style sheets from the crawl's own database."""
    twin_origins = database.read(twins.of_crawl, crawl_id)
    cursor = db.execute(
        "SELECT site, key, id, url FROM urls WHERE is_good AND (is_page OR is_style_sheet(url, content_type))"
    )
    while rows := cursor.fetchmany(_PAGES_AT_A_TIME):
        sources = {UrlId(site, key): (source, url) for site, key, source, url in rows}
        for url_id, page in database.read(pages.latest, sources).items():
            content = page.read_content()
            if not content:
                continue
            source, url = sources[url_id]
            requested = [outgoing.url for outgoing in content.requests if outgoing.request.method == "GET"]
            from_hook = [Link(target, kind="internal", text="") for target in content.more + requested]
            links = as_followed(content.links + from_hook, twin_origins) + content.embeds
            yield PageLinks(source, url, links, content.embeds, content.unresolved)


class LinkCollector:
    """Fills the tables `links`, `fragments` and `outside_hosts` with what some kinds of report need."""

    def __init__(
        self, db: sqlite3.Connection, kinds: Collection[ReportKind], chosen_url: str, *, has_files: bool
    ) -> None:
        """A crawl `has_files` if it has asked for its site's own."""
        self._db = db
        self._has_files = has_files
        self._chosen_url = chosen_url  # It may be no URL of the crawl, and still have links to it.
        self._target_conditions = [kind.needs_links_to for kind in kinds if kind.needs_links_to]
        self._topics = {kind.link_topic for kind in kinds if kind.link_topic}
        self._needs_fragments = any(kind.needs_fragments for kind in kinds)
        self._needs_malformed = any(kind.name == "broken" for kind in kinds)
        self._needs_outside_hosts = any(kind.needs_outside_hosts for kind in kinds)

        self._fragments: set[tuple[str, str]] = set()
        self._outside_origins: Counter[str] = Counter()

    @property
    def is_needed(self) -> bool:
        return bool(self._target_conditions or self._topics or self._needs_fragments or self._needs_outside_hosts)

    def collect(self, all_pages: Iterable[PageLinks]) -> None:
        is_target = " OR ".join(["FALSE", *self._target_conditions])
        targets = url_set(url for (url,) in self._db.execute(f"SELECT url FROM urls WHERE {is_target}"))
        may_fail = MAY_FAIL_AS_FILE if self._has_files else "FALSE"
        doubtful_files = url_set(url for (url,) in self._db.execute(f"SELECT url FROM urls WHERE {may_fail}"))
        for page in all_pages:
            self._db.executemany(_INSERT_LINK, self._link_rows(page, targets))
            if self._has_files:
                self._db.executemany(_INSERT_LINK, _own_file_rows(page, doubtful_files))
            if self._needs_malformed:
                self._db.executemany(_INSERT_LINK, _malformed_rows(page))
            self._buffer(page.links)
            if len(self._fragments) + len(self._outside_origins) > _MAX_BUFFERED:
                self._flush()
        self._flush()

    def _link_rows(self, page: PageLinks, targets: Container[str]) -> Iterator[tuple[object, ...]]:
        """This loop sees every link of the crawl, so for a plain internal link it makes no call."""
        for link in page.links:
            url = target_of(link) if link.insecure or "%" in link.url else link.url
            if url in targets or url == self._chosen_url:
                yield _link_row(Topic.INLINK, url, page, link)
            elif link.insecure and plain_escapes(link.url) in targets:  # An asset is asked for as it is written.
                yield _link_row(Topic.INLINK, plain_escapes(link.url), page, link)
            if link.kind != "internal" or link.insecure:
                yield from self._rows_of_other_topics(page, link, url)

    def _rows_of_other_topics(self, page: PageLinks, link: Link, url: str) -> Iterator[tuple[object, ...]]:
        if link.url.startswith("http:") and page.url.startswith("https:") and Topic.INSECURE in self._topics:
            yield _link_row(Topic.INSECURE, link.url, page, link)
        if link.kind in ("mailto", "tel") and Topic.CONTACT in self._topics:
            yield _link_row(Topic.CONTACT, unquote(without_query(link.url)), page, link)
        if link.kind.endswith("_file") and Topic.FILE in self._topics:
            yield _link_row(Topic.FILE, url, page, link)

    def _buffer(self, links: list[Link]) -> None:
        if self._needs_fragments:
            self._fragments.update(_place_of(link) for link in links if link.fragment and link.kind in _LINKS_TO_PAGES)
        if self._needs_outside_hosts:
            self._outside_origins.update(origin_of(link.url) for link in links if link.kind in _LINKS_TO_OUTSIDE)

    def _flush(self) -> None:
        places = sorted((url, name) for url, name in self._fragments if names_a_place(name) and not is_cdns_own(url))
        self._db.executemany("INSERT OR IGNORE INTO fragments (url, fragment) VALUES (?, ?)", places)
        self._fragments.clear()

        counts = ((host_of(origin), count) for origin, count in self._outside_origins.items())
        sql = "INSERT INTO outside_hosts VALUES (?, ?) ON CONFLICT (host) DO UPDATE SET links = links + excluded.links"
        self._db.executemany(sql, counts)
        self._outside_origins.clear()


def collect_links_to_missing_fragments(db: sqlite3.Connection, all_pages: Iterable[PageLinks]) -> None:
    """This takes a second pass over the links, as only after the first is it known which fragments are missing."""
    missing = url_set(url for (url,) in db.execute("SELECT url || '#' || fragment FROM fragments WHERE is_missing"))
    for page in all_pages:
        for link in page.links:
            if not link.fragment:
                continue
            url = "#".join(_place_of(link))
            if url in missing:
                db.execute(_INSERT_LINK, _link_row(Topic.FRAGMENT, url, page, link))


def _own_file_rows(page: PageLinks, doubtful: Container[str]) -> Iterator[tuple[object, ...]]:
    embeds = set(page.embeds)
    for link in page.links:
        if link.kind == "internal_file" and target_of(link) in doubtful and link not in embeds:
            yield _link_row(Topic.OWN_FILE, target_of(link), page, link)

    for embed in page.embeds:
        is_part_of_page = embed.fragment and target_of(embed) == page.url  # Such as an icon that it defines.
        if "internal" not in embed.kind or is_part_of_page:
            continue
        for url in {target_of(embed), plain_escapes(embed.url)}:  # An asset is asked for as it is written.
            if url in doubtful and not is_cdns_own(url):
                yield Topic.OWN_FILE, url, page.source, embed.text, "", False, EMBED


def _malformed_rows(page: PageLinks) -> Iterator[tuple[object, ...]]:
    """Of an internal link only the path can be wrong, by holding what was meant for the start of a URL."""
    doubtful = [link for link in page.links if link.kind != "internal" or link.url.rfind("//") > len("https:")]
    for link in doubtful + page.unresolved:
        if why_malformed(link.url):
            yield _link_row(Topic.MALFORMED, plain_escapes(link.url), page, link)


def _link_row(topic: Topic, url: str, page: PageLinks, link: Link) -> tuple[object, ...]:
    return topic, url, page.source, link.text, link.fragment, link.nofollow, link.kind


def _place_of(link: Link) -> tuple[str, str]:
    """The URL and the fragment that a link leads to."""
    return target_of(link), link.fragment.rstrip()
