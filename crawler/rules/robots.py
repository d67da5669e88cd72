"""robots.txt (RFC 9309), and the robots directives of a page.

This is our own reader because `crawler why` must name the deciding line, and agents must match whole, not by prefix.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crawler.core.options import AGENT_TOKEN, Options
from crawler.rules.robots_patterns import Rule, comparable, parse_rule, percent_encoded
from crawler.rules.urls import path_and_query

LIFETIME = 86400  # RFC 9309 section 2.4.
MAX_BYTES = 512_000  # RFC 9309 section 2.5.

_UTF16_BOMS = (b"\xff\xfe", b"\xfe\xff")
_UTF8_BOM = re.compile(rb"^\xef(\xbb\xbf?)?")  # Or the beginning of one.
_LINE_END = re.compile(r"\r\n|\r|\n")
# No part of this can backtrack far, whatever the line.
_LINE = re.compile(
    r"""
    (?P<name> user[ _-]*+agent | crawl[ _-]*+delay | site[ _-]*+map | [a-z]++ )
    (?: \s*+: | \s )  # The colon is often left out.
    \s*+ (?P<value> .* )
    """,
    re.ASCII | re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
# By their names less any separators, with the misspellings that are common.
_FIELDS = {
    "useragent": "user-agent",
    "crawldelay": "crawl-delay",
    "sitemap": "sitemap",
    "allow": "allow",
    "disallow": "disallow",
    "dissallow": "disallow",
    "dissalow": "disallow",
    "disalow": "disallow",
    "diasllow": "disallow",
    "disallaw": "disallow",
}
_END_OF_AGENT = re.compile(r"[^\w*-]")
_SECONDS = re.compile(r"\d{1,9}(\.\d+)?|\.\d+")

# Where a User-Agent header names its robot, the surest first.
_NAMES_IN_USER_AGENT = (
    re.compile(r"compatible;\s*([\w-]+)"),
    re.compile(r"([\w-]*(?:bot|crawler|spider)[\w-]*)/"),
    re.compile(r"^\s*([\w-]+)"),
)


class _Line(NamedTuple):
    """A line of robots.txt whose field we know."""

    number: int
    text: str  # Less any comment.
    field: str
    value: str


class Robots:
    """A site's robots.txt. It has the rules for `agent`, or else for this crawler's own name, or else for everyone."""

    def __init__(self, body: bytes = b"", agent: str = AGENT_TOKEN) -> None:
        parser = _Parser(agent)
        for line in _lines_of(body):
            parser.read(line)

        chosen = parser.most_specific_agent()
        self.sitemaps = parser.sitemaps
        self.delay = parser.delays.get(chosen, 0.0)
        # The longest pattern decides, and Allow wins a tie (section 2.2.2).
        self._rules = sorted(parser.rules.get(chosen, []), key=lambda rule: (-rule.length, not rule.allow))

    def deciding_rule(self, url: str) -> Rule | None:
        """The rule that allows or forbids the URL, or None if none applies to it."""
        if not self._rules:
            return None
        path = path_and_query(url)
        if path == "/robots.txt":
            return None

        path = comparable(path)
        for rule in self._rules:
            if rule.matches(path):
                return rule
        return None

    def allows(self, url: str) -> bool:
        rule = self.deciding_rule(url)
        return rule is None or rule.allow


class _Parser:
    """Gathers a file's sitemaps, and its rules and delays for each of the names that we answer to."""

    def __init__(self, agent: str) -> None:
        self.sitemaps: list[str] = []
        self.rules: dict[str, list[Rule]] = {}
        self.delays: dict[str, float] = {}
        self._our_names = (agent, AGENT_TOKEN, "*")  # The most specific first.
        self._group_agents: set[str] = set()  # Those of our names that the current group is for.
        self._group_has_rules = False

    def read(self, line: _Line) -> None:
        if line.field == "user-agent":
            self._read_agent(line.value)
        elif line.field == "crawl-delay":
            self._read_delay(line.value)
        elif line.field in ("allow", "disallow"):
            self._read_rule(line)
        elif line.field == "sitemap" and line.value:
            self.sitemaps.append(percent_encoded(line.value))

    def most_specific_agent(self) -> str:
        """The name whose groups we obey."""
        for name in self._our_names:
            if name in self.rules:
                return name
        return "*"

    def _read_agent(self, value: str) -> None:
        if self._group_has_rules:  # Then this line begins another group.
            self._group_agents = set()
            self._group_has_rules = False
        name = _END_OF_AGENT.split(value.lower(), maxsplit=1)[0]
        if name in self._our_names:
            self._group_agents.add(name)
            self.rules.setdefault(name, [])

    def _read_delay(self, value: str) -> None:
        seconds = _SECONDS.match(value.replace(",", "."))
        if seconds:
            for name in self._group_agents:
                self.delays.setdefault(name, float(seconds[0]))

    def _read_rule(self, line: _Line) -> None:
        self._group_has_rules = True
        if not line.value:  # An empty pattern matches nothing.
            return
        for name in self._group_agents:
            rule = parse_rule(line.value, allow=line.field == "allow", line=line.number, text=line.text)
            self.rules[name].append(rule)


def _lines_of(body: bytes) -> Iterator[_Line]:
    for number, raw_line in enumerate(_LINE_END.split(_decode(body)), start=1):
        text = raw_line.partition("#")[0].strip(" \t\f\v\0")
        match = _LINE.fullmatch(text)
        if not match:
            continue
        name = re.sub(r"[ _-]", "", match["name"].lower())
        if name in _FIELDS:
            yield _Line(number, text, field=_FIELDS[name], value=match["value"])


def _decode(body: bytes) -> str:
    """The file with one character for each byte, so that paths in any encoding keep their bytes."""
    if body.startswith(_UTF16_BOMS):
        body = body.decode("utf-16", "replace").encode()
    if len(body) >= MAX_BYTES:
        last_line_end = max(body.rfind(b"\n", 0, MAX_BYTES), body.rfind(b"\r", 0, MAX_BYTES))
        body = body[: last_line_end + 1]  # Half a rule would mean something else.
    body = body.replace("\N{NO-BREAK SPACE}".encode(), b" ")  # Rules are often pasted from a web page.
    return _UTF8_BOM.sub(b"", body).decode("latin-1")


def agent_of(options: Options) -> str:
    """The name by which a crawl is addressed: mybot for "MyBot/1.0" and "Mozilla/5.0 (compatible; MyBot/1.0)"."""
    user_agent = options.user_agent
    for header in options.header:
        if header.lower().startswith("user-agent:"):
            user_agent = header.partition(": ")[2]

    for pattern in _NAMES_IN_USER_AGENT:
        match = pattern.search(user_agent.lower())
        if match:
            return match[1]
    return AGENT_TOKEN


def is_answer(status: int, *, is_html: bool, is_first_of_run: bool) -> bool:
    """Whether a response to /robots.txt takes the place of the rules that its site had.

    A 4xx means that there are none (section 2.3.1.3). But in the middle of a run, a refusal or a web page is likelier
    a firewall that has had enough of us.
    """
    if status in (404, 410):
        return True
    return is_first_of_run or (status < 300 and not is_html)
