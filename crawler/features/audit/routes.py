"""Reports, over HTTP and in the dashboard."""

import tempfile
import threading
from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse

from crawler.features.audit import api as auditing
from crawler.features.audit.writers import policy
from crawler.ui.server.access import config_of
from crawler.ui.server.pages import step
from crawler.ui.server.routers import operator_api, operator_pages

api = operator_api("Reports")
pages = operator_pages()
Format = Literal["json", "csv", "html"]
_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8", "html": "text/html; charset=utf-8"}
_room = threading.BoundedSemaphore(2)  # Each reads a whole crawl.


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
    """The same as `crawler report KIND`. It reads the whole crawl before it answers."""
    return _answer(request, name, kind, format, url, slower_than, limit, None)


@pages.get("/dashboard/{name}/report")
def page(
    request: Request,
    name: str,
    kind: str = "all",
    format: Format = "html",
    url: str | None = None,
    download: bool = False,
) -> Response:
    is_shown = format == "html" and not download
    response = _answer(request, name, kind, format, url, "1s", None, f"/dashboard/{step(name)}" if is_shown else None)
    if not is_shown:
        response.headers["Content-Disposition"] = (
            f'attachment; filename="{"-".join(auditing.kinds_of([kind])) if kind != "all" else "report"}.{format}"'
        )
    return response


def _answer(
    request: Request,
    name: str,
    kind: str,
    format: str,
    url: str | None,
    slower_than: str,
    limit: int | None,
    root: str | None,
) -> Response:
    kinds, format = auditing.kinds_of([kind]), auditing.format_of(kind, "", format, limit)
    if not _room.acquire(timeout=10):
        raise HTTPException(429, "This server is making two reports already. Try again when they are done.")
    file = tempfile.TemporaryFile()  # noqa: SIM115  It is closed once it has been sent.
    try:
        with auditing.auditing(kinds, name, url, slower_than, config_of(request).data) as audit:
            auditing.write(audit, kinds, file, format, limit, root)
    finally:
        _room.release()

    def stream() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(lambda: file.read(1 << 16), b"")

    headers = {"Content-Security-Policy": f"{policy()}; frame-ancestors 'none'"}
    return StreamingResponse(stream(), headers=headers, media_type=_TYPES[format])
