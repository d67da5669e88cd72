"""How a page's passages compare with what its <head> says that it is about."""

from turbohtml import Element

from crawler.extract.content.classifier.boxes import Layout

_SAMPLE_LENGTH = 160  # Of each text that is compared.
_TITLE_BONUSES = {"h1": 0.7, "h2": 0.2, "h3": 0.2}
_MIN_LEAD_LIKENESS = 0.6
_FAR_AWAY = 1_000_000


class Subject:
    """The numbers of the passages that head and open the content, and how much of the title each passage has."""

    def __init__(self, layout: Layout, body: Element) -> None:
        head = (body.parent or body).select_one("head") or body
        element = head.select_one("title")
        title = " ".join(element.text[:_SAMPLE_LENGTH].lower().split()) if element else ""
        title_words = set(title.split())
        description = _content_of(head, "meta[name=description], meta[property='og:description']")
        description_words = set(description[:_SAMPLE_LENGTH].lower().split())

        self.topics: list[float] = []
        as_title = []
        as_description = []
        for passage, tag in zip(layout.passages, layout.tags, strict=True):
            sample = passage.text[:_SAMPLE_LENGTH].lower()
            words = sample.split()
            shared = len(title_words.intersection(words))
            if sample in title:  # This needs no spaces between words.
                likeness = len(sample) / len(title)
            else:
                likeness = shared / (len(words) + len(title_words) - shared + 1)
            self.topics.append(shared / (len(title_words) + 1))
            as_title.append(likeness + _TITLE_BONUSES.get(tag, 0))
            as_description.append(len(description_words.intersection(words)))

        self.title = as_title.index(max(as_title))
        # A description is often the first words of the content.
        most = max(as_description)
        self.lead = as_description.index(most) if most > _MIN_LEAD_LIKENESS * len(description_words) else _FAR_AWAY
        self.is_article = _content_of(head, "meta[property='og:type']") == "article"


def _content_of(head: Element, selector: str) -> str:
    meta = head.select_one(selector)
    return (meta.attr("content") or "") if meta else ""
