"""The dashboard's list of a crawl's URLs, and its explanation of one."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

import crawler
from crawler.api.queries import answers
from crawler.api.selection import UrlFilter
from crawler.api.url_list import Order, Runs, UrlQuery, list_urls
from crawler.core.errors import UsageError
from crawler.core.states import State
from crawler.ui.server.access import config_of
from crawler.ui.server.pages import link, render, step
from crawler.ui.server.routers import operator_pages
from crawler.web import remedy_forms

pages = operator_pages()

_URLS_SHOWN = 100
_CHANGED = "Nothing was done, because the crawl has changed since that page was shown. This is how it stands now."


@pages.get("/dashboard/{name}/urls")
def urls(
    request: Request,
    name: str,
    cursor: str | None = None,
    state: str = "",
    status: str = "",
    reason: str = "",
    contains: str = "",
    runs: Runs = "latest",
    order: Order = "url",
) -> Response:
    data = config_of(request).data
    crawl = crawler.status(name, data=data)
    query = UrlQuery(state, status, reason, contains.strip(), runs, order)
    faults = _filter_faults(query)
    listed = None if faults else list_urls(name, query, cursor, _URLS_SHOWN, data=data)

    status_code = HTTPStatus.BAD_REQUEST if faults else HTTPStatus.OK
    states = [url_state.word for url_state in State]
    return render(request, "urls", status_code, crawl=crawl, listed=listed, query=query, states=states, faults=faults)


@pages.get("/dashboard/{name}/why")
def why(request: Request, name: str, url: str | None = None) -> Response:
    return _why_page(request, name, url, pressed=None)


@pages.post("/dashboard/{name}/why")
async def apply_remedy(request: Request, name: str, url: str = "") -> Response:
    fields = await request.form()
    pressed = {field: value for field, value in fields.items() if isinstance(value, str)}
    return await run_in_threadpool(_why_page, request, name, url, pressed)


def _filter_faults(query: UrlQuery) -> dict[str, str]:
    faults = {}
    try:
        UrlFilter(state=query.state)
    except UsageError as error:
        faults["state"] = f"State: {error}"
    try:
        UrlFilter(status=query.status)
    except UsageError as error:
        faults["status"] = str(error).replace("Bad --status", "HTTP status")
    return faults


def _why_page(request: Request, name: str, url: str | None, pressed: Mapping[str, str] | None) -> Response:
    """The explanation of a URL, after applying the remedy that was `pressed`, if any was."""
    config = config_of(request)
    crawl = crawler.status(name, data=config.data)

    def page(status_code: int, **values: object) -> Response:
        blank: dict[str, object] = {"answers": [], "forms": [], "url_fault": None, "notice": None}
        return render(request, "why", status_code, crawl=crawl, typed=url or "", **blank | values)

    if url is None:
        return page(HTTPStatus.OK)
    try:
        found = answers(url, name, data=config.data)
    except UsageError as error:
        return page(HTTPStatus.BAD_REQUEST, url_fault=str(error))

    forms = remedy_forms.forms_for(config, crawl, found)
    if pressed is None:
        return page(HTTPStatus.OK, answers=found, forms=forms)

    # The remedy is worked out afresh, and applied only if it still does what its button said.
    offers = [(form.remedy.label, form.effect) for form in forms]
    offer = (pressed.get("remedy", ""), pressed.get("effect", ""))
    if offer not in offers:
        return page(HTTPStatus.CONFLICT, answers=found, forms=forms, notice=_CHANGED)
    index = offers.index(offer)
    if forms[index].refusal:
        return page(HTTPStatus.FORBIDDEN, answers=found, forms=forms)

    forms[index] = remedy_forms.press(config, name, forms[index], pressed)
    if forms[index].has_fault:
        return page(HTTPStatus.BAD_REQUEST, answers=found, forms=forms)
    return RedirectResponse(link(f"/dashboard/{step(name)}/why", url=url), HTTPStatus.SEE_OTHER)
