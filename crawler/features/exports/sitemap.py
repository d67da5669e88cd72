"""A sitemap of the pages that belong in one."""

import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

from crawler.api.selection import Stored
from crawler.core.dates import epoch_of
from crawler.core.errors import CrawlerError, UsageError
from crawler.core.times import iso_time
from crawler.output.files import Output, partial_of, path_of, publish, whole_file
from crawler.output.lines import XML_PROLOG, xml_of
from crawler.rules.twins import as_recorded
from crawler.rules.urls import is_web, origin_of, plain_escapes

MOST_URLS, _MOST_BYTES, _LONGEST_URL = 50_000, 50_000_000, 2047  # The sitemap protocol's limits.
_LONGEST_INDEX = 1_000_000
_NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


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
            line = f"<url><loc>{xml_of(stored.row.url)}</loc>{_modified(stored)}</url>\n".encode()
            if len(lines) == MOST_URLS or size + len(line) > _MOST_BYTES:
                close_part()
                lines, size = [], 0
            lines.append(line)
            count, size, base_url = count + 1, size + len(line), base_url or origin_of(stored.row.url)
        if parts and path:
            close_part()
            base = xml_of((base_url or "").rstrip("/"))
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
    is_index = listed.startswith(f"{XML_PROLOG}<sitemapindex".encode())
    while is_index and _ending(part := _part(path, len(parts) + 1)) in listed:
        parts.append(part)
    return parts


def _ending(part: Path) -> bytes:
    return f"/{quote(os.fsencode(part.name))}</loc></sitemap>\n".encode()


def _part(path: Path, number: int) -> Path:
    return path.with_name(f"{path.stem}-{number}{path.suffix}")


def _document(root: str, lines: list[bytes]) -> bytes:
    return b"".join((f"{XML_PROLOG}<{root} {_NAMESPACE}>\n".encode(), *lines, f"</{root}>\n".encode()))


def _is_listed(stored: Stored) -> bool:
    record, url = stored.record, stored.row.url
    canonical = plain_escapes(as_recorded((record["canonical"] or "").partition("#")[0], stored.twins))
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
