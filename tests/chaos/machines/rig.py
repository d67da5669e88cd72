"""A cluster whose workers are on three machines, and whose services and commands are on a fourth."""

import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from crawler.store.base import open_store
from tests.chaos.machines.network import HOME, Machine, Network
from tests.chaos.machines.services import Postgres, Redis, start_s3
from tests.support.deployment import Deployment, Process

DELAY_ERROR = 5  # The milliseconds by which a round trip may be longer than was asked.
ROOT = Path(__file__).parents[3]


@dataclass
class Worker:
    name: str
    queue: str
    machine: Machine
    process: Process
    is_stopped: bool = False

    def __str__(self):
        return f"{self.name} ({self.process.log.name})"

    @property
    def is_up(self):
        return not self.is_stopped and "and the store" in self.process.output

    def stop(self):
        if not self.is_stopped:
            self.process.terminate()
        self.is_stopped = True


class Rig:
    def __init__(self, stack: ExitStack, delay: float, logs: Path):
        """`delay` is the milliseconds for a round trip between a worker and the services."""
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.network = Network(stack, delay / 1000)
        self.machines = self.network.machines
        self.workers: list[Worker] = []
        self.harms = []
        self.thaws = []
        self.began = None  # When the crawl was started.
        self._delay = delay

        logs.mkdir(parents=True, exist_ok=True)
        self.postgres = stack.enter_context(Postgres())
        redis = stack.enter_context(Redis())
        store_url = start_s3(stack, self.folder / "s3", logs / "seaweedfs.log")
        self.store = open_store(store_url)
        self.cluster = Deployment(
            logs,
            CRAWLER_DATABASE_URL=self.postgres.url,
            CRAWLER_REDIS_URL=redis.url,
            CRAWLER_STORE_URL=store_url,
            CRAWLER_DATA=str(self.folder / "data"),
        )
        stack.enter_context(closing(self.cluster))

    def check_itself(self, outcome):
        """Measure the delay, and see that no machine can read what another writes."""
        measured = [seconds * 1000 for seconds in self.network.round_trips()]
        outcome.figures.append(f"round trips to the services: {', '.join(f'{ms:.1f}' for ms in measured)} ms")
        if not all(self._delay <= ms <= self._delay + DELAY_ERROR for ms in measured):
            outcome.complaints.append(f"the delay is not the {self._delay:g} ms that was asked for")

        for folder in (HOME, "/tmp", "/dev/shm"):
            file = f"{folder}/{self.folder.name}"
            for machine in self.machines:
                machine.run("sh", "-c", f"hostname >> {file}")
            if any(machine.run("cat", file).split() != [machine.name] for machine in self.machines):
                outcome.complaints.append(f"the machines share {folder}")

    def add_worker(self, queue, machine):
        name = f"{queue}{len(self.workers)}@{machine.name}"
        celery = ["celery", "-A", "crawler", "worker", "-Q", queue, "-c", 1, "-n", name]
        command = machine.command(*celery, "--include", "tests.chaos.small_parts")
        process = self.cluster.spawn(*command, CRAWLER_DATA=str(HOME / "crawl-data"), PYTHONPATH=str(ROOT))
        self.workers.append(Worker(name, queue, machine, process))

    def wait_for_workers(self):
        self.cluster.wait_for(*(worker.process for worker in self.workers))

    def start_crawl(self, sites, *options):
        self.began = time.monotonic()
        return self.cluster.spawn("crawler", "crawl", *(site.url for site in sites), "--name", "web", *options)


def eventually(condition, seconds):
    """Whether the condition comes true within this time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True
