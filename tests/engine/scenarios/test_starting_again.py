"""Second runs, the options that a crawl keeps, and options and seeds from files."""

from tests.support.site import page, tree


def test_a_second_run_keeps_the_options_and_sees_changes(laptop, serve):
    site = serve(tree(6))
    laptop.crawl(site.url, "--exclude", "/p/5", "--header", "Authorization: Bearer sesame", "--max-pages", 50)
    site.routes["/p/1"] = page("/new", head="<title>Changed</title>")
    site.hits.clear()

    output = laptop.cli("crawl", site.url).stderr

    assert "Began run 2" in output
    assert "--exclude /p/5" in output
    assert "sesame" not in output
    assert "--max-pages" not in output
    assert sorted(site.paths) == ["/", "/new", "/p/1", "/p/2", "/p/3", "/p/4"]
    assert {hit.headers["authorization"] for hit in site.hits if hit.path in site.paths} == {"Bearer sesame"}
    assert laptop.records(site)["/p/1"]["title"] == "Changed"


def test_changed_options_judge_the_urls_of_an_unfinished_run_again(laptop, serve):
    site = serve(tree(31))
    laptop.crawl(site.url, "--exclude", "/p/1$", "--max-depth", 1, "--max-pages", 3)
    waiting = min({"/p/2", "/p/3", "/p/4", "/p/5"} - set(site.paths))
    children = {f"/p/{int(waiting[3:]) * 5 + number}" for number in range(1, 6)}

    status = laptop.crawl(site.url, "--exclude", waiting + "$", "--reset", "max-depth")

    assert (status["state"], status["run"], status["skipped"]) == ("complete", 1, {"excluded": 1})
    assert sorted(site.paths) == sorted(site.routes.keys() - {waiting} - children)


def test_a_config_file_brings_its_seed_file_and_yields_to_flags(laptop, serve):
    first, second = serve(tree(4)), serve(tree(4))
    (folder := laptop.folder / "job").mkdir()
    (folder / "seeds.txt").write_text(f"# Both sites\n{first.url}\n\n{second.url}\n")
    (folder / "crawl.toml").write_text('name = "pair"\nseeds = "seeds.txt"\nexclude = ["/p/3"]\nuser-agent = "file"\n')

    status = laptop.crawl("--config", "job/crawl.toml", "--user-agent", "flag")

    assert status["name"] == "pair"
    assert sorted(first.paths) == sorted(second.paths) == ["/", "/p/1", "/p/2"]
    assert {hit.headers["user-agent"] for hit in first.hits} == {"flag"}


def test_a_seed_from_standard_input_needs_no_scheme(laptop, serve):
    site = serve(tree(3))
    host = site.origin.removeprefix("http://")

    status = laptop.crawl("--seeds", "-", input=host + "\n")

    assert (status["name"], status["counts"]["done"]) == (host, 3)
