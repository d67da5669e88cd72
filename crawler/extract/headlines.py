"""A front page's stories. They are told by their place, length and address, and not by the words of any language."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from turbohtml import Document, Element

from crawler.core.extracts import Headline
from crawler.extract.selecting import line_of
from crawler.rules.urls import Normaliser, domain_of, is_file, is_web, origin_of, resolve

FEW = 5
_MOST_LINKS = 5000
_FURNITURE = "nav, footer, template, [hidden], [role=navigation], [role=menu], [role=contentinfo], [role=dialog]"
_HEADINGS = "h1, h2, h3, h4, h5, h6, [role=heading]"
_TITLES = "[class*=headline i], [class*=title i]"
# Markup is written in English nearly everywhere.
_SIDESHOW = re.compile(
    r"(?i)(?<![a-z])(?<!has-)(?<!with-)(?<!no-)(?:ads?|advert\w*|sponsor\w*|paid|promoted|promotions?|outbrain|taboola"
    r"|newsletters?|subscri\w+|signup|nav|navbar|navigation|menu|breadcrumbs?|cookies?|consent|social|share|pagination"
    r"|site-footer|masthead|byline|tags)(?![a-z])"
)
_PROMO = re.compile(r"(?i)(?<![a-z])promos?(?![a-z])")
_LISTING = re.compile(
    r"(?i)/(?:(?:tags?|topics?|authors?|profiles?|users?|sponsored|newsletters?|account|cdn-cgi)/"
    r"|category/[^/]+/?$|page/\d+/?$"
    r"|(?:subscribe|subscriptions?|newsletters?|log-?in|sign-?(?:in|up)|register|privacy(?:-policy)?|terms|search)/?(?:$|\?))"
)
_STORY = re.compile(r"\d{4}|[^/-]+-[^/-]+-[^/-]")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_DENSE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")  # One of these says as much as two or three letters.
_normalise = Normaliser()


class _Candidate(NamedTuple):
    title: str
    url: str
    is_heading: bool
    is_promo: bool
    is_outside: bool


def headlines_of(document: Document, url: str, base: str) -> list[Headline]:
    found = list(_candidates(document, url, base))
    # Some papers call every story a promo, and an aggregator's stories are all elsewhere.
    for trait in ("is_promo", "is_outside"):
        if 2 * sum(getattr(each, trait) for each in found) < len(found) + 1:
            found = [each for each in found if not getattr(each, trait)]
    uses = Counter(title for title, _ in {(each.title, each.url) for each in found})
    best: dict[str, _Candidate] = {}
    for each in found:
        is_label = uses[each.title] > 2  # Such as "Read the whole story".
        if not is_label and (each.url not in best or each.is_heading > best[each.url].is_heading):
            best[each.url] = each
    titles: dict[str, Headline] = {}
    for each in best.values():
        titles.setdefault(each.title.casefold(), Headline(title=each.title, url=each.url))
    return list(titles.values())


def is_article(document: Document, url: str, headlines: list[Headline]) -> bool:
    """Rather than a list of them."""
    if len(headlines) < FEW and url.count("/") > 3:
        return True
    paragraphs = (each for each in document.select("p")[:_MOST_LINKS] if not each.closest("a, li"))
    stories = document.select("article")
    prose = sum(size for each in paragraphs if (size := len(each.text.strip())) > 80 and not _is_teaser(each, stories))
    if url == origin_of(url) + "/":
        return len(headlines) < FEW and prose > 1000
    is_declared = document.select_one('meta[property="og:type"][content="article" i]') is not None
    return len(headlines) < FEW or prose > (300 if is_declared else 1000 + 200 * len(headlines))


def _is_teaser(paragraph: Element, stories: list[Element]) -> bool:
    story = paragraph.closest("article") if len(stories) >= FEW else None
    return story is not None and len(story.select("p")) < 3


def _candidates(document: Document, url: str, base: str) -> Iterator[_Candidate]:
    home, surroundings = domain_of(origin_of(url)), dict[Element, tuple[bool, bool]]()
    for anchor in document.select('a[href]:not([href^="#"], [rel~=sponsored], [rel~=author], [rel~=tag])')[
        :_MOST_LINKS
    ]:
        title, is_heading = _title(anchor)
        size = len(title) + (0 if title.isascii() else 3 * len(_DENSE.findall(title)) // 2)
        is_long = size >= 20 and (title.count(" ") >= 3 or bool(_UNSPACED.search(title)) or is_heading)
        if not (is_long or (is_heading and size >= 8)) or len(title) > 400 or anchor.closest(_FURNITURE):
            continue
        target = resolve(base, anchor.attr("href") or "")
        if not target or not is_web(target) or is_file(target) or (target := _normalise(target)) == url:
            continue
        path, is_outside = target[len(origin_of(target)) :], domain_of(origin_of(target)) != home
        is_story = bool(_STORY.search(path))
        if (path == "/" and not is_outside) or _LISTING.search(path) or not (is_long or is_story):
            continue
        is_sideshow, is_promo = _surroundings(anchor, surroundings)
        if not is_sideshow and (is_heading or not _is_in_prose(anchor, title)):
            yield _Candidate(title, target, is_heading, is_promo, is_outside)


def _title(anchor: Element) -> tuple[str, bool]:
    text = anchor.text.strip()
    inner = (anchor.select_one(_HEADINGS) or anchor.select_one(_TITLES)) if len(text) > 20 else None
    if inner and (title := line_of(inner)):
        return title, True
    if text:
        return line_of(anchor), bool(anchor.closest(_HEADINGS) or anchor.select_one(_HEADINGS))
    # An empty link that is laid over a whole card.
    card = anchor.parent if isinstance(anchor.parent, Element) and not anchor.select_one("img, svg") else None
    if card and len(headings := card.select(_HEADINGS)) == 1 and not headings[0].select_one("a"):
        return line_of(headings[0]), True
    return " ".join((anchor.attr("aria-label") or "").split()), False


def _is_in_prose(anchor: Element, title: str) -> bool:
    paragraph = anchor.closest("p")
    return (
        paragraph is not None and len(paragraph.text.strip()) > 2 * len(title) + 20 and not paragraph.select_one("br")
    )


def _surroundings(anchor: Element, known: dict[Element, tuple[bool, bool]]) -> tuple[bool, bool]:
    """Whether it lies in a menu or an advertisement, and whether in something called a promo."""
    chain, element, verdict = list[Element](), anchor, (False, False)
    while element not in known and element.tag not in ("body", "main"):
        chain.append(element)
        if not isinstance(parent := element.parent, Element):
            break
        element = parent
    verdict = known.get(element, verdict)
    for element in reversed(chain):
        names = f"{element.attr('class') or ''} {element.attr('id') or ''}"
        is_banner = element.tag == "header" and not element.closest("article, section, main, li")
        if (is_banner or _SIDESHOW.search(names)) and not element.select_one("main, article ~ article"):  # No wrapper.
            verdict = True, verdict[1]
        known[element] = verdict = verdict[0], verdict[1] or bool(_PROMO.search(names))
    return verdict
