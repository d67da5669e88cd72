"""Take from a response what is needed to tell it from a wall."""

from crawler.core.headers import Headers
from crawler.extract import html
from crawler.rules import walls
from crawler.rules.snapshots import PageSnapshot
from crawler.rules.urls import resolve

_MAX_TEXT = 20_000  # Characters. A wall's text is shorter.


def take_snapshot(url: str, final_url: str, headers: Headers, body: bytes, page: html.Html | None) -> PageSnapshot:
    """What a URL shows now, to compare with what it shows at another time. `page` is None for what is not HTML."""
    is_challenge = walls.is_challenge(headers)
    if page is None:
        text = body[:_MAX_TEXT].decode(errors="ignore")
        if "\0" in text:  # It is binary.
            text = ""
        return PageSnapshot(
            url=url,
            final_url=final_url,
            text=text,
            gate="challenge" if is_challenge else None,
            is_html=False,
        )

    return PageSnapshot(
        url=url,
        final_url=final_url,
        text=page.page_text[:_MAX_TEXT],
        title=page.title,
        gate="challenge" if is_challenge else page.gate,
        has_scripts=page.has_scripts,
        signs_in_here=page.gate == "sign_in" and _posts_to_itself(final_url, headers, body),
    )


def _posts_to_itself(url: str, headers: Headers, body: bytes) -> bool:
    """Whether a form that asks for a password names this very page as its action."""
    for form in html.parse(body, headers.charset).select("form[action]"):
        action = (form.attr("action") or "").partition("#")[0]
        if action and form.select_one("input[type=password i]") and resolve(url, action) == url:
            return True
    return False
