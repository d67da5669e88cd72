"""Hold a site's own files to more than a status: they must not be refused, or be answered by an HTML page."""

import re
import sqlite3
from typing import NamedTuple
from urllib.parse import unquote

from crawler.core.records import UrlId
from crawler.extract.embeds import MAY_EMBED_PAGES
from crawler.features.audit.schema import IS_GOOD_PAGE, RATE_LIMIT, Topic
from crawler.models import pages
from crawler.models.database import Database
from crawler.rules.files import may_be_page
from crawler.rules.urls import extension_of, path_of

EMBED = "embed"  # In place of a link's kind, under Topic.OWN_FILE.
# The URLs whose uses as a file are worth collecting under that topic.
MAY_FAIL_AS_FILE = "problem = 'refused' OR redirect_to IS NOT NULL OR (is_good AND type = 'html')"

_SHORTEST_NAME = 3
_SEPARATORS = re.compile(r"[\W_]+")

_OWN_HOSTS = f"(SELECT host FROM urls WHERE {IS_GOOD_PAGE})"
# An outside style sheet has files of its own too.
_COPY_USES = f"""
    CREATE TABLE file_uses AS
    SELECT links.*, coalesce(final, links.url) AS final
    FROM links JOIN urls ON id = source LEFT JOIN redirects ON redirects.url = links.url
    WHERE topic = '{Topic.OWN_FILE}' AND host IN {_OWN_HOSTS}"""

_FAIL_REFUSED = f"""
    UPDATE urls SET problem = 'error'
    WHERE problem = 'refused' AND status != {RATE_LIMIT}
    AND (url IN (SELECT final FROM file_uses) OR (is_file(url) AND host IN {_OWN_HOSTS}))"""

_USES_ANSWERED_BY_PAGES = """
    SELECT
        file_uses.rowid, file_uses.url, kind, text, asked.status, final, page.title, page.site, page.key,
        CASE WHEN page.is_seed THEN final != file_uses.url ELSE EXISTS (
            SELECT 1 FROM home_pages home
            WHERE home.title IS page.title AND home.fingerprint IS coalesce(page.fingerprint, home.fingerprint))
        END
    FROM file_uses JOIN urls asked USING (url) JOIN urls page ON page.url = final
    WHERE page.is_good AND page.type = 'html' AND page.problem IS NULL
    ORDER BY file_uses.url"""


class _Answer(NamedTuple):
    """The HTML page that a request for a file came to."""

    url: str
    title: str | None
    url_id: UrlId
    is_home: bool  # It is a seed's page, or a copy of one.


def judge_own_files(db: sqlite3.Connection, database: Database) -> None:
    """Turn refusals into errors, and add to `bad_links` the files that a page stands in for."""
    db.execute(_COPY_USES)
    db.execute(_FAIL_REFUSED)

    db.execute(f"CREATE TABLE home_pages AS SELECT title, fingerprint FROM urls WHERE is_seed AND {IS_GOOD_PAGE}")
    db.execute("CREATE INDEX home_pages_title ON home_pages (title)")
    landing_pages: dict[str, bool] = {}  # Of the last download only, which many pages may link to.
    for use, url, kind, text, status, final, title, site, key, is_home in db.execute(_USES_ANSWERED_BY_PAGES):
        answer = _Answer(final, title, UrlId(site, key), is_home)
        if kind != EMBED and url not in landing_pages:
            landing_pages = {url: _is_page_about(database, url, answer)}
        is_meant = text in MAY_EMBED_PAGES if kind == EMBED else landing_pages[url]
        if not is_meant:
            _add_bad_link(db, use, url, status, answer)


def _is_page_about(database: Database, url: str, answer: _Answer) -> bool:
    """Whether a link to a file rightly leads to this page: a repository's view of it, say, or one that offers it."""
    if answer.is_home:
        return False
    name = unquote(path_of(url).rpartition("/")[2])
    if may_be_page(url) or ".htm" in name or _is_named_in(answer.title or "", name):
        return True

    page = database.read(pages.latest, [answer.url_id]).get(answer.url_id)
    content = page.read_content() if page else None
    links = content.links if content else []
    return any(link.url != url and extension_of(link.url) == extension_of(url) for link in links)


def _is_named_in(title: str, file_name: str) -> bool:
    stem = _words(file_name.rpartition(".")[0])
    return len(stem) >= _SHORTEST_NAME and f" {stem} " in f" {_words(title)} "


def _words(text: str) -> str:
    return _SEPARATORS.sub(" ", text).strip().casefold()


def _add_bad_link(db: sqlite3.Connection, use: int, url: str, status: int, answer: _Answer) -> None:
    error = "it is answered by an HTML page" if answer.url == url else f"it redirects to the HTML page {answer.url}"
    db.execute("INSERT OR IGNORE INTO bad_links VALUES (?, ?, 'not_a_file', ?)", [url, status, error])
    sql = f"""
        INSERT INTO links (topic, url, source, text)
        SELECT '{Topic.BROKEN}', url, source, text FROM file_uses WHERE rowid = ?"""
    db.execute(sql, [use])
