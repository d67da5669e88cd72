"""Write this version's fixtures: `python -m tests.released.freeze`. Run it once, for a release that changes the format.

Each holds a crawl with two runs, a crawl that was killed half way, and a watch.
"""

import json
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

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
    return Gate(site.routes, world.ITEMS[5])


def begin_shop(deployment, gate):
    command = deployment.spawn("crawler", "crawl", world.SHOP, "--name", "shop", "--host-concurrency", 1)
    gate.wait()
    wait_until(lambda: deployment.status("shop")["counts"]["done"] == 6, "the pages before the gate")
    return command


def laptop(folder, site):
    with closing(Deployment(folder, http_proxy=site.url)) as deployment:
        begin_shop(deployment, gate := fill(deployment, site)).kill_all()
        gate.open()
        return world.readings(deployment)


def cluster(folder, site):
    """The parser is stopped first, so that the dump holds pages that wait to be parsed."""
    with Postgres() as postgres, Redis() as redis:
        urls = {"DATABASE": postgres.create_database(), "REDIS": redis.url, "STORE": str(folder / "store")}
        settings = {f"CRAWLER_{name}_URL": url for name, url in urls.items()}
        with closing(Deployment(folder, http_proxy=site.url, **settings)) as deployment:
            fetcher, parser = (deployment.worker(queue, "-c", 2) for queue in ("fetch", "parse"))
            begin_shop(deployment, gate := fill(deployment, site))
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


def plain_member(member):
    if not {"cache", "locks"} & set(Path(member.name).parts):
        return member.replace(uid=0, gid=0, uname="", gname="")
    return None


def main():
    if (target := FORMATS / crawler.__version__).exists():
        sys.exit(f"{target} is there already, and a released format is never written again.")
    with tempfile.TemporaryDirectory() as scratch, closing(Site({})) as site:
        for write, members in ((laptop, ["crawl-data"]), (cluster, ["crawler.dump", "store"])):
            expected = write(folder := Path(scratch, write.__name__), site)
            target.mkdir(parents=True, exist_ok=True)
            (target / f"{write.__name__}.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")
            with tarfile.open(target / f"{write.__name__}.tar.gz", "w:gz") as archive:
                for name in members:
                    archive.add(folder / name, name, filter=plain_member)


if __name__ == "__main__":
    main()
