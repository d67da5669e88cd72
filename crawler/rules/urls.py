"""Resolve URLs as a browser does (the WHATWG URL standard), and decide which spellings are the same page."""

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

_TRACKING = re.compile(
    r"utm_\w+|[gd]clid|gclsrc|[gw]braid|gad_\w+|srsltid|fbclid|msclkid|[yt]clid|t[tw]clid|igshid|li_fat_id|mc_[ce]id"
    r"|_ga|_gl|_hsenc|_hsmi|__hs(tc|sc|fp)|hsctatracking|mkt_tok|(pk|mtm)_(campaign|source|medium|kwd|keyword|content)"
    r"|jsessionid|phpsessid|aspsessionid\w*|cfid|cftoken|oscsid|zenid",
    re.I,
)
# These names are also used for real content, so the value must look like a token too.
_SESSION = re.compile(r"(sess(ion)?_?id|session|asp\.net_sessionid)=[\w.,%-]{16,}|sid=[0-9a-f]{32}", re.I)
_PATH_SESSION = re.compile(r";(?:jsessionid|phpsessid|sessionid|sid)=[^/;]*", re.I)
_QUERY_SESSION = re.compile(r";jsessionid=[^&;]*", re.I)  # Some sites append it to the whole URL.
_COOKIELESS = re.compile(r"/\((?:[AFS]\([\w-]{20,}\)|X\(1\))+\)(?=/)", re.I)  # ASP.NET's session as a folder.
_USERINFO = re.compile(r"^(https?://)[^/]*@")
_TYPO = re.compile(r"^https?:/*https?:?/|\shttps?://", re.I)  # A scheme typed twice, or two URLs as one.
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
_FILES = frozenset(
    re.findall(
        r"\w+",
        """7z aac apk avi avif bin bmp bz2 css csv deb dmg doc docx eot eps epub exe flac flv gif gz heic ico ics iso
        jar jpeg jpg js json m4a m4v mjs mkv mobi mov mp3 mp4 mpeg mpg msi odp ods odt oga ogg ogv opus otf pdf pkg png
        ppt pptx ps psd rar rpm rtf svg svgz swf tar tgz tif tiff ttf txt wasm wav webm webp whl wma wmv woff woff2 xls
        xlsx xz zip zst""",
    )
)


def resolve(base: str | None, text: str, encoding: str = "utf-8") -> str | None:
    """The absolute URL, or None if there is none. A query is encoded in the page's own `encoding`."""
    try:
        if not text.isascii():
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            if encoding != "utf-8" and (query := re.match(r"([^?#]*\?)([^#]*)(.*)", text, re.S)):
                text = query[1] + re.sub(r"[^\0-\x7f]+", lambda run: _legacy(run[0], encoding), query[2]) + query[3]
        return join_url(base, text) if base else normalize_url(text)
    except ValueError:
        return None


def base_of(url: str, declared: str | None) -> str:
    """What a page's links are relative to, given any <base href>."""
    base = resolve(url, declared) if declared else None
    return base if base and is_web(base) else url


def _legacy(text: str, encoding: str) -> str:
    return quote(text.encode(encoding, "xmlcharrefreplace"), safe="")


def is_web(url: str) -> bool:
    """Whether a resolved URL is http or https, with a host name of a length that can exist."""
    return url.startswith(("http://", "https://")) and url.find("/", 8, 400) > 0


def as_requested(url: str) -> str:
    """A resolved URL less the parts that are never sent."""
    url = url.partition("#")[0]
    return _USERINFO.sub(r"\1", url) if "@" in url else url


class Normaliser:
    """Removes what does not make a new page. The rest keeps its spelling, because servers can be fussy."""

    def __init__(self, ignore: Iterable[str] = (), keep: Iterable[str] = ()) -> None:
        self._ignore, self._keep = (
            re.compile("|".join(map(fnmatch.translate, names)) or "(?!)", re.I) for names in (ignore, keep)
        )

    def __call__(self, url: str) -> str:
        path, _, query = as_requested(url).partition("?")
        if ";" in path or "(" in path:
            origin = origin_of(path)
            bare = origin + _COOKIELESS.sub("", _PATH_SESSION.sub(self._if_kept, path[len(origin) :]))
            path = path if bare == path else normalize_url(bare)  # "/a/..;sid=1" leaves a dot segment.
        if query:
            pairs = _QUERY_SESSION.sub(self._if_kept, query).split("&")
            query = "&".join(pair for pair in pairs if not self._dropped(pair))
        return f"{path}?{query}" if query else path

    def _if_kept(self, parameter: re.Match[str]) -> str:
        return parameter[0] if self._kept(parameter[0][1:]) else ""

    def _kept(self, pair: str) -> bool:
        return bool(self._keep.fullmatch(unquote(pair.partition("=")[0])))

    def _dropped(self, pair: str) -> bool:
        pair = pair.removeprefix("amp;")  # Left by a page that escaped its "&" twice.
        name = unquote(pair.partition("=")[0])
        noise = _TRACKING.fullmatch(name) or _SESSION.fullmatch(pair) or self._ignore.fullmatch(name)
        return bool(noise) and not self._kept(pair)


