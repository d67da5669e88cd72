"""The Python functions that a survey's queries may call."""

import re
import sqlite3
from collections.abc import Callable, Iterable
from urllib.parse import unquote

from crawler.features.audit.survey.index_pages import without_index_file
from crawler.features.audit.survey.languages import is_language_tag
from crawler.features.audit.survey.malformed import why_malformed
from crawler.features.audit.survey.problems import names_a_place
from crawler.rules.files import is_style_sheet
from crawler.rules.urls import extension_of, host_of, is_file, is_web, origin_of, path_and_query


def add_functions(db: sqlite3.Connection, exclude: Iterable[str]) -> None:
    """`is_excluded(url)` goes by the patterns in `exclude`."""
    patterns = [re.compile(pattern) for pattern in exclude]

    def is_excluded(url: str) -> bool:
        return any(pattern.search(url) or pattern.search(unquote(url)) for pattern in patterns)

    of_one_value: dict[str, Callable[[str], str | bool | None]] = {
        "extension": extension_of,
        "host": _host_of_url,
        "is_excluded": is_excluded,
        "is_file": is_file,
        "is_language_tag": is_language_tag,
        "names_a_place": names_a_place,
        "origin": origin_of,
        "path": path_and_query,
        "why_malformed": why_malformed,
        "without_index_file": without_index_file,
    }
    for name, function in of_one_value.items():
        db.create_function(name, 1, function, deterministic=True)
    db.create_function("is_style_sheet", 2, is_style_sheet, deterministic=True)


def _host_of_url(url: str) -> str | None:
    return host_of(origin_of(url)) if is_web(url) else None
