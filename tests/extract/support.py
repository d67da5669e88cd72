"""Read one page as a crawl would."""

from crawler.extract.html import read_html

HOME = "https://news.example/"
URL = f"{HOME}world/story.html"


def read(markup, *kinds, url=URL, fields=(), ignore=(), encoding="utf-8"):
    page = read_html(markup.encode(encoding), encoding, fields, ignore, kinds, url)
    assert page.fault is None
    return page


def extract(kind, markup, **options):
    return read(markup, kind, **options).extracted[kind]
