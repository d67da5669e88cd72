"""Answers that a browser saves as a file."""

import re
from urllib.parse import quote

_NOT_IN_FILE_NAMES = re.compile(r'[\\/:*?"<>|]')
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9 ._-]")


def attachment(filename: str) -> dict[str, str]:
    """The headers for a download with this name, which may hold any character (RFC 6266)."""
    printable = "".join(character for character in filename if character.isprintable())
    name = _NOT_IN_FILE_NAMES.sub("-", printable).lstrip(". ")
    plain_name = _NOT_PLAIN.sub("_", name)

    disposition = f'attachment; filename="{plain_name}"'
    if plain_name != name:
        disposition += f"; filename*=UTF-8''{quote(name, safe='')}"
    return {"Content-Disposition": disposition}
