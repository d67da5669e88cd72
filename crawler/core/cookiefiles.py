"""Read a Netscape cookies.txt. Cookies are secrets, so no error here quotes the file.

`http.cookiejar` would quote a bad line, and refuses a file whose tabs an editor has turned into spaces.
"""

import re

from crawler.core.textfiles import FilePath, file_error, read_lines

_EXPORT_HINT = "export the cookies in Netscape format (cookies.txt)"
_LATEST_EXPIRY = 253402300799  # The end of the year 9999.
_HTTP_ONLY = re.compile(r"^#HttpOnly_", re.IGNORECASE)  # It marks a cookie, and is no comment.
_JSON_START = re.compile(r'\{|\[\s*(?:[{\]"]|$)')
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_COOKIE = re.compile(
    r"""
    (?P<domain> [\w.-]++ | \[[\da-f:.]++] | [\da-f]*+:[\da-f]*+:[\da-f:.]++ )
    (?::\d++)?  # wget adds the port, and libcurl would then match no host.
    \s++ (?P<subdomains> true|false )
    \s++ (?: (?P<path> /[^\t]*?(?<!\s) ) \s++ )?
    (?P<secure> true|false )
    \s (?P<last_fields> .* )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_EXPIRY = re.compile(r"(?:(?P<minus>-?)(?P<seconds>\d{1,30})(?:[.,]\d*)?)?", re.ASCII)
_STARTS_WITH_NUMBER = re.compile(r"-?[\d.,]+(?:\s|$)")


def read_cookies(path: FilePath) -> list[str]:
    """One line of seven tab-separated fields for each cookie, as CURLOPT_COOKIELIST takes them."""
    cookies = []
    for number, raw_line in read_lines(path, max_megabytes=1):
        line = _HTTP_ONLY.sub("", raw_line.lstrip())
        if not line or line.startswith("#"):
            continue
        try:
            cookies.append(_normalise(line))
        except ValueError as error:
            raise file_error(path, str(error), number) from None

    if not cookies:
        raise file_error(path, f"there are no cookies in it; sign in to the site, then {_EXPORT_HINT}")
    return cookies


def _normalise(line: str) -> str:
    """Rewrite one cookie's line for libcurl. Raises ValueError."""
    if _JSON_START.match(line):
        raise ValueError(f"this is a JSON export; {_EXPORT_HINT}")
    cookie = _COOKIE.fullmatch(line)
    if not cookie:
        problem = "a cookie must start with its domain, TRUE or FALSE, its path, and TRUE or FALSE"
        raise ValueError(f"{problem}; {_EXPORT_HINT}")

    last_fields = _split_last_fields(cookie["last_fields"])
    if len(last_fields) == 2:  # An editor has trimmed an empty value from the line.
        last_fields.append("")
    if len(last_fields) != 3 or _CONTROL_CHARACTER.search("".join(last_fields)):
        raise ValueError(f"a cookie must end with its expiry, name and value; {_EXPORT_HINT}")
    expiry, name, value = last_fields

    fields = [
        cookie["domain"],
        cookie["subdomains"].upper(),
        cookie["path"] or "/",
        cookie["secure"].upper(),
        str(_parse_expiry(expiry)),
        name,
        value,
    ]
    return "\t".join(fields)


def _split_last_fields(text: str) -> list[str]:
    """Split the expiry, name and value, between which there may be tabs or spaces."""
    if "\t" in text.rstrip():
        fields = [field.strip(" ") for field in text.rstrip("\t ").split("\t")]
        has_space_after_expiry = " " in fields[0] and fields[0].split()[0].isdigit()
        if not has_space_after_expiry:
            return fields

    text = text.strip()
    if _STARTS_WITH_NUMBER.match(text):
        return text.split(maxsplit=2)
    return ["", *text.split(maxsplit=1)]  # Between spaces, an empty expiry leaves no trace.


def _parse_expiry(text: str) -> int:
    expiry = _EXPIRY.fullmatch(text)
    if not expiry:
        raise ValueError("the expiry is not a number; write seconds since 1970, or 0 for none")
    if expiry["minus"]:  # Browser automation tools write -1 for a session cookie, which is 0 to libcurl.
        return 0
    return min(int(expiry["seconds"] or 0), _LATEST_EXPIRY)
