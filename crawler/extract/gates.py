"""Recognise the markup of a page that stands between a visitor and the page that was asked for."""

import re

from turbohtml import Document

from crawler.core.records import Gate

# In characters of text. Consent walls are wordy, but a page that says more has something of its own to say.
_LONGEST = 3000
_LONGEST_SIGN_IN = 600
_MOST_LINKS = 8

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


def gate_of(document: Document, text: str, links: int, robots: str, *, has_challenge: bool) -> Gate | None:
    """What the page looks like. Only a `challenge` is sure: a site has sign-in pages and bare forms of its own.

    Call it after the text has been taken, so that navigation and footers are gone. `robots` is its robots meta tag.
    """
    if len(text) > _LONGEST:
        return None
    if has_challenge:
        return "challenge"
    if len(text) <= _LONGEST_SIGN_IN and document.select_one(_PASSWORD):
        return "sign_in"
    if not text or links > _MOST_LINKS:
        return None
    if "noindex" in robots or _reloads_itself(document) or _has_only_buttons(document):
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


def _has_only_buttons(document: Document) -> bool:
    """A form with nothing to fill in, as a consent or age wall has."""
    return any(not form.select_one(_TYPED_IN) for form in document.select("form[method=post i]"))
