"""Run the query of one kind of report on a survey, and read its findings."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NotRequired, TypedDict

from crawler.features.audit.gaps import gaps_of
from crawler.features.audit.kinds import KINDS_BY_NAME
from crawler.features.audit.schema import MAY_BE_DUPLICATE, REFUSED, Outcome, Topic
from crawler.features.audit.survey.survey import Survey

Finding = dict[str, Any]  # Its keys are the columns of its kind's query.

MAX_LISTED = 10_000  # Pages that one finding names.
_MAX_GROUPS = 20
_GROUPING_COLUMNS = ("problem", "outcome", "reason", "same", "extension", "kind")  # The first that a kind has is used.
_NO_LIMIT = -1  # As SQLite writes it.

# The pages that link to :url, with those nearest to a seed first.
_LINKING_PAGES = """
    SELECT urls.url, max(text), nullif(links.url, :url) FROM links JOIN urls ON id = source
    WHERE topic = :topic
    AND links.url IN (SELECT :url UNION SELECT url FROM redirects WHERE final = :url AND :through_redirects)
    GROUP BY source
    ORDER BY depth IS NULL, depth, urls.url
    LIMIT :limit"""

# For each sort of duplicate, a condition on the pages that have :shared in common.
_SHARING_PAGES = {
    "content": "fingerprint = :shared",
    "similar": "id IN (SELECT id FROM similar WHERE leader IN (SELECT id FROM urls WHERE url = :shared))",
    "title": "title = :shared",
    "description": "description = :shared",
}


class LinkingPage(TypedDict):
    """An entry of a finding's `linked_from`."""

    url: str
    text: str  # Of its link.
    via: NotRequired[str]  # The redirect that it links to, if it does not link to the finding itself.


class Findings:
    """The findings of one kind, worst first. They are kept in a table of their own, to be counted and read again."""

    def __init__(self, survey: Survey, kind: str, slower_than: float) -> None:
        self.kind = KINDS_BY_NAME[kind]
        self.gaps = gaps_of(self.kind, survey)
        self._db = survey.db
        self._table = f'"findings_{kind}"'
        parameters = {"slower_than": slower_than, "url": survey.url, "knows_all_links": survey.knows_all_links}
        self._db.execute(f"CREATE TABLE {self._table} AS {self.kind.sql}", parameters)

        self.total: int = self._db.execute(f"SELECT count(*) FROM {self._table}").fetchone()[0]
        self.columns: list[str] = [name for _, name, *_ in self._db.execute(f"PRAGMA table_info({self._table})")]
        if self.kind.link_topic:
            self.columns.append("linked_from")
        if kind == "duplicates" and self.total:
            self._db.execute("CREATE INDEX urls_fingerprint ON urls (fingerprint, url)")
            self._db.execute("CREATE INDEX urls_title ON urls (title, url)")
            self._db.execute("CREATE INDEX urls_description ON urls (description, url)")

    @property
    def are_broken_links(self) -> bool:
        """These are listed through redirects, may have a sitemap as their only source, and lead the HTML page."""
        return self.kind.name == "broken"

    @property
    def groups(self) -> dict[str, int]:
        """How many findings there are of each sort, such as each problem. The commonest come first."""
        column = next((name for name in _GROUPING_COLUMNS if name in self.columns), None)
        if not column:
            return {}
        sql = f"""
            SELECT {column}, count(*) FROM {self._table}
            GROUP BY {column} ORDER BY count(*) DESC, {column} LIMIT {_MAX_GROUPS}"""
        return dict(self._db.execute(sql))

    @cached_property
    def seed_columns(self) -> dict[str, str]:
        """For a flat table, the name of each of the seeds' own columns by its heading.

        A heading that the report has itself gets `seed.` before it.
        """
        if "seed" not in self.columns:
            return {}
        names: dict[str, None] = {}
        for (columns,) in self._db.execute(f"SELECT seed FROM {self._table} ORDER BY rowid"):
            names |= dict.fromkeys(json.loads(columns))

        taken = set(self.columns)
        headings = {}
        for name in names:
            heading = name
            while heading.casefold() in taken:  # SQL, into which a CSV file may be loaded, ignores case.
                heading = f"seed.{heading}"
            taken.add(heading.casefold())
            headings[heading] = name
        return headings

    @property
    def faults(self) -> int:
        """How many findings count for `--fail-on`. A site that turns robots away may be quite well."""
        if self.are_broken_links:
            return self.total - self.groups.get(REFUSED, 0)
        if "outcome" in self.columns:
            return self.groups.get(Outcome.DEAD, 0) + self.groups.get(Outcome.BLOCKED, 0)
        return self.total

    def read(
        self, limit: int | None = None, *, max_listed: int = MAX_LISTED, limit_each_problem: bool = False
    ) -> Iterator[Finding]:
        """The first `limit` findings, each naming up to `max_listed` pages.

        With `limit_each_problem` there are that many of each problem, so that a common one cannot hide the others.
        """
        sql = f"SELECT * FROM {self._table} ORDER BY rowid LIMIT :limit"
        if limit_each_problem and limit and "problem" in self.columns:
            sql = f"""
                WITH ranked AS (
                    SELECT rowid AS id, row_number() OVER (PARTITION BY problem ORDER BY rowid) AS rank
                    FROM {self._table})
                SELECT * FROM {self._table} WHERE rowid IN (SELECT id FROM ranked WHERE rank <= :limit)
                ORDER BY rowid"""
        for values in self._db.execute(sql, {"limit": limit or _NO_LIMIT}):
            finding = dict(zip(self.columns, values, strict=False))  # The table has no `linked_from`.
            self._complete(finding, max_listed)
            yield finding

    def _complete(self, finding: Finding, max_listed: int) -> None:
        """Add what SQLite's rows cannot hold: lists, objects and booleans."""
        if self.kind.link_topic:
            finding["linked_from"] = self._linking_pages(finding, max_listed)
        if self.kind.name == "duplicates":
            finding["urls"] = self._duplicate_pages(finding, max_listed)
        if "seed" in finding:
            finding["seed"] = {"url": finding["url"], **json.loads(finding["seed"])}
        if "chain" in finding:
            finding["chain"] = finding["chain"].split(" ")
        if "nofollow" in finding:
            finding["nofollow"] = bool(finding["nofollow"])

    def _linking_pages(self, finding: Finding, limit: int) -> list[LinkingPage]:
        if not finding["links"]:
            return []
        topic = Topic.BROKEN if self.are_broken_links else self.kind.link_topic
        parameters = {
            "url": finding["url"],
            "topic": Topic.FRAGMENT if finding.get("problem") == "fragment" else topic,
            "through_redirects": self.are_broken_links,
            "limit": limit,
        }
        linking_pages = []
        for url, text, via in self._db.execute(_LINKING_PAGES, parameters):
            page = LinkingPage(url=url, text=text)
            if via:
                page["via"] = via
            linking_pages.append(page)
        return linking_pages

    def _duplicate_pages(self, finding: Finding, limit: int) -> list[str]:
        condition = _SHARING_PAGES[finding["same"]]
        sql = f"SELECT url FROM urls WHERE {condition} AND {MAY_BE_DUPLICATE} ORDER BY url LIMIT :limit"
        return [url for (url,) in self._db.execute(sql, {"shared": finding["urls"], "limit": limit})]
