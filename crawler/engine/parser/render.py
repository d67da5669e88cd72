"""The render stage: one loop that takes the pages which wait for a browser, one at a time."""

import select
from collections import Counter
from contextlib import suppress

from crawler.core.errors import NoBrowserError, UsageError
from crawler.core.states import Stage
from crawler.engine.context import WorkerContext
from crawler.engine.frontier.leases import WATCHDOG, Lease, holding, set_aside
from crawler.engine.parser.page_renderer import PageRenderer, UnfinishedPageError
from crawler.models import batches, runs
from crawler.models.batches import Batch
from crawler.models.crawl_filter import CrawlFilter
from crawler.models.runs import RunOverError
from crawler.net.browser import Browser

_MOST_RELEASED = 500  # Pages at a time, because maintenance has more to do.


def render(context: WorkerContext) -> dict[str, int]:
    """Work until there is nothing to render or the turn is over. Returns the pages rendered for each crawl."""
    context.bus.listen(Stage.RENDER).clear()
    if not context.db.read(batches.any_to_render, context.crawl_filter):
        return {}

    if context.browser is None:
        context.browser = Browser()
    rendered: Counter[str] = Counter()
    deadline = context.db.now() + context.turn
    try:
        with holding(context, Stage.RENDER) as lease, suppress(UnfinishedPageError):
            _RenderLoop(context, lease, context.browser, rendered).run(deadline)
    finally:
        context.watchdog(None)
        if context.stopping():
            close_browser(context)

    _wake_renderers(context)
    return dict(rendered)


def close_browser(context: WorkerContext) -> None:
    """End the worker's browser, if it has one. It starts again if it is given another page."""
    if context.browser:
        context.browser.close()


def release(context: WorkerContext, crawl_id: int) -> None:
    """Pass on a crawl's waiting pages that need no browser after all. Any worker can do that."""
    with holding(context, Stage.RENDER) as lease, suppress(UnfinishedPageError):
        _RenderLoop(context, lease, browser=None, rendered=Counter()).release(crawl_id)


class _RenderLoop:
    """Takes pages off the render queue, under one lease."""

    def __init__(self, context: WorkerContext, lease: Lease, browser: Browser | None, rendered: Counter[str]) -> None:
        self._context = context
        self._lease = lease
        self._browser = browser
        self._rendered = rendered

    def run(self, deadline: float) -> None:
        context = self._context
        wakeup = context.bus.listen(Stage.RENDER)
        while not context.stopping() and context.db.now() < deadline:
            wakeup.clear()
            context.watchdog(WATCHDOG)
            batch = self._take(context.crawl_filter)
            if batch:
                _wake_renderers(context)
                self._work_on(batch)
            else:
                woken, _, _ = select.select([wakeup], [], [], 2 * context.linger)
                if not woken:
                    return

    def release(self, crawl_id: int) -> None:
        for _ in range(_MOST_RELEASED):
            batch = self._take(CrawlFilter.one(crawl_id))
            if not batch:
                return
            self._work_on(batch)

    def _take(self, crawl_filter: CrawlFilter) -> Batch | None:
        return self._lease.write(batches.take_to_render, self._lease.id, crawl_filter)

    def _work_on(self, batch: Batch) -> None:
        context = self._context
        try:
            run = context.db.read(runs.get, batch.run_id)
            if not run or not run.latest:
                raise RunOverError
            run_context = context.db.read(context.run_context, run)
            has_run_scripts = PageRenderer(context, self._lease, run_context, batch).run(self._browser)
            self._rendered[run_context.crawl.name] += int(has_run_scripts)
        except RunOverError:
            self._lease.write(batches.drop, batch.run_id)
        except (NoBrowserError, UsageError) as error:
            set_aside(context, self._lease, batch.run_id, str(error))
        context.bus.notify(Stage.PARSE)


def _wake_renderers(context: WorkerContext) -> None:
    if context.db.read(batches.any_to_render, context.crawl_filter):
        context.bus.notify(Stage.RENDER)
