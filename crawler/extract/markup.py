"""A stored page, parsed once for all that an audit asks of it."""

from crawler.core.headers import Headers
from crawler.core.options import AGENT_TOKEN
from crawler.extract import html
from crawler.extract.accessibility import MarkupFaults, markup_faults
from crawler.extract.alternates import Alternate, alternates_of
from crawler.extract.head import Head
from crawler.extract.places import Places, places_in
from crawler.rules.urls import base_of


class Markup:
    """Each answer is worked out only when it is asked for."""

    def __init__(self, url: str, headers: Headers, body: bytes) -> None:
        self.headers = headers
        self._url = url
        self._document = html.parse(body, headers.charset)

    def base(self) -> str:
        """The URL that its addresses are relative to."""
        return base_of(self._url, Head(self._document, agent=AGENT_TOKEN, max_anchors=0).base)

    def alternates(self) -> list[Alternate]:
        return alternates_of(self._document)

    def faults(self) -> MarkupFaults:
        return markup_faults(self._document)

    def places(self) -> Places:
        return places_in(self._url, self.headers, self._document)

    def has_scripts(self) -> bool:
        return self._document.select_one("script") is not None
