"""The change feed over HTTP."""

import logging
from itertools import islice
from typing import Annotated

from fastapi import Query, Request
from typing_extensions import TypedDict

import crawler
from crawler.core import logs
from crawler.core.errors import LostResponsesError
from crawler.core.results import Change
from crawler.features.chunks.records import ChunkChange
from crawler.ui.server.access import config_of
from crawler.ui.server.routers import Limit, operator_api

api = operator_api("Changes")


class Changes(TypedDict):
    """Some changes, and the cursor from which to ask for the next."""

    items: list[Change | ChunkChange]
    cursor: str | None
    has_more: bool


@api.get("/api/crawls/{name}/changes")
def changes(
    request: Request,
    name: str,
    since: Annotated[str | None, Query(description="The cursor of the last answer, or of a change.")] = None,
    limit: Limit = 100,
    each_page: Annotated[bool, Query(description="List a site-wide edit for each page that has it.")] = False,
    chunks: Annotated[bool, Query(description="Give the upserts and deletes of chunks, not pages.")] = False,
    chunk_size: Annotated[int | None, Query(description="Most characters in a chunk. The default is 2000.")] = None,
) -> Changes:
    """Added, changed and removed pages, in order. Ask again with the cursor. The name `watches` gives theirs."""
    feed = crawler.changes(
        name, since=since, each_page=each_page, chunks=chunks, chunk_size=chunk_size, data=config_of(request).data
    )
    items: list[Change | ChunkChange] = []
    has_more = False
    try:
        items.extend(islice(feed, limit))
        has_more = next(feed, None) is not None
    except LostResponsesError as error:  # It comes after the last chunk, and a fault would keep them from the reader.
        logs.about(name, logging.WARNING, str(error))
    cursor = items[-1]["cursor"] if items else since
    return Changes(items=items, cursor=cursor, has_more=has_more)
