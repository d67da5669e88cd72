"""Compare a watch's page with its past after an upgrade or a new --content, when the two were read otherwise."""

from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.extract.earlier_text import earlier_text
from crawler.features.watches.comparison import LONGEST_TEXT
from crawler.features.watches.sql import Watch
from crawler.rules.snapshots import PageSnapshot


class Baseline:
    """What a watch's last page would give if it were read today. A watch keeps no body, so the new one must show it."""

    def __init__(self, watch: Watch, headers: Headers, body: bytes, digest: bytes) -> None:
        self._reading = watch.read_reading()
        self._body = body
        self._charset = headers.charset
        self._is_same_body = digest == watch.digest

    def text(self, before: str, now: str) -> str:
        """The watched text as it was. That is `now` itself if the page has not been edited."""
        if self._is_same_body:
            return now
        text = earlier_text(before, self._reading, self._body, self._charset, text=now)
        are_cut = max(len(before), len(now)) == LONGEST_TEXT  # Then they end at different places.
        if are_cut and now.startswith(text[: LONGEST_TEXT // 2]):
            return now
        return text

    def snapshot(self, before: PageSnapshot, now: PageSnapshot) -> PageSnapshot:
        """The whole page as it was, by which a wall is told."""
        if self._is_same_body:
            return replace(before, text=now.text)
        if not before.is_html or self._reading.is_of_this_release:  # --content does not bear on a snapshot.
            return before
        reading = replace(self._reading, content="auto")
        return replace(before, text=earlier_text(before.text, reading, self._body, self._charset, text=now.text))
