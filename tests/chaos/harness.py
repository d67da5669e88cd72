"""Crawl a web on loopback with real workers, Redis and Postgres while they fail, and compare with a calm crawl.

python -m tests.chaos.harness [--seeds N] [--first N] [--hosts N] [--pages N] [--rate R] [--jobs N]
"""

import argparse
import gzip
import io
import json
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import psycopg2
from redis import Redis as RedisClient
from warcio import ArchiveIterator

from crawler.features.search.index.index_registry import IndexRegistry
from crawler.features.search.index.searcher import search
from crawler.store.base import open_store
from tests.support.deployment import Deployment, wait_until
from tests.support.servers import Postgres, Redis
from tests.support.site import Site, page, plain, redirect, tree, words

FREEZE = 36  # Seconds: longer than a lease.
IN_FLIGHT = 2.5  # An answer is committed within a second; the rest allows for a loaded machine.
MAY_VARY = ("depth", "found_on", "fetched_at", "changed_at")


@dataclass
class Plan:
    hosts: int = 20
    pages: int = 1000
    rate: float = 25


@dataclass
class Outcome:
    records: dict
    faults: list = field(default_factory=list)
    complaints: list = field(default_factory=list)
    refetched: int = 0
    longest_wait: float = 0  # Between two requests to a host, or for the same page.
    seconds: float = 0


def routes(size):
    """`size` pages, and one of each other outcome."""
    extras = ("/moved", "/gone", "/private", "/report.pdf")
    return tree(size - 1) | {
        "/": page(*(f"/p/{n}" for n in range(1, 6)), *extras, text=words("home")),
        "/moved": redirect("/p/7", 301),
        "/robots.txt": plain("User-agent: *\nDisallow: /private"),
        "/sitemap.xml": lambda hit: plain(f"http://{hit.headers['host']}/orphan"),
        "/orphan": page(text=words("orphan")),
    }


class Rig:
    """A cluster that can be hurt. A worker that is killed is replaced, as a container would be."""

    def __init__(self, stack: ExitStack, chance: random.Random):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.postgres, self.redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        self.chance, self.thaws, self.frozen, self.harms, self.thawed_at = chance, [], set(), [], float("inf")
        (self.folder / "disk").mkdir()
        self._mount("disk")
        urls = {"DATABASE": self.postgres.url, "REDIS": self.redis.url, "STORE": str(self.folder / "store")}
        self.cluster = Deployment(self.folder / "work", **{f"CRAWLER_{name}_URL": url for name, url in urls.items()})
        stack.callback(self.cluster.close)
        stack.callback(lambda: [thaw.cancel() for thaw in self.thaws])
        self.workers = {queue: [self._worker(queue), self._worker(queue)] for queue in ("fetch", "parse")}
        self.cluster.wait_for(*self.cluster.processes)

    def query(self, sql):
        with closing(psycopg2.connect(self.postgres.url)) as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    def kill_worker(self, queue):
        victim, _ = self._victim(queue)
        victim.kill_all()
        self.workers[queue].remove(victim)
        self.workers[queue].append(self._worker(queue))

    def kill_child(self, queue):
        os.kill(self._victim(queue)[1], signal.SIGKILL)

    def freeze(self, queue):
        victim, _ = self._victim(queue)
        victim.signal_all(signal.SIGSTOP)
        self.frozen.add(victim)

        def thaw():
            self.thawed_at = time.monotonic()
            victim.signal_all(signal.SIGCONT)
            self.frozen.remove(victim)

        self.thaws.append(threading.Timer(FREEZE, thaw))
        self.thaws[-1].start()

    def flush_redis(self):
        with RedisClient.from_url(self.redis.url) as client:
            client.flushall()

    def restart(self, server):
        server = getattr(self, server)
        server.stop()
        time.sleep(self.chance.uniform(0, 3))
        server.start()

    def fail_store(self):
        self._mount("nowhere")
        time.sleep(self.chance.uniform(2, 6))
        self._mount("disk")

    def _mount(self, target):
        (self.folder / "next").symlink_to(target)
        (self.folder / "next").replace(self.folder / "store")

    def _worker(self, queue):
        return self.cluster.worker(queue, "-c", 1, wait=False)

    def _victim(self, queue):
        """A worker and its child: one that holds a lease if any does, since an idle one has nothing to lose."""

        def candidates():
            awake = [worker for worker in self.workers[queue] if worker not in self.frozen and "store" in worker.output]
            return [(worker, pid) for worker in awake for pid in worker.family() if pid != worker.pid]

        children = wait_until(candidates, "a worker to hurt")
        busy = {int(owner.split("/")[-2]) for (owner,) in self.query("SELECT owner FROM leases")}
        if queue == "fetch":
            self.harms.append(time.monotonic())
        return self.chance.choice([child for child in children if child[1] in busy] or children)


