"""The dashboard's page for a stored page. Whatever came from the site is shown as text, or saved as a file."""

import math
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, Literal, NamedTuple

from fastapi import Request, Response
from msgspec import json

from crawler.api.lookup import OpenCrawl, open_crawl
from crawler.core.errors import CrawlerError, NotFoundError, UsageError
from crawler.core.records import Content
from crawler.core.times import iso_time
from crawler.features.stored_pages.bodies import read_body
from crawler.features.stored_pages.lookup import StoredUrl, absolute_url, find_stored
from crawler.models.pages import PageVersion
from crawler.output.lines import without_controls
from crawler.ui.server.access import config_of
from crawler.ui.server.downloads import attachment
from crawler.ui.server.pages import render
from crawler.ui.server.routers import operator_pages
from crawler.ui.server.wording import about_field

pages = operator_pages()

View = Literal["text", "data", "links", "body"]
_LABELS = {"url": "URL or path"}
_CHARACTERS_SHOWN = 100_000
_LINKS_SHOWN = 200


class _Part(NamedTuple):
    """As much of a text or a list as one page shows."""

    shown: Sequence[Any]
    page: int
    pages: int


@pages.get("/dashboard/{name}/page")
def stored_page(
    http: Request,
    name: str,
    url: str = "",
    request: str = "",
    version: int | None = None,
    show: View = "text",
    page: int = 1,
) -> Response:
    """`request` is the id of a hook's request for the URL, as changes give it."""
    with open_crawl(name, config_of(http).data) as source:
        if not url:
            return _ask_for_url(http, HTTPStatus.OK, url, fault=None)
        try:
            absolute = source.database.read(absolute_url, source.crawl.id, url)
        except UsageError as error:
            return _ask_for_url(http, HTTPStatus.BAD_REQUEST, url, fault=str(error))

        stored = source.database.read(find_stored, source.crawl, absolute, request=request, version=version)
        if not stored:
            return _ask_for_url(http, HTTPStatus.NOT_FOUND, absolute, fault="the crawl has no page there.")
        view = _view_of(source, stored, stored.shown, show, page) if stored.shown else {}

    return render(
        http,
        "stored_page",
        stored=stored,
        place={"url": stored.row.url, "request": request, "version": version},
        show=show,
        view=view,
        iso_time=iso_time,
    )


@pages.get("/dashboard/{name}/page/body")
def body(http: Request, name: str, url: str, request: str = "", version: int | None = None) -> Response:
    """The stored body as a file. Its type is not the site's, so that no browser shows it in this origin."""
    with open_crawl(name, config_of(http).data) as source:
        absolute = source.database.read(absolute_url, source.crawl.id, url)
        stored = source.database.read(find_stored, source.crawl, absolute, request=request, version=version)
        if not stored or not stored.shown:
            raise NotFoundError("The crawl has stored no page for that URL.")
        found = read_body(source, stored.row, stored.shown)

    if not found.is_whole:
        raise NotFoundError("The crawl does not have the whole of that body.")
    headers = attachment(found.filename)
    headers["Content-Security-Policy"] = "sandbox; default-src 'none'; frame-ancestors 'none'"
    return Response(found.data, headers=headers, media_type="application/octet-stream")


def _ask_for_url(http: Request, status: HTTPStatus, url: str, *, fault: str | None) -> Response:
    return render(
        http,
        "no_stored_page",
        status,
        form={"url": url},
        faults={"url": about_field("url", fault, _LABELS)} if fault else {},
        labels=_LABELS,
        unknown_url=url if status == HTTPStatus.NOT_FOUND else None,
    )


def _view_of(source: OpenCrawl, stored: StoredUrl, version: PageVersion, show: View, page: int) -> dict[str, Any]:
    """What the template needs for one of a version's views."""
    content = version.read_content() or Content(text="", links=[])
    view: dict[str, Any] = {"link_count": len(content.links), "fault": None}
    if show == "links":
        return view | {"part": _part_of(content.links, page, _LINKS_SHOWN)}
    if show == "text":
        return view | {"part": _part_of_text(content.text, page)}
    if show == "data":
        data = json.format(content.extracted).decode() if content.extracted else ""
        return view | {"part": _part_of_text(data, page)}

    try:
        found = read_body(source, stored.row, version)
    except CrawlerError as error:
        return view | {"part": _part_of_text("", page), "fault": str(error)}
    return view | {"part": _part_of_text(found.text() or "", page), "body": found}


def _part_of_text(text: str, page: int) -> _Part:
    part = _part_of(text, page, _CHARACTERS_SHOWN)
    return part._replace(shown=without_controls(str(part.shown)))


def _part_of(whole: Sequence[Any], page: int, size: int) -> _Part:
    """A page out of range is the nearest."""
    page_count = max(math.ceil(len(whole) / size), 1)
    page = min(max(page, 1), page_count)
    return _Part(whole[(page - 1) * size : page * size], page, page_count)
