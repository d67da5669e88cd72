"""Crawl on several machines while the network fails and workers come and go."""

import random
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from tests.chaos.checks import IN_FLIGHT, Harm, Outcome, check_crawl, check_limits, most_at_once, query
from tests.chaos.machines.network import SERVICES, WEB
from tests.chaos.machines.rig import Rig, eventually
from tests.chaos.sites import page_urls, requests_to, serve
from tests.support.site import most_within, words

KINDS = ("cut_off", "drop_postgres", "add_workers", "remove_workers")

# The crawler's defaults for each address.
SERVER_RATE = 50
SERVER_CONCURRENCY = 16

# In seconds.
LEASE = 30
CUT_OFF = LEASE + 6
FAILOVER = 10
DRAIN = 45  # What the manual says to allow a worker after SIGTERM.
LONGEST_WAIT = FAILOVER + 2 * LEASE + 20  # Before lost work is under way again.
HEARTBEAT = 15
SLOW_ANSWER = 0.5
UNCOMMITTED = 5 + SLOW_ANSWER + IN_FLIGHT  # A long, slow run commits only every 5 s.


@dataclass
class Plan:
    hosts: int = 32
    pages: int = 50
    rate: float = 5
    delay: float = 20  # Milliseconds.
    without: list = field(default_factory=list)  # Kinds of fault.


class Faults:
    """Each of KINDS is a method that begins a fault. They overlap, since `tick` ends them when their time comes."""

    def __init__(self, rig: Rig, chance: random.Random, outcome: Outcome):
        self._rig = rig
        self._chance = chance
        self._outcome = outcome
        self._cut_machine = None
        self._mends = {}  # When each function is due.

    @property
    def are_over(self):
        return not self._mends

    def begin(self, kind):
        self._outcome.faults.append(f"{kind} at {time.monotonic() - self._rig.began:.0f} s")
        getattr(self, kind)()

    def tick(self):
        for mend, due in list(self._mends.items()):
            if time.monotonic() >= due:
                del self._mends[mend]
                mend()

    def cut_off(self):
        """A machine loses the services for longer than a lease. It still reaches the sites, and must not ask them."""
        self._cut_machine = self._busiest_fetcher().machine
        name = self._cut_machine.name
        self._rig.network.drop("cut_off", sent=f"iifname {name}", answered=f"oifname {name}")
        self._note_harm()
        self._mends[lambda: self._heal("cut_off", f"{name} was cut off for {CUT_OFF} s")] = time.monotonic() + CUT_OFF

    def drop_postgres(self):
        """As in a failover, Postgres falls silent. New connections work again after a while, and old ones never."""
        port = self._rig.postgres.port
        self._rig.network.drop("failover", sent=f"iif != lo tcp dport {port}", answered=f"oif != lo tcp sport {port}")
        self._note_harm()
        self._mends[self._end_failover] = time.monotonic() + FAILOVER

        sql = f"SELECT host(client_addr), client_port FROM pg_stat_activity WHERE client_addr != '{SERVICES}'"
        clients = ", ".join(f"{address} . {client_port}" for address, client_port in query(self._rig.postgres, sql))
        self._rig.network.drop(
            "old_connections",
            sent=f"tcp dport {port} ip saddr . tcp sport {{ {clients} }}",
            answered=f"tcp sport {port} ip daddr . tcp dport {{ {clients} }}",
        )

    def add_workers(self):
        """Not on the machine that is cut off, where a worker would refuse to start."""
        machines = [machine for machine in self._rig.machines if machine is not self._cut_machine]
        for queue in ("fetch", "parse"):
            self._rig.add_worker(queue, self._chance.choice(machines))

    def remove_workers(self):
        """They are asked to stop, so they may lose nothing."""
        self._busiest_fetcher().stop()
        self._chance.choice(self._candidates("parse")).stop()

    def _candidates(self, queue):
        """Those of the machine that was cut off are left, to show that they recover."""
        workers = [worker for worker in self._rig.workers if worker.queue == queue and worker.is_up]
        return [worker for worker in workers if worker.machine is not self._cut_machine]

    def _busiest_fetcher(self):
        sql = "SELECT owner FROM hosts JOIN leases ON leases.id = lease_id"
        holders = [int(owner.split("/")[-2]) for (owner,) in query(self._rig.postgres, sql)]
        return max(self._candidates("fetch"), key=lambda worker: sum(map(holders.count, worker.process.family())))

    def _note_harm(self):
        """A fetcher may start requests for half a lease, and send those that it has started until its lease ends."""
        now = time.monotonic()
        self._rig.harms.append(Harm(now, before=UNCOMMITTED, after=LEASE / 2))
        self._rig.thaws.append((now, now + LEASE))

    def _end_failover(self):
        self._heal("failover", f"Postgres was silent for {FAILOVER} s")

    def _heal(self, name, what):
        packets = self._rig.network.heal(name)
        self._outcome.figures.append(f"{what}: {packets:,} packets dropped")
        if not packets:
            self._outcome.complaints.append(f"{name} dropped no packet, so it shows nothing")


