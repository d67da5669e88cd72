"""Crawl a web on loopback with real workers, Redis and Postgres while they fail."""

import os
import random
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from redis import Redis as RedisClient

from crawler.store.base import open_store
from tests.chaos.checks import IN_FLIGHT, Harm, Outcome, check_crawl, query
from tests.chaos.sites import page_urls, requests_to, serve
from tests.support.deployment import Deployment, wait_until
from tests.support.servers import Postgres, Redis

FREEZE = 36  # Seconds: longer than a lease.
LONGEST_WAIT = 60  # Seconds before lost work is under way again.


@dataclass
class Plan:
    hosts: int = 20
    pages: int = 1000
    rate: float = 25


class Rig:
    """A cluster that can be hurt. A worker that is killed is replaced, as a container would be."""

    def __init__(self, stack: ExitStack, chance: random.Random):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.postgres, self.redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        self.chance = chance
        self.frozen = set()
        self.timers = []
        self.harms = []
        self.thaws = []
        (self.folder / "disk").mkdir()
        self._mount("disk")
        self.store = open_store(str(self.folder / "disk"))
        urls = {"DATABASE": self.postgres.url, "REDIS": self.redis.url, "STORE": str(self.folder / "store")}
        self.cluster = Deployment(self.folder / "work", **{f"CRAWLER_{name}_URL": url for name, url in urls.items()})
        stack.callback(self.cluster.close)
        stack.callback(lambda: [timer.cancel() for timer in self.timers])
        self.workers = {queue: [self._worker(queue), self._worker(queue)] for queue in ("fetch", "parse")}
        self.cluster.wait_for(*self.cluster.processes)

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
            now = time.monotonic()
            self.thaws.append((now, now + IN_FLIGHT))
            victim.signal_all(signal.SIGCONT)
            self.frozen.remove(victim)

        self.timers.append(threading.Timer(FREEZE, thaw))
        self.timers[-1].start()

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
        # The variables get it an interpreter of its own. Forks would all hash alike, as real workers do not.
        variables = {"PYTHONHASHSEED": "random", "PYTHONPATH": str(Path(__file__).parents[2])}
        return self.cluster.worker(queue, "-c", 1, "--include", "tests.chaos.small_parts", wait=False, **variables)

    def _victim(self, queue):
        """A worker and its child: one that holds a lease if any does, since an idle one has nothing to lose."""

        def candidates():
            awake = [worker for worker in self.workers[queue] if worker not in self.frozen and "store" in worker.output]
            return [(worker, pid) for worker in awake for pid in worker.family() if pid != worker.pid]

        children = wait_until(candidates, "a worker to hurt")
        busy = {int(owner.split("/")[-2]) for (owner,) in query(self.postgres, "SELECT owner FROM leases")}
        if queue == "fetch":
            self.harms.append(Harm(time.monotonic()))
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
        sites = [serve(stack, _address(number), plan.pages) for number in range(plan.hosts)]
        sites.sort(key=lambda site: (len(site.origin), site.origin))  # Their pages are duplicates of the first one's.
        rig, began = Rig(stack, chance), time.monotonic()
        command = rig.cluster.spawn(
            "crawler", "crawl", *(site.url for site in sites), "--name", "web", "--rate", plan.rate
        )
        faults = schedule(chance) if seed is not None else []
        for share, (kind, *arguments) in faults:
            enough = share * plan.hosts * plan.pages
            wait_until(lambda n=enough: requests_to(sites) >= n, "the crawl to get on", 180)
            getattr(rig, kind)(*arguments)
        wait_until(lambda: command.poll() is not None, "the crawl to end", 600)
        outcome = Outcome(faults=[" ".join(fault) for _, fault in faults], seconds=time.monotonic() - began)
        for timer in rig.timers:
            timer.join()
            time.sleep(2)  # Let the thawed worker do its worst.
        check_crawl(rig, command, sites, outcome, rate=plan.rate, searchable=page_urls(sites[0]))
        return outcome


def _address(number):
    """One for each host, so that the limits for a server do not slow them. macOS has only 127.0.0.1."""
    first = ip_address("127.0.0.1")
    return first + number if sys.platform == "linux" else first
