"""Page, time and byte budgets, and going on after one."""

from tests.support.deployment import next_commands
from tests.support.site import Reply, page, tree, words


def test_max_pages_is_exact_and_a_larger_budget_goes_on(laptop, serve):
    site = serve(tree(120) | {"/p/2": Reply(status=500)})
    options = (site.url, "--host-concurrency", 16, "--processes", 8, "--retries", 0)

    first = laptop.crawl(*options, "--max-pages", 37)
    assert (first["state"], first["counts"]["done"], first["counts"]["failed"]) == ("limited", 36, 1)
    assert len(site.paths) == 37

    second = laptop.crawl(site.url, "--max-pages", 50)
    assert (second["state"], second["run"]) == ("limited", 1)
    assert len(site.paths) == len(set(site.paths)) == 50


def test_the_commands_suggested_after_a_budget_run_as_printed(laptop, serve):
    site = serve(tree(20))
    arguments = ("--rate", 0, "--max-pages", 5, "--name", "Ann's site", "--data", "my data")

    export, search, resume = next_commands(laptop.cli("crawl", site.url, *arguments).stderr)
    assert laptop.run("sh", "-c", search.replace("WORDS", "page")).stderr == "5 results.\n"
    laptop.run("sh", "-c", f"{resume} && {export}")

    assert sorted(site.paths) == sorted(site.routes)
    assert len((laptop.folder / "pages.jsonl").read_text().splitlines()) == 20


def test_a_budget_that_the_site_just_fits_is_a_complete_run(laptop, serve):
    assert laptop.crawl(serve(tree(6)).url, "--max-pages", 6)["state"] == "complete"


def test_max_time_ends_the_run_with_every_request_recorded(laptop, serve):
    site = serve(tree(500))

    status = laptop.crawl(site.url, "--rate", 10, "--max-time", "5s")  # Loading the workers counts too.

    assert status["state"] == "limited"
    assert status["counts"]["done"] == len(site.paths) <= 70
    assert status["counts"]["fetching"] == status["counts"]["fetched"] == 0


def test_max_bytes_ends_the_run_once_that_much_has_come(laptop, serve):
    paths = [f"/{words(number, 1)}" for number in range(300)]
    site = serve({"/": page(*paths), "*": lambda hit: page(text=words(hit.path, 7000))})

    status = laptop.crawl(site.url, "--rate", 20, "--max-bytes", "200KB")

    assert status["state"] == "limited"
    assert status["bytes"] >= 200_000
    assert status["counts"]["done"] == len(site.paths)


def test_max_bytes_ends_the_run_soon_after_the_budget(laptop, serve):
    paths = [f"/{words(number, 1)}" for number in range(300)]
    body = page(text=words("long", 7000))
    site = serve({"/": page(*paths), "*": lambda hit: body + words(hit.path)})

    assert 200_000 <= laptop.crawl(site.url, "--max-bytes", "200KB")["bytes"] < 600_000
