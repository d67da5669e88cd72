"""The dashboard's list of a crawl's URLs, and its explanation of one."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response

import crawler
from crawler.api.queries import answers
from crawler.api.selection import UrlFilter
from crawler.api.url_list import Order, Runs, UrlQuery, list_urls
from crawler.core.errors import UsageError
from crawler.ui.server.access import config_of
from crawler.ui.server.forms import STATE_CHOICES, Form
from crawler.ui.server.pages import crawl_path, redirect, render
from crawler.ui.server.routers import operator_pages
from crawler.ui.server.wording import about_field
from crawler.web.dashboard import remedy_forms
from crawler.web.dashboard.standing import shown_state

pages = operator_pages()

_FILTER_LABELS = {
    "contains": "URL contains",
    "state": "State",
    "status": "HTTP status",
    "reason": "Reason",
    "runs": "Last reached in",
    "order": "Order",
}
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

    return render(
        request,
        "urls",
        HTTPStatus.BAD_REQUEST if faults else HTTPStatus.OK,
        crawl=crawl,
        listed=listed,
        states=STATE_CHOICES,
        form=query._asdict(),
        faults=faults,
        labels=_FILTER_LABELS,
    )


@pages.get("/dashboard/{name}/why")
def why(request: Request, name: str, url: str | None = None) -> Response:
    return _why_page(request, name, url, pressed=None)


@pages.post("/dashboard/{name}/why")
def apply_remedy(request: Request, name: str, form: Form, url: str = "") -> Response:
    return _why_page(request, name, url, pressed=form)


def _filter_faults(query: UrlQuery) -> dict[str, str]:
    faults = {}
    try:
        UrlFilter(state=query.state)
    except UsageError as error:
        faults["state"] = about_field("state", str(error), _FILTER_LABELS)
    try:
        UrlFilter(status=query.status)
    except UsageError as error:
        faults["status"] = about_field("status", str(error), _FILTER_LABELS)
    return faults


def _why_page(request: Request, name: str, url: str | None, pressed: Mapping[str, str] | None) -> Response:
    """The explanation of a URL, after applying the remedy that was `pressed`, if any was."""
    config = config_of(request)
    crawl = crawler.status(name, data=config.data)

    def page(status_code: int, **values: object) -> Response:
        blank: dict[str, object] = {"answers": [], "offers": [], "notice": None}
        return render(
            request, "why", status_code, crawl=crawl, run_state=shown_state(crawl), typed=url or "", **blank | values
        )

    if url is None:
        return page(HTTPStatus.OK)
    try:
        found = answers(url, name, data=config.data)
    except UsageError as error:
        return page(HTTPStatus.BAD_REQUEST, faults={"url": about_field("url", str(error), {"url": "URL or path"})})

    forms = remedy_forms.forms_for(config, crawl, found)
    if pressed is None:
        return page(HTTPStatus.OK, answers=found, offers=forms)

    # The remedy is worked out afresh, and applied only if it still does what its button said.
    promises = [(form.remedy.label, form.effect) for form in forms]
    promise = (pressed.get("remedy", ""), pressed.get("effect", ""))
    if promise not in promises:
        return page(HTTPStatus.CONFLICT, answers=found, offers=forms, notice=_CHANGED)
    index = promises.index(promise)
    if forms[index].refusal:
        return page(HTTPStatus.FORBIDDEN, answers=found, offers=forms)

    forms[index] = remedy_forms.press(config, name, forms[index], pressed)
    if forms[index].faults:
        return page(HTTPStatus.BAD_REQUEST, answers=found, offers=forms)
    return redirect(f"{crawl_path(name)}/why", url=url)
