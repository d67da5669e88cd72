"""The user's selectors. One that begins with a slash, a bracket or `xpath:` is XPath, and any other is CSS."""

import re
from collections.abc import Iterable, Iterator

import turbohtml
from turbohtml import Document, Element

from crawler.core.errors import UsageError
from crawler.core.records import Value

_MOST, _LONGEST = 1000, 10_000  # Matches for a field, and characters in all.
_XPATH = re.compile(r"xpath:|(?=\.?/|\()")
_PART = re.compile(r"(.*?)(?:::text|::attr\(\s*([\w:-]+)\s*\))?", re.S)  # As Scrapy writes them.
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|\$\w+|(?:[a-z][\w-]*(?::[a-z][\w-]*)?)?\(|[][)]""", re.I)
BREAKS = "br, div, p, li, td, h1, h2, h3, h4, h5, h6, style, script"
PLAIN = turbohtml.PlainText(layout="strict", bullet="", table_cell_separator=" ")


def check_selector(selector: str, option: str, *, is_css: bool = False) -> None:
    document = turbohtml.parse("<p>")
    try:
        document.select(selector) if is_css else matches(document, selector)
        for part in _parts(selector) if not is_css and _XPATH.match(selector) else ():
            document.xpath(f"/*[{part}]")
    except (ValueError, TypeError, re.error, RecursionError) as error:
        raise UsageError(f"Bad {option}: {selector!r} is not a selector ({error}).") from None


def _parts(xpath: str) -> Iterator[str]:
    """Its predicates, calls and variables. A mistake in one shows only when it is reached, so each is tried alone."""
    opened = list[int]()
    for token in _TOKEN.finditer(xpath.replace("xpath:", " " * 6, xpath.startswith("xpath:"))):
        if token[0].startswith("$"):
            yield token[0]
        elif token[0] == "[":
            opened.append(token.end())
        elif token[0].endswith("("):
            opened.append(token.end() - 1 if token[0] in ("and(", "or(", "div(", "mod(") else token.start())
        elif token[0] in ("]", ")"):
            yield xpath[opened.pop() : token.start() if token[0] == "]" else token.end()]


def matches(document: Document, selector: str) -> list[Element | str]:
    if prefix := _XPATH.match(selector):
        found = document.xpath(selector[prefix.end() :])
        items = found if isinstance(found, list) else [found]
        return [each if isinstance(each, Element | str) else _plain(each) for each in items]
    parts = _PART.fullmatch(selector)
    assert parts
    elements = document.select(parts[1])
    return [value for each in elements if (value := each.attr(parts[2])) is not None] if parts[2] else list(elements)


def text_of(match: Element | str) -> str:
    if isinstance(match, str):
        return match.strip()
    # These hold their value in an attribute, or in text that is never shown.
    if match.tag in ("meta", "input"):
        return (match.attr("content" if match.tag == "meta" else "value") or "").strip()
    return (match.text if match.tag in ("script", "title", "style") else match.to_text(PLAIN)).strip()


def line_of(element: Element) -> str:
    """Its text on one line."""
    text = element.to_text(PLAIN) if element.select_one(BREAKS) else element.text  # Laying text out is slow.
    return " ".join(text.split())


def fields_of(document: Document, fields: Iterable[str]) -> dict[str, Value]:
    """Each of `fields` is NAME=SELECTOR."""
    found: dict[str, Value] = {}
    for name, _, selector in (field.partition("=") for field in fields):
        values, room = [], _LONGEST
        for match in matches(document, selector)[:_MOST]:
            if room > 0 and (text := " ".join(text_of(match)[:room].split())):
                values.append(text)
                room -= len(text)
        found[name] = values if len(values) > 1 else next(iter(values), None)
    return found


def _plain(value: object) -> str:
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return str(getattr(value, "text", ""))
