"""What an export is to hold, checked as far as that needs no crawl."""

from typing import NamedTuple

from crawler.api.selection import Many, UrlFilter, names_of
from crawler.core.errors import UsageError
from crawler.features.exports import tables
from crawler.rules.seeds import read_seed


class ExportPlan(NamedTuple):
    """An export's options, which are known to go together."""

    format: str
    choice: UrlFilter
    choice_of_urls: UrlFilter  # For `history`. A version is chosen by its own status, which its URL may no longer have.
    fields: list[str]
    items: bool
    key: list[str]
    history: bool
    base_url: str | None
    chunk_size: int | None


def checked_plan(
    format: str,
    *,
    fields: Many,
    items: bool,
    key: Many,
    state: Many,
    status: Many,
    match: str | None,
    live: bool | None,
    history: bool,
    base_url: str | None,
    chunk_size: int | None,
) -> ExportPlan:
    """Raises UsageError for an option that is malformed, or that does not go with the rest."""
    choice = UrlFilter(state=state, status=status, match=match, live=live)
    _check_options(
        format, fields=fields, history=history, base_url=base_url, chunk_size=chunk_size, state=state, live=live
    )
    _check_item_options(format, items=items, key=key, history=history, live=live)
    tables.check_installed(format)
    return ExportPlan(
        format=format,
        choice=choice,
        choice_of_urls=UrlFilter(state=state, match=match),
        fields=names_of(fields),
        items=items,
        key=names_of(key),
        history=history,
        base_url=_checked_base_url(base_url) if base_url else None,
        chunk_size=chunk_size,
    )


def _checked_base_url(text: str) -> str:
    try:
        return read_seed(text)
    except UsageError as error:
        raise UsageError(f"Bad --base-url: {error}") from None


def _check_options(
    format: str,
    *,
    fields: Many,
    history: bool,
    base_url: str | None,
    chunk_size: int | None,
    state: Many,
    live: bool | None,
) -> None:
    """Refuse an option that the format would ignore."""

    def misplaced(option: str) -> UsageError:
        return UsageError(f"{option} does not go with the format {format}.")

    is_table = format in tables.TABLE_FORMATS
    if fields and not is_table:
        raise misplaced("--fields")
    if history and not is_table and format != "warc":
        raise misplaced("--history")
    if base_url and format != "sitemap":
        raise misplaced("--base-url")
    if chunk_size is not None and format != "chunks":
        raise misplaced("--chunk-size")
    if state and format == "warc":
        raise misplaced("--state")
    if live is not None and format == "warc":
        raise misplaced("--live")
    if live is False and format in ("files", "chunks"):
        raise misplaced("--no-live")


def _check_item_options(format: str, *, items: bool, key: Many, history: bool, live: bool | None) -> None:
    if key and not items:
        raise UsageError("--key chooses among items. Add --items.")
    if items and format not in tables.TABLE_FORMATS:
        raise UsageError(
            f"--items does not go with the format {format}. Choose from {', '.join(tables.TABLE_FORMATS)}."
        )
    if items and (history or live is False):
        raise UsageError("Items come only from live pages. Leave out --history and --no-live.")
