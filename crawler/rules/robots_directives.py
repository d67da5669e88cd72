"""The robots directives of a page, such as noindex, from its meta tags and its X-Robots-Tag headers."""

import re
from collections.abc import Iterable, Iterator

from crawler.core.options import AGENT_TOKEN

# "otherbot: noindex" names an agent, but "max-snippet: 20" is a directive with a value.
_FOR_ONE_AGENT = re.compile(r"\s*(?!max-|unavailable_after)(?P<agent>[a-z][\w-]*)\s*:(?P<directive>.*)")
_DIRECTIVE_WITH_VALUE = re.compile(r"(?<![\w-])[\w-]++\s*+:\s*+[\w-]+")


def directives(meta: Iterable[str], headers: Iterable[str], agent: str = AGENT_TOKEN) -> set[str]:
    """The directives for us, such as "noindex", in the values of robots meta tags and X-Robots-Tag headers."""
    values = [value.lower() for value in meta]
    for header in headers:
        values.extend(_addressed_to(agent, header))
    if not values:
        return set()

    text = _DIRECTIVE_WITH_VALUE.sub("", ",".join(values))  # "max-image-preview: none" is not "none".
    words = set(re.split(r"[\s,;]+", text))
    if "none" in words:
        words.update(("noindex", "nofollow"))
    return words


def _addressed_to(agent: str, header: str) -> Iterator[str]:
    """The parts of an X-Robots-Tag header that apply to us. An agent's name holds until the next one."""
    is_for_us = True
    for part in header.lower().split(","):
        directive = part
        match = _FOR_ONE_AGENT.match(part)
        if match:
            is_for_us = match["agent"] in (agent, AGENT_TOKEN)
            directive = match["directive"]
        if is_for_us:
            yield directive
