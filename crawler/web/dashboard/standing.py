"""How a crawl stands, as the dashboard puts it."""

from crawler.api.status import Status
from crawler.core.notes import Cause
from crawler.core.states import Stage


def shown_state(status: Status) -> str:
    """The run's state, but with a word of its own for one that nothing works on though nobody stopped it."""
    if status["cause"] == Cause.INTERRUPTED:
        return "interrupted"
    if not {Stage.FETCH, Stage.PARSE}.isdisjoint(status["missing_workers"]):
        return "stalled"
    return status["state"]


def error_answers(status: Status) -> dict[str, int]:
    """The counts of the URLs that are done but were answered with an error, by HTTP status."""
    return {code: count for code, count in status["statuses"].items() if code.isdecimal() and int(code) >= 400}
