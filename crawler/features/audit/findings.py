"""Each kind of report, as a query of a survey. Findings come with the worst first."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from crawler.features.audit.problems import OURS
from crawler.features.audit.survey import Survey
from crawler.rules.urls import extension_of

Finding = dict[str, Any]
MOST_LISTED = 10_000  # Pages that one finding names.


class Query(NamedTuple):
    title: str
    about: str
    sql: str
    topic: str | None = None  # Of the links that lead to a finding's `url`, which it then lists.
    is_fault: bool = True  # Rather than an inventory.


def _counted(topic: str) -> str:
    columns = "url, count(DISTINCT source) AS links, min(kind) AS kind"
    return f"SELECT {columns} FROM links WHERE topic = '{topic}' GROUP BY url"


_TO = """(
    SELECT count(DISTINCT source) FROM links
    WHERE topic = 'to' AND url IN (SELECT urls.url UNION SELECT url FROM ends WHERE final = urls.url))"""
_SITEMAP = """(
    SELECT min(found_on) FROM urls listed
    WHERE in_sitemap AND listed.url IN (SELECT urls.url UNION SELECT url FROM ends WHERE final = urls.url))"""
_IS_TARGET = "EXISTS (SELECT 1 FROM urls other WHERE other.redirect_to = urls.url)"
_HTML = "is_good AND is_page AND type = 'html'"
_CANONICAL = f"""
    SELECT CASE WHEN EXISTS (
        SELECT 1 FROM urls other WHERE other.url = urls.canonical AND (problem IS NOT NULL OR redirect_to IS NOT NULL)
    ) THEN 'bad_canonical' ELSE 'canonical' END, url, title, canonical FROM urls WHERE {_HTML} AND canonical != url"""
QUERIES = {
    "broken": Query(
        "Broken links",
        "URLs that give an error or no answer, and fragments that their page does not have.",
        f"""SELECT * FROM (
            SELECT url, status, problem, error, {_SITEMAP} AS sitemap, {_TO} AS links
            FROM urls WHERE problem IS NOT NULL
            UNION ALL SELECT url, 200, 'fragment', NULL, NULL, links FROM ({_counted("fragment")}))
        ORDER BY problem = 'refused', problem = 'fragment', problem = 'soft_404', links DESC, url""",
        "to",
    ),
    "redirects": Query(
        "Redirects",
        "Loops, chains, and links that could point straight at their page.",
        f"""SELECT * FROM (
            SELECT ends.url, urls.status, CASE WHEN is_loop THEN 'loop' WHEN last.problem != 'refused' THEN 'broken'
                WHEN hops > 1 THEN 'chain' ELSE 'redirect' END AS problem,
                final AS final_url, last.status AS final_status, hops, chain,
                (SELECT count(DISTINCT source) FROM links WHERE topic = 'to' AND url = ends.url) AS links
            FROM ends JOIN urls USING (url) LEFT JOIN urls last ON last.url = final
            WHERE links OR urls.in_sitemap OR (urls.is_given AND (is_loop OR NOT {_IS_TARGET})))
        ORDER BY problem != 'loop', problem != 'broken', hops DESC, links DESC, url""",
        "to",
    ),
    "insecure": Query(
        "Insecure links",
        "Links from an https page to plain http.",
        f"SELECT url, kind, links FROM ({_counted('insecure')}) ORDER BY kind GLOB 'external*', links DESC, url",
        "insecure",
    ),
    "orphans": Query(
        "Orphans",
        "Pages that a sitemap lists and no other page links to.",
        f"""SELECT url, status, title, found_on AS sitemap FROM urls
        WHERE in_sitemap AND is_page AND state IN ('done', 'failed')
        AND NOT EXISTS (SELECT 1 FROM links WHERE topic = 'to' AND url = urls.url AND source != urls.id)
        AND NOT {_IS_TARGET} ORDER BY url""",
    ),
    "duplicates": Query(
        "Duplicates",
        "Pages with the same text, or the same title.",
        """SELECT 'content' AS same, min(title) AS title, count(*) AS pages, fingerprint AS urls FROM urls
            WHERE is_good AND is_page AND fingerprint IS NOT NULL GROUP BY fingerprint HAVING pages > 1
        UNION ALL SELECT 'title', title, count(*) AS pages, title FROM urls
            WHERE is_good AND is_page AND title IS NOT NULL GROUP BY title HAVING pages > 1
        ORDER BY same, pages DESC, title""",
    ),
    "metadata": Query(
        "Metadata",
        "Missing titles and descriptions, canonical links that lead elsewhere, and noindex.",
        f"""SELECT * FROM (
            SELECT 'no_title' AS problem, url, title, canonical FROM urls WHERE {_HTML} AND title IS NULL
            UNION ALL {_CANONICAL}
            UNION ALL SELECT 'noindex', url, title, canonical FROM urls WHERE is_good AND is_page AND noindex
            UNION ALL SELECT 'no_description', url, title, canonical FROM urls WHERE {_HTML} AND NOT has_description)
        ORDER BY instr(' bad_canonical no_title noindex canonical no_description ', ' ' || problem || ' '), url""",
    ),
    "slow": Query(
        "Slow pages",
        "Pages that took long to fetch.",
        """SELECT url, round(seconds, 3) AS seconds, status, size FROM urls WHERE is_page AND urls.seconds >= :slow
        ORDER BY urls.seconds DESC, url""",
    ),
    "skipped": Query(
        "Skipped",
        "URLs that were not fetched or not read, by reason.",
        f"""SELECT reason, url, found_on FROM urls WHERE state = 'skipped' OR (state = 'failed' AND reason IN {OURS})
        ORDER BY reason, url""",
        is_fault=False,
    ),
    "hosts": Query(
        "Hosts",
        "The hosts that were crawled, and those that they link to.",
        """SELECT host, sum(pages) AS pages, sum(broken) AS broken, sum(skipped) AS skipped, sum(size) AS bytes,
            round(max(seconds), 3) AS mean_seconds, sum(links) AS links FROM (
            SELECT host, sum(is_good AND is_page) AS pages, count(problem) AS broken, sum(state = 'skipped') AS skipped,
                coalesce(sum(size * is_page), 0) AS size, avg(seconds) AS seconds, 0 AS links FROM urls GROUP BY host
            UNION ALL SELECT host, 0, 0, 0, 0, NULL, links FROM outside)
        GROUP BY host ORDER BY pages DESC, links DESC, host""",
        is_fault=False,
    ),
    "contacts": Query(
        "Contacts",
        "Email addresses and telephone numbers in links.",
        f"SELECT url, kind, links FROM ({_counted('contacts')}) ORDER BY links DESC, url",
        "contacts",
        is_fault=False,
    ),
    "files": Query(
        "Files",
        "Documents, images and other files that pages link to.",
        f"""SELECT url, extension(url) AS extension, kind, status, size, links FROM ({_counted("files")})
        LEFT JOIN urls USING (url) ORDER BY kind DESC, links DESC, url""",
        "files",
        is_fault=False,
    ),
    "inlinks": Query(
        "Inlinks",
        "The links to one URL.",
        """SELECT urls.url, text, nullif(fragment, '') AS fragment, nofollow, nullif(links.url, :url) AS via
        FROM links JOIN urls ON id = source
        WHERE topic = 'to' AND links.url IN (SELECT url FROM leading)
        ORDER BY urls.url, links.rowid""",
        is_fault=False,
    ),
}
ALL = tuple(kind for kind in QUERIES if kind != "inlinks")
_SOURCES = """
    SELECT urls.url, max(text), nullif(links.url, :url) FROM links JOIN urls ON id = source WHERE topic = :topic
    AND links.url IN (SELECT :url UNION SELECT url FROM ends WHERE final = :url AND :through)
    GROUP BY source ORDER BY depth IS NULL, depth, urls.url LIMIT :most"""


class Findings:
    """Of one kind, kept in a table of their own so that they can be counted and read again."""

    def __init__(self, survey: Survey, kind: str, slower_than: float) -> None:
        self.kind, self.query, self._db = kind, QUERIES[kind], survey.db
        self._table = f"found_{kind}"
        self._db.create_function("extension", 1, extension_of)
        self._db.execute(f"CREATE TABLE {self._table} AS {self.query.sql}", {"slow": slower_than, "url": survey.url})
        self.columns = [each[1] for each in self._db.execute(f"PRAGMA table_info({self._table})")]
        self.columns += ["linked_from"] * bool(self.query.topic)
        self.total: int = self._db.execute(f"SELECT count(*) FROM {self._table}").fetchone()[0]
        for column in ("fingerprint", "title") if kind == "duplicates" and self.total else ():
            self._db.execute(f"CREATE INDEX urls_{column} ON urls ({column}, url)")

    @property
    def groups(self) -> dict[str, int]:
        """How many there are of each sort."""
        column = next((each for each in ("problem", "reason", "same", "extension", "kind") if each in self.columns), "")
        sql = f"SELECT {column}, count(*) FROM {self._table} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20"
        return dict(self._db.execute(sql)) if column else {}

    @property
    def faults(self) -> int:
        """A site that turns robots away may be quite well."""
        return self.total - (self.groups.get("refused", 0) if self.kind == "broken" else 0)

    def read(self, limit: int | None = None, listed: int = MOST_LISTED, *, of_each: bool = False) -> Iterator[Finding]:
        """With `of_each`, the limit is for each problem, so that a common one cannot hide the rest."""
        sql = f"SELECT * FROM {self._table} ORDER BY rowid LIMIT ?"
        if of_each and limit and "problem" in self.columns:
            ranked = (
                f"SELECT rowid AS id, row_number() OVER (PARTITION BY problem ORDER BY rowid) AS n FROM {self._table}"
            )
            sql = f"SELECT * FROM {self._table} WHERE rowid IN (SELECT id FROM ({ranked}) WHERE n <= ?) ORDER BY rowid"
        for values in self._db.execute(sql, [limit or -1]):
            found = dict(zip(self.columns, values, strict=False))
            if self.query.topic:
                topic = "fragment" if found.get("problem") == "fragment" else self.query.topic
                asked = {"url": found["url"], "topic": topic, "through": self.kind == "broken", "most": listed}
                sources = self._db.execute(_SOURCES, asked) if found["links"] else ()
                found["linked_from"] = [
                    {"url": url, "text": text} | ({"via": via} if via else {}) for url, text, via in sources
                ]
            if self.kind == "duplicates":
                column = "title" if found["same"] == "title" else "fingerprint"
                sql = f"SELECT url FROM urls WHERE {column} = ? AND is_good AND is_page ORDER BY url LIMIT ?"
                found["urls"] = [url for (url,) in self._db.execute(sql, [found["urls"], listed])]
            if "chain" in found:
                found["chain"] = found["chain"].split(" ")
            if "nofollow" in found:
                found["nofollow"] = bool(found["nofollow"])
            yield found
