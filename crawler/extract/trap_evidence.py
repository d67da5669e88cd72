"""What a page holds beside its text, by which the trap rule can tell two pages apart."""

from crawler.extract.html import parse

_MAX_DATA = 50_000  # Characters.
_MAX_IMAGES = 50


def data_and_images(body: bytes, charset: str | None) -> tuple[str, list[str]]:
    """A page's structured data as one text, and the distinct addresses of its images without their queries."""
    document = parse(body, charset)
    json_ld = [script.text for script in document.select("script[type='application/ld+json']")]
    microdata = [element.attr("content") or "" for element in document.select("[itemprop][content]")]
    data = "\n".join(json_ld + microdata)

    images = [(image.attr("src") or "").partition("?")[0] for image in document.select("img[src]")]
    distinct_images = list(dict.fromkeys(images))
    return data[:_MAX_DATA], distinct_images[:_MAX_IMAGES]
