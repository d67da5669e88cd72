"""HTML pages. Templates escape every value unless it is marked safe."""

from typing import Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from crawler.core.quantities import show_duration, show_size
from crawler.rules.urls import is_web
from crawler.web import access


def link(path: str, /, **parameters: object) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")}, errors="replace")
    return f"{path}?{query}" if query else path


def step(name: str) -> str:
    """A crawl's name as one step of a path."""
    return quote(name, safe=":")


def _readable(url: str) -> str:
    """Invisible characters stay escaped, so that a URL cannot look like another."""
    plain = unquote(url)
    return plain if plain.isprintable() and "\ufffd" not in plain else url


_templates = Environment(
    loader=PackageLoader("crawler.web"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(number="{:,}".format, size=show_size, duration=show_duration, step=step, readable=_readable)
_templates.tests["web"] = is_web
_templates.globals["link"] = link


def render(request: Request, template: str, status_code: int = 200, /, **values: Any) -> HTMLResponse:
    common = {
        "config": access.config_of(request),
        "is_operator": not access.refusal(request),
        "here": request.scope["path"],
    }
    text = _templates.get_template(f"{template}.html").render(**common, **values)
    return HTMLResponse(text.encode(errors="replace"), status_code)
