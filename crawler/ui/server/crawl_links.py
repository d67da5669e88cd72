"""The links between a crawl's pages: its tabs, and those that take the place of a message's flags and commands."""

import re

from markupsafe import Markup

from crawler.ui.server.wording import OPTION_LABELS, pieces_of

# Each tab's words, by the path under the crawl's own.
TABS = {
    "": "Overview",
    "/urls": "URLs",
    "/report": "Audit",
    "/changes": "Changes",
    "/export": "Export",
    "/seeds": "Seeds",
    "/options": "Options",
}
_REPORT_COMMAND = re.compile(r"`crawler report ([a-z-]+)`")
_LINK = Markup('<a href="{}">{}</a>')


def linked(message: str, root: str) -> Markup:
    """A message as HTML, for the crawl whose page is at `root`. What it tells one to type leads to that field."""
    parts = []
    for text, field in pieces_of(message, OPTION_LABELS):
        report = _REPORT_COMMAND.fullmatch(text)
        if field:
            parts.append(_LINK.format(f"{root}/options?show={field}#{field}-input", text))
        elif report:
            parts.append(_LINK.format(f"{root}/report?kind={report[1]}", f"“{report[1].capitalize()}”"))
        elif text == "`crawler why`":
            parts.append(_LINK.format(f"{root}/why", "“Why”"))
        elif text == "--force":
            parts.append(_LINK.format(root, "“Crawl again”"))
        elif text.startswith("`"):
            parts.append(Markup("<code>{}</code>").format(text.strip("`")))
        else:
            parts.append(Markup.escape(text))
    return Markup().join(parts)
