"""The part of a response that a watch compares, as text."""

import hashlib
import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

from crawler.core.errors import UsageError
from crawler.core.headers import Headers
from crawler.extract import html, parts
from crawler.extract.sitemaps import read_sitemap
from crawler.features.watches.target import Target
from crawler.rules.urls import base_of, resolve

_KEPT = 500_000  # Characters kept for a diff. The fingerprint is of all.
_DATA = {"JSON": re.compile(r'\{\n "|\[\n \S'), "a feed": re.compile(r"(?>https?://\S+\n)*+https?://\S*\Z")}


class Watched(NamedTuple):
    text: str
    fingerprint: bytes
    title: str | None = None
    is_guessed_page: bool = False  # It was read as a page only because that is what came.


class NotComparableError(Exception):
    """The response is not what the watch expects. That is a failure, and not a change."""


def check_json_path(path: str) -> None:
    _compiled(path)


def page_of(target: Target, headers: Headers, body: bytes) -> html.Html | None:
    """None if the answer is not HTML."""
    if not html.is_html(headers.media_type, body):
        return None
    if (target.json_path or target.compare == "json") and body.lstrip().startswith((b"{", b"[")):
        return None
    return _page(target, headers, body)


def watched(target: Target, url: str, headers: Headers, body: bytes, page: html.Html | None) -> Watched:
    """`page` is what `page_of` gave."""
    media_type, title = headers.media_type or "", None
    is_json = media_type.endswith("json") and not media_type.endswith("ndjson")
    is_html = page is not None
    if target.json_path or target.compare == "json" or (target.compare == "auto" and is_json):
        text = _json(html.read_plain(body, headers.charset or "utf-8"), target.json_path)
    elif is_html or target.selector:
        page = page or _page(target, headers, body)
        if page.says_not_found:
            raise NotComparableError("the page says that it was not found")
        title = page.title
        text = _of_page(target, url, headers, body, page)
    elif target.compare == "links" or (target.compare == "auto" and "xml" in media_type):
        links = sorted({entry.url for entry in read_sitemap(body, url)})
        text = "\n".join(links) if links or target.compare == "links" else _plain(headers, body)
    else:
        text = _plain(headers, body)
    data = text.encode(errors="replace")
    fingerprint = hashlib.sha256(body if target.compare == "body" else data).digest()
    is_guessed_page = is_html and target.compare == "auto" and not (is_json or target.selector or target.json_path)
    return Watched(data.decode()[:_KEPT], fingerprint, title, is_guessed_page)


def check_sequel(before: str, found: Watched) -> None:
    """An API or a feed that is down for maintenance often answers 200 with a page."""
    for what, shape in _DATA.items():
        if found.is_guessed_page and shape.match(before) and not shape.match(found.text):
            raise NotComparableError(f"its answer is a page, and used to be {what}")


def _page(target: Target, headers: Headers, body: bytes) -> html.Html:
    try:
        return html.read_html(body, headers.charset, ignore=target.ignore_selector)
    except html.TooComplexError as error:
        raise NotComparableError(str(error)) from None


def _of_page(target: Target, url: str, headers: Headers, body: bytes, page: html.Html) -> str:
    if target.compare == "body":
        return _plain(headers, body)
    if not target.selector and target.compare != "links":
        return page.text
    document = html.parse(body, headers.charset)
    if target.compare != "links":
        return parts.text_in(document, target.selector or "html", ignore=target.ignore_selector)
    base = base_of(url, page.base)
    hrefs = parts.hrefs_in(document, target.selector or "html", ignore=target.ignore_selector)
    return "\n".join(sorted({link.partition("#")[0] for href in hrefs if (link := resolve(base, href))}))


def _plain(headers: Headers, body: bytes) -> str:
    if b"\0" in body[:4096] and not body.startswith((b"\xff\xfe", b"\xfe\xff")):
        return f"{len(body):,} bytes with SHA-256 {hashlib.sha256(body).hexdigest()}"
    return html.read_plain(body, headers.charset)


def _json(text: str, path: str | None) -> str:
    try:
        # Sorted before the path is applied, because a wildcard gives its matches in the order of the keys.
        value = json.loads(text, object_hook=lambda table: dict(sorted(table.items())))
        if path:
            if not (found := _find(path, value)):
                return ""
            value = found[0] if len(found) == 1 else found
        return json.dumps(value, indent=1, ensure_ascii=False)
    except (ValueError, RecursionError):
        raise NotComparableError("its answer is not JSON") from None


def _find(path: str, value: Any) -> list[Any]:
    import jsonpath

    if isinstance(value, str):  # The library would parse it again.
        return [value] if path.strip() == "$" else []
    try:
        return list(_compiled(path).findall(value))
    except jsonpath.JSONPathError as error:
        raise NotComparableError(f"its path cannot be applied ({str(error).splitlines()[0][:200]})") from None


@lru_cache(1000)
def _compiled(path: str) -> Any:
    import jsonpath

    try:
        return jsonpath.compile(path)
    except (jsonpath.JSONPathError, ValueError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"Bad --json-path: {path!r} is not a path such as $.items[0].price ({cause}).") from None
