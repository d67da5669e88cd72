"""What a page holds beside its text, by which the trap rule can tell two pages apart."""

from crawler.extract.html import parse

_LONGEST = 50_000  # Characters.
_MOST_IMAGES = 50


def data_and_images(body: bytes, charset: str | None) -> tuple[str, list[str]]:
    """Its structured data, and the paths of its images."""
    document = parse(body, charset)
    data = [script.text for script in document.select("script[type='application/ld+json']")]
    data += [element.attr("content") or "" for element in document.select("[itemprop][content]")]
    images = [(image.attr("src") or "").partition("?")[0] for image in document.select("img[src]")]
    return "\n".join(data)[:_LONGEST], list(dict.fromkeys(images))[:_MOST_IMAGES]
