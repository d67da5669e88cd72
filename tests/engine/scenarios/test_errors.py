"""A mistake or a fault gets one line and the right exit status."""

import pytest

from tests.support.deployment import one_line
from tests.support.site import Reply, plain, refusing_port, tree


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("crawl", "Give a URL"),
        ("crawl http://", "http://"),
        ("crawl URL --max-page 3", "--max-pages"),
        ("crawl URL --rate fast", "Bad --rate"),
        ("crawl URL --exclude (", "not a regular expression"),
        ("crawl URL --config none.toml", "none.toml"),
        ("crawl URL --detach", "CRAWLER_REDIS_URL"),
        ("status", "There are no crawls"),
        ("delete", "`crawler delete --help`"),
    ],
)
def test_bad_usage_starts_nothing(laptop, serve, arguments, expected):
    site = serve(tree(1))

    assert expected in one_line(laptop.cli(*arguments.replace("URL", site.url).split(), status=2))
    assert site.hits == []
    assert not (laptop.data / "crawler.db").exists()


def test_an_unusable_data_folder_is_named(laptop, serve):
    (laptop.folder / "taken").write_text("a file")

    line = one_line(laptop.cli("crawl", serve(tree(1)).url, "--data", "taken/data", status=1))

    assert "taken/data" in line
    assert "--data" in line


@pytest.mark.parametrize(
    ("variable", "url"),
    [("CRAWLER_DATABASE_URL", "postgresql://ann:sesame@{}/crawls"), ("CRAWLER_REDIS_URL", "redis://:sesame@{}/0")],
)
def test_an_unreachable_server_is_named_without_its_password(laptop, serve, variable, url):
    with refusing_port() as port:
        setting = {variable: url.format(f"127.0.0.1:{port}")}
        line = one_line(laptop.cli("crawl", serve(tree(1)).url, status=1, **setting))

    assert variable in line
    assert str(port) in line
    assert "sesame" not in line


def test_an_unreachable_site_blocks_the_run(laptop):
    with refusing_port() as port:
        status = laptop.crawl(f"http://127.0.0.1:{port}/", "--retries", 0, status=1)

    assert status["state"] == "blocked"
    assert "connect" in status["note"].lower()


@pytest.mark.parametrize(
    ("routes", "cause"),
    [({"/robots.txt": plain("User-agent: *\nDisallow: /")}, "robots.txt"), ({"/": Reply(status=403)}, "403")],
)
def test_a_crawl_that_got_no_page_says_why(laptop, serve, routes, cause):
    output = laptop.cli("crawl", serve(routes).url, "--name", "shut", status=1).stderr

    assert cause in next(line for line in output.splitlines() if line.startswith("shut: blocked"))


def test_help_gives_the_defaults(laptop):
    text = laptop.cli("crawl", "--help", COLUMNS="200").stdout

    assert "Default: 10." in next(line for line in text.splitlines() if " --rate " in line)
    assert "./crawl-data" in text
    assert "<bool>" not in text
