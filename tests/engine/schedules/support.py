"""A cluster's work done in this process, one stage at a time, under a clock that the test moves."""

from contextlib import closing
from datetime import datetime

import pytest

from crawler.api.status import status_of
from crawler.core.settings import Settings
from crawler.core.states import RunState
from crawler.engine.downloader.loop import fetch
from crawler.engine.maintenance import maintain
from crawler.engine.parser.loop import parse
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import submit
from crawler.extensions import EXTENSIONS
from crawler.features.schedules.declarations import declare
from crawler.models import crawls, runs
from tests.engine.contract.rig import Rig
from tests.support.site import Reply, page, words

HOUR, DAY = 3600, 86400
QUICK = {"name": "crawl", "rate": 0, "retries": 0, "index": False}


def moment(text):
    return datetime.fromisoformat(text if "+" in text else text + "+00:00").timestamp()


def linked(**links):
    """Routes from each page's name to the names that it links to. `home` is /."""
    return {
        "/" + name.replace("home", ""): page(*(f"/{each}" for each in targets.split()), text=words(name))
        for name, targets in links.items()
    }


def xml(body):
    return Reply(body, headers={"Content-Type": "application/xml"})


def sitemap(site, **dates):
    urls = (f"<url><loc>{site.url}{name}</loc><lastmod>{date}</lastmod></url>" for name, date in dates.items())
    return xml(f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{"".join(urls)}</urlset>')


def feed(site, *names):
    items = "".join(f"<item><link>{site.url}{name}</link></item>" for name in names)
    return xml(f'<?xml version="1.0"?><rss version="2.0"><channel>{items}</channel></rss>')


def asked(site):
    """The pages that were requested since the last look."""
    paths = sorted(site.paths)
    site.hits.clear()
    return paths


class World(Rig):
    """It has one crawl, and begins at noon on Monday 4 March 2030."""

    def __init__(self, settings):
        super().__init__(settings)
        self._real_now, self._ahead = self.db.now, 0
        self.db.now = lambda: self._real_now() + self._ahead
        self.go_to("2030-03-04 12:00")

    def let_pass(self, seconds):
        self._ahead += seconds

    def go_to(self, text):
        self.let_pass(moment(text) - self.db.now())

    @property
    def crawl_id(self):
        return self.db.read(crawls.named, "crawl").id

    @property
    def status(self):
        return self.db.read(status_of, self.settings, self.db.read(crawls.named, "crawl"), self.run)

    @property
    def next_run(self):
        """To the minute."""
        return (at := self.status["next_run_at"]) and at[:16].replace("T", " ")

    def begin(self, url=None, **options):
        return start(self.db, submit(url, QUICK | options), is_local=False)

    def crawl(self, url=None, **options):
        """Gives the answer to the start."""
        answer = self.begin(url, **options).result
        self.work()
        return answer

    def declare(self, url, **options):
        (declared,) = declare(self.db, [submit(url, QUICK | options)], is_local=False)
        return declared.outcome

    def set_state(self, state):
        self.db.write(runs.change, self.run.id, state=state)

    def step(self):
        """Fetch all that is queued, and parse it."""
        parse(self.worker(), EXTENSIONS)
        fetch(self.worker(), EXTENSIONS)
        parse(self.worker(), EXTENSIONS)

    def work(self, until=lambda: False):
        for _ in range(60):
            if self.run.state != RunState.RUNNING or until():
                self.counts()
                return
            self.step()
        raise AssertionError(f"the run does not end: {self.run}")

    def tick(self):
        maintain(self.worker(), EXTENSIONS)

    def wake(self, at=None):
        """Let the workers do whatever is due at this time."""
        if at:
            self.go_to(at)
        self.tick()
        self.work()


@pytest.fixture(name="world")
def world_on_sqlite(tmp_path):
    with closing(World(Settings(tmp_path, None))) as world:
        yield world


@pytest.fixture(name="anywhere")
def world_on_both(settings):
    """The same on each database, for the scenarios that between them run every statement."""
    with closing(World(settings)) as world:
        yield world
