"""Turn a response into what a browser makes of it, for a crawl or a scrape."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Response, UrlRow
from crawler.core.states import Kind
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.parse import ParsedPage, Tick, decode, parse_page
from crawler.extract.html import parse
from crawler.net.browser import Browser
from crawler.net.relay import Relay, answer_of
from crawler.rules import thin_pages

_OF_THE_BYTES = re.compile(
    rb"(?im)^(?:content-(?:type|length|encoding)|etag|last-modified|set-cookie):.*\n(?:[ \t].*\n)*"
)


class RenderOutcome(NamedTuple):
    response: Response | None = None  # None if the page is to be read as it came.
    fault: str | None = None
    was_run: bool = False
    has_helped: bool = False
    downloaded: int = 0
    shell: ParsedPage | None = None
    text: str = ""  # With its scripts run.
    trouble: str | None = None  # A request of theirs that failed.


def render_response(
    browser: Browser,
    relay: Relay,
    options: Options,
    row: UrlRow,
    response: Response,
    cookies: Sequence[str],
    tick: Tick,
) -> RenderOutcome:
    plain, headers = ExtractionConfig(Options(max_page_size=options.max_page_size)), Headers(response.head)

    def read(answer: Response) -> ParsedPage:
        said = Headers(answer.head)
        return parse_page(plain, row, answer, said, decode(options, Kind.PAGE, answer, said)[0], tick)

    shell = read(response)
    page = answer_of(200, headers, decode(options, Kind.PAGE, response, headers)[0].body)
    page.headers.pop("set-cookie", None)  # The jar has them, and a stored record may not.
    page.headers.pop("content-disposition", None)
    # Left to guess, Chromium would read an unlabelled page, and so its scripts, otherwise than the parsers do.
    page.headers["content-type"] = f"text/html; charset={parse(page.body, headers.charset).encoding or 'utf-8'}"
    rendered = browser.render(row.requested_url, page, relay, options, cookies, tick)
    if rendered.fault:
        return RenderOutcome(fault=rendered.fault, was_run=True, downloaded=relay.downloaded)
    dom = rendered.dom
    if rendered.leads_to:
        dom += f'<meta http-equiv="refresh" content="0; url={html.escape(rendered.leads_to)}">'.encode()
    head = _OF_THE_BYTES.sub(b"", response.head) + b"Content-Type: text/html; charset=utf-8\r\n"
    after = read(made := replace(response, head=head, body=dom, is_rendered=True)).content
    has_helped = bool(rendered.leads_to) or thin_pages.has_helped(shell.content, after)
    kept = made if has_helped or options.render == "always" else None
    return RenderOutcome(kept, None, True, has_helped, relay.downloaded, shell, after.text, relay.trouble)
