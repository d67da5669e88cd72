"""What an index adds to a crawl's CPU, and how a cluster's parse workers share the building of one."""

import argparse
import re
import resource
import statistics
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks import pages, rig
from tests.support.deployment import Deployment
from tests.support.servers import Redis

WORK_LINE = re.compile(r"its index had a (?P<kind>\w+): (?P<pages>\d+) pages, (?P<seconds>[\d.]+) s of CPU")


def cost(url: str, work: Path, total: int, rounds: int) -> None:
    """Crawls with and without an index take turns, so that a machine's drift falls on both alike."""
    plain = []
    indexed = []
    for _ in range(rounds):
        plain.append(_cpu_per_page(url, work, total, "--no-index"))
        indexed.append(_cpu_per_page(url, work, total))

    added = [with_index / without - 1 for with_index, without in zip(indexed, plain, strict=True)]
    print(
        f"CPU for a page: {statistics.median(plain) * 1000:.2f} ms with no index, "
        f"{statistics.median(indexed) * 1000:.2f} ms with one. "
        f"The index adds {statistics.median(added):.0%} ({min(added):.0%} to {max(added):.0%})."
    )


def _cpu_per_page(url: str, work: Path, total: int, *options: str) -> float:
    with tempfile.TemporaryDirectory(dir=work) as data:
        before = _cpu_of_ended_children()
        status = rig.crawl(url, "site", Path(data), *options)
        seconds = _cpu_of_ended_children() - before
    assert status["counts"]["done"] == total, status
    assert options or status["index"]["pages"] == total, status
    return seconds / total


def _cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def sharing(url: str, work: Path, total: int, parsers: int) -> None:
    """Each parse worker has one process and a data folder of its own, as if it were a machine."""
    with rig.DurablePostgres() as postgres, Redis() as redis:
        urls = {"DATABASE": postgres.create_database(), "REDIS": redis.url, "STORE": str(work / "store")}
        variables = {f"CRAWLER_{name}_URL": value for name, value in urls.items()}
        with closing(Deployment(work / "cluster", **variables)) as cluster:
            cluster.worker("fetch", "-c", 1)
            workers = [
                cluster.worker("parse", "-c", 1, "-l", "debug", CRAWLER_DATA=str(work / f"parser{number}"))
                for number in range(parsers)
            ]
            command = cluster.spawn("crawler", "crawl", url, "--name", "site", "--rate", 0, "--host-concurrency", 8)
            assert command.wait() == 0, command.output
            assert cluster.status()["index"]["pages"] == total
            _show_shares([worker.output for worker in workers])


def _show_shares(logs: list[str]) -> None:
    indexed: Counter[int] = Counter()  # Pages, by worker.
    seconds: dict[str, float] = dict.fromkeys(("split", "merge", "turn"), 0.0)
    for number, log in enumerate(logs):
        for line in WORK_LINE.finditer(log):
            seconds[line["kind"]] += float(line["seconds"])
            if line["kind"] != "merge":
                indexed[number] += int(line["pages"])

    shares = ", ".join(f"{indexed[number] / indexed.total():.0%}" for number in range(len(logs)))
    print(f"{len(logs)} parse workers indexed {indexed.total():,} pages: {shares}.")
    whole = sum(seconds.values())
    print(
        f"Of the index's {whole:.1f} s of CPU, splits took {seconds['split'] / whole:.0%}, "
        f"merges {seconds['merge'] / whole:.0%}, and turns, which are serial, {seconds['turn'] / whole:.0%}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("cost", "sharing"))
    parser.add_argument("--pages", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3, help="pairs of crawls, with and without an index")
    parser.add_argument("--parsers", type=int, default=2, help="parse workers in the cluster")
    arguments = parser.parse_args()
    rig.require("nginx")

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        site = pages.write_site(work / "site", arguments.pages)
        with rig.nginx(site, work) as (url,):
            if arguments.only != "sharing":
                cost(url, work, arguments.pages, arguments.rounds)
            if arguments.only != "cost":
                sharing(url, work, arguments.pages, arguments.parsers)


if __name__ == "__main__":
    main()
