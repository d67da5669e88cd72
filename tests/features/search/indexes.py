"""Little indexes, written the way the index stage writes them but with no database."""

from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

from crawler.core.options import Options
from crawler.core.records import Content, Meta
from crawler.engine.pages.compared import content_flags
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.extract.html import read_html
from crawler.features.search.index import documents, searcher, versions
from crawler.features.search.index.agreement import PageText
from crawler.features.search.index.draft import Draft
from crawler.features.search.index.duplicates import reconcile
from crawler.features.search.index.index_cache import IndexCache
from crawler.features.search.index.index_registry import IndexRegistry
from crawler.features.search.index.listings import DedupRecord
from crawler.features.search.index.merges import worth_merging
from crawler.features.search.index.versions import IndexSnapshot, IndexVersion
from crawler.store.base import ID_FILE
from crawler.store.folder import FolderStore

HOME = "https://example.com/"


@dataclass(frozen=True)
class Page:
    """What a test says of a page. A plain string may be given for one that has only text."""

    text: str
    title: str | None = None
    headings: tuple[str, ...] = ()
    language: str | None = None
    description: str | None = None
    type: str = "html"
    canonical: str | None = None
    html: str | None = None  # If it is given, the text comes from this.
    boost: float = 1.0


def digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=8).digest()


def url_of(name: str) -> str:
    return name if "://" in name else HOME + name


def new_store(folder: Path) -> FolderStore:
    store = FolderStore(folder / "store")
    store.put(ID_FILE, b"test")
    return store


class Writer:
    """Writes the versions of one crawl's index."""

    def __init__(self, store, cache: Path, name: str = "docs") -> None:
        self.store = store
        self.name = name
        self.uid = digest(name).hex()
        self.index_cache = IndexCache(cache, store, self.uid)
        self.number = 0
        self.snapshot = IndexSnapshot()
        self.public = True
        self.synonyms = []
        self._pages: dict[str, Page | None] = {}

    def write(self, pages: dict[str, Page | str | None], *, merge: bool = True) -> None:
        """Pages by URL or by path below HOME. None removes one."""
        with self.index_cache.workdir() as workdir:
            draft = self._edit(workdir, pages)
            self.publish(self._version(draft))
            while merge and (group := worth_merging(draft.segments, is_final=False)):
                draft.merge([segment["segment_id"] for segment in group])
                self.publish(self._version(draft))

    def prepare(self, pages: dict[str, Page | str | None]) -> IndexVersion:
        """Its pieces are in the store, but it is not published."""
        with self.index_cache.workdir() as workdir:
            return self._version(self._edit(workdir, pages))

    def publish(self, version: IndexVersion) -> None:
        versions.publish(self.store, version)
        self.number = version.number
        self.snapshot = version.snapshot
        self.index_cache.tidy(version)

    def _version(self, draft: Draft) -> IndexVersion:
        number = self.number + 1
        return IndexVersion(
            format=versions.FORMAT,
            uid=self.uid,
            number=number,
            name=self.name,
            public=self.public,
            published_at=float(number),
            generation="first",
            position=number,
            synonyms=self.synonyms,
            snapshot=draft.snapshot(versions.new_token(number)),
        )

    def _edit(self, workdir: Path, by_name: dict[str, Page | str | None]) -> Draft:
        pages = {url_of(name): Page(page) if isinstance(page, str) else page for name, page in by_name.items()}
        self._pages = self._pages | pages
        listings = {digest(url): _listing(url, page) if page else None for url, page in pages.items()}

        draft = Draft(self.index_cache, workdir, self.snapshot, heartbeat=lambda: None)
        edits = reconcile(listings, draft.find, self._texts)
        draft.delete(edits.deleted)
        if edits.added:
            draft.add(_document(listing, self._pages[listing.url]) for listing in edits.added)
        return draft

    def _texts(self, listings):
        return {listing.key: PageText(listing.url, self._pages[listing.url].text) for listing in listings}


def _listing(url: str, page: Page) -> DedupRecord:
    return DedupRecord(
        site=1,
        key=digest(url),
        url=url,
        fingerprint=digest(page.text) if page.text else None,
        canonical=digest(url_of(page.canonical)) if page.canonical else None,
        digest=digest(repr(page)),
        boost=page.boost,
    )


def _document(listing: DedupRecord, page: Page):
    if not listing.shown:
        return documents.hidden_document(listing)
    meta = Meta(description=page.description, language=page.language, type=page.type)
    return documents.searchable_document(listing, page.title, meta, _content(listing.url, page))


def _content(url: str, page: Page) -> Content:
    if not page.html:
        return Content(page.text, [], list(page.headings))
    read = read_html(page.html.encode(), "utf-8")
    links = ExtractionConfig(Options()).linker.links(url, url, "utf-8", read.anchors)
    in_content = content_flags(read.anchors, links, read.content_hrefs)
    return Content(read.text, links, spans=list(read.spans), in_content=in_content)


def html_page(title: str, body: str, **more) -> Page:
    return Page(body, title, html=f"<title>{title}</title><main>{body}</main>", **more)


class Reader(IndexRegistry):
    """Searches every index that it has open."""

    def search(self, query: str, limit: int = 100, offset: int = 0, *, exact=False, typing=False, **filters: str):
        return searcher.search(list(self.indexes.values()), query, filters, limit, offset, exact=exact, typing=typing)

    def ranked(self, query: str, **options) -> list[str]:
        return [hit["url"].removeprefix(HOME) for hit in self.search(query, **options)["results"]]

    def found(self, query: str, **options) -> set[str]:
        """The pages with all the words."""
        hits = self.search(query, **options)["results"]
        return {hit["url"].removeprefix(HOME) for hit in hits if hit["has_all_words"]}


def indexed(folder: Path, *crawls: dict[str, Page | str | None]) -> Reader:
    """The crawls are named docs, docs1, docs2 and so on."""
    store = new_store(folder)
    for number, pages in enumerate(crawls):
        Writer(store, folder / "writer", f"docs{number or ''}").write(pages)
    reader = Reader(store, folder / "reader")
    reader.refresh()
    return reader