def plain_escapes(text: str) -> str:
    """One spelling for equivalent percent-escapes (RFC 3986 section 6.2.2)."""

    def plain(escape: re.Match[str]) -> str:
        character = chr(int(escape[0][1:], 16))
        return character if _UNRESERVED.match(character) else escape[0].upper()

    return _ESCAPE.sub(plain, text) if "%" in text else text


def digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=16).digest()


def key_of(url: str, kind: Kind = Kind.PAGE) -> bytes:
    """The 128-bit identity of a normalised URL."""
    return digest(f"{kind:d}{plain_escapes(url)}")


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def path_and_query(url: str) -> str:
    return url[url.index("/", 8) :]


def host_of(origin: str) -> str:
    """The unit of politeness: a name and port, with 80 and 443 counted as one."""
    name, port = split_origin(origin)
    return name.rstrip(".") + ("" if port in ("", "80", "443") else f":{port}")


def split_origin(origin: str) -> tuple[str, str]:
    authority = origin.partition("://")[2]
    name, colon, port = authority.rpartition(":")
    return (name, port) if colon and port.isdigit() else (authority, "")


@lru_cache(1000)
def is_address(name: str) -> bool:
    try:
        ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


@lru_cache(20_000)
def domain_of(origin: str) -> str:
    """The registrable domain, such as example.co.uk."""
    name = split_origin(origin)[0]
    return name if is_address(name) else _suffixes().privatesuffix(name) or name


def extension_of(url: str) -> str:
    _, dot, extension = url.partition("?")[0].rpartition("/")[2].partition(";")[0].rpartition(".")
    return extension.lower() if dot else ""


def is_file(url: str) -> bool:
    return extension_of(url) in _FILES


def read_seed(text: object) -> str:
    """The URL that a person meant. A bare name is https, unless it is a local or numbered one or has a port."""
    if not isinstance(text, str):
        raise UsageError(f"A URL must be text, not {type(text).__name__}.")
    typed = text.strip().strip("\ufeff\u200b\u200e\u200f\u2060").strip()  # Invisible marks come along with a paste.
    shown = repr(re.sub(r"^((?>[\w+.-]+://)?+)(?:[^/:]*:.*|[^/]*)@", r"\1***@", typed[:MAX_URL], flags=re.S))
    if len(typed) > MAX_URL:
        raise UsageError(f"The URL that starts {shown[:60]}... is longer than {MAX_URL:,} characters.")
    scheme = re.match(r"([a-zA-Z][\w+.-]*):(?!\d+(?:[/?#]|$))", typed)
    if scheme and scheme[1].lower() not in ("http", "https"):
        raise UsageError(f"{shown} cannot be crawled: a URL must start with http:// or https://.")
    url = resolve(None, typed if scheme else "https://" + typed.removeprefix("//"))
    is_typo = _TYPO.search(typed) or (not scheme and re.match(r"[.\\]|/(?!/)|\d+$|\w+//", typed))
    if not url or is_typo or not _is_name(split_origin(origin_of(url))[0]):
        raise UsageError(f"{shown} is not a URL. Write it like https://example.org/ or example.org.")
    if not is_web(url):
        raise UsageError(f"The host name in {shown[:60]}... is too long.")
    if _USERINFO.match(url):
        raise UsageError(f"{shown} holds a user name. Leave it out, and use --auth USER:PASSWORD.")
    name, port = split_origin(origin_of(url))
    is_local = is_address(name) or name.rpartition(".")[2] == "localhost"
    if not scheme and (port or is_local) and not re.match(r"[^/]*:443\b", typed):
        return normalize_url("http" + url[5:])
    return url


def _is_name(name: str) -> bool:
    return bool(re.fullmatch(r"\[.+\]|([\w-]{1,63}\.)*[\w-]{1,63}\.?", name.rpartition("@")[2]))
