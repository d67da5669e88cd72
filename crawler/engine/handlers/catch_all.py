"""Notice a site that answers /robots.txt or /sitemap.xml with a web page, as it would any path.

That shows what its "not found" page looks like, with no extra request.
"""

from crawler.core.headers import Headers
from crawler.core.records import UrlRow
from crawler.engine.pages.parse import fingerprint
from crawler.engine.parse_batch import ParseBatch, SiteEdit
from crawler.extract import html
from crawler.rules import walls


def page_in(body: bytes, headers: Headers) -> html.Html | None:
    """The web page that came in place of a text or XML file, if one did."""
    if not html.is_html("text/plain", body):
        return None
    return html.read_html(body[: html.MAX_TAGS], headers.charset)


def is_challenge(headers: Headers, page: html.Html | None) -> bool:
    """Whether an answer is a bot check, by its headers or its markup."""
    return walls.is_challenge(headers) or (page is not None and page.gate == "challenge")


def note_catch_all(batch: ParseBatch, row: UrlRow, headers: Headers, page: html.Html) -> None:
    """Have the site remember this page's text, because its other pages with that text are soft 404s."""
    is_usual_file = row.url.endswith(("/robots.txt", "/sitemap.xml"))
    is_redirected = row.via is not None and bool(row.via.chain)
    if is_usual_file and not is_redirected and not is_challenge(headers, page):
        batch.site_edits.append(SiteEdit(row.url_id.site, {"catch_all": fingerprint(page.text)}))
