"""robots.txt: keep a site's rules, and queue the sitemaps that they name."""

from collections.abc import Sequence

from crawler.core.headers import Headers
from crawler.core.records import FetchResult, Response, UrlRow
from crawler.core.states import Kind, State
from crawler.engine.handlers.base import CrawlReader
from crawler.engine.handlers.catch_all import is_challenge, note_catch_all, page_in
from crawler.engine.kinds import KindHandler, Reader
from crawler.engine.parse_batch import ParseBatch, SiteEdit
from crawler.models import sites
from crawler.models.session import Session
from crawler.rules import robots
from crawler.rules.urls import is_web


class RobotsHandler(KindHandler):
    """A site's robots.txt. The scheduler queues it, ahead of the site's first page."""

    kind = Kind.ROBOTS

    def reader(self, db: Session, batch: ParseBatch, rows: Sequence[UrlRow]) -> Reader:
        return RobotsReader(batch)


class RobotsReader(CrawlReader):
    """Gives each site its rules. It does so however the request has ended, because the site's pages wait for that."""

    def read_answer(self, result: FetchResult, response: Response, headers: Headers, segment: str) -> None:
        decoded = self.unpack(result, response, headers)
        if decoded is None:
            return
        status = response.status or 0
        page = page_in(decoded.body, headers, self.run_context.options)
        if page and status < 300:
            note_catch_all(self.batch, result.row, headers, page)

        is_first_of_run = self.batch.sites[_site_of(result)].robots_read_at is None
        is_answer = robots.is_answer(status, is_html=page is not None, is_first_of_run=is_first_of_run)
        if is_answer and not is_challenge(headers, page):
            rules = decoded.body if status < 300 else b""
            self._set_rules(result, rules)
        else:
            self._keep_rules(result)
        self.finish(result, State.DONE, status)

    def read_redirect(
        self, result: FetchResult, response: Response, headers: Headers, segment: str, target: str
    ) -> None:
        target = self.follow(result, response, headers, target)
        if not is_web(target) or self.run_context.admission.is_stood_in_for(target):
            self._keep_rules(result)

    def after_failure(self, result: FetchResult) -> None:
        self._keep_rules(result)

    def pass_over(self, result: FetchResult) -> None:
        super().pass_over(result)
        self._keep_rules(result)

    def _keep_rules(self, result: FetchResult) -> None:
        """It could not be read, so the rules that the site had stand."""
        self._set_rules(result, self.batch.context.db.read(sites.robots, _site_of(result)))

    def _set_rules(self, result: FetchResult, rules: bytes) -> None:
        site_id = _site_of(result)
        self.batch.site_edits.append(SiteEdit(site_id, {"robots": rules, "robots_read_at": result.at}))
        self.batch.outlinks.add_robots(result, site_id, rules)


def _site_of(result: FetchResult) -> int:
    """The site whose rules these are, which after a redirect may not be the URL's own."""
    via = result.row.via
    assert via and via.robots_of
    return via.robots_of
