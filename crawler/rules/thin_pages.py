"""When a page is worth a browser."""

import re
from collections.abc import Iterable

from crawler.core.options import Options
from crawler.core.records import Content, Link, Meta

LITTLE_TEXT = 500  # Characters.
_LONGEST_NOTICE = 200
_NOTICE = re.compile(r"(?i)javascript|^loading\W*$")
_TRIAL = 5  # Pages of a site that are rendered before it is judged.
_SAMPLE = 50  # After a bad trial, one page in so many still is.


def is_thin(links: int, text: str, has_scripts: bool, options: Options) -> bool:
    return has_scripts and links < options.render_links and len(text) < LITTLE_TEXT


def is_shell(links: Iterable[Link], url: str, text: str, has_scripts: bool) -> bool:
    """Whether there is nothing on it but a request for JavaScript."""
    if not has_scripts or (text and (len(text) > _LONGEST_NOTICE or not _NOTICE.search(text))):
        return False
    return not any(link.kind == "internal" and link.url != url for link in links)


def is_wanted(options: Options, meta: Meta) -> bool:
    return meta.type == "html" and (options.render == "always" or (options.render == "auto" and meta.thin))


def is_promising(renders: int, helped: int, key: bytes) -> bool:
    """A site on which it has seldom helped still has a page rendered now and then, in case others are different."""
    return renders < _TRIAL or helped * 10 >= renders or int.from_bytes(key[:4]) % _SAMPLE == 0


def has_helped(before: Content, after: Content) -> bool:
    """A clock or a cookie notice adds a few words, but a shell that had next to none gains by any."""
    is_longer = len(after.text) - len(before.text) > min(len(before.text) // 2, 100)
    is_replaced = len(before.text) < 100 and bool(after.text) and before.text not in after.text
    has_links = bool(
        {link.url for link in after.links if link.kind == "internal"} - {link.url for link in before.links}
    )
    return is_longer or is_replaced or has_links


def is_emptied(kept: str, shell: str, options: Options) -> bool:
    """Whether a page to which scripts now add nothing owed them its `kept` text. `always` renders plain pages too."""
    if kept == shell or len(shell) >= LITTLE_TEXT:
        return False
    return options.render != "always" or not shell or len(kept) > len(shell) * 2
