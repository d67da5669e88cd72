"""Recognise the markup of a page that stands between a visitor and the page that was asked for."""

import re
from collections.abc import Sequence

from turbohtml import Document, Element

from crawler.core.records import Gate
from crawler.rules.walls import asks_for_proof

# In characters of text. Consent walls are wordy, but a page that says more has something of its own to say.
_LONGEST_GATE = 3000
_LONGEST_SIGN_IN = 600
_SHORTEST_CAPTION = 20

_MAX_LINKS = 8  # A page with more leads somewhere of its own.
_FORMS_EXAMINED = 5
_SCRIPT_CHARACTERS_EXAMINED = 5000

# What bot-check vendors put on their challenge pages, and not on the pages that they let through.
_VENDOR_ELEMENTS = ", ".join(
    (
        "#challenge-form, #challenge-running, #cf-challenge-running, #challenge-error-text",  # Cloudflare
        "script[src*='captcha-delivery.com'], iframe[src*='captcha-delivery.com']",  # DataDome
        "#px-captcha",  # HUMAN
        "iframe[src*='_Incapsula_Resource']",  # Imperva
        "#sec-if-cpt-container",  # Akamai
        "#anubis_challenge",
        "meta[content*='/sgcaptcha/']",  # SiteGround
    )
)
_VENDOR_SCRIPT = re.compile(r"\b(?:_cf_chl_opt|gokuProps|sucuri_cloudproxy_js)\b")
_VENDOR_TITLE = re.compile(
    r"(?i)(?:just a moment|one moment, please|checking your browser|attention required|pardon our interruption"
    r"|human verification|vercel security checkpoint|ddos-guard)\W*(?:cloudflare)?"
)
_PASSWORD_FIELD = "input[type=password i]"
_USER_NAME_FIELD = "form input[type=email i], form input[autocomplete=username i]"
_FIELD_TO_FILL_IN = "textarea, select, input:not([type=hidden i], [type=submit i], [type=checkbox i], [type=radio i])"
_SIGN_IN_TITLE = re.compile(
    r"(?i)(?:sign|log)[ -]?[io]n\b|anmeld|connexion|se connecter|iniciar sesi|accedi\b|inloggen"
)
_ASIDE = "aside, dialog, body > header, [role=dialog], [role=banner], [role=complementary], [hidden], .modal"


def gate_of(
    document: Document, title: str | None, text: str, *, links: int, robots: Sequence[str], has_challenge: bool
) -> Gate | None:
    """The kind of gate that the page looks like, if any.

    Only a `challenge` is sure: a site has sign-in pages and bare forms of its own. Call this after the text has been
    taken, so that navigation and footers are gone. `robots` has the content of the page's robots meta tags.
    """
    if len(text) > _LONGEST_GATE:
        return None
    if has_challenge:
        return "challenge"
    if len(text) <= _LONGEST_SIGN_IN and _has_sign_in_form(document, title, text):
        return "sign_in"
    if text and links <= _MAX_LINKS and _is_interstitial(document, title, text, robots):
        return "interstitial"
    return None


def is_challenge(document: Document, title: str | None, *, links: int) -> bool:
    """Whether the page has a bot check's markup. Call it while the document still has its scripts."""
    if links > _MAX_LINKS:
        return False
    if document.select_one(_VENDOR_ELEMENTS):
        return True
    scripts = document.select("script")
    if scripts and _VENDOR_TITLE.fullmatch(title or ""):
        return True
    return any(_VENDOR_SCRIPT.search(script.text[:_SCRIPT_CHARACTERS_EXAMINED]) for script in scripts)


def _is_interstitial(document: Document, title: str | None, text: str, robots: Sequence[str]) -> bool:
    is_noindex = any("noindex" in content.lower() for content in robots)
    if is_noindex or _reloads_itself(document) or _has_only_buttons(document, text):
        return True
    is_brief = len(text) <= _LONGEST_SIGN_IN
    return is_brief and asks_for_proof(title, text) and not document.select_one("textarea")


def _reloads_itself(document: Document) -> bool:
    """Whether it has a refresh with a delay and no address, as a waiting room has."""
    meta = document.select_one("meta[http-equiv=refresh i]")
    return meta is not None and (meta.attr("content") or "").strip(" ;").isdigit()


def _has_sign_in_form(document: Document, title: str | None, text: str) -> bool:
    fields = document.select(_PASSWORD_FIELD)
    if not fields and _SIGN_IN_TITLE.match(title or ""):
        # Some ask for the user's name first, and for the password on the next page.
        fields = document.select(_USER_NAME_FIELD)
    return any(_fills_the_page(field.closest("form") or field, text) for field in fields[:_FORMS_EXAMINED])


def _has_only_buttons(document: Document, text: str) -> bool:
    """Whether the page is a form with nothing to fill in, as a consent or age wall is."""
    forms = document.select("form[method=post i]")[:_FORMS_EXAMINED]
    return any(not form.select_one(_FIELD_TO_FILL_IN) and _fills_the_page(form, text) for form in forms)


def _fills_the_page(form: Element, text: str) -> bool:
    """Whether the form and its caption are most of the page, rather than a banner or a box beside its content."""
    aside = form.closest(_ASIDE)
    if aside:  # Some walls are drawn as a dialog over an empty page.
        return _size(aside.text) >= _size(text)

    box = form  # It grows until it takes in the form's caption.
    while isinstance(box.parent, Element) and _size_beside_forms(box) < _SHORTEST_CAPTION:
        box = box.parent
    return _size(box.text) >= _size(text) / 2


def _size_beside_forms(element: Element) -> int:
    if element.tag == "form":
        return 0
    return _size(element.text) - sum(_size(form.text) for form in element.select("form"))


def _size(text: str) -> int:
    """Its length without white space."""
    return len("".join(text.split()))
