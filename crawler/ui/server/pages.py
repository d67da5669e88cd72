"""HTML pages. Templates escape every value unless it is marked safe."""

from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse

from crawler.output.templates import environment
from crawler.ui.server import access


def link(path: str, /, **parameters: object) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")}, errors="replace")
    return f"{path}?{query}" if query else path


def step(name: str) -> str:
    """A crawl's name as one step of a path."""
    return quote(name, safe=":")


_templates = environment("crawler.ui.server")
_templates.filters["step"] = step
_templates.globals["link"] = link


def render(request: Request, template: str, status_code: int = 200, /, **values: Any) -> HTMLResponse:
    common = {
        "config": access.config_of(request),
        "is_operator": not access.refusal(request),
        "here": request.scope["path"],
    }
    text = _templates.get_template(f"{template}.html").render(**common, **values)
    return HTMLResponse(text.encode(errors="replace"), status_code)
