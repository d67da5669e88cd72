"""The key under which the Wayback Machine and pywb file a URL, such as org,example)/a?b=1."""

import re
from urllib.parse import quote, unquote_to_bytes

from crawler.rules.urls import origin_of, split_origin

_PRINTABLE = "".join(map(chr, range(33, 127))).replace("#", "").replace("%", "")
# A replay tool drops the last of each of these from what it is asked for, so an index that kept one would not match.
_IN_QUERY = [
    re.compile(rf"^(.*){session}(?:&|$)")
    for session in (
        "jsessionid=[0-9a-z]{32}",
        "phpsessid=[0-9a-z]{32}",
        "sid=[0-9a-z]{32}",
        "aspsessionid[a-z]{8}=[a-z]{24}",
        "cfid=[^&]+&cftoken=[^&]+",
    )
]
_IN_PATH = [
    re.compile(rf"^(.*/)\({session}\)/(?=[^?]+\.aspx)") for session in (r"(?:[a-z]\([0-9a-z]{24}\))+", "[0-9a-z]{24}")
]


def surt(url: str) -> str:
    origin = origin_of(url)
    (name, port), (path, _, query) = split_origin(origin), url[len(origin) :].partition("?")
    name = ",".join(reversed(re.sub(r"^www\d*\.", "", name.strip("[].").replace("..", ".")).split(".")))
    steps: list[str] = []
    for step in _escaped(path).split("/")[1:]:
        if step == ".." and steps:
            steps.pop()
        elif step != ".":
            steps.append(step)
    path = _without(_IN_PATH, "/" + "/".join(filter(None, steps)))
    query = "&".join(sorted(_without(_IN_QUERY, _escaped(query)).split("&"), key=lambda pair: pair.split("=", 1)))
    return f"{name}{':' * bool(port)}{port}){path}{'?' * bool(query)}{query}"


def _without(sessions: list[re.Pattern[str]], text: str) -> str:
    for session in sessions:
        text = session.sub(r"\1", text)
    return text


def _escaped(text: str) -> str:
    data = text.encode()
    while (plain := unquote_to_bytes(data)) != data:
        data = plain
    return quote(data, _PRINTABLE).lower()
