"""Which stored pages a site's template is learnt from, and how the search index follows it."""

import pytest
from msgspec import msgpack
from msgspec.structs import replace

import crawler
from crawler.core.records import Content, Event, Meta
from crawler.core.states import RunState, State
from crawler.engine.pages.parse import fingerprint
from crawler.engine.pages.site_templates import template_of
from crawler.features.search import index_turn
from crawler.features.search.index import documents
from crawler.models import endings, frontier, site_samples
from crawler.models import pages as stored
from tests.engine.contract.rig import SITE
from tests.engine.contract.test_indexing import reindex, status, work
from tests.engine.contract.test_query_plans import plan_of
from tests.support.searching import found
from tests.support.site import words

FOOTER = "Ask about any walrus on 555 0100, from nine to five."
GERMAN = "Fragen Sie uns werktags nach jedem Walross, das Sie sehen."


def site(folder, count, footer=FOOTER):
    return {f"{folder}{number or ''}": f"{words((folder, number))}\n\n{footer}" for number in range(count)}


def begin(rig, texts, **options):
    rig.start(*(SITE + path for path in texts), f"{SITE}/never", **options)
    rig.take(rig.lease(), len(texts) + 1)


def commit(rig, texts, **meta):
    """As the parse stage does. It gives the site's id."""
    rows = rig.rows
    moves = [(rows[SITE + path], replace(rows[SITE + path], state=State.DONE, status=200)) for path in texts]
    pages = []
    for (row, _), text in zip(moves, texts.values(), strict=True):
        known = (row.url_id.site, row.url_id.key, 1, row.run, None, 0, 200, 0, 0, None, 0, "text/html", "segment", 0, 0)
        columns = {"meta": msgpack.encode(Meta(**meta)), "content": stored.pack(Content(text, []))}
        pages.append(stored.PageVersion(*known, fingerprint=fingerprint(text), **columns))

    def write(transaction):
        frontier.move(transaction, moves)
        stored.record(transaction.db, pages)
        transaction.events += [Event(page.url_id) for page in pages]

    rig.write(write)
    return pages[0].site_id


def cancel(rig):
    rig.db.write(endings.end, rig.run, RunState.CANCELLED, None)
    work(rig, seconds=0)


def hits(rig, query):
    return [url.removeprefix(SITE) for url in found(rig.settings.data, query, "crawl")]


@pytest.fixture
def indexed(monkeypatch):
    """The paths of the pages that are indexed, once for each time."""
    paths = []
    original = documents.searchable_document

    def note(listing, *rest):
        if not listing.site_record:
            paths.append(listing.url.removeprefix(SITE))
        return original(listing, *rest)

    monkeypatch.setattr(documents, "searchable_document", note)
    return paths


def test_only_the_distinct_pages_that_a_crawl_wants_are_sampled(rig):
    real = site("/", 6)
    files, tags, unkept = (site(folder, 12, GERMAN) for folder in ("/file-", "/tag-", "/other-"))
    copies = {f"/copy-{number}": GERMAN for number in range(12)}
    begin(rig, real | files | tags | unkept | copies, keep=["test/(?!other)"])
    commit(rig, files, type="pdf")
    commit(rig, tags, noindex=True)
    site_id = commit(rig, real | unkept | copies)

    assert rig.db.read(template_of, site_id).lines == {FOOTER}
    steps = plan_of(lambda: rig.db.read(site_samples.live_pages, site_id, b"", 5))
    assert all(step.condition for step in steps), "the sample is read by an index, and needs no sort"


def test_each_edition_has_its_template(rig):
    texts = site("/en/", 8) | site("/de/", 8, GERMAN)
    begin(rig, texts)
    assert rig.db.read(template_of, commit(rig, texts)).lines == {FOOTER, GERMAN}


def test_a_templates_words_find_one_page_and_only_if_no_page_has_them(rig, indexed):
    early = site("/early-", 3)
    middle = site("/", 8)
    late = site("/late-", 8) | {"/tusks": f"The walrus has tusks.\n\n{FOOTER}"}
    begin(rig, early | middle | late)
    for texts in (early, middle, late):
        commit(rig, texts)
        work(rig)
    cancel(rig)

    assert hits(rig, "555 0100") == ["/"]
    (hit,) = crawler.search("walrus", "crawl", data=rig.settings.data)["results"]
    assert hit["snippet"] == "The walrus has tusks."
    assert len(hits(rig, "path:/")) == status(rig)["pages"] == 20
    assert sorted(indexed) == sorted([*early, *early, *middle, *late])


def test_the_end_of_a_run_mends_what_its_first_pages_taught(rig, indexed, monkeypatch):
    monkeypatch.setattr(index_turn, "_PAGES_PER_SPLIT", 1)  # So a turn checks eight pages.
    first = site("/first-", 6)
    rest = {f"/{number}": words(number) for number in range(12)}
    begin(rig, first | rest)
    for texts in (first, rest):
        commit(rig, texts)
        work(rig)
    assert hits(rig, "walrus") == ["/first-"]

    cancel(rig)

    assert hits(rig, "walrus") == sorted(first) and status(rig)["up_to_date"]
    assert sorted(indexed) == sorted([*first, *first, *rest])
    reindex(rig)
    work(rig)
    assert hits(rig, "walrus") == sorted(first)


def test_the_whole_page_has_no_template(rig):
    texts = site("/", 8)
    begin(rig, texts, content="page")
    site_id = commit(rig, texts)
    cancel(rig)

    assert hits(rig, "walrus") == sorted(texts)
    assert not rig.db.read(template_of, site_id)
