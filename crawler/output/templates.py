"""HTML templates, which escape every value unless it is marked safe."""

from functools import cache
from urllib.parse import unquote

from jinja2 import Environment, PackageLoader, StrictUndefined

from crawler.core.quantities import show_duration, show_size
from crawler.rules.urls import is_web


@cache
def environment(package: str) -> Environment:
    """The templates in a package's `templates` folder, with the filters that all of them share."""
    templates = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number="{:,}".format, size=show_size, duration=show_duration, readable=_readable)
    templates.tests["web"] = is_web
    return templates


def _readable(url: str) -> str:
    """Decode a URL's escapes, unless it would then hold invisible characters and could pass for another."""
    decoded = unquote(url)
    if decoded.isprintable() and "\ufffd" not in decoded:
        return decoded
    return url
