"""Copy what an audit needs of a crawl into a scratch database, where it can be joined and sorted in bounded memory.

The SQL here and in `findings` is for that database alone. Of the links, only those that some finding may name are kept.
"""

import sqlite3
from collections import Counter
from collections.abc import Collection, Container, Iterator
from functools import lru_cache
from urllib.parse import unquote

from crawler.core.options import Options
from crawler.core.records import Link, UrlId
from crawler.engine.lost_bodies import Losses, is_readable
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.parse import stored_body
from crawler.extract import html
from crawler.extract.anchors import places_in
from crawler.features.audit import problems
from crawler.features.audit.urls import Url, urls_of
from crawler.models import pages, twins
from crawler.models.crawls import Crawl
from crawler.models.database import Database
from crawler.models.pages import PageVersion
from crawler.output.urlsets import target_of, url_set
from crawler.rules.links import is_insecure, secured
from crawler.rules.twins import as_followed
from crawler.rules.urls import host_of, origin_of, plain_escapes
from crawler.store.base import Store

_COLUMNS = ", ".join(Url._fields)
_SCHEMA = f"""
    CREATE TABLE urls (id INTEGER PRIMARY KEY, {_COLUMNS});
    CREATE TABLE ends (url PRIMARY KEY, final, hops, chain, is_loop) WITHOUT ROWID;
    CREATE TABLE links (topic, url, source, text, fragment, nofollow, kind);
    CREATE TABLE fragments (url, fragment, is_missing, PRIMARY KEY (url, fragment)) WITHOUT ROWID;
    CREATE TABLE leading (url PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE outside (host PRIMARY KEY, links) WITHOUT ROWID"""
_FAILING = "problem IS NOT NULL OR url IN (SELECT url FROM ends)"
_INTERESTING = {
    "broken": _FAILING,
    "hosts": _FAILING,
    "redirects": "url IN (SELECT url FROM ends)",
    "orphans": "in_sitemap",
    "inlinks": "url IN (SELECT url FROM leading)",
}
_LEADING = """
    WITH RECURSIVE back (url) AS (SELECT ? UNION SELECT urls.url FROM back JOIN urls ON redirect_to = back.url)
    INSERT INTO leading SELECT url FROM back"""
# A crawl goes on from the last good version of a page that has moved or failed, and an unfinished run still has the
# URLs of the one before. What only those led to is no fault of the site as it is now.
_FORGIVE = """
    WITH wanted AS (
        SELECT url FROM urls WHERE (problem IS NOT NULL OR redirect_to IS NOT NULL)
        AND (is_given OR in_sitemap OR EXISTS (SELECT 1 FROM links WHERE topic = 'to' AND links.url = urls.url)))
    UPDATE urls SET problem = NULL WHERE problem IS NOT NULL
    AND url NOT IN (SELECT url FROM wanted UNION SELECT final FROM wanted JOIN ends USING (url))"""
_TO_PAGES = ("internal", "external")  # Another origin may be in the scope too.
_OUTSIDE = ("external", "external_file")
_LONGEST_CHAIN, _CACHED = 100, 100_000


