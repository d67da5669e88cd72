"""Resolve URLs as a browser does (the WHATWG URL standard), and decide which spellings are the same page.

Much of this runs for every link, so URLs stay plain strings. A resolved web URL always has a path, which makes it
safe to take one apart with string methods.
"""

import re
from functools import cache, lru_cache
from hashlib import blake2b
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib.parse import quote

from ada_url import join_url, normalize_url

from crawler.core.states import Kind

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

MAX_URL = 8000
_MAX_ORIGIN = 400
_AFTER_SCHEME = len("https://")  # The first slash from here on begins the path, for http too.

_AROUND_QUERY = re.compile(r"([^?#]*\?)([^#]*)(.*)", re.DOTALL)
_NON_ASCII = re.compile(r"[^\0-\x7f]+")
USERINFO = re.compile(r"^(https?://)[^/]*@")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")


_FILE_TYPES = """
    avif bmp eps gif heic ico jpeg jpg png psd svg svgz tif tiff webp
    aac avi flac flv m4a m4v mkv mov mp3 mp4 mpeg mpg oga ogg ogv opus swf wav webm wma wmv
    csv doc docx epub ics mobi odp ods odt pdf ppt pptx ps rtf txt xls xlsx
    7z bz2 gz rar tar tgz xz zip zst
    apk bin deb dmg exe iso jar msi pkg rpm whl
    css eot js json mjs otf ttf wasm woff woff2
"""
_FILE_EXTENSIONS = frozenset(_FILE_TYPES.split())


def resolve(base: str | None, text: str, encoding: str = "utf-8") -> str | None:
    """The absolute URL, or None if there is none. A query is encoded in the page's own `encoding`."""
    try:
        if not text.isascii():
            text = _replace_lone_surrogates(text)
            if encoding != "utf-8":
                text = _encode_query(text, encoding)
        return join_url(base, text) if base else normalize_url(text)
    except ValueError:
        return None


def _replace_lone_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _encode_query(url: str, encoding: str) -> str:
    def encode(characters: re.Match[str]) -> str:
        return quote(characters[0].encode(encoding, "xmlcharrefreplace"), safe="")

    match = _AROUND_QUERY.match(url)
    if not match:
        return url
    before, query, fragment = match.groups()
    return before + _NON_ASCII.sub(encode, query) + fragment


def base_of(url: str, declared: str | None) -> str:
    """What a page's links are relative to, given any <base href>."""
    if not declared:
        return url
    base = resolve(url, declared)
    return base if base and is_web(base) else url


def is_web(url: str) -> bool:
    """Whether a resolved URL is http or https, with a host name of a length that can exist."""
    return url.startswith(("http://", "https://")) and url.find("/", _AFTER_SCHEME, _MAX_ORIGIN) > 0


def as_requested(url: str) -> str:
    """A resolved URL less the parts that are never sent: its fragment, user name and password."""
    url = url.partition("#")[0]
    return USERINFO.sub(r"\1", url) if "@" in url else url


def plain_escapes(text: str) -> str:
    """The text with one spelling for equivalent percent-escapes (RFC 3986 section 6.2.2)."""
    return _ESCAPE.sub(_plain_escape, text) if "%" in text else text


def _plain_escape(match: re.Match[str]) -> str:
    escape = match[0]
    character = chr(int(escape[1:], base=16))
    return character if _UNRESERVED.match(character) else escape.upper()


def digest(text: str) -> bytes:
    """A 128-bit hash of the text."""
    return blake2b(text.encode(), digest_size=16).digest()


def key_of(url: str, kind: Kind = Kind.PAGE) -> bytes:
    """The 128-bit identity of a normalised URL."""
    return digest(f"{kind:d}{plain_escapes(url)}")


def origin_of(url: str) -> str:
    """The scheme, name and port, such as https://example.org:8443."""
    return url[: url.index("/", _AFTER_SCHEME)]


def path_and_query(url: str) -> str:
    return url[url.index("/", _AFTER_SCHEME) :]


def path_of(url: str) -> str:
    return without_query(path_and_query(url))


def as_fragment(anchor: str) -> str:
    """An element's id, escaped to stand after a URL's #."""
    return quote(anchor, safe="!$&'(),;=*+:@/?")  # RFC 3986, section 3.5.


def without_query(url: str) -> str:
    return url.partition("?")[0]


def host_of(origin: str) -> str:
    """The unit of politeness: a name and port, with 80 and 443 counted as one."""
    name, port = split_origin(origin)
    name = name.rstrip(".")
    if port in ("", "80", "443"):
        return name
    return f"{name}:{port}"


def site_name_of(url: str) -> str:
    """The URL's host, less any `www.`. It is the same for the spellings that people use of one site."""
    return host_of(origin_of(url)).removeprefix("www.")


def split_origin(origin: str) -> tuple[str, str]:
    """The origin's name and its port, which is "" if it has none."""
    authority = origin.partition("://")[2]
    name, colon, port = authority.rpartition(":")
    if colon and port.isdigit():
        return name, port
    return authority, ""


@lru_cache(maxsize=1000)
def is_address(name: str) -> bool:
    """Whether a host's name is an IP address."""
    try:
        ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


@lru_cache(maxsize=20_000)
def domain_of(origin: str) -> str:
    """The registrable domain, such as example.co.uk."""
    name, _ = split_origin(origin)
    if is_address(name):
        return name
    return _public_suffixes().privatesuffix(name) or name


@cache
def _public_suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def extension_of(url: str) -> str:
    """The extension of the path's last segment, in lower case and without its dot. "" if it has none."""
    last_segment = url.partition("?")[0].rpartition("/")[2]
    file_name = last_segment.partition(";")[0]
    _, dot, extension = file_name.rpartition(".")
    return extension.lower() if dot else ""


def is_file(url: str) -> bool:
    """Whether the URL's extension is that of a file, such as an image or an archive, rather than a page."""
    return extension_of(url) in _FILE_EXTENSIONS
