"""A crawl's chunks, for the export and the change feed."""

from collections.abc import Iterator

from crawler.api.lookup import Data, OpenCrawl, streamed
from crawler.api.selection import Many, UrlFilter
from crawler.core.errors import UsageError
from crawler.features.chunks.corpus import Corpus
from crawler.features.chunks.cursors import CommitOf, checked_size, start_of
from crawler.features.chunks.feed import ChunkFeed
from crawler.features.chunks.records import Chunk, ChunkChange
from crawler.output.files import Output, path_of, whole_file
from crawler.output.lines import write_jsonl

_SOME_ARE_PLAIN = "Some pages' chunks were made from their plain text."


def chunks(
    name: str | None = None,
    *,
    chunk_size: int | None = None,
    state: Many = None,
    status: Many = None,
    match: str | None = None,
    data: Data = None,
) -> Iterator[Chunk]:
    """Stream a crawl's pages as chunks of Markdown, of at most `chunk_size` characters. The default is 2,000.

    If the store has lost bodies, a CrawlerError names them after the last chunk.
    """
    choice = UrlFilter(state=state, status=status, match=match)
    size = checked_size(chunk_size)

    def read(source: OpenCrawl) -> Iterator[Chunk]:
        corpus = Corpus(source, size)
        yield from corpus.export(choice)
        corpus.report_losses(_SOME_ARE_PLAIN, data)

    return streamed(name, data, read)


def write_chunks(source: OpenCrawl, choice: UrlFilter, output: Output, chunk_size: int | None, data: Data) -> int:
    """Write a JSON line for each chunk, and give their number."""
    corpus = Corpus(source, checked_size(chunk_size))
    with whole_file(output) as file:
        count = write_jsonl(corpus.export(choice), file)
    corpus.report_losses(f"Wrote {path_of(output) or 'the chunks'}, but some pages only as plain text.", data)
    return count


def chunk_changes(
    source: OpenCrawl, since: str | None, chunk_size: int | None, commit_of: CommitOf, data: Data
) -> Iterator[ChunkChange]:
    """The upserts and deletes after a cursor. A bad one is refused at once, not at the first change."""
    if source.crawl.is_standing:
        raise UsageError("Watches have no chunks. Leave out --chunks, or name a crawl.")
    start = start_of(source.database, source.crawl.id, since, chunk_size, commit_of)
    corpus = Corpus(source, start.size)

    def read() -> Iterator[ChunkChange]:
        yield from ChunkFeed(corpus, start).read()
        corpus.report_losses(_SOME_ARE_PLAIN, data)

    return read()
