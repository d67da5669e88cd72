"""Reports, over HTTP and in the dashboard."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, BinaryIO, Literal

from fastapi import HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse

from crawler.features.audit.api import check_limit, format_of, kinds_of
from crawler.features.audit.audit import open_audit
from crawler.features.audit.formats.html_report import InDashboard, content_security_policy
from crawler.features.audit.formats.writers import write_audit
from crawler.features.audit.reports import Report, reports_of
from crawler.ui.server.access import config_of
from crawler.ui.server.downloads import attachment
from crawler.ui.server.pages import step
from crawler.ui.server.routers import operator_api, operator_pages

api = operator_api("Reports")
pages = operator_pages()

Format = Literal["json", "csv", "html", "junit", "github"]
_MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv; charset=utf-8",
    "html": "text/html; charset=utf-8",
    "junit": "application/xml",
    "github": "text/plain; charset=utf-8",
}
_SUFFIXES = {"junit": "xml", "github": "txt"}  # The other formats are their own.
_CHUNK_SIZE = 64 * 1024
_SECONDS_TO_WAIT_FOR_SLOT = 10


class _ReportSlots:
    """Lets two reports be made at a time. There is one for the process, whose CPU and memory they would use up."""

    def __init__(self) -> None:
        self._free = threading.BoundedSemaphore(2)

    @contextmanager
    def hold(self) -> Iterator[None]:
        if not self._free.acquire(timeout=_SECONDS_TO_WAIT_FOR_SLOT):
            raise HTTPException(429, "This server is making two reports already. Try again when they are done.")
        try:
            yield
        finally:
            self._free.release()


_report_slot = _ReportSlots().hold


@api.get("/api/crawls/{name}/reports/{kind}", response_class=Response)
def report(
    request: Request,
    name: str,
    kind: str,
    format: Format = "json",
    url: Annotated[str | None, Query(description="For inlinks.")] = None,
    slower_than: Annotated[str, Query(description="What counts as slow.")] = "1s",
    limit: Annotated[int | None, Query(description="Most findings of each kind.")] = None,
) -> Response:
    """The same as `crawler report KIND`. It reads the whole crawl before it answers.

    The headers `Crawler-Not-Tested` and `Crawler-Partly-Tested` name the kinds whose findings may be incomplete.
    """
    return _respond(request, name, kind, format=format, url=url, slower_than=slower_than, limit=limit)


@pages.get("/dashboard/{name}/report")
def page(
    request: Request,
    name: str,
    kind: str = "all",
    format: Format = "html",
    url: str | None = None,
    slower_than: str | None = None,
    limit: int | None = None,
    download: bool = False,
) -> Response:
    """The report as a page of the dashboard, or as a file to download."""
    respond = partial(_respond, request, name, kind, format=format, url=url, slower_than=slower_than or "1s")
    if format == "html" and not download:
        arguments = {"kind": kind, "url": url, "slower_than": slower_than, "limit": limit}
        return respond(limit=limit, dashboard=InDashboard(f"/dashboard/{step(name)}", arguments))

    response = respond(limit=limit)
    subject = "audit" if kind == "all" else "-".join(kinds_of([kind]))
    response.headers.update(attachment(f"{name}-{subject}.{_SUFFIXES.get(format, format)}"))
    return response


def _respond(
    request: Request,
    name: str,
    kind: str,
    *,
    format: str,
    url: str | None,
    slower_than: str,
    limit: int | None,
    dashboard: InDashboard | None = None,
) -> Response:
    """The report is written to a file first, so that a slow client holds no slot."""
    kinds = kinds_of([kind])
    format = format_of(kind, format)
    check_limit(limit)

    data = config_of(request).data
    with _report_slot(), open_audit(kinds, name, url=url, slower_than=slower_than, data=data) as audit:
        file = tempfile.TemporaryFile()  # noqa: SIM115  It is closed once it has been sent.
        reports = list(reports_of(audit).values())
        write_audit(audit, reports, file, format=format, limit=limit, dashboard=dashboard)

    headers = {"Content-Security-Policy": f"{content_security_policy()}; frame-ancestors 'none'"}
    headers |= _gap_headers(reports)
    return StreamingResponse(_read_and_close(file), headers=headers, media_type=_MEDIA_TYPES[format])


def _gap_headers(reports: list[Report]) -> dict[str, str]:
    """JSON and CSV have no place for what was not tested."""
    kinds = {
        "Crawler-Not-Tested": [report.kind.name for report in reports if report.is_untested],
        "Crawler-Partly-Tested": [report.kind.name for report in reports if report.gaps and not report.is_untested],
    }
    return {header: ", ".join(names) for header, names in kinds.items() if names}


def _read_and_close(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_SIZE):
            yield chunk
