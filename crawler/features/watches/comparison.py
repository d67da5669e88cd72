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

LONGEST_TEXT = 500_000  # Characters kept for a diff. The fingerprint is of all.
_LONGEST_CAUSE = 200
_SNIFFED_BYTES = 4096
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
# What the watched text looks like, if it was made from one of these.
_DATA_FORMATS = {
    "JSON": re.compile(r'\{\n "|\[\n \S'),
    "a feed": re.compile(r"(?>https?://\S+\n)*+https?://\S*\Z"),
}


class WatchedPart(NamedTuple):
    """What a watch compares from one poll to the next."""

    text: str
    fingerprint: bytes
    title: str | None = None
    is_guessed_page: bool = False  # It was read as a page only because that is what came.


class NotComparableError(Exception):
    """The response is not what the watch expects. That is a failure, and not a change."""


def check_json_path(path: str) -> None:
    """Raises UsageError if it is not a JSONPath."""
    _compile_path(path)


def page_of(target: Target, headers: Headers, body: bytes) -> html.Html | None:
    """The answer as a page, or None if it is not HTML."""
    if not html.is_html(headers.media_type, body):
        return None
    if _expects_json(target) and body.lstrip().startswith((b"{", b"[")):  # Its type is wrong.
        return None
    return _read_page(target, headers, body)


def watched_part(target: Target, url: str, headers: Headers, body: bytes, page: html.Html | None) -> WatchedPart:
    """Take from an answer what the target compares. `page` is what `page_of` gave. Raises NotComparableError."""
    media_type = headers.media_type or ""
    is_json = media_type.endswith("json") and not media_type.endswith("ndjson")
    title = None
    is_guessed_page = False

    if _expects_json(target) or (target.compare == "auto" and is_json):
        text = _json_text(html.read_plain(body, headers.charset or "utf-8"), target.json_path)
    elif page is not None or target.selector:
        page = page or _read_page(target, headers, body)
        text = _page_text(target, url, headers, body, page)
        title = page.title
        is_guessed_page = target.compare == "auto" and not target.selector
    elif target.compare == "links":
        text = _feed_links(url, body)
    elif target.compare == "auto" and "xml" in media_type:
        text = _feed_links(url, body) or _plain_text(headers, body)
    else:
        text = _plain_text(headers, body)

    encoded = text.encode(errors="replace")
    compared = body if target.compare == "body" else encoded
    return WatchedPart(
        text=encoded.decode()[:LONGEST_TEXT],
        fingerprint=hashlib.sha256(compared).digest(),
        title=title,
        is_guessed_page=is_guessed_page,
    )


def check_same_format(old_text: str, part: WatchedPart) -> None:
    """Raise NotComparableError for a page in the place of data.

    An API or a feed that is down for maintenance often answers 200 with a page.
    """
    if not part.is_guessed_page:
        return
    for name, shape in _DATA_FORMATS.items():
        if shape.match(old_text) and not shape.match(part.text):
            raise NotComparableError(f"its answer is a page, and used to be {name}")


def _expects_json(target: Target) -> bool:
    return bool(target.json_path) or target.compare == "json"


def _read_page(target: Target, headers: Headers, body: bytes) -> html.Html:
    try:
        return html.read_html(body, headers.charset, ignore=target.ignore_selector, content=target.content)
    except html.TooComplexError as error:
        raise NotComparableError(str(error)) from None


def _page_text(target: Target, url: str, headers: Headers, body: bytes, page: html.Html) -> str:
    if page.says_not_found:
        raise NotComparableError("the page says that it was not found")
    if target.compare == "body":
        return _plain_text(headers, body)
    if target.compare == "links":
        return _page_links(target, base_of(url, page.base), headers, body)
    if target.selector:
        document = html.parse(body, headers.charset)
        return parts.text_in(document, target.selector, ignore=target.ignore_selector)
    return page.text


def _page_links(target: Target, base: str, headers: Headers, body: bytes) -> str:
    document = html.parse(body, headers.charset)
    urls = set()
    for href in parts.hrefs_in(document, target.selector or "html", ignore=target.ignore_selector):
        url = resolve(base, href)
        if url:
            urls.add(url.partition("#")[0])
    return "\n".join(sorted(urls))


def _feed_links(url: str, body: bytes) -> str:
    urls = {entry.url for entry in read_sitemap(body, url)}
    return "\n".join(sorted(urls))


def _plain_text(headers: Headers, body: bytes) -> str:
    is_binary = b"\0" in body[:_SNIFFED_BYTES] and not body.startswith(_UTF16_MARKS)
    if is_binary:
        return f"{len(body):,} bytes with SHA-256 {hashlib.sha256(body).hexdigest()}"
    return html.read_plain(body, headers.charset)


def _json_text(text: str, path: str | None) -> str:
    """The JSON, or its part at this path, in a form that does not depend on its spacing or the order of its keys."""
    try:
        # Sorted before the path is applied, because a wildcard gives its matches in the order of the keys.
        value = json.loads(text, object_hook=_with_sorted_keys)
        if path:
            matches = _find_all(path, value)
            if not matches:
                return ""
            value = matches[0] if len(matches) == 1 else matches
        return json.dumps(value, indent=1, ensure_ascii=False)
    except (ValueError, RecursionError):
        raise NotComparableError("its answer is not JSON") from None


def _with_sorted_keys(table: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(table.items()))


def _find_all(path: str, value: Any) -> list[Any]:
    import jsonpath

    if isinstance(value, str):  # The library would parse it again.
        return [value] if path.strip() == "$" else []
    try:
        return list(_compile_path(path).findall(value))
    except jsonpath.JSONPathError as error:
        cause = str(error).splitlines()[0][:_LONGEST_CAUSE]
        raise NotComparableError(f"its path cannot be applied ({cause})") from None


@lru_cache(1000)
def _compile_path(path: str) -> Any:
    import jsonpath

    try:
        return jsonpath.compile(path)
    except (jsonpath.JSONPathError, ValueError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"Bad --json-path: {path!r} is not a path such as $.items[0].price ({cause}).") from None
