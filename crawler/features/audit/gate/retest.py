"""Whether a crawl has looked where a known finding was. Only then does its absence mean that it is mended."""

import re
from functools import cached_property

from crawler.features.audit.findings import Finding, Findings
from crawler.features.audit.identity import linking_pages_of, problem_of, subjects_of
from crawler.features.audit.schema import WAS_FETCHED, Topic
from crawler.features.audit.survey.survey import Survey
from crawler.output.urlsets import target_of
from crawler.rules.urls import is_file, is_web, plain_escapes

_IS_GOOD = "is_good AND NOT needs_scripts"
_LEADS_TO = """EXISTS (
    SELECT 1 FROM urls last
    WHERE last.url = coalesce((SELECT final FROM redirects WHERE url = urls.url), urls.url) AND last.is_good AND {})"""
_LEADS_TO_GOOD = _LEADS_TO.format("NOT last.needs_scripts")
_LEADS_TO_FILE = _LEADS_TO.format("last.type != 'html'")
_PROBLEMS_OF_LINKS = ("fragment", "malformed", "not_a_file")  # A URL that gives a good page may have these.
_HAS_NO_UNREAD_LINKS = f"({_IS_GOOD}) OR redirect_to IS NOT NULL OR problem = 'missing'"
_TOPICS_OF_LINKS = (Topic.INLINK, Topic.INSECURE, Topic.FILE)  # The others need only their pages to be read.
# What stands for the text of a link that is no anchor: a tag, a property such as og:image, or a language.
_LABEL = re.compile(r"|<.*|url\(\)|[\w-]+:\S+|[a-z]{2}(-\w+)*|x-default")


class Retest:
    """For the known findings of one kind that are `absent` now. They must have the present origin in their URLs."""

    def __init__(self, findings: Findings, absent: list[Finding], survey: Survey) -> None:
        self._kind = findings.kind
        self._gaps = findings.gaps
        self._absent = absent
        self._survey = survey

    def covers(self, finding: Finding) -> bool:
        if self._kind.needs_old_crawl:
            url, _, _ = subjects_of(finding)[0].partition("#")
            return self._survey.db.execute("SELECT 1 FROM found_again WHERE url = ?", [url]).fetchone() is not None
        problem = problem_of(finding)
        gaps = [gap for gap in self._gaps if not gap.problems or problem in gap.problems]
        if any(gap.is_total for gap in gaps):
            return False
        is_in_doubt = any(gap.problems for gap in gaps)
        if self._kind.link_topic:
            return self._covers_link(finding, is_in_doubt=is_in_doubt)
        if self._kind.needs_unreached and self._has(finding["url"], "id IN (SELECT id FROM unreached)"):
            return False
        return not is_in_doubt and self._covers_pages(finding)

    def _covers_pages(self, finding: Finding) -> bool:
        """Its pages work, and nothing else that it names, such as a canonical URL, has been passed over."""
        named = [value for value in finding.values() if isinstance(value, str) and is_web(value)]
        if any(self._has(url, f"NOT {WAS_FETCHED}") or self._is_excluded(url) for url in named):
            return False
        return all(self._has(url.partition("#")[0], _LEADS_TO_GOOD) for url in subjects_of(finding))

    def _covers_link(self, finding: Finding, *, is_in_doubt: bool) -> bool:
        """Its target works, or else its pages were read and its links have gone."""
        if self._kind.link_topic == Topic.INLINK and self._works(finding):
            return True

        pages = linking_pages_of(finding)
        if not all(self._has(page, _HAS_NO_UNREAD_LINKS) for page in pages):
            return False
        if self._kind.link_topic not in _TOPICS_OF_LINKS:
            return not is_in_doubt
        if problem_of(finding) not in _PROBLEMS_OF_LINKS and self._has(subjects_of(finding)[0], _LEADS_TO_GOOD):
            return True
        return bool(pages) and self._would_see_links_of(finding) and self._still_linked.isdisjoint(_hrefs_of(finding))

    def _works(self, finding: Finding) -> bool:
        url, _, fragment = subjects_of(finding)[0].partition("#")
        problem = problem_of(finding)
        if problem == "fragment":
            sql = "SELECT 1 FROM fragments WHERE url = ? AND fragment = ? AND NOT is_missing"
            return self._survey.db.execute(sql, [url, fragment]).fetchone() is not None
        if problem == "not_a_file":
            return self._has(url, _LEADS_TO_FILE)
        return problem != "malformed" and self._has(url, _IS_GOOD)

    def _would_see_links_of(self, finding: Finding) -> bool:
        """What a page embeds is stored only if it is to be checked."""
        options = self._survey.options
        if options.check_files or options.assets:
            return True
        url = subjects_of(finding)[0]
        if is_web(url) and is_file(url):
            return False
        return not any(_LABEL.fullmatch(page.get("text") or "") for page in finding["linked_from"])

    @cached_property
    def _still_linked(self) -> set[str]:
        """Which of the absent findings' URLs some page links to. This reads every link of the crawl once more."""
        wanted = {url for finding in self._absent for url in _hrefs_of(finding)}
        linked = {url for (url,) in self._survey.db.execute("SELECT url FROM targets") if url in wanted}
        for page in self._survey.links_by_page():
            for link in page.links + page.unresolved:
                target = target_of(link)
                linked |= wanted & {link.url, plain_escapes(link.url), target, f"{target}#{link.fragment.rstrip()}"}
        return linked

    def _is_excluded(self, url: str) -> bool:
        return bool(self._survey.db.execute("SELECT is_excluded(?)", [url]).fetchone()[0])

    def _has(self, url: str, condition: str) -> bool:
        sql = f"SELECT 1 FROM urls WHERE url = ? AND ({condition})"
        return self._survey.db.execute(sql, [url]).fetchone() is not None


def _hrefs_of(finding: Finding) -> list[str]:
    """Its URL, and the redirects through which pages linked to it."""
    redirects = [page["via"] for page in finding.get("linked_from", []) if page.get("via")]
    return subjects_of(finding) + redirects
