"""A crawl leaves a site that it has given up. For watches that is one failure each, and then they try again."""

from msgspec.structs import replace

from crawler.core.runs import Run
from crawler.core.states import Kind, State
from crawler.features.watches.polls import Polls
from crawler.models import frontier, sites
from crawler.models.session import Session
from crawler.models.transaction import RunTransaction


def fail_blocked(db: Session, run: Run) -> None:
    """Fail the due polls of some sites that were given up, and unblock those sites."""
    transaction = RunTransaction(db, run)
    causes = sites.given_up(db, run.crawl_id)
    robots_rows = frontier.waiting(db, causes, robots=True)
    for row in robots_rows:
        if row.via and row.via.robots_of:
            causes.setdefault(row.via.robots_of, "its robots.txt redirects to a site that was given up")

    watch_rows = [row for row in frontier.waiting(db, causes) if row.kind == Kind.WATCH]
    polls = Polls(db, run, watch_rows)
    for row in watch_rows:
        if row.due <= db.now:
            polls.fail(row, db.now, causes[row.url_id.site])
    moved = frontier.move(transaction, polls.moves)
    polls.write(transaction, moved)

    # A site's robots.txt is asked for again with the next poll, and not before. The old one may be the cause.
    frontier.move(transaction, [(row, replace(row, state=State.FAILED, reason="connect")) for row in robots_rows])
    for site_id in causes:
        transaction.edit_site(site_id, blocked=None, health=None, robots_asked_at=None, robots_read_at=None)
    transaction.close()
