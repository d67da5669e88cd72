"""The rules that may refuse an in-scope URL. The first to refuse gives the URL its reason."""

import re
import shlex
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote_plus

from crawler.core.credentials import signed_in
from crawler.core.options import Options
from crawler.core.records import UrlRow
from crawler.rules import actions, files, traps
from crawler.rules.urls import MAX_URL, extension_of, host_of, is_file, origin_of, path_and_query, split_origin

_SIGN_OUT = re.compile(
    r"(?i)(?<![a-z])(?:(?:log|sign)[-_ ]*+(?:out|off)|end[-_ ]*+session|d[eé]connexion|abmelden)(?![a-z])"
)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Refusal(NamedTuple):
    reason: str
    rule: str  # What decided, in words.
    remedy: str | None = None  # The option that would change it.


class Admission:
    REASONS = ("scope", "too_long", "excluded", "sign_out", "action", "file", "depth", "trap", "hook", "hook_error")

    def __init__(self, options: Options, parked: Collection[str] = ()) -> None:
        self._options, self._signed_in = options, signed_in(options)
        self._include = [re.compile(pattern) for pattern in options.include]
        self._exclude = [re.compile(pattern) for pattern in options.exclude]
        self._allowed_actions = [re.compile(pattern) for pattern in options.allow_action]
        self._parked = parked

    def judge_row(self, row: UrlRow) -> Refusal | None:
        return self.judge(row.url, row.judged_depth, row.staleness, nofollow=bool(row.via and row.via.nofollow))

    def judge(self, url: str, depth: int | None, staleness: int, *, nofollow: bool = False) -> Refusal | None:
        """A seed, and whatever it redirects to, has depth 0 and is followed on any host that may be asked."""
        if len(url) > MAX_URL:
            return Refusal("too_long", f"it is longer than {MAX_URL:,} characters")
        if self._options.crawl_host and not may_ask(self._options.crawl_host, origin_of(url)):
            return Refusal("scope", "its host is not one that --crawl-host names", "another --crawl-host")
        if depth == 0:
            return None
        return (
            self._patterns(url)
            or self._sign_out(url)
            or self._action(url, nofollow=nofollow)
            or self._file(url)
            or self._depth(depth)
            or self._trap(url, staleness)
        )

    def may_test(self, url: str) -> bool:
        """Whether a link may be checked, or an asset fetched."""
        if any(pattern.search(url) for pattern in self._exclude):
            return False
        return not self._sign_out(url) and not self._action(url, nofollow=False)

    def is_tried_file(self, url: str, depth: int | None) -> bool:
        """Whether the URL looks like a file's, and is asked for only in case it is a page."""
        return depth != 0 and is_file(url) and not self._wants_file(url)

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

    def _action(self, url: str, *, nofollow: bool) -> Refusal | None:
        if not (nofollow or actions.acts(url)) or any(pattern.search(url) for pattern in self._allowed_actions):
            return None
        path = path_and_query(url).partition("?")[0]
        remedy = f"--allow-action {shlex.quote(re.escape(path))}"
        return Refusal("action", "it looks like a link that acts, such as add to cart, reply, vote or delete", remedy)

    def _file(self, url: str) -> Refusal | None:
        if not is_file(url) or self._wants_file(url):
            return None
        if files.may_be_page(url) and files.pattern_of(url) not in self._parked:
            return None
        if extension_of(url) == "pdf":
            return Refusal("file", "it is a PDF, and those are not asked for", "--pdf")
        return Refusal("file", "its extension is a file's, and files are recorded, not fetched", "giving it as a seed")

    def _wants_file(self, url: str) -> bool:
        extension = extension_of(url)
        return (extension == "pdf" and self._options.pdf) or (extension == "json" and bool(self._options.page_hook))

    def _depth(self, depth: int | None) -> Refusal | None:
        limit = self._options.max_depth
        if limit is None or (depth is not None and depth <= limit):
            return None
        if depth is None:
            return Refusal("depth", "no clicks from a seed lead to it, and --max-depth is set", "--reset max-depth")
        return Refusal("depth", f"it is {depth} clicks from a seed, and --max-depth is {limit}", f"--max-depth {depth}")

    def _trap(self, url: str, staleness: int) -> Refusal | None:
        if not staleness or not self._options.traps or (pattern := traps.pattern_of(url)) in self._options.allow_trap:
            return None
        if staleness >= traps.GENERATED and (pattern in self._parked or traps.site_pattern(url) in self._parked):
            rule = f"pages like {pattern} had stopped yielding new content"
        elif traps.repeats_itself(url):
            rule = "it repeats a part of itself, and the page that linked to it had nothing new"
        else:
            return None
        if traps.site_pattern(url) in self._options.allow_trap:
            return None
        return Refusal("trap", rule, f"--allow-trap '{pattern}'")


def may_ask(hosts: Collection[str], origin: str) -> bool:
    """Whether it is one of the hosts, each a name or a pattern such as *.example.org, with or without a port."""
    names = (split_origin(origin)[0].rstrip("."), host_of(origin))
    return any(name == host or fnmatchcase(name, host) for name in names for host in hosts)


def _signs_out(url: str) -> bool:
    rest = unquote_plus(path_and_query(url))
    return bool(_SIGN_OUT.search(_HUMP.sub(" ", rest)))  # "doLogout" is two words.
