"""The cookies that a fetcher's answers have set or removed since its last commit."""

from collections.abc import Collection

from crawler.engine.downloader.host_slots import SiteQueue
from crawler.rules import jars

_MOST_COOKIES = 300  # In one jar. Browsers keep about as many.


class CookieChanges:
    """One run's changes to its cookies. A site's next request uses them at once, and other workers after the commit."""

    def __init__(self) -> None:
        self.lines: dict[tuple[str, str], str | None] = {}  # By jar and identity. None removes a cookie.

    def record(self, queue: SiteQueue, *, sent: list[str], returned: list[str], own_jar: str | None) -> None:
        """Note what one answer did to its URL's `own_jar`, or else to its site's. A full jar takes no new cookies."""
        known: Collection[str]
        if own_jar:
            jar = own_jar
            known = [jars.identity(line) for line in sent]
        else:
            jar = queue.jar
            known = queue.cookies

        has_room = len(known) < _MOST_COOKIES
        for identity, line in jars.changes(sent, returned).items():
            if not line or has_room or identity in known:
                self.lines[jar, identity] = line
        self.apply(queue)

    def apply(self, queue: SiteQueue) -> None:
        """Make the changes to the queue's own copy of its jar."""
        for (jar, identity), line in self.lines.items():
            if jar != queue.jar:
                continue
            if line:
                queue.cookies[identity] = line
            else:
                queue.cookies.pop(identity, None)
