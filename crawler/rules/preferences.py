"""A link that switches language or currency must not change what the rest of the site says.

A site remembers such a choice in a cookie, or in the session that a cookie names.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import filterfalse

from crawler.core.records import UrlRow
from crawler.core.states import Kind
from crawler.rules.jars import identity
from crawler.rules.redirects import has_passed
from crawler.rules.urls import path_and_query

_SETTING = r"(?:lang(?:uage)?|lng|locale|hl|currency|curr?|sprache|langue|idioma|lingua|taal)"
_VALUE = re.compile(rf"(?i)[?&]({_SETTING}=[\w-]+)")
_SWITCH = re.compile(
    rf"""(?ix)
    [?&]_*(?:set|switch|change|id)?[-_]?{_SETTING}(?:[-_]?(?:id|code))?=
    | /(?:set|switch|change)[-_]?{_SETTING}\b
    | /{_SETTING}/(?:set|switch|change|[a-z]{{2,3}}(?:[-_][a-z]{{2}})?)/?(?:\?|$)
    """
)
_LEAST_USUAL = 3
_NAME = re.compile(r"(?i)lang|locale|i18n|culture|currenc|country|region|googtrans|(?<![a-z])(?:lng|hl|curr?)(?![a-z])")
_CODE = re.compile(r"(?!ok$|on$|no$|YES$)(?:[a-z]{2}(?:[-_][A-Za-z]{2})?|[A-Z]{3})")  # Such as de, en-GB or EUR.


def is_switch(row: UrlRow) -> bool:
    """A seed's choice is the user's own, and one that a redirect asks for is a gate."""
    if row.kind != Kind.PAGE or row.depth == 0:
        return False
    if row.via and (row.via.chain or row.via.usual_setting):
        return False
    return bool(_SWITCH.search(path_and_query(row.url)))


def with_usual_setting(urls: Sequence[str]) -> list[str]:
    """Those of a page's links that repeat the choice in force, as most do on some sites. They switch nothing."""
    queries = [url for url in urls if "=" in url]
    if len(queries) < _LEAST_USUAL or len(queries) * 2 <= len(urls):
        return []
    by_setting = defaultdict(list)
    for url in queries:
        setting = _VALUE.search(url)
        if setting:
            by_setting[setting[1]].append(url)
    commonest = max(by_setting.values(), key=len, default=[])
    return commonest if len(commonest) >= _LEAST_USUAL and len(commonest) * 2 > len(urls) else []


def cookies_to_keep(
    row: UrlRow, redirect: str | None, sent: list[str], returned: list[str], *, signed: bool
) -> list[str]:
    """The jar after an answer. A gate is known by sending the visitor back, and may set what it likes."""
    if row.depth == 0:
        return returned
    if redirect and (redirect.startswith(row.url) or has_passed(row.via, redirect)):
        return returned
    if is_switch(row) and not signed:
        return sent
    if is_switch(row):  # A sign-in's cookies may be renewed by any answer, but it gains none here.
        known = set(map(identity, sent))
        returned = [cookie for cookie in returned if identity(cookie) in known]
    return [*filter(_is_preference, sent), *filterfalse(_is_preference, returned)]


def _is_preference(cookie: str) -> bool:
    """Of a Netscape cookie line."""
    name, value = cookie.split("\t")[-2:]
    return bool(_NAME.search(name) or _CODE.fullmatch(value))
