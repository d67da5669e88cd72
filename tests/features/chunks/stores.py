"""A reader's store of chunks, and what it should hold."""

from itertools import islice

import crawler
from crawler.core.states import RunState
from crawler.engine.downloader import loop
from crawler.engine.parser.loop import parse
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import submit
from crawler.extensions import EXTENSIONS
from crawler.features.chunks.records import Chunk
from tests.engine.freshness.recrawling import DAY
from tests.support.site import words


def document(name, *hrefs, more="", head=""):
    links = "".join(f'<a href="{href}">more</a>' for href in hrefs)
    return f"<!doctype html><title>{name}</title>{head}<nav>{links}</nav><h1>{name}</h1><p>{words(name)}</p>{more}"


def exported(crawl, **options):
    chunks = list(crawler.chunks(data=crawl.data, **options))
    by_id = {chunk["id"]: chunk for chunk in chunks}
    assert len(by_id) == len(chunks)
    return by_id


def run_in_steps(crawl, **options):
    """Recrawl, and yield while the run is under way."""
    crawl.let_pass(DAY)
    start(crawl.db, submit(crawl.site.url, {"name": "crawl"} | options), is_local=True)
    worker = crawl.worker()
    while crawl.run.state == RunState.RUNNING:
        yield
        parse(worker, EXTENSIONS)
        if crawl.run.state == RunState.RUNNING and not loop.fetch(worker, EXTENSIONS):
            crawl.let_pass(60)


class ChunkStore:
    """Follows the feed from nothing, or from an export and a cursor."""

    def __init__(self, crawl, chunks=(), cursor=None, **options):
        self.crawl = crawl
        self.chunks = dict(chunks)
        self.cursor = cursor
        self.options = options

    def feed(self):
        return crawler.changes(since=self.cursor, chunks=True, data=self.crawl.data, **self.options)

    def apply(self, line):
        if line["kind"] == "upsert":
            self.chunks[line["id"]] = {name: line[name] for name in Chunk.__annotations__}
        else:
            self.chunks.pop(line["id"], None)
        self.cursor = line["cursor"]
        return line["kind"], self.crawl.path(line).partition("#")[0]

    def poll(self, most=None):
        """Give the kind and the path of each line."""
        return [self.apply(line) for line in islice(self.feed(), most)]

    @property
    def paths(self):
        return {self.crawl.path(chunk).partition("#")[0] for chunk in self.chunks.values()}
