"""What is stored of a page only so that its next version can be compared with it."""

import hashlib
import zlib
from collections.abc import Collection, Sequence
from itertools import compress
from operator import itemgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from crawler.core.records import Content, Link, Meta
from crawler.extract.anchors import Anchor

_LARGEST_JSON = 1_000_000  # Bytes. A bigger answer is compared by its hash, as a file is.


def content_flags(anchors: Sequence[Anchor], links: Sequence[Link], content_hrefs: Collection[str | None]) -> bytes:
    """A byte for each of the links that these anchors gave: whether it is in the page's content."""
    # This is on every page's path, so it makes no Python call for each link.
    flags = bytes(map(content_hrefs.__contains__, map(itemgetter(0), anchors)))
    if len(links) == len(anchors):
        return flags
    content_texts = {text for _, text, _ in compress(anchors, flags)}  # Some anchors were no URLs, and gave no link.
    return bytes(link.text in content_texts for link in links)


def content_links(url: str, content: Content) -> list[Link] | None:
    """The links in a page's content, but for jumps within it. None if it was stored without that knowledge."""
    if content.in_content is None:
        return None
    links = content.links_in_content
    return [link for link in links if link.kind != "other" and not (link.url == url and link.fragment)]


def structure_mark(content: Content) -> int:
    """A `Meta`'s `structure_mark`."""
    return zlib.crc32(msgspec.msgpack.encode([content.spans, content.links_in_content]))


def with_answer(content: Content, meta: Meta, body: bytes, *, is_requested: bool) -> tuple[Content, Meta]:
    """Add what is kept of a body that has no text: JSON itself, and a hash of that or of a file that a hook wants."""
    if len(body) <= _LARGEST_JSON and _is_json(body):
        content = replace(content, json_body=body)
    elif not is_requested:
        return content, meta
    return content, replace(meta, body_hash=hashlib.sha256(body).hexdigest())


def answer_of(content: Content, meta: Meta, size: int | None) -> Any:
    """What `with_answer` kept, as users see it."""
    if content.json_body:
        return msgspec.json.decode(content.json_body)
    if meta.body_hash:
        return {"size": size, "sha256": meta.body_hash}
    return None


def _is_json(body: bytes) -> bool:
    try:
        msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return False
    return True
