"""A front page's stories. They are known by their place, length and address, and not by the words of any language."""

from collections import Counter

from turbohtml import Document

from crawler.core.extracts import Headline
from crawler.extract.story_links import StoryLink, StoryLinkFinder

MIN_HEADLINES = 5  # A page with fewer headlines than this is no list of stories.
_MAX_URLS_PER_TITLE = 2


def headlines_of(document: Document, url: str, base: str) -> list[Headline]:
    """The title and address of each story that the page links to, once each and in the page's order."""
    links = list(StoryLinkFinder(document, url, base).find())
    links = _without_labels(links)
    links = _without_stray_short_titles(links)

    # Promos and links to other sites are left out unless they are most of the links: some papers call every story a
    # promo, and an aggregator's stories are all elsewhere.
    if sum(link.is_promo for link in links) <= len(links) / 2:
        links = [link for link in links if not link.is_promo]
    if sum(link.is_external for link in links) <= len(links) / 2:
        links = [link for link in links if not link.is_external]

    by_title: dict[str, Headline] = {}
    for link in _best_for_each_url(links):
        by_title.setdefault(link.title.casefold(), Headline(title=link.title, url=link.url))
    return list(by_title.values())


def _without_labels(links: list[StoryLink]) -> list[StoryLink]:
    """A text that leads to many places is no title, but a label such as "Read the whole story"."""
    distinct = {(link.title, link.url) for link in links}
    urls_per_title = Counter(title for title, _ in distinct)
    return [link for link in links if urls_per_title[link.title] <= _MAX_URLS_PER_TITLE]


def _without_stray_short_titles(links: list[StoryLink]) -> list[StoryLink]:
    """A short title is believed only in a list of long ones: at least two, and a third of the links in its style."""
    totals = Counter(link.style for link in links)
    sure = Counter(link.style for link in links if link.is_sure)
    story_styles = {style for style, count in sure.items() if count >= max(2, totals[style] / 3)}
    return [link for link in links if link.is_sure or link.style in story_styles]


def _best_for_each_url(links: list[StoryLink]) -> list[StoryLink]:
    best: dict[str, StoryLink] = {}
    for link in links:
        if link.url not in best or link.source > best[link.url].source:
            best[link.url] = link
    return list(best.values())
