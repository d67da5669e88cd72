"""A URL's SURT: the key under which the Wayback Machine and pywb file it, such as org,example)/a?b=1."""

import re
import string
from collections.abc import Iterable
from urllib.parse import quote, unquote_to_bytes

from crawler.rules.urls import origin_of, path_and_query, split_origin

_UNESCAPED_PUNCTUATION = string.punctuation.replace("#", "").replace("%", "")
_WWW = re.compile(r"^www\d*\.")

# A replay tool drops the last of each of these from what it is asked for, so an index that kept one would not match.
# The first group of each is what comes before the session id.
_SESSIONS_IN_QUERY = (
    re.compile(r"^(.*)jsessionid=[0-9a-z]{32}(?:&|$)"),
    re.compile(r"^(.*)phpsessid=[0-9a-z]{32}(?:&|$)"),
    re.compile(r"^(.*)sid=[0-9a-z]{32}(?:&|$)"),
    re.compile(r"^(.*)aspsessionid[a-z]{8}=[a-z]{24}(?:&|$)"),
    re.compile(r"^(.*)cfid=[^&]+&cftoken=[^&]+(?:&|$)"),
)
_SESSIONS_IN_PATH = (
    re.compile(r"^(.*/)\((?:[a-z]\([0-9a-z]{24}\))+\)/(?=[^?]+\.aspx)"),  # /(s(token))/page.aspx
    re.compile(r"^(.*/)\([0-9a-z]{24}\)/(?=[^?]+\.aspx)"),  # /(token)/page.aspx
)


def surt(url: str) -> str:
    """The key for a resolved web URL."""
    name, port = split_origin(origin_of(url))
    path, _, query = path_and_query(url).partition("?")

    key = _reversed_name(name)
    if port:
        key += f":{port}"
    key += f"){_canonical_path(path)}"
    query = _canonical_query(query)
    if query:
        key += f"?{query}"
    return key


def _reversed_name(name: str) -> str:
    name = name.strip("[].").replace("..", ".")
    labels = _WWW.sub("", name).split(".")
    return ",".join(reversed(labels))


def _canonical_path(path: str) -> str:
    """The path less dot segments, empty segments and session ids."""
    segments: list[str] = []
    for segment in _canonical_escapes(path).split("/")[1:]:
        if segment == ".." and segments:
            segments.pop()
        elif segment != ".":
            segments.append(segment)
    path = "/" + "/".join(segment for segment in segments if segment)
    return _without_sessions(path, _SESSIONS_IN_PATH)


def _canonical_query(query: str) -> str:
    """The query less session ids, sorted by names and then by values."""
    pairs = _without_sessions(_canonical_escapes(query), _SESSIONS_IN_QUERY).split("&")
    pairs.sort(key=lambda pair: pair.split("=", maxsplit=1))
    return "&".join(pairs)


def _without_sessions(text: str, sessions: Iterable[re.Pattern[str]]) -> str:
    for session in sessions:
        text = session.sub(r"\1", text)
    return text


def _canonical_escapes(text: str) -> str:
    """The text in lower case, escaped just once however often it was before."""
    data = text.encode()
    while (unescaped := unquote_to_bytes(data)) != data:
        data = unescaped
    return quote(data, safe=_UNESCAPED_PUNCTUATION).lower()
