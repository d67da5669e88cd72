"""Reads a Netscape cookies.txt. Cookies are secrets, so no error here quotes the file."""

import os
import re

from crawler.core.textfiles import file_error, read_lines

_EXPORT = "export the cookies in Netscape format (cookies.txt)"
_LATEST = 253402300799  # The end of the year 9999.
_COOKIE = re.compile(
    r"""(?P<domain> [\w.-]++ | \[[\da-f:.]++] | [\da-f]*+:[\da-f]*+:[\da-f:.]++ )
        (?::\d++)?  # wget adds the port, and libcurl would then match no host.
        \s++ (?P<subdomains> true|false )
        \s++ (?: (?P<path> /[^\t]*?(?<!\s) ) \s++ )?
        (?P<secure> true|false ) \s (?P<rest> .* )""",
    re.X | re.I,
)
_EXPIRY = re.compile(r"(?:(-?)(\d{1,30})(?:[.,]\d*)?)?", re.A)


def read_cookies(path: str | os.PathLike[str]) -> list[str]:
    """One line of seven tab-separated fields for each cookie, as CURLOPT_COOKIELIST takes them."""
    cookies = []
    for number, raw in read_lines(path, max_megabytes=1):
        line = re.sub(r"(?i)^#HttpOnly_", "", raw.lstrip())
        if not line or line.startswith("#"):
            continue
        if re.match(r'\{|\[\s*(?:[{\]"]|$)', line):
            raise file_error(path, f"this is a JSON export; {_EXPORT}", number)
        cookie = _COOKIE.fullmatch(line)
        if not cookie:
            problem = "a cookie must start with its domain, TRUE or FALSE, its path, and TRUE or FALSE"
            raise file_error(path, f"{problem}; {_EXPORT}", number)
        fields = _last_fields(cookie["rest"])
        if not 2 <= len(fields) <= 3 or re.search(r"[\x00-\x1f\x7f]", "".join(fields)):
            raise file_error(path, f"a cookie must end with its expiry, name and value; {_EXPORT}", number)
        expiry, name, value = [*fields, ""][:3]
        seconds = _EXPIRY.fullmatch(expiry)
        if not seconds:
            raise file_error(path, "the expiry is not a number; write seconds since 1970, or 0 for none", number)
        # Browser automation tools write -1 for a session cookie, which is 0 to libcurl.
        expiry = "0" if seconds[1] else str(min(int(seconds[2] or 0), _LATEST))
        scope = cookie["domain"], cookie["subdomains"].upper(), cookie["path"] or "/", cookie["secure"].upper()
        cookies.append("\t".join((*scope, expiry, name, value)))
    if not cookies:
        raise file_error(path, f"there are no cookies in it; sign in to the site, then {_EXPORT}")
    return cookies


def _last_fields(text: str) -> list[str]:
    """Expiry, name and value. An empty value is missing if an editor trimmed the line."""
    if "\t" in text.rstrip():
        fields = [field.strip(" ") for field in text.rstrip("\t ").split("\t")]
        if " " not in fields[0] or not fields[0].split()[0].isdigit():
            return fields
    # Spaces stand for tabs, so an empty expiry has left no trace.
    text = text.strip()
    return text.split(None, 2) if re.match(r"-?[\d.,]+(?:\s|$)", text) else ["", *text.split(None, 1)]
