"""Recognise the markup of a page that stands between a visitor and the page that was asked for."""

import re

from turbohtml import Document, Element

from crawler.core.records import Gate
from crawler.rules.walls import asks_for_proof

# In characters of text. Consent walls are wordy, but a page that says more has something of its own to say.
_LONGEST = 3000
_LONGEST_SIGN_IN = 600
_MOST_LINKS = 8
_LEAST_CAPTION = 20

# What bot-check vendors put on their challenge pages, and not on the pages that they let through.
_VENDORS = ", ".join(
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
_PASSWORD = "input[type=password i]"
_TYPED_IN = "textarea, select, input:not([type=hidden i], [type=submit i], [type=checkbox i], [type=radio i])"
_SIGN_IN_TITLE = re.compile(
    r"(?i)(?:sign|log)[ -]?[io]n\b|anmeld|connexion|se connecter|iniciar sesi|accedi\b|inloggen"
)
_ASIDE = "aside, dialog, body > header, [role=dialog], [role=banner], [role=complementary], [hidden], .modal"


def gate_of(
    document: Document, title: str | None, text: str, links: int, robots: str, *, has_challenge: bool
) -> Gate | None:
    """What the page looks like. Only a `challenge` is sure: a site has sign-in pages and bare forms of its own.

    Call it after the text has been taken, so that navigation and footers are gone. `robots` is its robots meta tag.
    """
    if len(text) > _LONGEST:
        return None
    if has_challenge:
        return "challenge"
    is_brief = len(text) <= _LONGEST_SIGN_IN
    if is_brief and _has_sign_in_form(document, title, text):
        return "sign_in"
    if not text or links > _MOST_LINKS:
        return None
    if "noindex" in robots or _reloads_itself(document) or _has_only_buttons(document, text):
        return "interstitial"
    if is_brief and asks_for_proof(title, text) and not document.select_one("textarea"):
        return "interstitial"
    return None


def is_challenge(document: Document, title: str | None, links: int) -> bool:
    """Whether it has a bot check's markup. Call it while the document still has its scripts."""
    if links > _MOST_LINKS:
        return False
    if document.select_one(_VENDORS):
        return True
    scripts = document.select("script")
    if scripts and _VENDOR_TITLE.fullmatch(title or ""):
        return True
    return any(_VENDOR_SCRIPT.search(script.text[:5000]) for script in scripts)


def _reloads_itself(document: Document) -> bool:
    """As a waiting room does."""
    meta = document.select_one("meta[http-equiv=refresh i]")
    return meta is not None and (meta.attr("content") or "").strip(" ;").isdigit()


def _has_sign_in_form(document: Document, title: str | None, text: str) -> bool:
    """Some ask for the user's name first, and for the password on the next page."""
    fields = document.select(_PASSWORD)
    if not fields and _SIGN_IN_TITLE.match(title or ""):
        fields = document.select("form input[type=email i], form input[autocomplete=username i]")
    return any(_is_the_page(field.closest("form") or field, text) for field in fields[:5])


def _has_only_buttons(document: Document, text: str) -> bool:
    """A form with nothing to fill in, as a consent or age wall has."""
    forms = document.select("form[method=post i]")[:5]
    return any(not form.select_one(_TYPED_IN) and _is_the_page(form, text) for form in forms)


def _is_the_page(form: Element, text: str) -> bool:
    """Whether the form and its caption are most of the page, rather than a banner or a box beside its content."""
    aside = form.closest(_ASIDE)
    if aside:  # Some walls are drawn as a dialog over an empty page.
        return _size(aside.text) >= _size(text)
    box = form
    while isinstance(box.parent, Element) and _size_beside_forms(box) < _LEAST_CAPTION:
        box = box.parent
    return _size(box.text) * 2 >= _size(text)


def _size_beside_forms(element: Element) -> int:
    if element.tag == "form":
        return 0
    return _size(element.text) - sum(_size(form.text) for form in element.select("form"))


def _size(text: str) -> int:
    return len("".join(text.split()))
