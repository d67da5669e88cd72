"""Links that act when they are followed: add to cart, reply, vote, delete."""

import re
from urllib.parse import unquote_plus

from crawler.rules.urls import path_and_query

_VERB = (
    r"(?:(?:up|down|un)?vote(?:[-_]?(?:up|down))?|(?:un|dis)?like|(?:un)?follow|(?:un)?subscribe|favou?rite"
    r"|delete|remove|destroy|trash|reply|buy[-_]?now|add[-_]?to[-_]?\w+)"
)
_CONTAINER = r"(?:cart|basket|bag|wishlist|compare)"
_ADDS = rf"(?:add[-_]?to|remove[-_]?from)[-_]?{_CONTAINER}"
_COMMAND = r"[?&](?:action|act|a|do|op|cmd|mode|task)="
_YEAR = r"(?:19|20)\d\d"
_OBJECT = r"[?&](?:\w*id|pid|p|post|item|product|sku|comment|title|token|_wpnonce)=\w"
# A manual has pages named after these verbs, so each needs something to act on: a parameter, or a number in the path.
_ACTS = re.compile(
    rf"""(?ix)
    [?&](?:{_ADDS}|remove_item|replytocom|reply[-_]?to|(?:up|down)?vote|del(?:ete)?|remove|buy[-_]?now)=(?!{_YEAR}\b)\w
    | ^(?=.*(?:{_OBJECT}|=\d)).*{_COMMAND}{_VERB}(?:&|$)
    | ^(?=.*{_OBJECT}).*{_COMMAND}(?:add|buy)(?:_\w+)?(?:&|$)
    | /(?:{_ADDS}|{_CONTAINER}/(?:index/)?(?:add|change|update|remove|delete))(?:\.\w+)?/?(?:[?&]\w|(?:\w+/)*\d)
    | /{_CONTAINER}(?:\.\w+)?/?\?(?:.*&)?(?:add|update)=
    | /(?:{_VERB}|del|(?:delete|remove)[-_]?[a-z]+)(?:\.(?:php|aspx?|jsp|cgi))?/?\?(?:.*&)?\w*id=
    | /(?:delete|destroy|reply|(?:up|down)vote)/(?!{_YEAR}\b)\d+(?:/\d+)?/?(?:\?|$)
    | (?<!docs)(?<!api)(?<!/v)/(?!{_YEAR}/)(?:\d+|[\da-f-]{{32,36}})/{_VERB}/?(?:\?|$)
    """
)
_MAY_ACT = re.compile(rf"(?i)[/?&=](?:{_VERB}|flag|{_CONTAINER}/\w+)(?:[/?&=.]|$)")


def acts(url: str) -> bool:
    """Whether its address alone shows it."""
    return bool(_ACTS.search(unquote_plus(path_and_query(url))))


def may_act(url: str) -> bool:
    """Whether its address has such a verb. That is enough if its page also asks robots not to follow it."""
    return bool(_MAY_ACT.search(path_and_query(url)))