def crawl(plan: Plan, seed: int | None, logs: Path) -> Outcome:
    """With no seed, nothing fails and nothing is delayed."""
    is_calm = seed is None
    chance = random.Random(seed)
    outcome = Outcome()
    with ExitStack() as stack:
        rig = Rig(stack, 0 if is_calm else plan.delay, logs / ("calm" if is_calm else f"seed-{seed}"))
        rig.check_itself(outcome)
        servers = _serve_web(stack, plan)
        sites = [site for server in servers.values() for site in server]
        for machine in rig.machines:
            rig.add_worker("fetch", machine)
            rig.add_worker("parse", machine)
        rig.wait_for_workers()

        command = rig.start_crawl(sites, "--rate", plan.rate)
        schedule = [] if is_calm else _schedule(plan, chance)
        if not _follow(rig, command, sites, schedule, Faults(rig, chance, outcome), outcome):
            outcome.complaints.append(f"the crawl stood still for {LONGEST_WAIT} s: {rig.cluster.status()['counts']}")
            return outcome

        outcome.complaints += _check_workers(rig)
        outcome.complaints += _check_servers(servers, plan, outcome)
        searchable = [url for site in sites for url in page_urls(site)]
        check_crawl(rig, command, sites, outcome, rate=plan.rate, searchable=searchable)
        return outcome


def _serve_web(stack, plan):
    """The sites on each address, no two with the same pages.

    Half share a quick server, on which its rate binds, and most others a slow one, on which its concurrency does.
    """
    servers = {}
    for number in range(plan.hosts):
        if number % 2:
            address, delay = WEB[1], 0
        elif number % 8:
            address, delay = WEB[2], SLOW_ANSWER
        else:
            address, delay = WEB[3 + number], 0
        site = serve(stack, address, plan.pages, footer=f"<p>{words(f'site {number}')}</p>", delay=delay)
        servers.setdefault(address, []).append(site)
    return servers


def _schedule(plan, chance):
    """The faults in a seeded order, each with the number of requests after which it begins."""
    kinds = chance.sample(KINDS, len(KINDS))
    shares = sorted(chance.uniform(0.1, 0.6) for _ in kinds)
    requests = [share * plan.hosts * plan.pages for share in shares]
    return [(after, kind) for after, kind in zip(requests, kinds, strict=True) if kind not in plan.without]


def _follow(rig, command, sites, schedule, faults, outcome):
    """Bring on the faults, until they and the crawl are over. Returns False if it stands still instead."""
    requests = 0
    moved_at = time.monotonic()
    while command.poll() is None:
        time.sleep(0.1)
        now = time.monotonic()
        outcome.seconds = now - rig.began
        if requests_to(sites) > requests:
            requests = requests_to(sites)
            moved_at = now
        if now - moved_at > LONGEST_WAIT:
            return False
        if schedule and requests >= schedule[0][0]:
            _, kind = schedule.pop(0)
            faults.begin(kind)
        faults.tick()

    outcome.complaints += [f"the crawl ended before {kind}, so give it more --pages" for _, kind in schedule]
    while not faults.are_over:
        time.sleep(0.1)
        faults.tick()
    return True


def _check_workers(rig):
    """Others can finish the crawl for a worker that hangs for good. So each must be alive, and able to stop."""
    sql = f"SELECT name FROM workers WHERE seen_at > extract(epoch FROM now()) - {HEARTBEAT}"

    def silent():
        beating = {name.partition("/")[0] for (name,) in query(rig.postgres, sql)}
        return [worker for worker in rig.workers if not worker.is_stopped and worker.name not in beating]

    eventually(lambda: not silent(), 2 * LEASE)
    for worker in silent():
        yield f"{worker} sends no heartbeat"

    for worker in rig.workers:
        worker.stop()
    eventually(lambda: None not in [worker.process.poll() for worker in rig.workers], DRAIN)
    for worker in rig.workers:
        if worker.process.returncode is None:
            yield f"{worker} was still running {DRAIN} s after SIGTERM"
        elif worker.process.returncode:
            yield f"{worker} exited {worker.process.returncode}: {worker.process.output[-300:]}"


def _check_servers(servers, plan, outcome):
    rate = max(SERVER_RATE, plan.rate)
    for address, sites in servers.items():
        yield from check_limits(f"the server {address}", sites, rate, SERVER_CONCURRENCY)
        if len(sites) > 1:
            peaks = f"{most_within(4, *sites) / 4:.0f} requests a second and {most_at_once(sites)} at once"
            outcome.figures.append(f"{len(sites)} hosts on {address} got at most {peaks}")
