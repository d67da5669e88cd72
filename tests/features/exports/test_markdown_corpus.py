"""The Markdown corpus leaves out a site's template, and nothing else does."""

from contextlib import closing

import pytest
from msgspec import msgpack
from msgspec.structs import replace

import crawler
from crawler.core.records import Content
from crawler.core.settings import Settings
from crawler.models import pages, site_samples
from crawler.models.schema import open_database
from tests.support.site import words

PROMO = "Subscribe to our newsletter for news of kettles every week."
LINKS = "".join(f'<li><a href="/{number}">Page {number}</a>' for number in range(1, 8))


def html(number):
    own = f"<h1>Kettle {number}</h1><h2>Description</h2><p><b>Boils</b> {words(number)}</p>"
    return f"<h1>Kettles Ltd</h1><ul>{LINKS}</ul>{own}<h2>News</h2><p>{PROMO}</p>"


def third_page(laptop):
    crawler.export(output=laptop.folder / "corpus", format="markdown", data=laptop.data)
    (path,) = (laptop.folder / "corpus").rglob("3.md")
    return path.read_text().partition("---\n\n")[2]


def read_otherwise(db):
    """Make the stored texts such as another reading gave, which had no template in them."""
    for page in site_samples.live_pages(db, 1, b"", 100):
        meta = msgpack.encode(replace(page.read_meta(), config_mark="other"))
        pages.revise(db, [page._replace(meta=meta, content=pages.pack(Content(words(page.key), [])))])


@pytest.mark.parametrize("flags", [(), ("--extract", "markdown", "--no-keep-bodies")])
def test_a_page_is_written_without_its_sites_template(laptop, serve, flags):
    site = serve({f"/{number or ''}": html(number) for number in range(8)})
    laptop.crawl(site.url, "--no-index", "--processes", 1, *flags)
    expected = f"# Kettle 3\n\n## Description\n\n**Boils** {words(3)}\n"

    assert third_page(laptop) == expected
    assert PROMO in laptop.records(site)["/3"]["text"]

    if not flags:
        with closing(open_database(Settings(laptop.data, None))) as database:
            database.write(read_otherwise)
        assert third_page(laptop) == expected
