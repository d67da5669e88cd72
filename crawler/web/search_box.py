"""/search.js, which puts a search dialog on an owner's own site."""

import json
from functools import cache
from http import HTTPStatus
from pathlib import Path

from fastapi import APIRouter, Request, Response

from crawler.rules.urls import digest

pages = APIRouter(include_in_schema=False)

_STATIC = Path(__file__).with_name("static")
_SCRIPTS = ("typeahead.js", "box-results.js", "box-screen.js", "box-dialog.js", "box-start.js")
_HEADERS = {
    "Cache-Control": "public, max-age=600",
    "Access-Control-Allow-Origin": "*",  # For a tag with `crossorigin` or `integrity`.
    "Cross-Origin-Resource-Policy": "cross-origin",  # For a page with a Cross-Origin-Embedder-Policy.
}


@pages.api_route("/search.js", methods=["GET", "HEAD"])
async def search_box(request: Request) -> Response:
    script, etag = _script_and_etag()
    headers = _HEADERS | {"ETag": etag}
    if etag in request.headers.get("if-none-match", ""):
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
    return Response(script, headers=headers, media_type="text/javascript")


@cache
def _script_and_etag() -> tuple[str, str]:
    """The box's files, joined in one function so that a page makes one request and gains no global name."""
    styles = json.dumps(_read("box.css"))
    parts = ["(() => {", '"use strict";', *map(_read, _SCRIPTS), f"start({styles});", "})();\n"]
    script = "\n".join(parts)
    return script, f'"{digest(script).hex()}"'


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")