def schedule(chance):
    """Every kind of fault, in a seeded order, each at a seeded share of the crawl."""
    faults = [(kind, queue) for kind in ("kill_worker", "kill_child") for queue in ("fetch", "parse")]
    faults += [("freeze", chance.choice(["fetch", "parse"])), ("flush_redis",), ("fail_store",)]
    faults += [("restart", "redis"), ("restart", "postgres")]
    chance.shuffle(faults)
    return list(zip(sorted(chance.uniform(0.02, 0.6) for _ in faults), faults, strict=True))


def crawl(plan: Plan, seed: int | None) -> Outcome:
    """With no seed, nothing fails."""
    chance = random.Random(seed)
    with ExitStack() as stack:
        sites = [stack.enter_context(closing(Site(routes(plan.pages)))) for _ in range(plan.hosts)]
        sites.sort(key=lambda site: site.origin)  # Their pages are duplicates of the first one's.
        rig, began = Rig(stack, chance), time.monotonic()
        command = rig.cluster.spawn(
            "crawler", "crawl", *(site.url for site in sites), "--name", "web", "--rate", plan.rate
        )
        faults = schedule(chance) if seed is not None else []
        for share, (kind, *arguments) in faults:
            enough = share * plan.hosts * plan.pages
            wait_until(lambda n=enough: sum(len(site.hits) for site in sites) >= n, "the crawl to get on", 180)
            getattr(rig, kind)(*arguments)
        wait_until(lambda: command.poll() is not None, "the crawl to end", 600)
        outcome = Outcome({}, [" ".join(fault) for _, fault in faults], seconds=time.monotonic() - began)
        for thaw in rig.thaws:
            thaw.join()
            time.sleep(2)  # Let the thawed worker do its worst.
        text = rig.cluster.cli("export").stdout
        for number, site in enumerate(sites):
            text = text.replace(f"{site.origin}/", f"site{number}/")
        lines = [json.loads(line) for line in text.splitlines()]
        outcome.records = {line["url"]: {k: v for k, v in line.items() if k not in MAY_VARY} for line in lines}
        outcome.complaints += [f"the command exited {command.returncode}: {command.output}"] * bool(command.returncode)
        outcome.complaints += ["a URL was exported twice"] * (len(lines) != len(outcome.records))
        outcome.complaints += [
            *_check_database(rig, lines),
            *_check_store(rig),
            *_check_index(rig, sites[0], plan),
            *_check_sites(rig, sites, plan, outcome),
        ]
        return outcome


def _check_database(rig, lines):
    states = [line["state"] for line in lines]
    if (counts := rig.cluster.status()["counts"]) != {state: states.count(state) for state in counts}:
        yield f"the counts do not add up: {counts}"
    if rig.query("SELECT count(*) FROM pages") != [(states.count("done"),)]:
        yield "a page was recorded twice, or not at all"
    if blamed := rig.query("SELECT reason, count(*) FROM attempts GROUP BY reason"):
        yield f"sites were blamed for our faults: {blamed}"
    if rig.query("SELECT max(attempts) FROM urls") != [(1,)]:
        yield "a retry was used"


def _check_store(rig):
    for path in (rig.folder / "disk").rglob("*.warc.gz"):
        data = path.read_bytes()
        gzip.decompress(data)
        for record in ArchiveIterator(io.BytesIO(data), check_digests=True):
            record.content_stream().read()
            if record.digest_checker.passed is False:
                yield f"{path.name} has a torn record"