class Survey:
    def __init__(self, db: sqlite3.Connection, database: Database, store: Store, crawl: Crawl) -> None:
        self.db, self._database, self._store, self._crawl = db, database, store, crawl
        self._extraction = ExtractionConfig(Options.model_validate(crawl.options))
        self._twins = database.read(twins.of_crawl, crawl.id)
        self.url = ""  # Whose inlinks are wanted.
        self.losses = Losses(store, crawl)  # Of the pages whose fragments were to be checked.

    def take(self, kinds: Collection[str], url: str | None) -> None:
        db, self.url = self.db, plain_escapes(self._extraction.normalise(url)) if url else ""
        for statement in _SCHEMA.split(";"):
            db.execute(statement)
        marks = ", ".join("?" * len(Url._fields))
        urls = urls_of(self._database, self._crawl.id, self._extraction)
        db.executemany(f"INSERT INTO urls ({_COLUMNS}) VALUES ({marks})", urls)
        db.execute("CREATE INDEX urls_url ON urls (url, is_page DESC)")
        # A file is both a page that was skipped and a link that was checked. The one with an answer stands.
        db.execute("""
            DELETE FROM urls WHERE id IN (
                SELECT CASE WHEN one.state IN ('done', 'failed') THEN other.id ELSE one.id END
                FROM urls other JOIN urls one ON one.url = other.url AND (one.is_page OR one.id < other.id)
                WHERE NOT other.is_page)""")
        self._follow_redirects()
        if not {*_INTERESTING, "insecure", "contacts", "files"}.isdisjoint(kinds):
            self._gather(kinds)
        if "broken" in kinds and self._check_fragments():
            self._gather_fragments()
        db.execute("CREATE INDEX links_url ON links (topic, url, source)")
        if "broken" in kinds or "hosts" in kinds:
            db.execute(_FORGIVE)

    @property
    def untested(self) -> int:
        """Links that still wait for their test. A budget can end a run before their turn, though it has every page."""
        sql = "SELECT count(*) FROM urls WHERE NOT is_page AND state = 'queued' AND error IS NULL"
        return int(self.db.execute(sql).fetchone()[0])

    @property
    def good_pages(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM urls WHERE is_page AND is_good").fetchone()[0])

    @property
    def dead_ends(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM urls WHERE is_good AND is_dead_end").fetchone()[0])

    def _follow_redirects(self) -> None:
        db = self.db
        db.create_function("upgraded", 2, _upgraded, deterministic=True)
        db.execute("""
            UPDATE urls SET redirect_to = upgraded(url, redirect_to) WHERE redirect_to GLOB 'http:*'
            AND NOT EXISTS (SELECT 1 FROM urls other WHERE other.url = urls.redirect_to)""")
        db.execute("CREATE INDEX urls_redirect ON urls (redirect_to) WHERE redirect_to IS NOT NULL")
        redirects = db.execute("SELECT url, redirect_to FROM urls WHERE redirect_to IS NOT NULL")
        db.executemany("INSERT INTO ends VALUES (?, ?, ?, ?, ?)", (self._end(*each) for each in redirects))
        # The hop that would have closed a loop was not followed, so it has no target.
        db.execute("INSERT OR IGNORE INTO ends SELECT url, url, 1, url, 1 FROM urls WHERE reason = 'redirects'")
        db.execute("CREATE INDEX ends_final ON ends (final)")
        # If every URL of a loop is linked to, each is fetched on its own and none fails.
        db.execute("""
            UPDATE urls SET problem = 'error', error = 'it redirects in a loop'
            WHERE problem IS NULL AND url IN (SELECT url FROM ends WHERE url = final)""")
        db.execute(_LEADING, [self.url])

    def _end(self, url: str, target: str | None) -> tuple[object, ...]:
        chain, reason = [url], None
        while target and target not in chain and len(chain) < _LONGEST_CHAIN:
            chain.append(target)
            sql = "SELECT redirect_to, reason FROM urls WHERE url = ?"
            target, reason = self.db.execute(sql, [target]).fetchone() or (None, None)
        chain += [target] if target else []
        return url, chain[-1], len(chain) - 1, " ".join(chain[1:]), bool(target) or reason == "redirects"

    def _sources(self) -> Iterator[tuple[int, list[Link]]]:
        sql = "SELECT site, key, id FROM urls WHERE is_good AND (is_page OR content_type = 'text/css')"
        cursor = self.db.execute(sql)
        while some := cursor.fetchmany(100):
            ids = {UrlId(site, key): number for site, key, number in some}
            for url_id, page in self._database.read(pages.latest, ids).items():
                if content := page.read_content():
                    hooked = [Link(url, "internal", "") for url in content.more]
                    yield ids[url_id], as_followed(content.links + hooked, self._twins) + content.embeds

    def _gather(self, kinds: Collection[str]) -> None:
        db, hosts, fragments = self.db, Counter[str](), set[tuple[str, str]]()
        wanted = " OR ".join(["0", *(where for kind, where in _INTERESTING.items() if kind in kinds)])
        interesting = url_set(url for (url,) in db.execute(f"SELECT url FROM urls WHERE {wanted}"))
        for source, links in self._sources():
            db.executemany(
                "INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)", self._kept(kinds, source, links, interesting)
            )
            if "broken" in kinds:
                fragments.update(_place(link) for link in links if link.fragment and link.kind in _TO_PAGES)
            if "hosts" in kinds:
                hosts.update(origin_of(link.url) for link in links if link.kind in _OUTSIDE)
            if len(fragments) + len(hosts) > _CACHED:
                self._flush(fragments, hosts)
        self._flush(fragments, hosts)

    def _kept(
        self, kinds: Collection[str], source: int, links: list[Link], interesting: Container[str]
    ) -> Iterator[tuple[object, ...]]:
        is_secure = (
            "insecure" in kinds
            and self.db.execute("SELECT url GLOB 'https:*' FROM urls WHERE id = ?", [source]).fetchone()[0]
        )
        for link in links:
            url = target_of(link) if link.insecure or "%" in link.url else link.url
            topics = [("to", url)] if url in interesting or url == self.url else []
            if link.insecure and not topics and (spelled := plain_escapes(link.url)) in interesting:
                topics.append(("to", spelled))  # An asset is asked for as it is written.
            if link.kind != "internal" or link.insecure:
                if is_secure and link.url.startswith("http:"):
                    topics.append(("insecure", link.url))
                if link.kind in ("mailto", "tel") and "contacts" in kinds:
                    topics.append(("contacts", unquote(link.url.partition("?")[0])))
                elif link.kind.endswith("_file") and "files" in kinds:
                    topics.append(("files", url))
            for topic, target in topics:
                yield topic, target, source, link.text, link.fragment, link.nofollow, link.kind

    def _flush(self, fragments: set[tuple[str, str]], hosts: Counter[str]) -> None:
        named = sorted(each for each in fragments if problems.names_a_place(each[1]))
        self.db.executemany("INSERT OR IGNORE INTO fragments VALUES (?, ?, 0)", named)
        sql = "INSERT INTO outside VALUES (?, ?) ON CONFLICT (host) DO UPDATE SET links = links + excluded.links"
        self.db.executemany(sql, ((host_of(origin), count) for origin, count in hosts.items()))
        fragments.clear()
        hosts.clear()

    def _check_fragments(self) -> bool:
        """From the stored bodies, so that a crawl need not keep every page's ids. Gives whether any is missing."""
        db, options, is_any = self.db, self._extraction.options, False
        db.execute("""
            CREATE TABLE targets AS SELECT named.url, site, key FROM (SELECT DISTINCT url FROM fragments) named
            LEFT JOIN ends USING (url) JOIN urls ON urls.url = coalesce(final, named.url)
            WHERE is_good AND is_page AND type = 'html'""")
        cursor = db.execute("SELECT url, site, key FROM targets ORDER BY site, key")
        places_of = lru_cache(1)(self._places)  # Many redirects may end at one page.
        while options.keep_bodies and (some := cursor.fetchmany(100)):
            stored = self._database.read(pages.latest, {UrlId(site, key) for _, site, key in some}, with_content=False)
            for url, page in ((url, stored.get(UrlId(site, key))) for url, site, key in some):
                if page and (places := places_of(page)) is not None:
                    named = db.execute("SELECT fragment FROM fragments WHERE url = ?", [url]).fetchall()
                    missing = [(url, each) for (each,) in named if each not in places and unquote(each) not in places]
                    db.executemany("UPDATE fragments SET is_missing = 1 WHERE url = ? AND fragment = ?", missing)
                    is_any |= bool(missing)
                elif page and not is_readable(self._store, page):
                    self.losses.add(url, page.segment)
        return is_any

    def _places(self, page: PageVersion) -> set[str] | None:
        """None if they cannot be known."""
        is_shell = (meta := page.read_meta()).thin and not meta.rendered
        body = None if is_shell else stored_body(self._store, self._extraction.options, page)
        return places_in(html.parse(*body)) if body else None

    def _gather_fragments(self) -> None:
        missing = url_set(
            url for (url,) in self.db.execute("SELECT url || '#' || fragment FROM fragments WHERE is_missing")
        )
        for source, links in self._sources():
            named = (("#".join(_place(link)), link) for link in links if link.fragment)
            rows = [(url, source, link.text, link.nofollow, link.kind) for url, link in named if url in missing]
            self.db.executemany("INSERT INTO links VALUES ('fragment', ?, ?, ?, '', ?, ?)", rows)


def _place(link: Link) -> tuple[str, str]:
    return target_of(link), link.fragment.rstrip()


def _upgraded(url: str, target: str) -> str:
    """The crawl follows a redirect from https to http on the same host as https."""
    return secured(target) if is_insecure(target, origin_of(url)) else target
