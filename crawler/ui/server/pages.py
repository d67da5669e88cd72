"""HTML pages. Templates escape every value unless it is marked safe."""

import json
from functools import cache, partial
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment

from crawler.output.templates import environment
from crawler.ui.server import access
from crawler.ui.server.crawl_links import TABS, linked
from crawler.ui.server.wording import OPTION_LABELS, worded


def render(request: Request, template: str, status_code: int = 200, /, **values: Any) -> HTMLResponse:
    """Answer with a template, which gets `values` and what the header of every page needs."""
    page = _templates().get_template(f"{template}.html")
    crawl_name = request.path_params.get("name", "")
    text = page.render(
        config=access.config_of(request),
        is_operator=access.refusal(request) is None,
        here=request.scope["path"],
        crawl_name=crawl_name,
        root=crawl_path(crawl_name),
        **values,
    )
    return HTMLResponse(text.encode(errors="replace"), status_code)


def link(path: str, /, **parameters: object) -> str:
    """A path with a query of those parameters that have a value."""
    filled = {name: value for name, value in parameters.items() if value not in (None, "")}
    if not filled:
        return path
    return f"{path}?{urlencode(filled, errors='replace')}"


def crawl_path(name: str) -> str:
    """Where a crawl's pages are in the dashboard."""
    return f"/dashboard/{step(name)}"


def redirect(path: str, /, **parameters: object) -> RedirectResponse:
    """Lead on to a page, once a form has done its work."""
    return RedirectResponse(link(path, **parameters), HTTPStatus.SEE_OTHER)


def step(name: str) -> str:
    """A crawl's name, quoted as one segment of a path."""
    return quote(name, safe=":")


@cache
def _templates() -> Environment:
    templates = environment("crawler.ui.server")
    templates.filters["step"] = step
    templates.filters["json"] = partial(json.dumps, ensure_ascii=False)
    templates.filters["worded"] = worded
    templates.filters["linked"] = linked
    templates.globals.update(link=link, tabs=TABS)
    templates.globals.update(form={}, faults={}, labels=OPTION_LABELS)  # For fields.html, unless a page has its own.
    return templates
