"""Whatever happens to a site, and wherever its readers stop, replaying the feed gives what a fresh export does."""

import random
from contextlib import suppress

import crawler
from crawler.features.chunks import corpus, feed
from tests.engine.contract.rig import race
from tests.features.chunks.stores import ChunkStore, document, exported, run_in_steps
from tests.support.site import words

SIZE = 300
PATHS = [f"/{number}" for number in range(9)]
BANNER = f"<p>{words('banner')}</p>"


class Editor:
    """Makes random edits to a site. A page is a list of its elements."""

    def __init__(self, chance):
        self.chance = chance
        self.pages = {path: [self.element() for _ in range(8)] for path in PATHS}
        self.gone = {PATHS[-1]}
        self.copies = {"/5": "/0", "/6": "/1", "/7": "/2"}
        self.hidden = set()
        self.with_banner = set(PATHS)

    def element(self):
        text = words(self.chance.randrange(40), self.chance.choice([3, 12, 20, 60]))
        name = self.chance.choice(["Notes", "Usage", text[:6]])
        forms = [f"<p>{text}</p>"] * 3 + [f"<h2>{name}</h2>", f"<pre>{text}</pre>", f"<p class=extra>{text}</p>"]
        return self.chance.choice(forms)

    def edit(self):
        path = self.chance.choice(PATHS)
        elements = self.pages[path]
        at = self.chance.randrange(len(elements))
        match self.chance.randrange(9):
            case 0 | 1:
                elements[at] = self.element()
            case 2:
                elements.insert(at, self.element())
            case 3:  # Only the markup changes.
                elements[at] = re_marked(elements[at], self.chance.randrange(99))
            case 4:
                self.gone ^= {path}
            case 5:
                self.gone = set()
                self.copies.pop(path, None)
            case 6:
                self.copies[path] = self.chance.choice(PATHS)
            case 7:
                self.hidden ^= {path}
            case 8:  # The template changes, though some pages do not.
                self.with_banner = set(PATHS[:2] if len(self.with_banner) > 2 else PATHS)

    def routes(self):
        routes = {path: None if path in self.gone else self._html(path) for path in PATHS}
        return routes | {"/": document("home", *PATHS)}

    def _html(self, path):
        source = self.copies.get(path, path)
        body = "".join(self.pages[source]) + (BANNER if source in self.with_banner else "")
        return document(source, more=body, head="<meta name=robots content=noindex>" if path in self.hidden else "")


def re_marked(element, number):
    if element.startswith("<h2"):
        return f"<h2 id=at{number}>{element.partition('>')[2]}"
    return element.replace("<p>", f'<p><a href="https://a.test/{number}">').replace("</p>", "</a></p>")


def replay(crawl, monkeypatch, seed, rounds):
    monkeypatch.setattr(corpus, "PAGES_PER_CUT", 3)  # So that a reader can be caught between two cuts.
    monkeypatch.setattr(feed, "PAGES_PER_CUT", 3)
    chance = random.Random(seed)
    editor = Editor(chance)
    site = crawl.first(editor.routes())

    steady = ChunkStore(crawl, chunk_size=SIZE)
    fitful = ChunkStore(crawl, chunk_size=SIZE)  # It stops at any line.
    slow = ChunkStore(crawl, chunk_size=SIZE)  # It keeps one reading open while the site changes.
    slow_lines = slow.feed()
    cursor = crawl.changes[-1]["cursor"]
    from_export = ChunkStore(crawl, exported(crawl, chunk_size=SIZE), cursor, chunk_size=SIZE)

    for _ in range(rounds):
        for _ in range(3):
            editor.edit()
        site.routes.update(editor.routes())
        options = chance.choice([{}, {}, {}, {"ignore_selector": [chance.choice([".extra", "pre"])]}])
        options |= chance.choice([{}, {}, {"content": chance.choice(["auto", "main", "page", "p"])}])
        options |= chance.choice([{}, {}, {}, {"keep": [chance.choice(["/[0-5]$", "."])]}])
        for _ in run_in_steps(crawl, **options):
            fitful.poll(most=chance.randrange(5))
            with suppress(StopIteration):
                slow.apply(next(slow_lines))
        crawler.confirm(data=crawl.data)
        if chance.random() < 0.3:
            crawler.prune(data=crawl.data)

        steady.poll()
        assert steady.chunks == exported(crawl, chunk_size=SIZE)
        assert steady.poll() == []  # The export has found nothing that the feed had missed.

    for line in slow_lines:
        slow.apply(line)
    readers = [fitful, slow, from_export, ChunkStore(crawl, chunk_size=SIZE)]
    race(len(readers), lambda number: readers[number].poll())
    assert all(reader.chunks == steady.chunks for reader in readers)

    # A ledger with no past agrees on which pages have chunks.
    fresh = ChunkStore(crawl, exported(crawl, chunk_size=SIZE + 1))
    assert fresh.paths == steady.paths


def test_the_feed_replays_to_a_fresh_export(both, monkeypatch):
    replay(both, monkeypatch, seed=1 if both.db.postgres else 2, rounds=3)