def _check_index(rig, site, plan):
    """Every page of the first site once, and none of their copies on the others."""
    registry = IndexRegistry(open_store(str(rig.folder / "disk")), rig.folder / "searcher")
    registry.refresh()
    query = f"page {words('home', 1)} {words('orphan', 1)}"  # Every page has one of these.
    held = [hit["url"] for hit in search(list(registry.indexes.values()), query, {}, 2 * plan.pages, 0)["results"]]
    expected = [site.origin + path for path in (*tree(plan.pages - 1), "/orphan")]
    if sorted(held) != sorted(expected):
        yield f"the index has {len(held)} pages of {len(expected)}, and differs in {sorted({*held} ^ {*expected})[:5]}"
    if (status := rig.cluster.status()["index"])["pages"] != len(expected) or not status["up_to_date"]:
        yield f"the index is said to be {status}"


def _check_sites(rig, sites, plan, outcome):
    for site in sites:
        times, half_sent = defaultdict(list), 0
        for hit in site.hits:
            times[hit.path].append(hit.at)
        for path, requests in times.items():
            for first, again in pairwise(requests):
                outcome.refetched += 1
                outcome.longest_wait = max(outcome.longest_wait, again - first)
                # A fetcher keeps its answers through an outage, so the last before a pause may still be in its hands.
                later = [hit.at for hit in site.hits if first <= hit.at]
                if any(_was_in_flight(first, harm, later) for harm in rig.harms):
                    continue
                # A fetcher frozen in the act of sending finishes doing so when it thaws, on the host's two slots.
                at_thaw = any(0 <= at - rig.thawed_at < IN_FLIGHT for at in (first, again))
                half_sent += at_thaw
                if not at_thaw or half_sent > 2:
                    when = [round(at - site.hits[0].at, 1) for at in (first, again, *rig.harms)]
                    yield f"{path} was fetched at {when[:2]} s, but not in flight when fetchers were hurt: {when[2:]}"
        starts = [hit.at for hit in site.hits]
        outcome.longest_wait = max(outcome.longest_wait, *(after - before for before, after in pairwise(starts)))
        window = int(plan.rate * 5)
        if any(last - first < 4 for first, last in zip(starts, starts[window:], strict=False)) or site.most_at_once > 2:
            yield "a host got more than its rate or its connections"


def _was_in_flight(first, harm, later):
    return first < harm + 1 and max((at for at in later if at <= harm), default=first) - first < IN_FLIGHT


def differences(calm: Outcome, hurt: Outcome):
    urls = [url for url in calm.records.keys() | hurt.records.keys() if calm.records.get(url) != hurt.records.get(url)]
    return [f"{url} differs: {hurt.records.get(url)}" for url in sorted(urls)] + hurt.complaints


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seeds": 20, "first": 1, "jobs": 1, **vars(Plan())}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("CRAWLER_") or name.lower().endswith("_proxy")]:
        del os.environ[name]
    plan, seeds, failed = Plan(given.hosts, given.pages, given.rate), range(given.first, given.first + given.seeds), 0
    with ProcessPoolExecutor(given.jobs) as pool, ExitStack() as stack:
        stack.callback(pool.shutdown, cancel_futures=True)  # Or Ctrl-C would only end the present seeds.
        outcomes = pool.map(crawl, [plan] * (len(seeds) + 1), [None, *seeds])
        calm = next(outcomes)
        print(f"calm: {len(calm.records):,} URLs in {calm.seconds:.0f} s", *calm.complaints, flush=True)
        for seed, hurt in zip(seeds, outcomes, strict=True):
            wrong = differences(calm, hurt) + ["lost work waited over 60 s"] * (hurt.longest_wait > 60)
            failed += bool(wrong)
            figures = f"{hurt.seconds:.0f} s, {hurt.refetched} fetched again, longest wait {hurt.longest_wait:.0f} s"
            print(f"seed {seed}: {'WRONG' if wrong else 'same'}; {figures}", flush=True)
            for line in [", ".join(hurt.faults), *wrong[:5]] if wrong else ():
                print(f"  {line[:400]}", flush=True)
    sys.exit(1 if failed or calm.complaints else 0)


if __name__ == "__main__":
    main()
