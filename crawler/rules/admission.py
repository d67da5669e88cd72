"""The rules that may refuse an in-scope URL. The first to refuse gives the URL its reason."""

import re
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import unquote_plus

from crawler.core.credentials import signed_in
from crawler.core.options import Options
from crawler.rules import traps
from crawler.rules.urls import MAX_URL, extension_of, is_file, path_and_query

_SIGN_OUT = re.compile(
    r"(?i)(?<![a-z])(?:(?:log|sign)[-_ ]*+(?:out|off)|end[-_ ]*+session|d[eé]connexion|abmelden)(?![a-z])"
)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Refusal(NamedTuple):
    reason: str
    rule: str  # What decided, in words.
    remedy: str | None = None  # The option that would change it.


class Admission:
    REASONS = ("scope", "too_long", "excluded", "sign_out", "file", "depth", "trap", "hook", "hook_error")

    def __init__(self, options: Options, parked: Collection[str] = ()) -> None:
        self._options, self._signed_in = options, signed_in(options)
        self._include = [re.compile(pattern) for pattern in options.include]
        self._exclude = [re.compile(pattern) for pattern in options.exclude]
        self._parked = parked

    def judge(self, url: str, depth: int | None, barren: int) -> Refusal | None:
        """A seed, and whatever it redirects to, has depth 0 and is always followed."""
        if len(url) > MAX_URL:
            return Refusal("too_long", f"it is longer than {MAX_URL:,} characters")
        if depth == 0:
            return None
        return (
            self._patterns(url)
            or self._sign_out(url)
            or self._file(url)
            or self._depth(depth)
            or self._trap(url, barren)
        )

    def may_test(self, url: str) -> bool:
        """Whether a link may be checked, or an asset fetched."""
        return not any(pattern.search(url) for pattern in self._exclude) and not self._sign_out(url)

    def _patterns(self, url: str) -> Refusal | None:
        for pattern in self._exclude:
            if pattern.search(url):
                return Refusal("excluded", f"it matches --exclude {pattern.pattern}", "--reset exclude")
        if self._include and not any(pattern.search(url) for pattern in self._include):
            return Refusal(
                "excluded", "it matches no --include: " + ", ".join(self._options.include), "--reset include"
            )
        return None

    def _sign_out(self, url: str) -> Refusal | None:
        if self._signed_in and _signs_out(url):
            return Refusal("sign_out", "it looks like a sign-out link, and the crawl has credentials")
        return None

    def _file(self, url: str) -> Refusal | None:
        if not is_file(url) or (self._options.page_hook and extension_of(url) == "json"):
            return None
        if extension_of(url) == "pdf":
            return None if self._options.pdf else Refusal("file", "it is a PDF, and those are not asked for", "--pdf")
        return Refusal("file", "its extension is a file's, and files are recorded, not fetched")

    def _depth(self, depth: int | None) -> Refusal | None:
        limit = self._options.max_depth
        if limit is None or (depth is not None and depth <= limit):
            return None
        if depth is None:
            return Refusal("depth", "no clicks from a seed lead to it, and --max-depth is set", "--reset max-depth")
        return Refusal("depth", f"it is {depth} clicks from a seed, and --max-depth is {limit}", f"--max-depth {depth}")

    def _trap(self, url: str, barren: int) -> Refusal | None:
        if not barren or not self._options.traps or (pattern := traps.pattern_of(url)) in self._options.allow_trap:
            return None
        if pattern in self._parked or traps.site_pattern(url) in self._parked:
            rule = f"pages like {pattern} had stopped yielding new content"
        elif traps.repeats_itself(url):
            rule = "it repeats a part of itself, and the page that linked to it had nothing new"
        else:
            return None
        if traps.site_pattern(url) in self._options.allow_trap:
            return None
        return Refusal("trap", rule, f"--allow-trap '{pattern}'")


def _signs_out(url: str) -> bool:
    rest = unquote_plus(path_and_query(url))
    return bool(_SIGN_OUT.search(_HUMP.sub(" ", rest)))  # "doLogout" is two words.
