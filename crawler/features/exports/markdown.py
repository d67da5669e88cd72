"""A Markdown file for each page, in folders that follow the site's own."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from crawler.api.selection import Stored
from crawler.core.options import Options
from crawler.engine.lost_bodies import Losses
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.parse import stored_body
from crawler.extract import html
from crawler.features.exports.folders import whole_folder
from crawler.output.lines import inert, json_of
from crawler.rules.urls import key_of, origin_of
from crawler.store.base import Store

_RESERVED = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)")  # On Windows.
_ENDING = re.compile(r"(?i)\.(x?html?|shtml|php|aspx?|jsp|md)$")
_DEEPEST, _LONGEST, _TRIES = 8, 80, 4


def write_markdown(pages: Iterable[Stored], path: Path, store: Store, options: Options, losses: Losses) -> int:
    """A page whose stored body is lost is written as plain text, and added to `losses`."""
    written, extraction = 0, ExtractionConfig(options)
    with whole_folder(path) as folder:
        for stored in pages:
            record, url = stored.record, stored.row.url
            if not record["live"] or not extraction.keeps(url):
                continue
            text = _markdown(stored, store, options, losses)
            if not text:
                continue
            about = {
                "url": url,
                "title": record["title"],
                "description": record["description"],
                "changed_at": record["changed_at"],
            }
            head = b"".join(b"%s: %s\n" % (name.encode(), json_of(value)) for name, value in about.items() if value)
            data, stem = b"---\n%s---\n\n%s\n" % (head, inert(text).encode()), _stem(url)
            for attempt in count(int("?" in url)):
                if attempt == _TRIES:  # Something of the user's has the name of one of its folders.
                    stem = _safe(stem)
                if folder.create(stem + f"-{key_of(url + ' ' * attempt).hex()[:8]}" * bool(attempt) + ".md", data):
                    break
            written += 1
    return written


def _markdown(stored: Stored, store: Store, options: Options, losses: Losses) -> str | None:
    """Made now from the stored body, unless the crawl has made it."""
    if stored.record["markdown"] is not None or not stored.page:
        return stored.record["markdown"]
    if stored.page.read_meta().type == "html":
        if found := stored_body(store, options, stored.page):
            page = html.read_html(*found, (), options.ignore_selector, ["markdown"], stored.row.url)
            if page.extracted.get("markdown") is not None:
                return str(page.extracted["markdown"])
        else:
            losses.add(stored.row.url, stored.page.segment, is_current=stored.page.until is None)
    return re.sub(r"([\\<\[`])", r"\\\1", stored.record["text"] or "")


def _stem(url: str) -> str:
    origin = origin_of(url)
    *folders, name = url[len(origin) + 1 :].partition("?")[0].split("/")
    folders = [
        re.sub(r"(?i)\.md$", "_md", _safe(each)) for each in [origin.partition("://")[2], *filter(None, folders)]
    ]
    return "/".join([*folders[:_DEEPEST], _safe(_ENDING.sub("", name) or "index")])


def _safe(part: str) -> str:
    plain = unicodedata.normalize("NFC", unquote(part))
    plain = "".join(each if unicodedata.category(each)[0] in "LMN" or each in "._-" else "_" for each in plain)
    plain = re.sub(r"^[.-]|\.$", "_", plain.encode()[:_LONGEST].decode(errors="ignore"))
    return "_" * bool(_RESERVED.match(plain)) + plain
