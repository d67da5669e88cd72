"""Links that act when they are followed: add to cart, reply, vote, delete."""

import re
from urllib.parse import unquote_plus

from crawler.rules.urls import path_and_query

_VERB = (
    r"(?:(?:up|down|un)?vote(?:[-_]?(?:up|down))?|(?:un|dis)?like|(?:un)?follow|(?:un)?subscribe|favou?rite"
    r"|delete|remove|destroy|trash|reply|flag|buy[-_]?now|add[-_]?to[-_]?\w+)"
)
_CONTAINER = r"(?:cart|basket|bag|wishlist|compare)"
_ADDS = rf"(?:add[-_]?to|remove[-_]?from)[-_]?{_CONTAINER}"
# A manual has pages named after these verbs, so each needs something to act on: a parameter, or a number in the path.
_ACTS = re.compile(
    rf"""(?ix)
    [?&](?:{_ADDS}|remove_item|replytocom|reply[-_]?to|(?:up|down)?vote|delete|remove|buy[-_]?now)=\w
    | [?&](?:action|act|do|op|cmd|mode|task)=(?:{_VERB}|(?:add|buy)(?:_\w+)?)(?:&|$)
    | /(?:{_ADDS}|{_CONTAINER}/(?:index/)?(?:add|change|update|remove|delete))(?:\.\w+)?/?(?:\?\w|(?:\w+/)*\d)
    | /{_VERB}(?:\.(?:php|aspx?|jsp|cgi))?/?\?(?:.*&)?\w*id=
    | (?<!docs)(?<!api)/(?!(?:19|20)\d\d/)\d+/{_VERB}/?(?:\?|$)
    """
)
_MAY_ACT = re.compile(rf"(?i)[/?&=](?:{_VERB}|{_CONTAINER}/\w+)(?:[/?&=.]|$)")


def acts(url: str) -> bool:
    """Whether its address alone shows it."""
    return bool(_ACTS.search(unquote_plus(path_and_query(url))))


def may_act(url: str) -> bool:
    """Whether its address has such a verb. That is enough if its page also asks robots not to follow it."""
    return bool(_MAY_ACT.search(path_and_query(url)))
