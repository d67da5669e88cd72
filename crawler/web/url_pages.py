"""The dashboard's list of a crawl's URLs, and its explanation of one."""

from fastapi import Request, Response

from crawler.api import pagination
from crawler.core.states import State
from crawler.ui.server.access import config_of
from crawler.ui.server.pages import render
from crawler.ui.server.routers import operator_pages
from crawler.web import crawl_routes

pages = operator_pages()

_URLS_SHOWN = 100


@pages.get("/dashboard/{name}/urls")
def urls(
    request: Request,
    name: str,
    cursor: str | None = None,
    state: str = "",
    status: str = "",
    reason: str = "",
    contains: str = "",
) -> Response:
    filters = {"state": state, "status": status, "reason": reason, "contains": contains}
    data = config_of(request).data
    records = pagination.page_slice(name, cursor, _URLS_SHOWN, **filters, with_content=False, data=data)
    states = [url_state.word for url_state in State]
    return render(request, "urls", name=name, records=records, filters=filters, states=states)


@pages.get("/dashboard/{name}/why")
def why(request: Request, name: str, url: str = "") -> Response:
    return render(request, "why", name=name, explanation=crawl_routes.why(request, name, url))
