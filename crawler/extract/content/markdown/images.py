"""Find the image that a visitor sees once a page's lazy loader has run."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from turbohtml import Element, Text

# Where lazy loaders keep the real address. `src` is then a placeholder, even if it names a file.
_LAZY_SOURCES = (
    "data-src",
    "data-lazy-src",
    "data-original",
    "data-lazy",
    "data-lazyload",
    "data-orig-src",
    "nitro-lazy-src",
)
_LAZY_SOURCE_SETS = ("data-srcset", "data-lazy-srcset", "nitro-lazy-srcset")
# An address in a srcset may hold commas, though not at its end.
_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|\s*+(\d{1,6}(?:\.\d+)?)?[^,]*)")
_TRACKER_SIZES = ("0", "1")
_ITEM_TAGS = ("td", "th", "li")  # Each of these may well show the same icon as the last.


class Image(NamedTuple):
    """An <img>, and its address as the page spells it."""

    element: Element
    source: str  # Empty if it has only a placeholder.


def real_images(root: Element) -> list[Image]:
    """Trackers, and copies that stand in for each other with and without scripts, are removed from the tree."""
    source_of_picture = cache(_source_of_picture)  # It may hold any number of images.
    images: list[Image] = []
    is_paired = False
    for element in root.select("img, amp-img:not(:has(img, amp-img))"):
        if element.tag == "amp-img":
            element.wrap(Element("span")).extend(list(element.children))  # An <img> can hold nothing.
            element.tag = "img"
        source = _source_of(element)
        parent = element.parent
        if not source and isinstance(parent, Element) and parent.tag == "picture":
            source = source_of_picture(parent)
        image = Image(element, source)

        if _is_tracker(image):
            element.extract()
        elif images and _are_copies(images[-1], image, is_paired=is_paired):
            if source and (_is_fallback(image) or not images[-1].source):
                images[-1] = Image(images[-1].element, source)
            element.extract()
            is_paired = True
        else:
            images.append(image)
            is_paired = False
    return images


def _source_of(image: Element) -> str:
    for source in _sources_of(image):
        if source and not source.startswith("data:") and "{" not in source:  # Some leave a {width} to be filled in.
            return source
    return ""


def _sources_of(image: Element) -> Iterator[str]:
    """The best first."""
    for name in _LAZY_SOURCES:
        yield (image.attr(name) or "").strip()
    for name in _LAZY_SOURCE_SETS:
        yield _largest(image.attr(name))
    yield (image.attr("src") or "").strip()
    yield _largest(image.attr("srcset"))


def _source_of_picture(picture: Element) -> str:
    return next(filter(None, map(_source_of, picture.select(":scope > source"))), "")


def _largest(source_set: str | None) -> str:
    if not source_set:
        return ""
    sizes = {address.rstrip(","): float(size or 1) for address, size in _CANDIDATE.findall(source_set)}
    return max(sizes, key=sizes.__getitem__, default="")


def _is_tracker(image: Image) -> bool:
    element = image.element
    is_tiny = element.attr("width") in _TRACKER_SIZES and element.attr("height") in _TRACKER_SIZES
    # Some give an image that its style sheet sizes a width of 0, and some size its placeholder.
    return is_tiny and not element.attr("alt") and image.source == (element.attr("src") or "").strip()


def _is_fallback(image: Image) -> bool:
    return image.element.closest("noscript") is not None


def _are_copies(first: Image, second: Image, *, is_paired: bool) -> bool:
    """Once the first is paired with a stand-in, only the same address makes another copy."""
    if not first.source or first.source != second.source:
        if is_paired or (first.element.attr("alt") or "") != (second.element.attr("alt") or ""):
            return False
        one_is_placeholder = bool(first.source) != bool(second.source)
        if not one_is_placeholder and _is_fallback(first) == _is_fallback(second):
            return False
    return _is_next_to(first.element, second.element)


def _is_next_to(first: Element, second: Element) -> bool:
    for node in first.following:
        if node == second:
            return True
        if isinstance(node, Text) and node.data.strip():
            break
        if isinstance(node, Element) and node.tag in _ITEM_TAGS:
            break
    return False
