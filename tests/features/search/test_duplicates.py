from random import Random

from crawler.features.search.index.duplicates import reconcile
from crawler.features.search.index.listings import DedupRecord
from tests.features.search.indexes import Page, Writer, indexed

URLS = ["a", "b", "cc", "dd", "eee", "ffff"]


def random_listing(random, url):
    text = random.choice([None, b"1", b"1", b"2", b"3"])
    canonical = random.choice([None, None, *URLS, *[None] * 3])
    named = canonical.encode() if canonical and canonical != url else None
    return DedupRecord(1, url.encode(), url, text, named, repr((text, named, random.randrange(2))).encode())


def should_be_shown(pages):
    def rank(page):
        return len(page.url), page.url

    def defers(page):
        target = pages.get(page.canonical)
        return target and (not target.canonical or rank(target) < rank(page))

    def is_copy(page):
        return page.fingerprint and any(o.fingerprint == page.fingerprint and rank(o) < rank(page) for o in standing)

    standing = [page for page in pages.values() if not defers(page)]
    return {page.key for page in standing if not is_copy(page)}


class FakeIndex(dict):
    """Listings by their keys."""

    def find(self, field, values):
        if field == "stands_for":
            return [listing for listing in self.values() if listing.shown and listing.fingerprint in values]
        return [listing for listing in self.values() if getattr(listing, field) in values]


def test_any_edits_in_any_batches_show_the_same_pages_as_a_fresh_start():
    for seed in range(400):
        random = Random(seed)
        pages = {}
        index = FakeIndex()
        for _ in range(15):
            urls = random.sample(URLS, random.choice([1, 1, 1, 2, 3, 6]))
            batch = {url.encode(): random_listing(random, url) if random.random() < 0.8 else None for url in urls}
            pages = {key: page for key, page in (pages | batch).items() if page}

            deleted, added = reconcile(batch, index.find)
            for key in deleted:
                del index[key]
            assert not index.keys() & {listing.key for listing in added}, seed
            index.update({listing.key: listing for listing in added})

            digests = {key: listing.digest for key, listing in index.items()}
            assert digests == {key: page.digest for key, page in pages.items()}, seed
            assert {key for key, listing in index.items() if listing.shown} == should_be_shown(pages), seed
            assert reconcile(batch, index.find) == ([], []), seed


def test_a_copy_takes_the_place_of_a_page_that_has_gone(tmp_path):
    site = indexed(tmp_path)
    writer = Writer(site.store, tmp_path / "writer")

    def after(pages):
        writer.write(pages)
        site.refresh()
        return site.found("word")

    assert after({"copy": "word", "print": Page("word to print", canonical="a")}) == {"copy", "print"}
    assert after({"a": "word"}) == {"a"}
    assert after({"a": None}) == {"copy", "print"}
    assert after({"x": Page("word x", canonical="y"), "y": Page("word y", canonical="x")}) == {"copy", "print", "x"}
