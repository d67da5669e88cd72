"""Recognise links that do something when they are followed, such as /cart/add?id=5 or /comments/318/upvote."""

import re
from urllib.parse import unquote_plus

from crawler.rules.urls import path_and_query

_VERB = r"""(?:
    (?:up|down|un)?vote (?:[-_]?(?:up|down))?
    | (?:un|dis)?like | (?:un)?follow | (?:un)?subscribe | favou?rite
    | delete | remove | destroy | trash
    | reply
    | buy[-_]?now | add[-_]?to[-_]?\w+
)"""
_CART = r"(?:cart|basket|bag|wishlist|compare)"
_CART_VERB = rf"(?:add[-_]?to|remove[-_]?from)[-_]?{_CART}"
_COMMAND_PARAMETER = r"[?&](?:action|act|a|do|op|cmd|mode|task)="
_OBJECT_PARAMETER = r"[?&](?:\w*id|pid|p|post|item|product|sku|comment|title|token|_wpnonce)=\w"
_YEAR = r"(?:19|20)\d\d"

# A manual has pages named after these verbs, so each needs something to act on: a parameter, or a number in the path.
# A year does not count as such a number.
_ACTION = re.compile(
    rf"""
    # /?add-to-cart=12
    [?&] (?:{_CART_VERB}|remove_item|replytocom|reply[-_]?to|(?:up|down)?vote|del(?:ete)?|remove|buy[-_]?now)
        = (?!{_YEAR}\b) \w

    # /posting.php?mode=reply&t=4
    | ^ (?=.*(?:{_OBJECT_PARAMETER}|=\d)) .* {_COMMAND_PARAMETER} {_VERB} (?:&|$)

    # /cart.php?a=add&pid=1, but not /homes?beds=2&mode=buy
    | ^ (?=.*{_OBJECT_PARAMETER}) .* {_COMMAND_PARAMETER} (?:add|buy)(?:_\w+)? (?:&|$)

    # /cart/add?id=5 or /basket/remove/3
    | / (?:{_CART_VERB} | {_CART}/(?:index/)?(?:add|change|update|remove|delete)) (?:\.\w+)? /?
        (?:[?&]\w | (?:\w+/)*\d)

    # /cart?add=1
    | / {_CART} (?:\.\w+)? /? \? (?:.*&)? (?:add|update)=

    # /delete_post.php?id=3
    | / (?:{_VERB}|del|(?:delete|remove)[-_]?[a-z]+) (?:\.(?:php|aspx?|jsp|cgi))? /? \? (?:.*&)? \w*id=

    # /post/delete/7
    | / (?:delete|destroy|reply|(?:up|down)vote) / (?!{_YEAR}\b) \d+ (?:/\d+)? /? (?:\?|$)

    # /comments/318/upvote, or the same with a UUID. In /docs/15/delete the number is a version.
    | (?<!docs)(?<!api)(?<!/v) / (?!{_YEAR}/) (?:\d+|[\da-f-]{{32,36}}) / {_VERB} /? (?:\?|$)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ANY_VERB = re.compile(rf"[/?&=] (?:{_VERB}|flag|{_CART}/\w+) (?:[/?&=.]|$)", re.IGNORECASE | re.VERBOSE)


def acts(url: str) -> bool:
    """Whether the URL alone shows that following it does something."""
    return bool(_ACTION.search(unquote_plus(path_and_query(url))))


def may_act(url: str) -> bool:
    """Whether the URL has an action's verb in it. That is enough if the link is also marked nofollow."""
    return bool(_ANY_VERB.search(path_and_query(url)))
