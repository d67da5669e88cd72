"""Ten million queued URLs in Postgres: their bytes, and what leasing, `status` and resuming cost."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks import rig
from crawler.api.status import status_of
from crawler.bus.pipes import PipeBus
from crawler.core.options import check
from crawler.core.settings import Settings
from crawler.core.states import Stage
from crawler.engine.context import WorkerContext
from crawler.engine.downloader.scheduler import Scheduler
from crawler.engine.frontier.leases import holding
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import Submission
from crawler.extensions import EXTENSIONS
from crawler.models import crawls, runs
from crawler.models.schema import open_database

LEASED, AT_ONCE, ROUNDS = 200, 20, 40
# As parsers would leave them: in batches that share a due time, each with a parent. No request is ever made.
FILL = """
    INSERT INTO hosts (name) SELECT 'h' || n || '.example.org' FROM generate_series(1, {hosts}) n;
    INSERT INTO sites (crawl_id, origin, host_id, due) SELECT 1, 'https://' || name, id, id FROM hosts ORDER BY id;
    INSERT INTO urls (due, site_id, run, depth, parent_key, kind, state, staleness, attempts, key, url)
    SELECT 1 + n / 1000, site, 1, 3, decode(md5('parent' || n / 50), 'hex'), 0, 0, 0, 0,
        decode(md5(n::text), 'hex'), rpad('https://h' || site || '.example.org/' || n, 80, md5(n::text))
    FROM generate_series(0, {urls} - 1) n, LATERAL (SELECT 1 + n / 20 % {hosts} AS site) chosen;
    UPDATE runs SET queued = {urls}, chores = 0; DELETE FROM batches; DELETE FROM consumers"""


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def lease_once(context: WorkerContext, hosts: int) -> tuple[float, float]:
    """Borrow hosts, read their sites and lease their URLs, as a fetcher does. They are then given back."""
    with holding(context, Stage.FETCH) as lease:
        scheduler, wanted = Scheduler(context, lease, EXTENSIONS.handlers), min(hosts, AT_ONCE)

        def take() -> None:
            while len(scheduler.host_slots) < wanted:
                scheduler.claim(wanted - len(scheduler.host_slots))
            context.db.read(scheduler.survey)

        borrowing = milliseconds(take)
        for queue in scheduler.queues:
            queue.quota, queue.filled_at = LEASED // wanted, context.db.now() - 0.5
        leasing = milliseconds(scheduler.refill)
        assert sum(len(queue.rows) for queue in scheduler.queues) == LEASED
        scheduler.give_back(list(scheduler.host_slots.values()))
    return leasing, borrowing


def measure(postgres: rig.DurablePostgres, urls: int, hosts: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(Path(folder), url := postgres.create_database())
        with closing(open_database(settings)) as database:
            database.write(crawls.ensure, "big")
            submission = Submission("big", options=check({"robots": False, "rate": 0}))
            crawl = start(database, submission, is_local=False).crawl
            with closing(database.connect()) as connection:
                cursor = connection.cursor()
                for statement in (FILL.format(urls=urls, hosts=hosts), "VACUUM ANALYZE", "CHECKPOINT"):
                    cursor.execute(statement)
                cursor.execute("SELECT pg_total_relation_size('urls')")
                size = cursor.fetchone()[0] / urls
            context = WorkerContext(settings, database, PipeBus([]))
            times = [lease_once(context, hosts) for _ in range(ROUNDS)][ROUNDS // 4 :]
            run = database.read(runs.latest, crawl.id)
            status = [milliseconds(lambda: database.read(status_of, settings, crawl, run)) for _ in range(9)]
            resuming = [
                milliseconds(lambda: start(database, submission, is_local=False, reopen=True)) for _ in range(9)
            ]
        postgres.drop_database(url)
    leasing, borrowing = (statistics.median(each) for each in zip(*times, strict=True))
    print(
        f"{urls:,} URLs of {hosts:,} hosts: leasing {leasing:.1f} ms after {borrowing:.1f} ms to borrow the hosts, "
        f"status {statistics.median(status):.1f} ms, resuming {statistics.median(resuming):.1f} ms, "
        f"{size:.0f} bytes each",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urls", type=int, default=10_000_000)
    most = parser.parse_args().urls
    rig.DurablePostgres.shared_buffers = "1GB"
    with rig.DurablePostgres() as postgres:
        for urls, hosts in ((100_000, 1), (100_000, 1000), (most // 10, most // 100), (most, 1), (most, most // 100)):
            measure(postgres, urls, hosts)


if __name__ == "__main__":
    main()
