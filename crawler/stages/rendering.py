"""Turn a response into what a browser makes of it, for a crawl or a scrape."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import Content, Response, Row
from crawler.core.states import Kind
from crawler.fetch.browser import Browser
from crawler.fetch.relay import Relay, answer_of
from crawler.rules import rendering
from crawler.stages.interpreting import Tick, decode, interpret
from crawler.stages.recipe import Recipe

_OF_THE_BYTES = re.compile(
    rb"(?im)^(?:content-(?:type|length|encoding)|etag|last-modified|set-cookie):.*\n(?:[ \t].*\n)*"
)


class Outcome(NamedTuple):
    response: Response | None = None  # None if the page is to be read as it came.
    fault: str | None = None
    was_run: bool = False
    has_helped: bool = False
    is_full: bool = False  # It has content even with no scripts.
    downloaded: int = 0


def render_response(
    browser: Browser, relay: Relay, options: Options, row: Row, response: Response, cookies: Sequence[str], tick: Tick
) -> Outcome:
    plain, headers = Recipe(Options(max_page_size=options.max_page_size)), Headers(response.head)

    def content_of(answer: Response) -> Content:
        said = Headers(answer.head)
        return interpret(plain, row, answer, said, decode(options, Kind.PAGE, answer, said)[0], tick).content

    page = answer_of(200, headers, decode(options, Kind.PAGE, response, headers)[0].body)
    page.headers.pop("set-cookie", None)  # The jar has them, and a stored record may not.
    page.headers.pop("content-disposition", None)
    page.headers["content-type"] = "text/html" + f"; charset={headers.charset}" * bool(headers.charset)
    rendered = browser.render(row.requested_url, page, relay, options, cookies, tick)
    if rendered.fault:
        return Outcome(fault=rendered.fault, was_run=True, downloaded=relay.downloaded)
    dom = rendered.dom
    if rendered.leads_to:
        dom += f'<meta http-equiv="refresh" content="0; url={html.escape(rendered.leads_to)}">'.encode()
    head = _OF_THE_BYTES.sub(b"", response.head) + b"Content-Type: text/html; charset=utf-8\r\n"
    made, before = replace(response, head=head, body=dom, is_rendered=True), content_of(response)
    has_helped = bool(rendered.leads_to) or rendering.has_helped(before, content_of(made))
    is_kept, is_full = has_helped or options.render == "always", len(before.text) >= rendering.LITTLE_TEXT
    return Outcome(made if is_kept else None, None, True, has_helped, is_full, relay.downloaded)
