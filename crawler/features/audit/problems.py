"""What an audit calls broken."""

from crawler.core.records import UrlRow
from crawler.core.states import Kind, State
from crawler.rules.retries import REFUSALS
from crawler.rules.site_health import SiteHealth

# These say that the crawler would not or could not read a page, and nothing against the site.
OURS = ("too_large", "pdf_locked", "crashed", "render", "proxy", "wall", "locked")


def problem_of(row: UrlRow, status: int | None, health: SiteHealth, *, is_soft: bool) -> tuple[str | None, str | None]:
    """With a sentence about it, where the row has none of its own."""
    if row.state == State.QUEUED and health.blocked:
        sentence = f"its site was given up: {health.blocked}"
        if health.is_down:
            return "error", sentence
        return (None if row.kind == Kind.PAGE else "refused"), sentence
    if row.state == State.SKIPPED or (row.state == State.FAILED and row.reason in OURS):
        return None, None
    if status in (404, 410):
        return "missing", None
    if status in REFUSALS and row.kind != Kind.PAGE:
        return "refused", None
    if row.state == State.FAILED or (status or 0) >= 400:
        return "error", None
    return ("soft_404", "it says that there is no such page") if is_soft else (None, None)


def names_a_place(fragment: str) -> bool:
    """Rather than a script's route or state, a text to highlight, or the top. One of 200 characters has been cut."""
    is_route = fragment.startswith(("/", "!", "?")) or "=" in fragment or ":~:" in fragment
    return not is_route and fragment.lower() not in ("", "top") and len(fragment) < 200
