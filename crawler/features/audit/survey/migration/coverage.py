"""What the migration check could not test, so that a page which was not judged is never taken for a kept one."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum

from crawler.core.records import UrlRow
from crawler.core.states import State
from crawler.features.audit.kinds.base import Gap
from crawler.features.audit.schema import OUR_OWN_REASONS
from crawler.models import scans
from crawler.models.crawls import Crawl
from crawler.models.database import Database

_ROWS_AT_A_TIME = 2000
_LIMITS = ("depth", "host_budget", "unreached")  # Reasons for skipping a URL that was wanted.


class Untested(StrEnum):
    """Why an old page could not be judged, or not wholly. Each has a place for the number of such pages."""

    NOT_ASKED = "Old pages that were not asked for: {}. Let a run complete, with no budget, --single or --scope prefix."
    GIVEN_UP = "Old pages whose new site was given up: {}. `crawler status` says why."
    SKIPPED = "Old pages whose new URLs were skipped: {}. `crawler why` says which rule did that."
    UNREAD = "Old pages whose new URLs could not be read: {}. `crawler report skipped` lists those."
    ELSEWHERE = "Old pages that redirect out of the scope: {}. Crawl with --alias or --check-external for those."
    NOT_FOLLOWED = "Old pages whose redirects were not followed: {}. See --max-depth, --follow and --scope."
    SCRIPTS = "Old pages that need scripts on either site, and were not compared: {}. Crawl with --render for those."
    NO_BODY = "Old pages that may only forward by a refresh on either site: {}. Crawl with --keep-bodies for those."
    ANCHORS = "Old pages whose anchors could not be compared: {}. See --keep-bodies and --render."


class Coverage:
    """How many pages the old site had, and how many of them could not be judged for each reason."""

    def __init__(self, database: Database, old_crawl: Crawl) -> None:
        self.pages = 0
        self.untested: Counter[Untested] = Counter()
        self._old_name = old_crawl.name
        chunks = scans.urls(database, old_crawl.id, _ROWS_AT_A_TIME)
        self._unread = sum(_was_left_unread(row) for rows in chunks for row in rows)

    def gaps(self) -> Iterator[Gap]:
        if not self.pages:
            yield Gap(f"The old crawl {self._old_name!r} has no good page to look for.", is_total=True)
        if self._unread:
            yield Gap(
                f"URLs that the old crawl {self._old_name!r} left unread, so that they and what they lead to were "
                f"not looked for: {self._unread:,}. Let that crawl complete, with no budget or --max-depth."
            )
        for cause, count in sorted(self.untested.items()):
            sentence = cause.format(f"{count:,} of {self.pages:,}")
            problems = ("lost_anchor",) if cause == Untested.ANCHORS else ()
            yield Gap(sentence, problems, self._is_total(cause))

    def _is_total(self, cause: Untested) -> bool:
        # The paths that no link leads to are asked for last. A run that is cut short has missed the very ones at risk.
        if cause in (Untested.NOT_ASKED, Untested.GIVEN_UP):
            return True
        if cause == Untested.ANCHORS:
            return self.untested[cause] == self.pages
        if cause == Untested.UNREAD and self.untested[cause] * 2 > self.pages:  # A wall may spare the home page.
            return True
        return self.untested.total() - self.untested[Untested.ANCHORS] == self.pages


def _was_left_unread(row: UrlRow) -> bool:
    if row.state == State.SKIPPED:
        return row.reason in _LIMITS
    if row.state == State.FAILED:
        return row.reason in OUR_OWN_REASONS
    return row.state != State.DONE
