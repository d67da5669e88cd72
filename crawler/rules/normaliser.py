"""Take out of a URL what makes no new page: tracking parameters and session ids."""

import fnmatch
import re
from collections.abc import Iterable
from urllib.parse import unquote

from ada_url import normalize_url

from crawler.core.options import Options
from crawler.rules.aliases import Aliases
from crawler.rules.urls import as_requested, origin_of, path_and_query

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


class Normaliser:
    """Removes from a URL what does not make a new page: tracking parameters and session ids.

    `ignore` and `keep` are globs for the names of more parameters to remove, and of those to leave in any case.
    Everything else keeps its spelling and its order, because servers can be fussy. A URL of one of the
    `aliases` is moved to its preview.
    """

    def __init__(self, ignore: Iterable[str] = (), keep: Iterable[str] = (), aliases: Iterable[str] = ()) -> None:
        self.aliases = Aliases(aliases)
        self._ignore = _compile_globs(ignore)
        self._keep = _compile_globs(keep)

    @classmethod
    def of(cls, options: Options) -> "Normaliser":
        return cls(options.ignore_param, options.keep_param, options.alias)

    def __call__(self, url: str) -> str:
        url, _, query = self.with_all_parameters(url).partition("?")
        if ";" in url or "(" in url:
            url = self._without_path_session(url)
        if query:
            pairs = _SESSION_AFTER_QUERY.sub(self._session_if_kept, query).split("&")
            query = "&".join(pair for pair in pairs if not self._is_dropped(pair))
        return f"{url}?{query}" if query else url

    def with_all_parameters(self, url: str) -> str:
        """The URL as a browser would ask the crawled site for it."""
        return self.aliases.to_preview(as_requested(url))

    def has_ignored_parameter(self, url: str) -> bool:
        """Whether the URL has one that `ignore` names, as it may if it was found before that was given."""
        pairs = url.partition("?")[2].split("&")
        names = (unquote(pair.partition("=")[0]) for pair in pairs if pair)
        return any(self._ignore.fullmatch(name) and not self._keep.fullmatch(name) for name in names)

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
