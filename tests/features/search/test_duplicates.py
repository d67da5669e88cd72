from random import Random

import pytest

from crawler.features.search.index.agreement import Agreement, PageText, agree_by_texts
from crawler.features.search.index.duplicates import reconcile
from crawler.features.search.index.listings import DedupRecord
from tests.features.search.indexes import Page, Writer, indexed
from tests.support.site import words

URLS = ["a", "b", "cc", "dd", "eee", "ffff"]
HOME = "https://shop.test/"
# The first two agree with each other.
TEXTS = {None: "", b"1": "Teapots\nAs of 2026-03-01", b"2": "Teapots\nAs of 2026-03-02", b"3": "Kettles"}


def random_listing(random, url):
    text = random.choice([None, b"1", b"1", b"2", b"3"])
    title = random.choice([b"", b"t", b"t", b"t"])
    canonical = random.choice([None, None, *URLS, *[None] * 3])
    named = canonical.encode() if canonical and canonical != url else None
    digest = repr((text, title, named, random.randrange(2))).encode()
    return DedupRecord(1, url.encode(), HOME + url, text, named, digest, title_hash=title)


def read_texts(listings):
    return {listing.key: PageText(listing.url, TEXTS[listing.fingerprint]) for listing in listings}


def should_be_shown(pages):
    def rank(page):
        return len(page.url), page.url

    def agrees(page, target):
        texts = {page.fingerprint, target.fingerprint}
        return page.title_hash == target.title_hash and (
            not page.fingerprint or len(texts) == 1 or texts == {b"1", b"2"}
        )

    def defers(page):
        target = pages.get(page.canonical)
        return target and agrees(page, target) and (not target.canonical or rank(target) < rank(page))

    def is_copy(page):
        alike = [o for o in standing if (o.fingerprint, o.title_hash) == (page.fingerprint, page.title_hash)]
        return page.fingerprint and page != min(alike, key=rank)

    standing = [page for page in pages.values() if not defers(page)]
    return {page.key for page in standing if not is_copy(page)}


class FakeIndex(dict):
    """Listings by their keys."""

    def find(self, field, values):
        if field == "stands_for":
            return [listing for listing in self.values() if listing.shown and listing.copy_key in values]
        if field == "fingerprint":
            return [each for each in self.values() if each.fingerprint in values or each.copy_key in values]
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

            deleted, added = reconcile(batch, index.find, read_texts)
            for key in deleted:
                del index[key]
            assert not index.keys() & {listing.key for listing in added}, seed
            index.update({listing.key: listing for listing in added})

            digests = {key: listing.digest for key, listing in index.items()}
            assert digests == {key: page.digest for key, page in pages.items()}, seed
            assert {key for key, listing in index.items() if listing.shown} == should_be_shown(pages), seed
            assert reconcile(batch, index.find, read_texts) == ([], []), seed


def test_a_copy_takes_the_place_of_a_page_that_has_gone(tmp_path):
    site = indexed(tmp_path)
    writer = Writer(site.store, tmp_path / "writer")

    def after(pages):
        writer.write(pages)
        site.refresh()
        return site.found("word")

    assert after({"copy": "word", "print": Page("word\n2026-03-01", canonical="a")}) == {"copy", "print"}
    assert after({"a": "word"}) == {"a"}
    assert after({"a": None}) == {"copy", "print"}
    cycle = {"x": Page("word x\n09:00:01", canonical="y"), "y": Page("word x\n09:00:02", canonical="x")}
    assert after(cycle) == {"copy", "print", "x"}


def test_no_text_is_read_for_exact_copies_or_for_a_site_that_names_its_home_page_everywhere():
    def listing(url, text, title, canonical):
        return DedupRecord(1, url.encode(), HOME + url, text, canonical, b"digest", title_hash=title)

    pages = [
        listing("home", b"1", b"Mill", None),
        listing("copy", b"1", b"Mill", b"home"),
        listing("flour", b"2", b"Flour", b"home"),
        listing("abroad", b"3", b"Mill", b"elsewhere"),
    ]

    edits = reconcile({page.key: page for page in pages}, FakeIndex().find, lambda _: pytest.fail("It read texts."))

    assert {page.key for page in edits.added if page.shown} == {b"home", b"flour", b"abroad"}


BODY = "\n".join(["Teapot", *(words(number) for number in range(6))])
ORIGINAL = f"{BODY}\nColour: white\n£20.50\nUpdated March 1, 2026\nTip: warm the pot first.\nRed kettle"


@pytest.mark.parametrize(
    ("url", "old", "new", "agreement"),
    [
        ("teapot/print", "Red kettle", "Printed for you on 2026-03-09. Close this window", "NEAR"),
        ("teapot.html?view=print", ORIGINAL.removeprefix(BODY), "", "FULL"),
        ("print.php?id=7", "Red kettle", "Close this window", "NEAR"),
        ("teapot?ref=newsletter", "warm the pot first", "descale it monthly", "NEAR"),
        ("teapot?traffic_source=7", "warm the pot first", "descale it monthly", "NEAR"),
        ("teapot?x=y", "March 1, 2026", "April 9, 2026 at 10:15", "FULL"),
        ("gifts/teapot", "Red kettle", "Blue mug", "NEAR"),
        ("gifts/teapot?variant=41", "Red kettle", f"{HOME}gifts/teapot?variant=41 12:00:07", "FULL"),
        ("teapot?day=9", "March 1, 2026", "April 9, 2026", "NEAR"),
        ("teapot?colour=cobalt", "white", "cobalt", "NONE"),
        ("teapot?size=m", "£20.50", "£50.20", "NONE"),
        ("cobalt", "white", "cobalt", "NONE"),
        ("gifts/teapot", "Red kettle", "It comes wrapped.", "NONE"),
        ("teapot?page=2", "Red kettle", "Blue mug", "NONE"),
        ("teapot/page/2/", "Red kettle", "Blue mug", "NONE"),
        ("teapot?ref=newsletter", BODY, words("other", 70), "NONE"),
        ("teapot/print", "Red kettle", words("an appendix", 50), "NONE"),
        ("excerpt", ORIGINAL, words(1), "NONE"),
        ("shuffled", ORIGINAL, " ".join(sorted(ORIGINAL.split())), "NONE"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_page_agrees_with_its_canonical_page_if_only_noise_differs(url, old, new, agreement):
    page = PageText(HOME + url, ORIGINAL.replace(old, new), link_texts=["Blue mug"])

    assert agree_by_texts(page, PageText(HOME + "teapot", ORIGINAL)) == Agreement[agreement]


def test_a_long_page_has_no_more_room_for_noise_than_a_box_takes():
    original = PageText(HOME + "book", "\n".join(words(number) for number in range(200)))

    def with_more(text):
        return agree_by_texts(PageText(HOME + "book/print", f"{original.text}\n{text}"), original)

    assert with_more(words("box", 40)) == Agreement.NEAR
    assert with_more(words("notes", 200)) == Agreement.NONE
