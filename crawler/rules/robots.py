"""robots.txt (RFC 9309), and the robots directives of a page.

This is our own reader because `crawler why` must name the deciding line, and agents must match whole, not by prefix.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from crawler.core.options import AGENT_TOKEN, Options
from crawler.rules.urls import path_and_query, plain_escapes

LIFETIME = 86400  # RFC 9309 section 2.4.
MAX_BYTES = 512_000  # RFC 9309 section 2.5.
# The colon is often left out. No part of this can backtrack far, whatever the line.
_LINE = re.compile(
    r"(user[ _-]*+agent|crawl[ _-]*+delay|site[ _-]*+map|[a-z]++)(?:\s*+:|\s)\s*+(.*)", re.A | re.I | re.S
)
_SPELLINGS = {"useragent": "agent", "allow": "allow", "crawldelay": "delay", "sitemap": "sitemap"} | dict.fromkeys(
    ("disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw"), "disallow"
)


class Rule(NamedTuple):
    allow: bool
    parts: list[str]  # The pattern, split at its wildcards.
    anchored: bool
    length: int
    line: int
    text: str

    def matches(self, path: str) -> bool:
        """Leftmost matching needs no backtracking, so no pattern can make it slow."""
        if not path.startswith(self.parts[0]):
            return False
        at = len(self.parts[0])
        for part in self.parts[1 : -1 if self.anchored else None]:
            if (at := path.find(part, at)) < 0:
                return False
            at += len(part)
        if not self.anchored:
            return True
        if len(self.parts) == 1:
            return at == len(path)
        return path.endswith(self.parts[-1]) and len(path) - len(self.parts[-1]) >= at


def agent_of(options: Options) -> str:
    """The name by which a crawl is addressed: MyBot for "MyBot/1.0" and "Mozilla/5.0 (compatible; MyBot/1.0)"."""
    given = [line.partition(": ")[2] for line in options.header if line.lower().startswith("user-agent:")]
    user_agent = (given[-1] if given else options.user_agent).lower()
    name = re.search(r"compatible;\s*([\w-]+)", user_agent) or re.search(
        r"([\w-]*(?:bot|crawler|spider)[\w-]*)/", user_agent
    )
    name = name or re.match(r"\s*([\w-]+)", user_agent)
    return name[1] if name else AGENT_TOKEN


class Robots:
    """The rules for `agent`, or failing those for this crawler by its own name, or else for everyone."""

    def __init__(self, body: bytes = b"", agent: str = AGENT_TOKEN) -> None:
        self.sitemaps: list[str] = []
        rules: dict[str, list[Rule]] = {}
        delays: dict[str, float] = {}
        agents, in_rules = set[str](), False
        for number, line in enumerate(re.split(r"\r\n|\r|\n", _text(body)), 1):
            found = _LINE.fullmatch(text := line.partition("#")[0].strip(" \t\f\v\0"))
            if not found:
                continue
            field, value = _SPELLINGS.get(re.sub(r"[ _-]", "", found[1].lower())), found[2]
            if field == "agent":
                if in_rules:
                    agents, in_rules = set(), False
                if (token := re.split(r"[^\w*-]", value.lower(), maxsplit=1)[0]) in ("*", AGENT_TOKEN, agent):
                    agents.add(token)
                    rules.setdefault(token, [])
            elif field == "sitemap" and value:
                self.sitemaps.append(_escaped(value))
            elif field == "delay" and (seconds := re.match(r"\d{1,9}(\.\d+)?|\.\d+", value.replace(",", "."))):
                delays.update({name: float(seconds[0]) for name in agents if name not in delays})
            elif field in ("allow", "disallow"):
                in_rules = True
                for name in agents if value else ():
                    rules[name].append(_rule(field == "allow", value, number, text))
        chosen = next((name for name in (agent, AGENT_TOKEN) if name in rules), "*")
        self.delay = delays.get(chosen, 0.0)
        # The longest pattern decides, and Allow wins a tie (section 2.2.2).
        self._rules = sorted(rules.get(chosen, []), key=lambda rule: (-rule.length, not rule.allow))

    def deciding(self, url: str) -> Rule | None:
        if not self._rules or (path := path_and_query(url)) == "/robots.txt":
            return None
        path = _comparable(path)
        return next((rule for rule in self._rules if rule.matches(path)), None)

    def allows(self, url: str) -> bool:
        rule = self.deciding(url)
        return rule is None or rule.allow


def _text(body: bytes) -> str:
    """One character for each byte, so that paths in any encoding keep their bytes."""
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    if len(body) >= MAX_BYTES:
        end = max(body.rfind(line_end, 0, MAX_BYTES) for line_end in (b"\n", b"\r"))
        body = body[: end + 1]  # Half a rule would mean something else.
    body = body.replace("\N{NO-BREAK SPACE}".encode(), b" ")  # Rules are often pasted from a web page.
    return re.sub(rb"^\xef(\xbb\xbf?)?", b"", body).decode("latin-1")


def _escaped(text: str) -> str:
    return re.sub(r"[^\x21-\x7e]|[\"'<>`{}^|]", lambda found: quote(found[0], encoding="latin-1"), text)


def _comparable(text: str) -> str:
    return plain_escapes(_escaped(text)).replace("*", "%2A").replace("$", "%24")


def _rule(allow: bool, value: str, line: int, text: str) -> Rule:
    parts = [_comparable(part) for part in re.split(r"\*+", value.removesuffix("$"))]
    anchored, shown = value.endswith("$"), text.encode("latin-1").decode(errors="replace")
    return Rule(allow, parts, anchored, len("*".join(parts)) + anchored, line, shown)


def is_answer(status: int, *, is_html: bool, is_first_of_run: bool) -> bool:
    """Whether this takes the place of the rules that a site had.

    A 4xx means that there are none (section 2.3.1.3). But in the middle of a run, a refusal or a web page is likelier
    a firewall that has had enough of us.
    """
    if status in (404, 410):
        return True
    return is_first_of_run or (status < 300 and not is_html)


def directives(meta: Iterable[str], headers: Iterable[str], agent: str = AGENT_TOKEN) -> set[str]:
    """The directives for us in robots meta tags and X-Robots-Tag headers, where "otherbot: noindex" is not."""
    values = [value.lower() for value in meta]
    for header in headers:
        ours = True
        for part in header.lower().split(","):
            if named := re.match(r"\s*(?!max-|unavailable_after)([a-z][\w-]*)\s*:(.*)", part):
                ours, part = named[1] in (agent, AGENT_TOKEN), named[2]
            if ours:
                values.append(part)
    if not values:
        return set()
    words = set(re.split(r"[\s,;]+", re.sub(r"(?<![\w-])[\w-]++\s*+:\s*+[\w-]+", "", ",".join(values))))
    return words | {"noindex", "nofollow"} if "none" in words else words
