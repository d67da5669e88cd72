"""One Allow or Disallow line of robots.txt, and the paths that it matches (RFC 9309 sections 2.2.2 and 2.2.3)."""

import re
from typing import NamedTuple
from urllib.parse import quote

from crawler.rules.urls import plain_escapes

_NEEDS_ESCAPE = re.compile(r"[^\x21-\x7e]|[\"'<>`{}^|]")
_WILDCARDS = re.compile(r"\*+")


class Rule(NamedTuple):
    """An Allow or Disallow line."""

    allow: bool
    parts: list[str]  # The pattern, split at its wildcards.
    anchored: bool  # The pattern ends with $.
    length: int  # Of the pattern, which ranks the rules that match.
    line: int  # Its number in the file.
    text: str  # As it is shown to the user.

    def matches(self, path: str) -> bool:
        """Whether the pattern matches a path that has been made `comparable`.

        Each part is taken where it first occurs. That needs no backtracking, so no pattern can make it slow.
        """
        parts = self.parts
        if not path.startswith(parts[0]):
            return False

        position = len(parts[0])
        floating_parts = parts[1:-1] if self.anchored else parts[1:]
        for part in floating_parts:
            position = path.find(part, position)
            if position < 0:
                return False
            position += len(part)

        if not self.anchored:
            return True
        if len(parts) == 1:
            return position == len(path)
        return path.endswith(parts[-1], position)


def parse_rule(pattern: str, *, allow: bool, line: int, text: str) -> Rule:
    """The rule for a line's `pattern`. That and the line's `text` have one character for each byte of the file."""
    anchored = pattern.endswith("$")
    parts = [comparable(part) for part in _WILDCARDS.split(pattern.removesuffix("$"))]
    length = len("*".join(parts))
    if anchored:
        length += 1
    readable_text = text.encode("latin-1").decode(errors="replace")
    return Rule(allow=allow, parts=parts, anchored=anchored, length=length, line=line, text=readable_text)


def comparable(text: str) -> str:
    """One spelling for a path or a part of a pattern, in which * and $ stand only for themselves."""
    return plain_escapes(percent_encoded(text)).replace("*", "%2A").replace("$", "%24")


def percent_encoded(text: str) -> str:
    """Escape what a URL may not hold, in a text that has one character for each byte."""
    return _NEEDS_ESCAPE.sub(lambda match: quote(match[0], encoding="latin-1"), text)
