"""HTML templates, which escape every value unless it is marked safe."""

from functools import cache
from urllib.parse import unquote

from jinja2 import Environment, PackageLoader, StrictUndefined

from crawler.core.quantities import show_duration, show_size
from crawler.rules.urls import is_web


@cache
def environment(package: str) -> Environment:
    made = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters.update(number="{:,}".format, size=show_size, duration=show_duration, readable=_readable)
    made.tests["web"] = is_web
    return made


def _readable(url: str) -> str:
    """Invisible characters stay escaped, so that a URL cannot look like another."""
    plain = unquote(url)
    return plain if plain.isprintable() and "\ufffd" not in plain else url
