"""Exports, over HTTP and in the dashboard."""

from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import HTTPException, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool

from crawler.api.lookup import open_crawl
from crawler.core.errors import CrawlerError, UsageError
from crawler.core.options import flag
from crawler.core.states import LIVE
from crawler.engine.lost_bodies import keeps_bodies
from crawler.features.exports.download import write_download
from crawler.features.exports.formats import FORMATS, check_format
from crawler.features.exports.items import can_have_items
from crawler.features.exports.plan import checked_plan
from crawler.models import segments
from crawler.store.base import crawl_folder
from crawler.ui.server.access import config_of
from crawler.ui.server.forms import STATE_CHOICES, message_of, status_of
from crawler.ui.server.pages import render
from crawler.ui.server.routers import operator_api, operator_pages
from crawler.ui.server.streamed_files import stream_file
from crawler.ui.server.wording import WHOLE_FORM, about_field, fault_by_field

api = operator_api("Crawls")
pages = operator_pages()

_LABELS = {
    "format": "Format",
    "match": "URLs that match",
    "state": "State",
    "status": "HTTP status",
    "live": "Pages",
    "fields": "Only these fields",
    "items": "Items in place of records",
    "key": "One item for each",
    "history": "Every kept version",
    "chunk_size": "Chunk size",
    "base_url": "Address of a sitemap's parts",
}
_LISTS = ("state", "status", "fields", "key")


class ExportQuery(BaseModel):
    """The options of `crawler export`, less its output."""

    model_config = ConfigDict(extra="forbid")  # A mistyped filter must not give the whole crawl.

    format: str = Field("jsonl", description=f"One of {', '.join(FORMATS)}.")
    match: str | None = Field(None, description="Only URLs that match this regular expression.")
    state: list[str] = Field([], description="Only URLs in these states, such as done.")
    status: list[str] = Field([], description="Only these HTTP statuses, such as 200 or 4xx.")
    live: bool | None = Field(None, description="Only pages that the site has, or with false only the rest.")
    fields: list[str] = Field([], description="Only these fields, for jsonl, csv, sqlite and parquet.")
    items: bool = Field(False, description="A row for each dict of a hook, or for each page's fields.")
    key: list[str] = Field([], description="Keep one item for each value of these.")
    history: bool = Field(False, description="Every kept version of each page.")
    chunk_size: int | None = Field(None, description="Most characters in a chunk. The default is 2000.")
    base_url: str | None = Field(None, description="Where a sitemap's parts will be.")


@api.get("/api/crawls/{name}/export", response_class=Response)
async def export(request: Request, name: str, query: Annotated[ExportQuery, Query()]) -> Response:
    """The same as `crawler export`, sent as it is made. A folder comes as a ZIP file. A fault breaks the answer off."""
    check_format(query.format)
    plan = checked_plan(**query.model_dump())
    return await stream_file(request, partial(write_download, name, plan, config_of(request).data))


@pages.get("/dashboard/{name}/export")
async def page(request: Request, name: str) -> Response:
    """The form, or once that has been sent, the export."""
    form = {field: request.query_params.get(field, "") for field in _LABELS}
    if not form["format"]:
        return await run_in_threadpool(_form_page, request, name, form, HTTPStatus.OK, faults={})

    try:
        return await export(request, name, _query_of(form))
    except (CrawlerError, HTTPException) as error:
        status_code = status_of(error)
        faults = _faults_of(error)
    return await run_in_threadpool(_form_page, request, name, form, status_code, faults)


def _query_of(form: dict[str, str]) -> ExportQuery:
    values: dict[str, Any] = {field: value.strip() for field, value in form.items() if value.strip()}
    values |= {field: [values[field]] for field in _LISTS if field in values}
    try:
        return ExportQuery.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].replace("Input should", "it should")
        raise UsageError(f"Bad {flag(str(first['loc'][0]))}: {cause}.") from None


def _faults_of(error: Exception) -> dict[str, str]:
    message = message_of(error)
    if not isinstance(error, UsageError):
        return {WHOLE_FORM: message}
    if message.startswith(("There is no field", "The crawl has no fields")):
        return {"fields": about_field("fields", message, _LABELS)}
    if message.startswith("There is no state"):
        return {"state": about_field("state", message, _LABELS)}
    return fault_by_field(message, _LABELS, otherwise="format")


def _form_page(request: Request, name: str, form: dict[str, str], status_code: int, faults: dict[str, str]) -> Response:
    with open_crawl(name, config_of(request).data) as (_, database, crawl, run):
        damaged_in_run = database.read(segments.damaged, crawl_folder(crawl.uid))
    return render(
        request,
        "export",
        status_code,
        form=form,
        faults=faults,
        labels=_LABELS,
        states=STATE_CHOICES,
        has_items=can_have_items(crawl.options),
        has_bodies=keeps_bodies(crawl.options),
        has_losses=run.number in damaged_in_run.values(),
        is_unfinished=run.state in LIVE,
    )
