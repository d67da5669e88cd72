"""A real crawl of a million generated pages on a cluster, and then its exports and reports."""

import argparse
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psycopg2
import redis

from benchmarks import rig

HOSTS = 20
SHAPE = {"blocks": 10, "menu": 10}  # About 6 KB and 20 links, so that it takes minutes.


def crawl(urls: list[str], total: int, cluster: rig.Cluster, work: Path) -> None:
    broker = redis.Redis.from_url(cluster.variables["CRAWLER_REDIS_URL"])
    command = [rig.CRAWLER, "crawl", *urls, "--rate", "0", "--host-concurrency", "8", "--no-index"]
    largest = together = filter_size = 0.0
    cpu, began = [rig.cpu_seconds(pid) for pid in cluster.pids], time.monotonic()
    with subprocess.Popen(command, env=rig.environment(cluster.variables), **rig.QUIET) as run:
        while run.poll() is None:
            largest = max(largest, *map(rig.peak_megabytes, cluster.pids[2:]))
            together = max(together, sum(map(rig.shared_megabytes, cluster.pids)))
            filter_size = max(filter_size, broker.info("memory")["used_memory"] / 1e6)
            time.sleep(2)
    seconds, served = time.monotonic() - began, [line for line in rig.take_log(work) if line[3] == "200"]
    assert len(served) == len({(line[1], line[2]) for line in served}) == total, len(served)
    marks = [float(served[min(total * tenth // 10, total - 1)][0]) for tenth in range(11)]
    rates = [total / 10 / (marks[tenth + 1] - marks[tenth]) for tenth in range(10)]
    print(f"{total:,} pages in {seconds:.0f} s. By tenths: {', '.join(f'{rate:.0f}' for rate in rates)} a second")
    print(f"The last tenth ran at {rates[9] / rates[1]:.0%} of the second")
    print(f"Largest worker process {largest:.0f} MB, Redis {filter_size:.0f} MB, all together {together:.0f} MB")
    used = [(rig.cpu_seconds(pid) - before) / total * 1000 for pid, before in zip(cluster.pids, cpu, strict=True)]
    print("CPU ms a page: Postgres {:.3f}, Redis {:.3f}, fetch {:.3f}, parse {:.3f}".format(*used))
    with closing(psycopg2.connect(cluster.variables["CRAWLER_DATABASE_URL"])) as connection:
        (cursor := connection.cursor()).execute("SELECT pg_database_size(current_database())")
        size = cursor.fetchone()[0]
    files = [path.stat().st_size for path in Path(cluster.variables["CRAWLER_STORE_URL"]).rglob("*.warc.gz")]
    print(
        f"Bytes a page: database {size / total:,.0f}, store {sum(files) / total:,.0f} in {len(files):,} files",
        flush=True,
    )


def read(total: int, cluster: rig.Cluster, *arguments: str) -> None:
    began = time.monotonic()
    with subprocess.Popen([rig.CRAWLER, *arguments], env=rig.environment(cluster.variables), **rig.QUIET) as run:
        peak = 0.0  # Not from getrusage, which would count this process's own size at the fork.
        while run.poll() is None:
            peak = max(peak, rig.peak_megabytes(run.pid))
            time.sleep(0.2)
    assert not run.returncode, arguments
    seconds = time.monotonic() - began
    print(
        f"{' '.join(arguments[:4])}: {seconds:.0f} s, {total / seconds:,.0f} pages/s, {peak:.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1_000_000)
    parser.add_argument("--format", action="append", default=[], help="another export to measure")
    arguments = parser.parse_args()
    rig.require()
    total = arguments.pages // HOSTS * HOSTS
    with tempfile.TemporaryDirectory() as name, rig.cluster(work := Path(name)) as cluster:
        with rig.origin(work, [{"pages": total // HOSTS, "shape": SHAPE}] * HOSTS) as urls:
            crawl(urls, total, cluster, work)
        read(total, cluster, "export", "--format", "jsonl")
        read(total, cluster, "report", "all", "--format", "html", "-o", str(work / "report.html"))
        print(f"The report is {(work / 'report.html').stat().st_size / 1000:.0f} KB")
        for format in arguments.format:
            read(total, cluster, "export", "--format", format, "-o", str(work / format))


if __name__ == "__main__":
    main()
