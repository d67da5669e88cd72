"""Links that are only tested, and the assets that pages need. Neither leads to another page."""

from collections.abc import Iterator

from msgspec import msgpack

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Content, FetchResult, Meta, Response
from crawler.core.states import Kind
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.parse import declared_size, decode
from crawler.extract.embeds import urls_in_css
from crawler.extract.html import read_plain
from crawler.models import pages
from crawler.models.pages import PageVersion
from crawler.rules import revisits
from crawler.rules.links import followed
from crawler.rules.urls import extension_of

TESTED = (Kind.CHECK, Kind.ASSET)
MOST_NESTING = 4  # Style sheets that import each other.


def needed(options: Options, content: Content, *, is_single: bool = False) -> Iterator[tuple[Kind, list[str]]]:
    """Of a page. Its links to the outside are found where the scope is applied, unless no link is followed."""
    if is_single and options.check_external:
        yield Kind.CHECK, followed(link for link in content.links if "external" in link.kind)
    if options.assets:
        yield Kind.ASSET, [link.url for link in content.embeds]
    elif options.check_files:
        yield Kind.CHECK, followed(each for each in content.embeds if options.check_external or "internal" in each.kind)
    if options.check_files:
        files = (link for link in content.links if link.kind == "internal_file")
        yield Kind.CHECK, followed(link for link in files if not (options.pdf and extension_of(link.url) == "pdf"))


def answer_of(
    extraction: ExtractionConfig, entry: FetchResult, response: Response, headers: Headers, segment: str
) -> PageVersion:
    """It is kept as a page that is not live, so that nothing takes it for one of the site's."""
    row, status, content = entry.row, response.status or 0, None
    size, meta = declared_size(headers), Meta()
    if row.kind == Kind.ASSET and status == 200 and not response.abandoned:
        etag, last_modified = revisits.validators(headers)
        size = size or len(response.body)
        meta = Meta(etag=etag, last_modified=last_modified, digest=revisits.digest(headers, response))
        if headers.media_type == "text/css":
            text = read_plain(
                decode(extraction.options, row.kind, response, headers)[0].body, headers.charset or "utf-8"
            )
            content = pages.pack(
                Content(
                    "", [], embeds=extraction.embeds(row.url, row.url, [(each, "url()") for each in urls_in_css(text)])
                )
            )
    packed = msgpack.encode(meta)
    return PageVersion.of(
        entry, status, headers.media_type, segment, is_live=False, size=size, meta=packed, content=content
    )
