"""The rules that may refuse an in-scope URL. The first to refuse gives the URL its reason."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from crawler.core.credentials import signed_in
from crawler.core.options import Options
from crawler.core.records import UrlRow
from crawler.core.states import SEED_DROPPED, UNREQUESTED
from crawler.rules import actions, files, traps
from crawler.rules.normaliser import Normaliser
from crawler.rules.urls import (
    MAX_URL,
    extension_of,
    host_of,
    is_file,
    origin_of,
    path_and_query,
    site_name_of,
    split_origin,
)

_SIGN_OUT = re.compile(
    r"""
    (?<![a-z])
    (?: (?:log|sign)[-_ ]*+(?:out|off) | end[-_ ]*+session | d[eé]connexion | abmelden )
    (?![a-z])
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Refusal(NamedTuple):
    """Why a URL is skipped."""

    reason: str  # As it is stored with the URL.
    rule: str  # What decided, in words.
    changes: Mapping[str, Any] = {}  # The values of options that would lift this rule, if any. None is the default.


class Admission:
    """Decides whether a run may fetch a URL, by the run's options and the URL patterns that it has `parked`.

    `old_sites` names those that the crawled site replaces, as `site_name_of` does.
    """

    # A URL that was skipped for one of these reasons is queued after all if a later link to it is admitted.
    REASONS = (
        "scope",
        "too_long",
        "excluded",
        "sign_out",
        "action",
        "file",
        "depth",
        "trap",
        "hook",
        "hook_error",
        UNREQUESTED,
    )

    def __init__(self, options: Options, parked: Collection[str] = (), old_sites: Collection[str] = ()) -> None:
        self._old_sites = old_sites
        self._options = options
        self._parked = parked
        self._is_signed_in = signed_in(options)
        self._normaliser = Normaliser.of(options)
        self._include = [re.compile(pattern) for pattern in options.include]
        self._exclude = [re.compile(pattern) for pattern in options.exclude]
        self._allowed_actions = [re.compile(pattern) for pattern in options.allow_action]

    def judge_row(self, row: UrlRow) -> Refusal | None:
        """`judge`, for a row of the URL table."""
        source = row.source
        if source and source.is_withdrawn and not source.is_linked:
            return Refusal(UNREQUESTED, "a hook asked for it, but no page's hook does any more")
        if row.reason == SEED_DROPPED:
            return Refusal(SEED_DROPPED, "its seed was dropped, and no other leads to it")
        nofollow = row.via is not None and row.via.nofollow
        is_requested = row.request is not None
        return self.judge(row.url, row.judged_depth, row.staleness, nofollow=nofollow, is_requested=is_requested)

    def judge(
        self, url: str, depth: int | None, staleness: int, *, nofollow: bool = False, is_requested: bool = False
    ) -> Refusal | None:
        """The first rule's refusal of the URL, or None if it may be fetched.

        A seed, and whatever it redirects to, has depth 0 and is followed on any host that may be asked. Of a URL that
        `is_requested` by a hook, the rules need not guess whether it is wanted.
        """
        if len(url) > MAX_URL:
            return Refusal("too_long", f"it is longer than {MAX_URL:,} characters")
        if self._options.crawl_host and not may_ask(self._options.crawl_host, origin_of(url)):
            hosts = [*self._options.crawl_host, host_of(origin_of(url))]
            return Refusal("scope", "its host is not one that --crawl-host names", {"crawl_host": hosts})
        refusal = self._check_stood_in_for(url)
        if refusal or depth == 0:
            return refusal
        if is_requested:
            return self._check_patterns(url) or self._check_sign_out(url) or self._check_depth(depth)
        return (
            self._check_patterns(url)
            or self._check_sign_out(url)
            or self._check_action(url, nofollow=nofollow)
            or self._check_file(url)
            or self._check_depth(depth)
            or self._check_trap(url, staleness)
        )

    def may_ask(self, origin: str) -> bool:
        """Whether a browser may make requests of the origin."""
        return not self.judge(f"{origin}/", depth=0, staleness=0)

    def may_test(self, url: str) -> bool:
        """Whether a link may be checked, or an asset fetched."""
        if self.is_stood_in_for(url) or any(pattern.search(url) for pattern in self._exclude):
            return False
        return not self._check_sign_out(url) and not self._check_action(url, nofollow=False)

    def is_stood_in_for(self, url: str) -> bool:
        """Whether the URL is on a site that --alias or --replaces names."""
        return self._check_stood_in_for(url) is not None

    def is_tried_file(self, url: str, depth: int | None) -> bool:
        """Whether a link to the URL looks like a file's, and is followed only in case it is a page."""
        return depth != 0 and is_file(url) and not self._wants_file(url)

    def _check_stood_in_for(self, url: str) -> Refusal | None:
        """A site for which the crawled one stands in is never asked, whatever the scope."""
        if self._options.alias and self._normaliser.aliases.is_live(url):
            return Refusal("scope", "it is on the live site that --alias names")
        if self._old_sites and site_name_of(url) in self._old_sites:
            rule = f"it is on the old site, of the crawl {self._options.replaces}"
            return Refusal("scope", rule)
        return None

    def _check_patterns(self, url: str) -> Refusal | None:
        if self._options.ignore_param and self._normaliser.has_ignored_parameter(url):
            others = [name for name in self._options.ignore_param if not Normaliser([name]).has_ignored_parameter(url)]
            return Refusal("excluded", "it has a parameter that --ignore-param names", {"ignore_param": others})
        for pattern in self._exclude:
            if pattern.search(url):
                others = [other for other in self._options.exclude if other != pattern.pattern]
                return Refusal("excluded", f"it matches --exclude {pattern.pattern}", {"exclude": others})
        if self._include and not any(pattern.search(url) for pattern in self._include):
            patterns = ", ".join(self._options.include)
            included = [*self._options.include, f"^{re.escape(url)}$"]
            return Refusal("excluded", f"it matches no --include: {patterns}", {"include": included})
        return None

    def _check_sign_out(self, url: str) -> Refusal | None:
        if self._is_signed_in and _signs_out(url):
            return Refusal("sign_out", "it looks like a sign-out link, and the crawl has credentials")
        return None

    def _check_action(self, url: str, *, nofollow: bool) -> Refusal | None:
        """`nofollow` is set only for a link that is marked so and also has an action's verb in its URL."""
        if not nofollow and not actions.acts(url):
            return None
        if any(pattern.search(url) for pattern in self._allowed_actions):
            return None
        rule = "it looks like a link that acts, such as add to cart, reply, vote or delete"
        allowed = [*self._options.allow_action, re.escape(path_and_query(url))]
        return Refusal("action", rule, {"allow_action": allowed})

    def _check_file(self, url: str) -> Refusal | None:
        if not is_file(url) or self._wants_file(url):
            return None
        if files.may_be_page(url) and files.pattern_of(url) not in self._parked:
            return None
        if extension_of(url) == "pdf":
            return Refusal("file", "it is a PDF, and those are not asked for", {"pdf": True})
        return Refusal("file", "its extension is a file's, and files are recorded, not fetched")

    def _wants_file(self, url: str) -> bool:
        extension = extension_of(url)
        if extension == "pdf":
            return self._options.pdf
        return extension == "json" and bool(self._options.page_hook)

    def _check_depth(self, depth: int | None) -> Refusal | None:
        limit = self._options.max_depth
        if limit is None:
            return None
        if depth is None:
            rule = "no clicks from a seed lead to it, and --max-depth is set"
            return Refusal("depth", rule, {"max_depth": None})
        if depth > limit:
            rule = f"it is {depth} clicks from a seed, and --max-depth is {limit}"
            return Refusal("depth", rule, {"max_depth": depth})
        return None

    def _check_trap(self, url: str, staleness: int) -> Refusal | None:
        if not staleness or not self._options.traps:
            return None
        pattern = traps.pattern_of(url)
        site_pattern = traps.site_pattern(url)
        if pattern in self._options.allow_trap or site_pattern in self._options.allow_trap:
            return None

        is_parked = pattern in self._parked or site_pattern in self._parked
        if is_parked and staleness >= traps.GENERATED:
            rule = f"pages like {pattern} had stopped yielding new content"
        elif traps.repeats_itself(url):
            rule = "it repeats a part of itself, and the page that linked to it had nothing new"
        else:
            return None
        return Refusal("trap", rule, {"allow_trap": [*self._options.allow_trap, pattern]})


def may_ask(hosts: Collection[str], origin: str) -> bool:
    """Whether the origin is on one of the hosts: names or patterns such as *.example.org, with or without a port."""
    without_port = split_origin(origin)[0].rstrip(".")
    with_port = host_of(origin)
    for name in (without_port, with_port):
        for host in hosts:
            if name == host or fnmatchcase(name, host):  # As a pattern, an IPv6 address would not match itself.
                return True
    return False


def _signs_out(url: str) -> bool:
    target = unquote_plus(path_and_query(url))
    words = _CAMEL_CASE_BOUNDARY.sub(" ", target)  # "doLogout" is two words.
    return bool(_SIGN_OUT.search(words))
