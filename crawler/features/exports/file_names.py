"""Names for pages' files that follow their URLs, and are safe on any file system."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from urllib.parse import unquote

from crawler.rules.urls import key_of, origin_of, path_of

_MAX_FOLDERS = 8
_MAX_NAME_BYTES = 80
_ATTEMPTS_IN_OWN_FOLDER = 4
_HASH_LENGTH = 8

_PAGE_EXTENSION = re.compile(r"\.(x?html?|shtml|php|aspx?|jsp|md)$", re.IGNORECASE)
_MARKDOWN_EXTENSION = re.compile(r"\.md$", re.IGNORECASE)
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
_UNSAFE_ENDS = re.compile(r"^[.-]|\.$")
_SAFE_CATEGORIES = ("L", "M", "N")  # Unicode's letters, marks and numbers.


def markdown_names(url: str) -> Iterator[str]:
    """Endless names for a page's Markdown file, the best first: example.org/docs/intro.md, and then with a hash."""
    stem = _stem(url)
    if "?" not in url:  # The stem leaves the query out, so such a page always gets a hash.
        yield f"{stem}.md"

    for attempt in count(start=1):
        if attempt == _ATTEMPTS_IN_OWN_FOLDER:
            # Something of the user's must have the name of one of its folders. Without slashes, it goes at the top.
            stem = _safe_name(stem)
        salted_url = url + " " * attempt
        url_hash = key_of(salted_url).hex()[:_HASH_LENGTH]
        yield f"{stem}-{url_hash}.md"


def _stem(url: str) -> str:
    """The file's path, less its extension."""
    host = origin_of(url).partition("://")[2]
    *segments, last_segment = path_of(url).split("/")
    folders = [_folder_name(segment) for segment in [host, *segments] if segment]
    name = _PAGE_EXTENSION.sub("", last_segment) or "index"
    return "/".join([*folders[:_MAX_FOLDERS], _safe_name(name)])


def _folder_name(segment: str) -> str:
    return _MARKDOWN_EXTENSION.sub("_md", _safe_name(segment))  # It must not take a file's name.


def _safe_name(segment: str) -> str:
    name = unicodedata.normalize("NFC", unquote(segment))
    name = "".join(character if _is_safe(character) else "_" for character in name)
    name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    name = _UNSAFE_ENDS.sub("_", name)
    if _RESERVED_ON_WINDOWS.match(name):
        return f"_{name}"
    return name


def _is_safe(character: str) -> bool:
    return unicodedata.category(character).startswith(_SAFE_CATEGORIES) or character in "._-"
