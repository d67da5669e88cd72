"""A box of links that has gained only pages which are new to the site is a list of news, and has not rotated."""

from collections.abc import Callable

from msgspec.structs import replace

from crawler.core.edits import Edit
from crawler.rules.edits.marks import mark_of
from crawler.rules.edits.sites import EditedPage


def news_mark(edit: Edit) -> int:
    """The same on all the pages that have gained these entries, whatever those have displaced."""
    return mark_of("news", edit.entries)


def with_news(page: EditedPage, is_news: Callable[[Edit], bool]) -> EditedPage:
    """The page with those of its boxes that hold news as edits which are never noise."""
    if not any(edit.entries for edit in page.edits):
        return page
    edits = [_as_news(edit) if edit.entries and is_news(edit) else edit for edit in page.edits]
    return replace(page, edits=edits)


def _as_news(edit: Edit) -> Edit:
    return replace(edit, mark=news_mark(edit), slots=(), is_restless=False)
