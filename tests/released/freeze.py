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
    extraction = ("--pdf", "--extract", "markdown", "--field", "price=.price")
    site.routes = world.routes(1)
    deployment.crawl(world.MANUAL, "--name", "manual", "--retries", 0, *extraction)
    site.routes = world.routes(2)
    deployment.crawl("--name", "manual")
    deployment.cli("watch", "add", world.NEWS, "--name", "news", "--interval", "1h")
    deployment.cli("watch", "run", "--once")


def begin_shop(deployment, site):
    """Up to a gate at the sixth item that it asks for."""
    ready, held, asked = world.routes(2), world.routes(2), count(1)
    gate = Gate(held, *world.ITEMS)
    site.routes |= dict.fromkeys(world.ITEMS, lambda hit: ready[hit.path] if next(asked) < 6 else held[hit.path](hit))
    command = deployment.spawn("crawler", "crawl", world.SHOP, "--name", "shop", "--host-concurrency", 1)
    gate.wait()
    wait_until(lambda: deployment.status("shop")["counts"]["done"] == 6, "the pages before the gate")
    return command, gate


def laptop(folder, site):
    with closing(Deployment(folder, http_proxy=site.url)) as deployment:
        fill(deployment, site)
        command, gate = begin_shop(deployment, site)
        command.kill_all()
        gate.open()
        return world.readings(deployment)


def cluster(folder, site):
    """The parser is stopped first, so that the dump holds pages that wait to be parsed."""
    with Postgres() as postgres, Redis() as redis:
        urls = {"DATABASE": postgres.create_database(), "REDIS": redis.url, "STORE": str(folder / "store")}
        settings = {f"CRAWLER_{name}_URL": url for name, url in urls.items()}
        with closing(Deployment(folder, http_proxy=site.url, **settings)) as deployment:
            fetcher, parser = (deployment.worker(queue, "-c", 2) for queue in ("fetch", "parse"))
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
            return world.readings(deployment)


def pack(folder, members, path):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name in sorted(each.relative_to(folder) for each in folder.rglob("*") if each.is_file()):
            if name.parts[0] in members and not {"cache", "locks"} & set(name.parts):
                archive.write(folder / name, name)


def main():
    if (target := FORMATS / crawler.__version__).exists():
        sys.exit(f"{target} is there already, and a released format is never written again.")
    with tempfile.TemporaryDirectory() as scratch, closing(Site({})) as site:
        for write, members in ((laptop, ["crawl-data"]), (cluster, ["crawler.dump", "store"])):
            expected = write(folder := Path(scratch, write.__name__), site)
            target.mkdir(parents=True, exist_ok=True)
            (target / f"{write.__name__}.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")
            pack(folder, members, target / f"{write.__name__}.zip")


if __name__ == "__main__":
    main()
