"""Tell files from pages whose URLs look like a file's, such as a wiki's /wiki/Node.js.

A URL that could be a page is tried, until its part of the site has shown that URLs with that extension are files.
The evidence is scored as it is for traps, under patterns of its own.
"""

import re

from crawler.rules import traps
from crawler.rules.urls import extension_of, path_of

WEIGHT = 30.0  # What a real file adds to its pattern's score, so that ten of them park it.
PATTERN_SUFFIX = " files"  # Ends a pattern of files, which is no trap.

# People write pages about things whose names end so.
_AMBIGUOUS_EXTENSIONS = frozenset({"bin", "css", "js", "json", "mjs", "mobi", "pkg", "ps", "txt"})
# Wikis and code hosts have a page for every file, such as /blob/main/a.csv or /File:Heron.png.
_PAGE_ABOUT_A_FILE = re.compile(r"/(?:wiki|blob)/|/\w+:[^/]+$")


def may_be_page(url: str) -> bool:
    """Whether a URL with a file's extension could be a page all the same."""
    return extension_of(url) in _AMBIGUOUS_EXTENSIONS or bool(_PAGE_ABOUT_A_FILE.search(path_of(url)))


def is_style_sheet(url: str, media_type: str | None) -> bool:
    """A bucket or a bare server may send one as plain text or bytes."""
    return media_type == "text/css" or extension_of(url) == "css"


def pattern_of(url: str) -> str:
    """The pattern under which the URL is scored, such as "https://example.org/wiki/*.js files"."""
    return f"{traps.pattern_of(url)}.{extension_of(url)}{PATTERN_SUFFIX}"
