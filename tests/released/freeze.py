"""Write this version's fixtures: `python -m tests.released.freeze`. Run it once, for a release that changes the format.

Each holds a crawl with two runs, a crawl that was killed half way, and a watch.
"""

import json
import sys
import tempfile
from contextlib import closing
from itertools import count
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import crawler
from tests.released import world
from tests.support.deployment import Deployment, wait_until
from tests.support.servers import Postgres, Redis, find_program
from tests.support.site import Gate, Site

FORMATS = Path(__file__).with_name("formats")


def fill(deployment, site):
    """Crawl the manual twice, and poll a watch."""
    extraction = ("--pdf", "--extract", "markdown", "--field", "price=.price")
    site.routes = world.routes(1)
    deployment.crawl(world.MANUAL, "--name", "manual", "--retries", 0, *extraction)
    site.routes = world.routes(2)
    deployment.crawl("--name", "manual")
    deployment.cli("watch", "add", world.NEWS, "--name", "news", "--interval", "1h")
    deployment.cli("watch", "run", "--once")


def begin_shop(deployment, site):
    """Crawl the shop up to a gate at the sixth item that is asked for."""
    open_routes = world.routes(2)
    gated_routes = world.routes(2)
    gate = Gate(gated_routes, *world.ITEMS)
    request_numbers = count(1)

    def item(hit):
        if next(request_numbers) < 6:
            return open_routes[hit.path]
        return gated_routes[hit.path](hit)

    site.routes |= dict.fromkeys(world.ITEMS, item)
    command = deployment.spawn("crawler", "crawl", world.SHOP, "--name", "shop", "--host-concurrency", 1)
    gate.wait()
    wait_until(lambda: deployment.status("shop")["counts"]["done"] == 6, "the pages before the gate")
    return command, gate


def laptop(folder, site):
    """Fill a data folder on one machine, and give what a user can read of it."""
    with closing(Deployment(folder, http_proxy=site.url)) as deployment:
        fill(deployment, site)
        command, gate = begin_shop(deployment, site)
        command.kill_all()
        gate.open()
        return world.snapshot(deployment)


def cluster(folder, site):
    """Fill a cluster and dump its database, and give what a user can read of it.

    The parser is stopped first, so that the dump holds pages that wait to be parsed.
    """
    with Postgres() as postgres, Redis() as redis:
        urls = {"DATABASE": postgres.create_database(), "REDIS": redis.url, "STORE": str(folder / "store")}
        settings = {f"CRAWLER_{name}_URL": url for name, url in urls.items()}
        with closing(Deployment(folder, http_proxy=site.url, **settings)) as deployment:
            fetcher = deployment.worker("fetch", "-c", 2)
            parser = deployment.worker("parse", "-c", 2)
            fill(deployment, site)
            _, gate = begin_shop(deployment, site)

            parser.terminate()
            parser.wait()
            deployment.cli("pause", "shop")
            gate.open()
            wait_until(lambda: deployment.status("shop")["counts"]["fetched"], "an unparsed page")
            fetcher.terminate()
            fetcher.wait()

            dump = find_program("initdb").resolve().with_name("pg_dump")
            deployment.run(dump, "--format=custom", "--file=crawler.dump", urls["DATABASE"])
            return world.snapshot(deployment)


def pack(folder, members, path):
    """Zip these top-level members of a folder, without their caches and locks."""
    names = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name in names:
            is_disposable = "cache" in name.parts or "locks" in name.parts
            if name.parts[0] in members and not is_disposable:
                archive.write(folder / name, name)


def main():
    target = FORMATS / crawler.__version__
    if target.exists():
        sys.exit(f"{target} is there already, and a released format is never written again.")

    with tempfile.TemporaryDirectory() as scratch, closing(Site({})) as site:
        for write, members in ((laptop, ["crawl-data"]), (cluster, ["crawler.dump", "store"])):
            kind = write.__name__
            folder = Path(scratch, kind)
            expected = write(folder, site)
            target.mkdir(parents=True, exist_ok=True)
            (target / f"{kind}.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")
            pack(folder, members, target / f"{kind}.zip")


if __name__ == "__main__":
    main()
