"""The edits between the targets of two versions' links."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from msgspec.structs import replace

from crawler.core.edits import Edit
from crawler.core.records import Link
from crawler.rules.edits.marks import mark_of
from crawler.rules.edits.texts import RotatedBox
from crawler.rules.normaliser import Normaliser

# These may matter to a server, so they are sent, but they lead to nothing else.
_PASSING_PARAMETERS = (
    *("*nonce", "*csrf*", "*xsrf*", "token", "authenticity_token", "sesskey"),
    *("x-amz-*", "x-goog-*", "signature", "expires", "_", "cb", "cachebust*", "nocache"),
)
_without_passing = Normaliser(ignore=_PASSING_PARAMETERS)
_URL_WITH_PARAMETERS = re.compile(r"""https?://[^\s"<>()\\?;#]++[?;][^\s"<>()\\#]*+""")
_IMAGE = re.compile(r"[^?]+\.(?:avif|bmp|gif|ico|jpe?g|png|svg|webp)(?=\?)", re.IGNORECASE)
_SCRAMBLED_ADDRESS = "/cdn-cgi/l/email-protection"  # Its fragment is another in every answer.
_LONGEST_NAME = 80  # Characters of a link's text in a path.


def with_plain_urls(text: str) -> str:
    """The text without the sessions, tokens and tracking in its URLs, and without the queries of its images."""
    return _URL_WITH_PARAMETERS.sub(lambda url: _plain(url[0]), text)


def _plain(url: str) -> str:
    image = _IMAGE.match(url)
    if image:
        return image[0]
    try:
        return _without_passing(url)
    except ValueError:  # It only looks like a URL.
        return url


def link_edits(old: Sequence[Link], new: Sequence[Link], boxes: Sequence[RotatedBox]) -> Iterator[Edit]:
    """The links that have come, gone or been pointed elsewhere. One in a box shares the fate of that box's edit."""
    box_edits = {url: box.edit for box in boxes for url in box.old.urls | box.new.urls}
    old_targets = _targets_by_text(old)
    new_targets = _targets_by_text(new)
    all_old = {target for targets in old_targets.values() for target in targets}
    all_new = {target for targets in new_targets.values() for target in targets}

    for text in old_targets | new_targets:
        gone = sorted(old_targets[text].keys() - new_targets[text].keys())
        come = sorted(new_targets[text].keys() - old_targets[text].keys())
        for old_target, new_target in zip_longest(gone, come):
            is_only_renamed = (old_target in all_new and not new_target) or (new_target in all_old and not old_target)
            if is_only_renamed:
                continue
            path = f"links[{text[:_LONGEST_NAME]}]"
            mark = mark_of("links", old_target, new_target)
            edit = Edit("links", path, old_target, new_target, mark=mark, slots=(mark_of(path, len(gone), len(come)),))

            box = box_edits.get(new_targets[text].get(new_target) or old_targets[text][old_target])
            if box:
                edit = replace(edit, mark=box.mark, slots=box.slots, is_restless=True, entries=box.entries)
            yield edit


def _targets_by_text(links: Sequence[Link]) -> defaultdict[str, dict[str, str]]:
    """For each text, the links' URLs by their targets as those are compared."""
    targets: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for link in links:
        target = with_plain_urls(link.url)
        if link.fragment and not target.endswith(_SCRAMBLED_ADDRESS):
            target += f"#{link.fragment}"
        targets[link.text][target] = link.url
    return targets
