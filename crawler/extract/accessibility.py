"""What a page's markup lacks for those who cannot see it: a main heading, and text in place of its images."""

from typing import NamedTuple

from turbohtml import Document, Element

from crawler.extract.content.nodes import has_text, is_hidden

_MAIN_HEADING = "h1, [role=heading][aria-level='1']"
_LABELLED = "[alt]:not([alt='']), [aria-label]:not([aria-label='']), [aria-labelledby]"
_IMAGE_WITHOUT_ALT = "img:not([alt]), input[type=image i]:not([alt])"
_DECORATIVE = "[role=presentation i], [role=none i], :is([width='0'], [width='1']):is([height='0'], [height='1'])"
_NEVER_SHOWN = "template:not([shadowrootmode]), noscript"
_ADDRESS_ATTRIBUTES = ("data-src", "src", "srcset")  # An image that a script loads has a stand-in as its `src`.


class MarkupFaults(NamedTuple):
    """What one page lacks."""

    lacks_main_heading: bool
    images_without_alt: list[str]  # Their distinct addresses, as they are written.


def markup_faults(document: Document) -> MarkupFaults:
    return MarkupFaults(_lacks_main_heading(document), _images_without_alt(document))


def _lacks_main_heading(document: Document) -> bool:
    """Whether it has no <h1> that says anything. A frameset cannot have one."""
    for heading in document.select(_MAIN_HEADING):
        says_something = has_text(heading) or heading.matches(_LABELLED) or heading.select_one(_LABELLED)
        if says_something and not heading.closest(_NEVER_SHOWN):
            return False
    return document.select_one("frameset") is None


def _images_without_alt(document: Document) -> list[str]:
    addresses = (_address_of(image) for image in document.select(_IMAGE_WITHOUT_ALT) if _needs_alt(image))
    return list(dict.fromkeys(filter(None, addresses)))


def _needs_alt(image: Element) -> bool:
    if image.matches(_DECORATIVE) or image.matches(_LABELLED) or image.closest(_NEVER_SHOWN):
        return False
    ancestors = (ancestor for ancestor in image.ancestors if isinstance(ancestor, Element))
    return not is_hidden(image) and not any(map(is_hidden, ancestors))


def _address_of(image: Element) -> str | None:
    for name in _ADDRESS_ATTRIBUTES:
        address = (image.attr(name) or "").strip()
        if address:
            return address.split()[0].rstrip(",") if name == "srcset" else address
    return None
