"""Keep a site's text from giving orders to the CI runner that reads our output.

GitHub's obeys a line that begins with `::`, and `##[` anywhere in a line. Azure's obeys `##vso[`.
"""

import re

# The runners compare by culture, which passes over invisible characters. Any outside ASCII is taken to be one.
_HASH_COMMAND = re.compile(r"#(?=[^ -~\n]*#[^ -~\n]*(?:vso)?\[)", re.IGNORECASE)
_COLON_COMMAND = re.compile(r"^([^!-~\n]*):(?=[^ -~\n]*:)", re.MULTILINE)


def without_commands(text: str) -> str:
    """Plain text, with the first character of each command written as an escape."""
    return _COLON_COMMAND.sub(r"\1\\x3a", escape_hash_commands(text, r"\x23"))


def escape_hash_commands(text: str, escape: str) -> str:
    """For a format that has its own `escape` for a `#`, and in which no line begins with a site's text."""
    return _HASH_COMMAND.sub(lambda _: escape, text)
