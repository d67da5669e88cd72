"""Resolve URLs as a browser does (the WHATWG URL standard), and decide which spellings are the same page.

Much of this runs for every link, so URLs stay plain strings. A resolved web URL always has a path, which makes it
safe to take one apart with string methods.
"""

import fnmatch
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from hashlib import blake2b
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from ada_url import join_url, normalize_url

from crawler.core.errors import UsageError
from crawler.core.states import Kind

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

MAX_URL = 8000
_MAX_ORIGIN = 400
_AFTER_SCHEME = len("https://")  # The first slash from here on begins the path, for http too.

_AROUND_QUERY = re.compile(r"([^?#]*\?)([^#]*)(.*)", re.DOTALL)
_NON_ASCII = re.compile(r"[^\0-\x7f]+")
_USERINFO = re.compile(r"^(https?://)[^/]*@")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")

_TRACKING_NAME = re.compile(
    r"""
    utm_\w+
    # Clicks on advertisements.
    | [gd]clid | gclsrc | [gw]braid | gad_\w+ | srsltid | fbclid | msclkid | [yt]clid | t[tw]clid | igshid | li_fat_id
    # Newsletters and analytics.
    | mc_[ce]id | _ga | _gl | _hsenc | _hsmi | __hs(tc|sc|fp) | hsctatracking | mkt_tok
    | (pk|mtm)_(campaign|source|medium|kwd|keyword|content)
    # Sessions.
    | jsessionid | phpsessid | aspsessionid\w* | cfid | cftoken | oscsid | zenid
    """,
    re.IGNORECASE | re.VERBOSE,
)
# These names are also used for real content, so the value must look like a token too.
_SESSION_PAIR = re.compile(
    r"""
    (sess(ion)?_?id | session | asp\.net_sessionid) = [\w.,%-]{16,}
    | sid = [0-9a-f]{32}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SESSION_IN_PATH = re.compile(r";(?:jsessionid|phpsessid|sessionid|sid)=[^/;]*", re.IGNORECASE)
_SESSION_AFTER_QUERY = re.compile(r";jsessionid=[^&;]*", re.IGNORECASE)  # Some sites append it to the whole URL.
_SESSION_FOLDER = re.compile(r"/\((?:[AFS]\([\w-]{20,}\)|X\(1\))+\)(?=/)", re.IGNORECASE)  # ASP.NET's /(S(token))/.
_MATCHES_NOTHING = "(?!)"

_FILE_TYPES = """
    avif bmp eps gif heic ico jpeg jpg png psd svg svgz tif tiff webp
    aac avi flac flv m4a m4v mkv mov mp3 mp4 mpeg mpg oga ogg ogv opus swf wav webm wma wmv
    csv doc docx epub ics mobi odp ods odt pdf ppt pptx ps rtf txt xls xlsx
    7z bz2 gz rar tar tgz xz zip zst
    apk bin deb dmg exe iso jar msi pkg rpm whl
    css eot js json mjs otf ttf wasm woff woff2
"""
_FILE_EXTENSIONS = frozenset(_FILE_TYPES.split())

# For URLs that a person has typed or pasted.
_INVISIBLE_MARKS = "\ufeff\u200b\u200e\u200f\u2060"
_TYPED_SCHEME = re.compile(r"([a-zA-Z][\w+.-]*):(?!\d+(?:[/?#]|$))")  # "localhost:8000" has a port, and no scheme.
_TYPED_CREDENTIALS = re.compile(r"^((?>[\w+.-]+://)?+)(?:[^/:]*:.*|[^/]*)@", re.DOTALL)
_TYPED_HTTPS_PORT = re.compile(r"[^/]*:443\b")
_DOUBLED_URL = re.compile(r"^https?:/*https?:?/|\shttps?://", re.IGNORECASE)  # A scheme typed twice, or two URLs.
_NO_HOST_NAME = re.compile(r"[.\\]|/(?!/)|\d+$|\w+//")  # A path, a bare number, or a scheme without its colon.
_HOST_NAME = re.compile(r"\[.+\]|([\w-]{1,63}\.)*[\w-]{1,63}\.?")
_QUOTED_START = 60  # Characters of a long URL in a message.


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
    return _USERINFO.sub(r"\1", url) if "@" in url else url


class Normaliser:
    """Removes from a URL what does not make a new page: tracking parameters and session ids.

    `ignore` and `keep` are globs for the names of more parameters to remove, and of those to leave in any case.
    Everything else keeps its spelling and its order, because servers can be fussy.
    """

    def __init__(self, ignore: Iterable[str] = (), keep: Iterable[str] = ()) -> None:
        self._ignore = _compile_globs(ignore)
        self._keep = _compile_globs(keep)

    def __call__(self, url: str) -> str:
        url, _, query = as_requested(url).partition("?")
        if ";" in url or "(" in url:
            url = self._without_path_session(url)
        if query:
            pairs = _SESSION_AFTER_QUERY.sub(self._session_if_kept, query).split("&")
            query = "&".join(pair for pair in pairs if not self._is_dropped(pair))
        return f"{url}?{query}" if query else url

    def _without_path_session(self, url: str) -> str:
        path = path_and_query(url)
        bare_path = _SESSION_IN_PATH.sub(self._session_if_kept, path)
        bare_path = _SESSION_FOLDER.sub("", bare_path)
        if bare_path == path:
            return url
        return normalize_url(origin_of(url) + bare_path)  # "/a/..;sid=1" leaves a dot segment.

    def _session_if_kept(self, session: re.Match[str]) -> str:
        pair = session[0].removeprefix(";")
        return session[0] if self._is_kept(pair) else ""

    def _is_kept(self, pair: str) -> bool:
        name = unquote(pair.partition("=")[0])
        return bool(self._keep.fullmatch(name))

    def _is_dropped(self, pair: str) -> bool:
        pair = pair.removeprefix("amp;")  # Left by a page that escaped its "&" twice.
        name = unquote(pair.partition("=")[0])
        if _TRACKING_NAME.fullmatch(name) or _SESSION_PAIR.fullmatch(pair) or self._ignore.fullmatch(name):
            return not self._is_kept(pair)
        return False


def _compile_globs(globs: Iterable[str]) -> re.Pattern[str]:
    alternatives = "|".join(fnmatch.translate(glob) for glob in globs)
    return re.compile(alternatives or _MATCHES_NOTHING, re.IGNORECASE)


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


def without_query(url: str) -> str:
    return url.partition("?")[0]


def host_of(origin: str) -> str:
    """The unit of politeness: a name and port, with 80 and 443 counted as one."""
    name, port = split_origin(origin)
    name = name.rstrip(".")
    if port in ("", "80", "443"):
        return name
    return f"{name}:{port}"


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


def read_seed(text: object) -> str:
    """The URL that a person meant by what they typed. Raises UsageError if it is none that can be crawled.

    A bare name is https, unless it is a local or numbered one or has a port.
    """
    if not isinstance(text, str):
        raise UsageError(f"A URL must be text, not {type(text).__name__}.")
    typed = text.strip().strip(_INVISIBLE_MARKS).strip()
    if len(typed) > MAX_URL:
        start = _quoted(typed)[:_QUOTED_START]
        raise UsageError(f"The URL that starts {start}... is longer than {MAX_URL:,} characters.")

    scheme = _TYPED_SCHEME.match(typed)
    if not scheme:
        return _read_bare_seed(typed)
    if scheme[1].lower() not in ("http", "https"):
        raise UsageError(f"{_quoted(typed)} cannot be crawled: a URL must start with http:// or https://.")
    return _resolve_seed(typed, typed=typed)


def _read_bare_seed(typed: str) -> str:
    if _NO_HOST_NAME.match(typed):
        raise _not_a_url(typed)
    url = _resolve_seed("https://" + typed.removeprefix("//"), typed=typed)

    name, port = split_origin(origin_of(url))
    is_local = is_address(name) or name.rpartition(".")[2] == "localhost"
    if (port or is_local) and not _TYPED_HTTPS_PORT.match(typed):
        return normalize_url("http" + url.removeprefix("https"))
    return url


def _resolve_seed(absolute: str, *, typed: str) -> str:
    url = resolve(base=None, text=absolute)
    if not url or _DOUBLED_URL.search(typed) or not _has_host_name(url):
        raise _not_a_url(typed)
    if not is_web(url):
        raise UsageError(f"The host name in {_quoted(typed)[:_QUOTED_START]}... is too long.")
    if _USERINFO.match(url):
        raise UsageError(f"{_quoted(typed)} holds a user name. Leave it out, and use --auth USER:PASSWORD.")
    return url


def _has_host_name(url: str) -> bool:
    name, _ = split_origin(origin_of(url))
    without_userinfo = name.rpartition("@")[2]
    return bool(_HOST_NAME.fullmatch(without_userinfo))


def _not_a_url(typed: str) -> UsageError:
    return UsageError(f"{_quoted(typed)} is not a URL. Write it like https://example.org/ or example.org.")


def _quoted(typed: str) -> str:
    """What was typed, for a message, with any user name and password hidden."""
    return repr(_TYPED_CREDENTIALS.sub(r"\1***@", typed[:MAX_URL]))
