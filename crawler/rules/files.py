"""An address that looks like a file's may be a page's, such as a wiki's page about Node.js.

Those that could be are tried, until a part of the site has shown that its addresses of that kind are files.
"""

import re

from crawler.rules import traps
from crawler.rules.urls import extension_of, path_and_query

WEIGHT = 30.0  # What a real file adds to its pattern's score, so that ten of them park it.
MARK = " files"  # Ends a pattern of files, which is no trap.
# People write pages about things with these in their names.
_NAMES = frozenset({"bin", "css", "js", "json", "mjs", "mobi", "pkg", "ps", "txt"})
# Wikis and code hosts have a page for every file.
_ABOUT_A_FILE = re.compile(r"/(?:wiki|blob)/|/\w+:[^/]+$")


def may_be_page(url: str) -> bool:
    path = path_and_query(url).partition("?")[0]
    return extension_of(url) in _NAMES or bool(_ABOUT_A_FILE.search(path))


def pattern_of(url: str) -> str:
    return f"{traps.pattern_of(url)}.{extension_of(url)}{MARK}"
