"""HTML pages. Templates escape every value unless it is marked safe."""

import json
from functools import cache, partial
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment

from crawler.output.templates import environment
from crawler.ui.server import access


def render(request: Request, template: str, status_code: int = 200, /, **values: Any) -> HTMLResponse:
    """Answer with a template, which gets `values` and what the header of every page needs."""
    page = _templates().get_template(f"{template}.html")
    text = page.render(
        config=access.config_of(request),
        is_operator=access.refusal(request) is None,
        here=request.scope["path"],
        **values,
    )
    return HTMLResponse(text.encode(errors="replace"), status_code)


def link(path: str, /, **parameters: object) -> str:
    """A path with a query of those parameters that have a value."""
    filled = {name: value for name, value in parameters.items() if value not in (None, "")}
    if not filled:
        return path
    return f"{path}?{urlencode(filled, errors='replace')}"


def step(name: str) -> str:
    """A crawl's name, quoted as one segment of a path."""
    return quote(name, safe=":")


@cache
def _templates() -> Environment:
    templates = environment("crawler.ui.server")
    templates.filters["step"] = step
    templates.filters["json"] = partial(json.dumps, ensure_ascii=False)
    templates.globals["link"] = link
    return templates
