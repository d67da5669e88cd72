"""Suggest how to mend a TOML or YAML file that its parser has refused."""

import re

BACKSLASH_HINT = r"put a regex or Windows path in single quotes, as in '\d+', where backslashes stay as written"

# What comes along with text that is pasted from a chat or a web page.
_PASTE_HINTS = {
    r"(?m)^```": "remove the ``` lines around it",
    r"[\xa0\u200b\u202f]": "replace the non-breaking or invisible space with a plain one",
}
# These are looked for, in order, in the parser's complaint followed by a newline and the line.
_TOML_HINTS = {
    r"(?:=|\[|,|\n)\s*[“”„‘’]|[”’]\s*$": "replace the curly quotes with straight ones",
    r'^(?:Unescaped|Invalid hex|Escaped character)|\n.*"[^"]*\\"\s*$': BACKSLASH_HINT,
    **_PASTE_HINTS,
    r"^Cannot (?:overwrite|declare)": "set each option once",
    r"=\s*(?:True|False|TRUE|FALSE|(?i:yes|no|on|off))\s*(?:#|$)": "write true or false, in lower case",
    r"=\s*\d+,\d": "write numbers as in 1000 or 0.5, with no comma",
    r"^Unclosed array": "separate a list's items with commas, and end it with ]",
}
_LONGEST_LINE_SEARCHED = 1000


def toml_hint(complaint: str, line: str) -> str:
    hint = _first_hint(_TOML_HINTS, f"{complaint}\n{line[:_LONGEST_LINE_SEARCHED]}")
    return hint or 'write each option as name = value, with text in quotes, as in name = "text"'


def yaml_hint(nearby_lines: list[str]) -> str:
    hint = _first_hint(_PASTE_HINTS, "\n".join(nearby_lines))
    return hint or "indent with spaces, and put a selector or path in single quotes"


def _first_hint(hints: dict[str, str], evidence: str) -> str | None:
    for pattern, hint in hints.items():
        if re.search(pattern, evidence):
            return hint
    return None
