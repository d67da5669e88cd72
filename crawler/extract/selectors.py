"""The user's selectors. One that begins with a slash, a bracket or `xpath:` is XPath, and any other is CSS."""

import re
from collections.abc import Iterable, Iterator

import turbohtml
from turbohtml import Document, Element

from crawler.core.errors import UsageError
from crawler.core.records import Value
from crawler.extract.layout import PLAIN_TEXT

# For one field.
_MAX_MATCHES = 1000
_MAX_CHARACTERS = 10_000

_XPATH_PREFIX = re.compile(r"xpath:|(?=\.?/|\()")
# With `::text` or `::attr(name)` after it, as Scrapy writes them.
_CSS_SELECTOR = re.compile(r"(?P<css>.*?)(?:::text|::attr\(\s*(?P<attribute>[\w:-]+)\s*\))?", re.S)
_XPATH_TOKEN = re.compile(
    r"""
    "[^"]*" | '[^']*'                           # A string, whose brackets do not count.
    | \$\w+                                     # A variable.
    | (?:[a-z][\w-]*(?::[a-z][\w-]*)?)?\(       # The start of a call or of a group.
    | [][)]
    """,
    re.I | re.X,
)
_OPERATORS_BEFORE_GROUP = ("and(", "or(", "div(", "mod(")  # These only look like calls.

_VALUE_ATTRIBUTES = {"meta": "content", "input": "value"}
_NEVER_SHOWN = ("script", "title", "style")  # Laid out, these would have no text.


def check_selector(selector: str, option: str, *, is_css: bool = False) -> None:
    """Raise a UsageError that names `option` if the selector is malformed. With `is_css`, only plain CSS will do."""
    document = turbohtml.parse("<p>")
    try:
        if is_css:
            document.select(selector)
            return
        matches(document, selector)
        if _XPATH_PREFIX.match(selector):
            # A mistake in a part of an XPath shows only when that part is reached, so each is tried alone.
            for expression in _subexpressions(selector.removeprefix("xpath:")):
                document.xpath(f"/*[{expression}]")
    except (ValueError, TypeError, re.error, RecursionError) as error:
        raise UsageError(f"Bad {option}: {selector!r} is not a selector ({error}).") from None


def matches(document: Document, selector: str) -> list[Element | str]:
    """The elements that a selector matches, or the texts if it asks for attributes or computes a value."""
    prefix = _XPATH_PREFIX.match(selector)
    if prefix:
        return _xpath_matches(document, selector[prefix.end() :])
    return _css_matches(document, selector)


def text_of(match: Element | str) -> str:
    """The text of one of the results of `matches`."""
    if isinstance(match, str):
        return match.strip()
    if match.tag in _VALUE_ATTRIBUTES:
        return (match.attr(_VALUE_ATTRIBUTES[match.tag]) or "").strip()
    if match.tag in _NEVER_SHOWN:
        return match.text.strip()
    return match.to_text(PLAIN_TEXT).strip()


def fields_of(document: Document, fields: Iterable[str]) -> dict[str, Value]:
    """The value of each field, by name. Each of `fields` is NAME=SELECTOR."""
    values = {}
    for field in fields:
        name, _, selector = field.partition("=")
        values[name] = _value_of(document, selector)
    return values


def _value_of(document: Document, selector: str) -> Value:
    texts = []
    characters_left = _MAX_CHARACTERS
    for match in matches(document, selector)[:_MAX_MATCHES]:
        if characters_left <= 0:
            break
        text = " ".join(text_of(match)[:characters_left].split())
        if text:
            texts.append(text)
            characters_left -= len(text)

    if not texts:
        return None
    return texts[0] if len(texts) == 1 else texts


def _css_matches(document: Document, selector: str) -> list[Element | str]:
    parts = _CSS_SELECTOR.fullmatch(selector)
    assert parts  # The pattern matches any text.
    elements = document.select(parts["css"])
    if not parts["attribute"]:
        return list(elements)
    values = (element.attr(parts["attribute"]) for element in elements)
    return [value for value in values if value is not None]


def _xpath_matches(document: Document, xpath: str) -> list[Element | str]:
    result = document.xpath(xpath)
    if isinstance(result, list):
        return [_as_match(item) for item in result]
    return [_as_match(result)]


def _as_match(value: object) -> Element | str:
    if isinstance(value, Element | str):
        return value
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return str(getattr(value, "text", ""))


def _subexpressions(xpath: str) -> Iterator[str]:
    """The predicates, calls, groups and variables of an XPath whose brackets are balanced."""
    starts: list[int] = []
    for match in _XPATH_TOKEN.finditer(xpath):
        token = match[0]
        if token.startswith("$"):
            yield token
        elif token == "[":
            starts.append(match.end())
        elif token == "]":
            yield xpath[starts.pop() : match.start()]
        elif token in _OPERATORS_BEFORE_GROUP:
            starts.append(match.end() - 1)
        elif token.endswith("("):
            starts.append(match.start())
        elif token == ")":
            yield xpath[starts.pop() : match.end()]
