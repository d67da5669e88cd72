"""Tell the shells, whose content their scripts would make, from the pages that are merely short."""

import sqlite3

from crawler.features.audit.schema import IS_HTML_PAGE, IS_SHOWN
from crawler.features.audit.survey.stored_pages import stored_pages
from crawler.models.database import Database
from crawler.rules.thin_pages import is_shell

_LONGEST_PLACEHOLDER = 50  # Characters, as in "Loading the shop".


def mark_shells(db: sqlite3.Connection, database: Database) -> None:
    """Set `needs_scripts` in the table `urls`."""
    for page in stored_pages(db, database, f"{IS_HTML_PAGE} AND is_thin AND {IS_SHOWN}", with_content=True):
        if is_placeholder(page.url, page.version.read_page_text()):
            db.execute("UPDATE urls SET needs_scripts = TRUE WHERE id = ?", [page.id])


def is_placeholder(url: str, text: str) -> bool:
    """Whether a thin page's text only stands in for what its scripts would make."""
    return len(text) <= _LONGEST_PLACEHOLDER or is_shell([], url, text, has_scripts=True)
