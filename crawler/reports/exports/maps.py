"""A sitemap of the pages that belong in one, and the link graph as GraphML."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from crawler.core.dates import epoch_of
from crawler.core.errors import CrawlerError, UsageError
from crawler.core.times import iso_time
from crawler.reports.exports.choosing import Stored
from crawler.reports.files import Output, partial_of, path_of, publish, whole_file
from crawler.reports.urlsets import target_of, url_set
from crawler.rules.urls import is_web, origin_of, plain_escapes

MOST_URLS, _MOST_BYTES, _LONGEST_URL = 50_000, 50_000_000, 2047  # The sitemap protocol's limits.
_LONGEST_INDEX = 1_000_000
_PROLOG, _SPACE = '<?xml version="1.0" encoding="UTF-8"?>\n', 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_NODE_KEYS = {"title": "string", "state": "string", "status": "int", "depth": "int", "content_type": "string"}
_EDGE_KEYS = {"text": "string", "weight": "int", "nofollow": "boolean", "redirect": "boolean"}


def write_sitemap(pages: Iterable[Stored], output: Output, base_url: str | None) -> int:
    """Past the limit, `output` is an index of parts that are written beside it."""
    path, parts, count, lines, size = path_of(output), list[Path](), 0, list[bytes](), 0
    with ExitStack() as stack:
        file, earlier = stack.enter_context(whole_file(output)), _parts_of(path) if path else []

        def close_part() -> None:
            if not path:
                raise UsageError(
                    f"A sitemap of more than {MOST_URLS:,} pages is several files. Name the first with -o."
                )
            if os.path.lexists(part := _part(path, len(parts) + 1)) and part not in earlier:
                raise CrawlerError(f"Cannot write {part}: it exists, and {path.name} does not list it. Move it away.")
            parts.append(stack.enter_context(partial_of(part)))
            parts[-1].write_bytes(_document("urlset", lines))

        for stored in filter(_is_listed, pages):
            line = f"<url><loc>{_text(stored.row.url)}</loc>{_modified(stored)}</url>\n".encode()
            if len(lines) == MOST_URLS or size + len(line) > _MOST_BYTES:
                close_part()
                lines, size = [], 0
            lines.append(line)
            count, size, base_url = count + 1, size + len(line), base_url or origin_of(stored.row.url)
        if parts and path:
            close_part()
            base = _text((base_url or "").rstrip("/"))
            lines = [f"<sitemap><loc>{base}".encode() + _ending(_part(path, each + 1)) for each in range(len(parts))]
        file.write(_document("sitemapindex" if parts else "urlset", lines))
        file.flush()  # A full disk must show before any part is replaced.
        if path:
            for number, partial in enumerate(parts, 1):
                publish(partial, _part(path, number))
    for part in earlier[len(parts) :]:
        with suppress(OSError):
            part.unlink()
    return count


def _parts_of(path: Path) -> list[Path]:
    """Those that an earlier export wrote, which this one may replace or remove."""
    listed, parts = b"", list[Path]()
    with suppress(FileNotFoundError), path.open("rb") as file:
        listed = file.read(_LONGEST_INDEX)
    while (
        listed.startswith(f"{_PROLOG}<sitemapindex".encode()) and _ending(part := _part(path, len(parts) + 1)) in listed
    ):
        parts.append(part)
    return parts


def _ending(part: Path) -> bytes:
    return f"/{quote(os.fsencode(part.name))}</loc></sitemap>\n".encode()


def _part(path: Path, number: int) -> Path:
    return path.with_name(f"{path.stem}-{number}{path.suffix}")


def _document(root: str, lines: list[bytes]) -> bytes:
    return b"".join((f"{_PROLOG}<{root} {_SPACE}>\n".encode(), *lines, f"</{root}>\n".encode()))


def _is_listed(stored: Stored) -> bool:
    record, url = stored.record, stored.row.url
    canonical = plain_escapes((record["canonical"] or "").partition("#")[0])
    is_original = canonical == plain_escapes(url) if is_web(canonical) else not record["duplicate_of"]
    is_good = (
        bool(record["live"] and record["fingerprint"]) and record["status"] in (200, None) and not record["soft_404"]
    )
    return is_good and is_original and not record["noindex"] and len(url) <= _LONGEST_URL


def _modified(stored: Stored) -> str:
    """When it was first seen is no date of a change, and search engines learn to distrust wrong ones."""
    if not (page := stored.page):
        return ""
    at = (page.changed_at if page.version > 1 else None) or epoch_of(page.read_meta().last_modified or "")
    return f"<lastmod>{iso_time(at)}</lastmod>" if at and 0 < at <= page.checked_at else ""


def write_graphml(pages: Callable[..., Iterable[Stored]], output: Output) -> int:
    """Nodes are URLs. There is one edge for all the links from one of them to another."""
    count = 0

    def nodes() -> Iterator[str]:
        nonlocal count
        for stored in pages(with_content=False):
            count, url = count + 1, plain_escapes(stored.row.url)
            values = {name: stored.record.get(name) for name in _NODE_KEYS}
            file.write(f'<node id="{_text(url)}">{_data(values)}</node>\n'.encode())
            yield url

    with whole_file(output) as file:
        file.write(f'{_PROLOG}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'.encode())
        for owner, keys in (("node", _NODE_KEYS), ("edge", _EDGE_KEYS)):
            for name, kind in keys.items():
                file.write(f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'.encode())
        file.write(b'<graph edgedefault="directed">\n')
        known = url_set(nodes())
        for stored in pages(with_content=True):
            if (url := plain_escapes(stored.row.url)) in known:  # A running crawl has found more meanwhile.
                start, edges = f'<edge source="{_text(url)}" target="', _edges(stored).items()
                lines = (
                    f'{start}{_text(to)}">{_data(values)}</edge>\n' for to, values in edges if to in known and to != url
                )
                file.write("".join(lines).encode())
        file.write(b"</graph>\n</graphml>\n")
    return count


def _edges(stored: Stored) -> dict[str, dict[str, object]]:
    if target := stored.record["redirect_to"]:
        return {plain_escapes(target): {"weight": 1, "redirect": True}}
    found: dict[str, dict[str, Any]] = {}
    for link in (
        content.links if stored.record["live"] and stored.page and (content := stored.page.read_content()) else ()
    ):
        if edge := found.get(target := target_of(link)):
            edge["weight"] += 1
        else:
            found[target] = {"text": link.text or None, "weight": 1, "nofollow": link.nofollow or None}
    return found


def _data(values: dict[str, object]) -> str:
    shown = (
        (name, "true" if value is True else _text(str(value))) for name, value in values.items() if value is not None
    )
    return "".join(f'<data key="{name}">{text}</data>' for name, text in shown)


def _text(text: str) -> str:
    return escape(text if text.isprintable() else _NOT_XML.sub("\ufffd", text))
