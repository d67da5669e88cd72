import gzip
import shutil
import sqlite3
from contextlib import closing

from tests.support.deployment import Deployment
from tests.support.servers import find_program
from tests.support.site import Reply, page, plain, redirect, tree, words


def varied(serve):
    """A seed that moves to a site with every sort of outcome."""
    site = serve(
        tree(60)
        | {
            "/": page("/p/1", "/p/2", "/p/3", "/p/4", "/p/5", "/gate", "/gone", "/bad", "/no", "/a.pdf", text=words(0)),
            "/gate": lambda hit: page(text="let in") if "cookie" in hit.headers else redirect("/init"),
            "/init": redirect("/gate", Set_Cookie="ok=1"),
            "/bad": Reply("oops", 500),
            "/robots.txt": redirect("/rules"),
            "/rules": plain("User-agent: *\nDisallow: /no"),
            "/sitemap.xml": lambda hit: plain(f"{site.origin}/orphan"),
            "/orphan": page(text=words("orphan")),
        }
    )
    return serve({"/": redirect(site.url, 301)}), site


def lose_database(laptop):
    for file in laptop.data.glob("crawler.db*"):
        file.unlink()


def figures(status):
    return {key: status[key] for key in ("name", "state", "run", "counts", "statuses", "failed", "skipped", "options")}


def test_rebuild_restores_two_runs_from_the_store_alone(laptop, serve):
    seed, site = varied(serve)
    laptop.crawl(seed.url, "--retries", 0)
    site.routes |= {"/p/2": page(text="now a leaf"), "/p/3": Reply("down", 500)}
    status = laptop.crawl(seed.url)
    before, requests = laptop.records(), len(site.hits)
    assert status["run"] == 2
    assert before[f"{site.origin}/p/2"]["text"] == "now a leaf"
    lose_database(laptop)

    laptop.cli("rebuild")

    assert laptop.records() == before
    assert figures(laptop.status()) == figures(status)
    assert len(site.hits) == requests
    assert "already" in laptop.cli("rebuild").stderr


def test_a_rebuilt_frontier_goes_on_where_it_stopped_and_asks_for_its_secrets(laptop, serve):
    site = serve(tree(80))
    laptop.crawl(site.url, "--max-pages", 30, "--header", "X-Token: sesame")
    for file in (path for path in (laptop.data / "store").rglob("*") if path.is_file()):
        assert b"sesame" not in (gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())
    lose_database(laptop)

    laptop.cli("rebuild")

    assert (laptop.status()["state"], laptop.status()["counts"]["done"]) == ("limited", 30)
    assert "CRAWLER_HEADER_X_TOKEN is not set" in laptop.cli("resume", status=1).stderr
    assert laptop.crawl(site.url, "--header", "X-Token: sesame")["state"] == "complete"
    assert sorted(site.paths) == sorted(site.routes)


def test_a_damaged_segment_costs_only_its_own_pages(laptop, serve):
    site = serve(tree(40))
    laptop.crawl(site.url)
    before = laptop.records()
    segment = max(laptop.data.rglob("*.warc.gz"), key=lambda path: path.stat().st_size)
    segment.write_bytes(segment.read_bytes()[:-20])
    lose_database(laptop)

    assert "is damaged" in laptop.cli("rebuild").stderr
    assert laptop.status()["state"] == "paused"
    laptop.cli("resume")

    assert len(site.paths) == 41
    assert {url: each["text"] for url, each in laptop.records().items()} == {u: r["text"] for u, r in before.items()}


def test_a_laptop_crawl_moves_onto_a_cluster_and_is_parsed_again_there(laptop, cluster, serve):
    site = serve(tree(80))
    laptop.crawl(site.url, "--max-pages", 30)

    cluster.cli("rebuild", "--source", laptop.data)

    assert cluster.records() == laptop.records()
    shutil.rmtree(laptop.data)
    cluster.worker("fetch,parse", "-c", 2)
    cluster.cli("resume")
    before = cluster.records()
    assert "Parsed 80 pages" in cluster.cli("reparse").stderr
    assert cluster.records() == before
    assert sorted(site.paths) == sorted(site.routes)


def test_reparse_extracts_again_with_no_request(laptop, serve):
    seed, site = varied(serve)
    laptop.crawl(seed.url, "--retries", 0)
    before, requests = laptop.records(), len(site.hits)
    with closing(sqlite3.connect(laptop.data / "crawler.db")) as database, database:
        database.execute("UPDATE pages SET title = NULL, content = NULL, fingerprint = NULL")
    assert laptop.records() != before

    laptop.cli("reparse")

    assert laptop.records() == before
    assert len(site.hits) == requests


def test_dropping_bodies_keeps_the_pages_and_warns(laptop, serve):
    site = serve(tree(30))

    warning = laptop.cli("crawl", site.url, "--rate", 0, "--no-keep-bodies").stderr

    assert "rebuild" in warning and "reparse" in warning
    assert not list(laptop.data.rglob("*.warc.gz"))
    assert words(7) in laptop.records(site)["/p/7"]["text"]
    assert "--no-keep-bodies" in laptop.cli("reparse", status=2).stderr


def test_a_cluster_backup_is_restored_and_resumed(cluster, postgres, redis_server, tmp_path, serve):
    """The steps of docs/guides/deploy.md."""
    site, settings = serve(tree(80)), cluster.environment
    worker = cluster.worker("fetch,parse", "-c", 2)
    cluster.crawl(site.url, "--max-pages", 30)
    programs = find_program("initdb").resolve().parent
    cluster.run(programs / "pg_dump", "--format=custom", "--file=crawler.dump", settings["CRAWLER_DATABASE_URL"])
    cluster.run("cp", "-a", settings["CRAWLER_STORE_URL"], tmp_path / "restored")
    worker.terminate()
    worker.wait()
    shutil.rmtree(settings["CRAWLER_STORE_URL"])

    url = postgres.create_database()
    cluster.run(programs / "pg_restore", "--no-owner", f"--dbname={url}", "crawler.dump")
    moved = {"CRAWLER_DATABASE_URL": url, "CRAWLER_STORE_URL": str(tmp_path / "restored")}
    with closing(Deployment(tmp_path / "new", CRAWLER_REDIS_URL=redis_server.url, **moved)) as restored:
        restored.worker("fetch,parse", "-c", 2)
        restored.cli("resume")
        assert restored.status()["counts"]["done"] == 80
    assert sorted(site.paths) == sorted(site.routes)


def test_a_data_folder_works_wherever_it_is_copied(laptop, serve):
    site = serve(tree(40))
    laptop.crawl(site.url, "--max-pages", 10)
    shutil.move(laptop.data, laptop.folder / "copy")

    laptop.cli("resume", "--data", "copy")

    assert sorted(site.paths) == sorted(site.routes)
    assert not laptop.data.exists()
